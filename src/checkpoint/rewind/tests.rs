//! Rewinds of real work trees.

use std::fs;

use super::testing::{Agent, let_time_pass};
use crate::checkpoint::snapshot::testing::contents;
use crate::checkpoint::{Method, Reach, Remark, RewindRequest};

const NONE: [&str; 0] = [];

fn project_with(script: &str) -> Agent {
    let agent = Agent::new();
    agent.shell(script);
    agent
}

fn committed_lines() -> Agent {
    project_with("seq 40 > a; seq 40 > b; git add .; git commit -qm start")
}

fn replace(file: &str, line: &str, by: &str) -> String {
    format!("sed 's/^{line}/{by}/' {file} > .new; cat .new > {file}; rm .new\n")
}

#[test]
fn a_conflict_is_left_alone_until_it_is_included_and_then_spares_the_other_edits() {
    let mut agent = committed_lines();
    agent.turn(&replace("a", "3$", "agent"));
    agent.shell(&(replace("a", "agent", "mine") + &replace("a", "30", "mine too")));
    assert_eq!(agent.rewind(0), ["a: changed since in the same place"]);

    let request = agent.request(0, Method::Reverse);
    let file = agent.preview(&request).files.remove(0);
    let plan = agent.plan(request, Some([(file.path, file.version)].into()));
    agent.carry_out(&plan, 0);
    assert!(agent.read("a").starts_with("1\n2\n3\n") && agent.read("a").contains("mine too"));
    assert_eq!(agent.undo(), NONE);
    assert!(agent.read("a").starts_with("1\n2\nmine\n"));
}

#[test]
fn nothing_is_overwritten_that_the_user_was_not_shown() {
    let mut agent = committed_lines();
    agent.turn("echo agent > a");
    let request = agent.request(0, Method::Snapshot);
    let included = agent.preview(&request).included_by_default();
    agent.shell("echo mine > a; echo mine > c");
    let plan = agent.plan(request, Some(included));
    assert_eq!((plan.left_alone.len(), &plan.from), (2, &plan.to));
}

#[test]
fn a_file_that_was_saved_between_tools_is_not_the_turns() {
    let mut agent = committed_lines();
    let before = agent.begin_turn();
    agent.shell("echo early > early; echo mine >> b");
    let_time_pass();
    agent.tool(Reach::File("./b".into()), |agent| agent.shell("echo agent >> b"));
    agent.tool(Reach::Anything, |agent| agent.shell("echo agent > a"));
    let_time_pass();
    agent.shell("echo late > late");
    assert_eq!(agent.end_turn(before).files, 3);
    assert_eq!(agent.rewind(0), ["b: changed while no tool was running", "late: changed while no tool was running"]);
    assert_eq!(agent.git("status --porcelain"), " M b\n?? early\n?? late\n");
}

#[test]
fn a_turn_that_was_rewound_is_not_in_the_way_of_an_earlier_one() {
    let mut agent = committed_lines();
    agent.turn(&replace("a", "3$", "first"));
    agent.turn(&replace("a", "20", "second"));
    agent.shell(&replace("a", "30", "mine"));
    agent.rewind(1);
    agent.shell(&replace("a", "20", "mine"));
    assert_eq!(agent.rewind(0), NONE);
    assert_eq!(agent.git("diff --numstat"), "2\t2\ta\n");
}

#[test]
fn what_may_be_an_only_copy_stays() {
    let ignored =
        "printf '.env\\ndata/\\n' > .gitignore; echo key > .env; mkdir data; echo rows > data/x; echo old > t";
    for (turns, kept, content) in [
        (&["cat .env > copy; rm .env"][..], "copy", "key\n"),
        (&["mv data/x x; echo more >> x"], "x", "rows\nmore\n"),
        (&["mv data/x t"], "t", "rows\n"),
        (&["mv .env one", "mv one two"], "one", "key\n"),
        (&["mv .env one", "rm one"], "one", "key\n"),
        (&["echo > .gitignore", "echo changed > .env"], ".env", "key\n"),
    ] {
        let mut agent = project_with(ignored);
        for script in turns {
            agent.turn(script);
        }
        agent.rewind(0);
        assert_eq!(agent.read(kept), content, "{turns:?}");
    }
}

#[test]
fn a_renamed_and_edited_file_goes_back() {
    let mut agent = committed_lines();
    let tally = agent.turn("mkdir new; git mv a new/c; echo more >> new/c");
    assert_eq!((&*tally.named[0].path, tally.files, tally.added), ("a → new/c", 1, 1));
    assert_eq!(agent.rewind(0), NONE);
    assert_eq!(agent.git("status --porcelain"), "");
    assert!(!agent.path("new").exists());
}

