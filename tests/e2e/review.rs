//! Reviewing changes: notes that reach the model, reverts, staging and committing.

use nix::sys::signal::Signal;

use crate::fixtures::held_at;
use crate::harness::{Tui, World, wait_until};
use crate::rewind::shell_agent;

const EDIT: &str = "sed -e 's/^3$/three/' -e 's/^20$/twenty/' a.txt > b; mv b a.txt; echo made > b.txt";

fn project() -> World {
    let world = shell_agent(&[
        ("edit", EDIT),
        ("prepend", "(echo top; cat a.txt) > c; mv c a.txt"),
        ("add", "echo later > c.txt"),
        ("stall", "echo begun > begun.txt; sleep 600"),
    ]);
    world.write("a.txt", numbers());
    world.commit_all();
    world
}

fn numbers() -> String {
    (1..=40).map(|number| format!("{number}\n")).collect()
}

fn review_of_edit(world: &World) -> Tui {
    let tui = world.enter("edit");
    tui.wait_for("Answer to edit.");
    tui.says("/changes", "+twenty");
    tui
}

fn close(tui: &Tui) {
    tui.send("q");
    tui.wait_gone("Changes ·");
}

#[test]
fn notes_survive_a_kill_follow_their_lines_and_reach_the_model_as_one_message() {
    let world = project();
    let tui = review_of_edit(&world);
    tui.press("]]cUse digits.\r}CIs this needed?\r ", "viewed · folded");
    wait_until("the stored mark", || {
        world.session_entries().iter().any(|entry| entry["data"]["edit"]["viewed"].is_object())
    });
    tui.signal(Signal::SIGKILL);
    tui.wait_exit();

    let tui = world.open(&["-c"]);
    tui.says("prepend", "Answer to prepend.");
    tui.says("/changes", "viewed · folded");
    tui.wait_words("✎ Use digits.");
    tui.press("s", "Answer to I have reviewed");
    let message = world.prompts().pop().unwrap();
    assert!(
        message.ends_with("On a.txt:21:\n```diff\n-20\n+twenty\n```\nUse digits.\n\nOn b.txt:\nIs this needed?"),
        "{message}"
    );

    tui.says("add", "Answer to add.");
    tui.says("/changes review", "+later");
    tui.wait_for("Changes · since my last review · file 1 of 1 · +1 -0");
}

#[test]
fn a_hunk_is_reverted_in_the_open_view_undone_and_told_to_the_model() {
    let world = project();
    let tui = review_of_edit(&world);
    let edited = world.read("a.txt").replace("35\n", "mine\n");
    world.write("a.txt", &edited);
    tui.press("]r", "Revert the hunk at a.txt:3?");
    tui.press("y", "file 1 of 2 · +2 -1");
    tui.wait_for("Reverted the hunk at a.txt:3.");
    assert_eq!(world.read("a.txt"), edited.replace("three", "3"));

    tui.press("u", "Undo the last revert?");
    tui.send("y");
    tui.wait_for("Brought back the hunk");
    tui.wait_for("file 1 of 2 · +3 -2");
    assert_eq!(world.read("a.txt"), edited);

    world.write("a.txt", edited.replace("twenty", "score"));
    tui.press("g]]r", "Revert the hunk at a.txt:20?");
    tui.press("y", "+score");
    tui.wait_for("Nothing was reverted.");
    tui.press("}R", "Revert the creation of b.txt?");
    tui.send("y");
    tui.wait_for("Reverted the creation of b.txt.");
    assert_eq!(world.git(&["status", "--porcelain"]), " M a.txt\n");
    close(&tui);
    tui.says("next", "Answer to next.");
    let briefing = world.requests().pop().unwrap().briefing().unwrap();
    for news in ["reverted the hunk at a.txt:3", "brought back the hunk at a.txt:3", "reverted the creation of b.txt"] {
        assert!(briefing.contains(news), "{briefing}");
    }
}

