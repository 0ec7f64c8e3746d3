//! A removal that is not refused loses no byte and no commit.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[test]
fn an_edit_that_git_status_does_not_show_is_named() {
    let filter =
        "git config filter.cut.clean 'head -1'; echo '*.md filter=cut' > $(git rev-parse --git-path info/attributes)";
    for (script, named) in [
        ("git update-index --skip-worktree README.md; echo x >> README.md", "README.md"),
        ("git update-index --assume-unchanged README.md; echo x >> README.md", "README.md"),
        (&format!("{filter}; echo x >> README.md; git add README.md"), "README.md"),
        ("git init -q src; git -C src commit -q --allow-empty -m In", "may be nowhere else: src"),
        ("mv ~/older ignored", "ignored/notes"),
    ] {
        let world = World::new(agent);
        world.write("src/main.rs", "");
        world.write(".gitignore", "ignored/\n");
        world.commit_all();
        world.write_home("older/notes", "");
        let folder = start(&world, &["a"]);
        shell(&world, &folder, script);
        worktree(&world, "remove a", 1, &[named]);
        assert!(folder.exists());
    }
}

#[test]
fn line_endings_that_a_checkout_wrote_are_no_edit() {
    let world = World::new(agent);
    world.write(".gitattributes", "*.md eol=crlf\n");
    world.commit_all();
    assert_eq!(fs::read(start(&world, &["a"]).join("README.md")).unwrap(), b"# A project\r\n");
    worktree(&world, "remove a", 0, &["and its branch"]);
}

#[test]
fn a_nested_repository_that_was_committed_is_kept() {
    let world = World::new(agent);
    let folder = start(&world, &["a"]);
    shell(
        &world,
        &folder,
        "git init -q lib; cd lib; touch file; git add .; git commit -qm In; cd ..; git add .; git commit -qm Lib",
    );
    worktree(&world, "merge a --yes", 1, &["repository at lib"]);
    world.git(&["merge", "-q", "a"]);
    worktree(&world, "remove a", 1, &["may be nowhere else: lib"]);
    assert!(folder.join("lib/file").exists());
}

#[test]
fn a_commit_off_the_branch_is_listed_and_always_left_on_a_ref() {
    let commit = "git commit -q --allow-empty -m Aside";
    for script in [
        format!("git switch -q --detach; {commit}"),
        format!("git switch -q --detach; {commit}; git switch -q a"),
        format!("git switch -qc own; {commit}"),
        format!("git switch -qc own; {commit}; git switch -q a; git branch -qD own"),
        format!("git switch -q --detach; {commit}; rm -r \"$PWD\""),
    ] {
        let world = World::new(agent);
        shell(&world, &start(&world, &["a"]), &script);
        worktree(&world, "list", 0, &["1 commit off its branch"]);
        worktree(&world, "remove a", 1, &["not on its branch", "Aside"]);
        worktree(&world, "remove a --force", 0, &[]);
        assert!(world.git(&["log", "--all", "--format=%s"]).contains("Aside"), "{script}");
    }
}

#[test]
fn a_report_and_a_set_aside_item_are_reached_from_the_checkout_after_a_removal() {
    let world = World::new(agent);
    world.write("PLAN.md", "- [ ] Try\n  do: mkdir -p dir; echo tried > dir/bad; echo more >> README.md\n");
    world.commit_all();
    assert_eq!(world.run(&["run", "PLAN.md", "--check", "test ! -e dir/bad", "--commit", "--worktree", "a"]).code, 1);
    assert!(world.run(&["report", "--list"]).out.contains("in a: PLAN.md"));
    worktree(&world, "remove a", 0, &[]);
    assert!(world.run(&["report", "--list"]).out.contains("in a: PLAN.md"));
    let report = world.run(&["report"]).out;
    assert!(report.contains("Item 1 (Try)") && !report.contains("--resume"), "{report}");
    assert!(!world.run(&["report", "--list"]).out.contains("unread"));

    world.write("README.md", "Mine.\n\n# A project\n");
    let tui = world.enter("/report");
    tui.wait_for("Report ·");
    tui.press("\r", "+tried");
    tui.press("q", "Report ·");
    tui.press("b", "Brought back the changes of Item 1");
    assert_eq!(world.read("dir/bad") + &world.read("README.md"), "tried\nMine.\n\n# A project\nmore\n");
}

/// In each of these, `$N` is a number that no other step has. Any of them may fail.
const STEPS: &[&str] = &[
    "echo $N >> README.md",
    "echo $N > src/new$N",
    "echo $N > ignored",
    "mkdir -p build/deep; echo $N > build/deep/$N",
    "git add -A",
    "git add -A; git commit -m $N",
    "echo $N > file$N; git add -A; git commit -m $N",
    "echo $N > file$N; git add -A; git commit -m $N; git -C $MAIN merge a",
    "git commit --allow-empty --amend -m $N",
    "git update-index --skip-worktree README.md",
    "git update-index --assume-unchanged README.md",
    "git config status.showUntrackedFiles no",
    "echo '*' > src/.gitignore",
    "git switch --detach",
    "git switch -c side$N",
    "git switch a",
    "git reset --hard main",
    "git reset --soft HEAD~",
    "git stash -u",
    "git clean -fdx",
    "git rm --cached README.md",
    "git sparse-checkout set other",
    "git update-ref refs/worktree/kept$N $(git commit-tree -m $N HEAD^{tree})",
    "git init src; git -C src commit --allow-empty -m $N",
    "git -C $MAIN merge $(git rev-parse HEAD)",
];

fn lines_of(world: &World, folder: &Path, script: &str) -> BTreeSet<String> {
    let output = world.program("sh", &["-c", script]).current_dir(folder).output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 80, rng_seed: RngSeed::Fixed(26), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn after_random_git_commands_a_removal_is_refused_or_loses_nothing(steps in prop::collection::vec(prop::sample::select(STEPS), 1..7)) {
        let world = World::new(agent);
        world.write("src/main.rs", "fn main() {}\n");
        world.write(".gitignore", "ignored\nbuild/\n");
        world.commit_all();
        let folder = start(&world, &["a"]);
        let mut commits = BTreeSet::new();
        for (number, step) in steps.iter().enumerate() {
            let script = format!("N={number} MAIN='{}'; ({step}) >/dev/null 2>&1; git rev-list HEAD --glob=refs/worktree", world.project.display());
            commits.extend(lines_of(&world, &folder, &script));
        }
        let blobs = lines_of(&world, &folder, "find . -type f ! -path ./.git | git hash-object --no-filters --stdin-paths");
        // A stash below the newest is held by the stash's log alone.
        let reachable = || lines_of(&world, &world.project, "git rev-list --objects --no-object-names --all $(git stash list --format=%H)");

        if world.run(&["worktree", "remove", "a"]).code == 0 {
            prop_assert_eq!(blobs.difference(&reachable()).count(), 0);
        } else {
            worktree(&world, "remove a --force", 0, &[]);
        }
        prop_assert!(!folder.exists());
        prop_assert_eq!(commits.difference(&reachable()).count(), 0);
    }
}