#[test]
fn what_no_checkpoint_holds_is_never_touched() {
    let mut agent = project_with("echo '*.log' > .gitignore; for f in big pipe swap; do echo old > $f; done");
    agent.turn(
        "head -c 2000000 /dev/zero > big; rm pipe swap; mkfifo pipe; mkdir swap made; echo > swap/a.log; echo > made/b.log
         git init -q clone; echo > clone/file",
    );
    let expected = agent.contents();
    let left_alone = agent.rewind(0);
    assert!(agent.contents() == expected);
    for line in ["big: it is too large", "pipe: it is a special file", "swap: something else is in its place"] {
        assert!(left_alone.contains(&line.to_owned()), "{left_alone:?}");
    }
}

#[test]
fn a_file_that_changes_after_the_plan_is_kept_and_no_link_is_followed() {
    let mut agent =
        project_with("mkdir folder ../outside; for f in deleted edited fine folder/a; do echo old > $f; done");
    agent.turn("rm deleted; for f in created edited fine folder/a ../outside/a; do echo new > $f; done");
    let plan = agent.plan(agent.request(0, Method::Reverse), None);
    agent.shell("for f in created deleted edited; do echo mine > $f; done; rm -r folder; ln -s ../outside folder");
    let outside = contents(&agent.path("../outside"));
    assert_eq!(agent.carry_out(&plan, 0).changed_meanwhile.len(), 4);
    assert_eq!(
        ["created", "deleted", "edited", "fine"].map(|name| agent.read(name)),
        ["mine\n", "mine\n", "mine\n", "old\n"]
    );
    assert_eq!(contents(&agent.path("../outside")), outside);
}

#[test]
fn the_index_goes_back_even_after_its_objects_were_collected() {
    let mut agent = committed_lines();
    agent.shell("echo staged >> a; git add a; echo unstaged >> a; echo mine >> b; echo > later; git add -N later");
    let index = |agent: &Agent| [agent.git("status --porcelain"), agent.git("diff --cached")];
    let before = index(&agent);
    agent.turn("echo bad >> a; echo bad > c; git add .; git gc -q --prune=now");
    let after = index(&agent);
    assert_eq!(agent.rewind(0), NONE);
    assert_eq!(index(&agent), before);
    agent.undo();
    assert_eq!(index(&agent), after);
}

#[test]
fn a_change_that_the_user_staged_leaves_the_index_and_their_own_stays_staged() {
    let mut agent =
        project_with("git config core.autocrlf true; seq 40 | sed 's/$/\r/' > a; git add .; git commit -qm start");
    agent.turn(&(replace("a", "3\r", "agent\r") + "echo > new"));
    agent.shell(&(replace("a", "30", "mine") + "echo mine > own; git add ."));
    assert_eq!(agent.rewind(0), NONE);
    assert_eq!(agent.git("status --porcelain"), "M  a\nA  own\n");
    assert_eq!(agent.git("diff --cached --numstat a"), "1\t1\ta\n");
    assert!(agent.read("a").starts_with("1\r\n2\r\n3\r\n"));
}

#[test]
fn commits_stay_and_are_named_and_the_users_committed_edit_is_not_unstaged() {
    let mut agent = committed_lines();
    agent.shell("echo mine >> b");
    agent.turn("echo bad >> a; git commit -qam Bad; git commit -q --allow-empty -m Empty");
    let commit = agent.git("log -1 --format=%h%x20%s HEAD~").trim().to_owned();
    assert_eq!(agent.preview(&agent.request(0, Method::Reverse)).remarks, [Remark::CommitsHoldIt(vec![commit])]);
    agent.rewind(0);
    assert_eq!(agent.git("status --porcelain"), "M  a\n");
}

#[test]
fn a_locked_index_fails_the_rewind_which_can_then_be_finished() {
    let mut agent = committed_lines();
    agent.turn("echo bad >> a; git add a");
    agent.write(".git/index.lock", "");
    let plan = agent.plan(agent.request(0, Method::Reverse), None);
    assert_eq!(agent.carry_out(&plan, 0).failed.len(), 1);
    fs::remove_file(agent.path(".git/index.lock")).unwrap();

    let mut finishing: RewindRequest = agent.request(1, Method::Reverse);
    finishing.changes[0].before = plan.to;
    finishing.changes[0].after = Some(plan.from);
    let rest = agent.plan(finishing, None);
    assert!(agent.carry_out(&rest, 0).failed.is_empty());
    assert_eq!(agent.git("status --porcelain"), "");
}