#[test]
fn the_question_says_when_the_users_own_edit_is_in_the_diff() {
    let world = project();
    let tui = world.enter("edit");
    tui.wait_for("Answer to edit.");
    world.write("b.txt", "made\nmine\n");
    tui.says("/changes", "may be yours too");
    tui.press("}R", "That may take work of yours along: changed since in the same place.");
}

#[test]
fn a_turn_from_the_middle_is_reverted_and_a_later_rewind_still_goes_back_whole() {
    let world = project();
    let tui = review_of_edit(&world);
    close(&tui);
    tui.says("add", "Answer to add.");
    tui.says("/timeline", "add 1 file +1 -0");
    tui.press("k\r", "+twenty");
    tui.press("T", "Revert all of “edit”");
    tui.send("y");
    tui.wait_for("Reverted the changes of “edit”.");
    assert_eq!(world.git(&["status", "--porcelain"]), "?? c.txt\n");
    tui.press("q", "reverted the changes of “edit”");
    tui.press("gr", "[x] delete c.txt");
    tui.press("\r", "what the rewind would do");
    tui.press("q", "y both");
    tui.press("y", "Rewound.");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_hunk_is_staged_and_committed_through_the_hooks_and_a_line_opens_in_the_editor() {
    let mut world = project();
    world.stand_in("my-editor", "echo \"edited $1\" >> \"$2\"");
    world.env("VISUAL", "my-editor");
    world.write(".git/hooks/commit-msg", "#!/bin/sh\ngrep -q please \"$1\" || { echo Be polite; exit 1; }\n");
    let hook = world.project.join(".git/hooks/commit-msg");
    std::fs::set_permissions(hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let tui = review_of_edit(&world);
    tui.press("]]a", "Stage the hunk at a.txt:20?");
    tui.press("y", "partly staged · +2 -2");
    tui.send("mSpell it\r");
    tui.wait_for("Be polite");
    tui.send("m, please\r");
    tui.wait_for("Committed: Spell it, please");
    assert_eq!(world.git(&["show", "HEAD:a.txt"]), numbers().replace("20", "twenty"));

    tui.press("dG\r", "everything uncommitted · file 1 of 2 · +2 -1");
    tui.press("]e", "+edited +3");
}

#[test]
fn during_a_turn_notes_work_and_reverts_do_not_and_an_empty_review_says_why() {
    let world = project();
    let tui = world.open(&[]);
    tui.says("/changes", "No changes: this conversation.");
    close(&tui);
    tui.submit("stall");
    wait_until("the agent's command", || world.read("begun.txt") == "begun\n");
    tui.says("/changes", "+begun");
    tui.press("]cWhy?\r", "✎ Why?");
    tui.press("r", "Revert the creation of begun.txt?");
    tui.send("y");
    tui.wait_for("Nothing is reverted while a turn");
    assert_eq!(world.read("begun.txt"), "begun\n");

    let (world, _gate) = held_at("never");
    std::fs::remove_dir_all(world.project.join(".git")).unwrap();
    world.open(&[]).says("/changes", "not in a git work tree");
}

#[test]
fn a_revert_that_is_killed_is_finished_by_rewind() {
    let mut world = project();
    world.env("PI_SUITE_KILL_AT_WRITE", "1");
    let tui = review_of_edit(&world);
    tui.press("]r", "Revert the hunk at a.txt:3?");
    tui.send("y");
    tui.wait_exit();

    world.env("PI_SUITE_KILL_AT_WRITE", "never");
    let tui = world.open(&["-c"]);
    tui.says("/rewind", "y finish");
    tui.send("y");
    tui.wait_for("Reverted the hunk at a.txt:3.");
    assert_eq!(world.read("a.txt"), numbers().replace("20", "twenty"));
    assert_eq!(world.git(&["status", "--porcelain"]), " M a.txt\n?? b.txt\n");
}
