//! Merging and removing: the work lands, and nothing of the user's is lost.

use std::fs;

use pi_suite::config::paths::Paths;
use pi_suite::detach;

use super::*;
use crate::harness::{Gate, wait_until};

#[test]
fn two_runs_at_once_both_land_with_the_ticks_of_their_uncommitted_plans() {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| {
        if request.replies_so_far() > 0 {
            held.wait();
        }
        agent(request)
    });
    world.write("B.md", "- [ ] Write b\n  do: echo b > b.txt\n");
    world.commit_all();
    world.write("A.md", "- [ ] Write a\n  do: echo a > a.txt\n");
    world.write("B.md", format!("{}\nSome\nmore\nwords.\n", world.read("B.md")));
    let before = bytes_of_checkout(&world);
    for (plan, name) in [("A.md", "a"), ("B.md", "b")] {
        let ran = world.run(&["run", plan, "--check", "true", "--commit", "--worktree", name, "--detach"]);
        assert_eq!(ran.code, 0, "{}", ran.err);
    }
    world.wait_requests(4);
    worktree(&world, "merge a --yes", 1, &["still at work"]);
    worktree(&world, "remove a --force", 1, &["a live agent"]);
    gate.open();
    wait_until("both runs to end", || detach::live(&Paths::under(&world.home)).agents.is_empty());
    assert!(bytes_of_checkout(&world) == before);

    worktree(&world, "merge a", 1, &["Write a", "a.txt", "add --yes"]);
    worktree(&world, "merge a --yes", 0, &["Merged a into main"]);
    world.write("B.md", world.read("B.md") + "A later note.\n");
    worktree(&world, "merge b --yes --squash", 0, &["Merged b into main"]);
    assert_eq!(world.git(&["log", "--format=%s"]), "Write b\nWrite a\nMore\nStart\n");
    assert_eq!(world.read("a.txt") + &world.read("b.txt"), "a\nb\n");
    assert!(world.read("A.md").starts_with("- [x]"));
    assert_eq!(world.read("B.md"), "- [x] Write b\n  do: echo b > b.txt\n\nSome\nmore\nwords.\nA later note.\n");
    assert_eq!(world.git(&["status", "--porcelain"]), " M B.md\n?? A.md\n");
    worktree(&world, "remove a", 0, &["and its branch"]);
    worktree(&world, "remove b", 0, &["and its branch"]);
    assert_eq!(world.git(&["branch"]), "* main\n");
}

#[test]
fn a_conflict_leaves_the_checkout_byte_for_byte_and_the_agent_resolves_it() {
    let world = World::new(agent);
    world.workflow(json!({"start": [{"msg": "1"}]})).numbered("messages.json", &["do: echo theirs > README.md"]);
    assert_eq!(world.run(&["run", "1", "--worktree", "a"]).code, 0);
    shell(
        &world,
        &world.project,
        "echo ours > README.md; git commit -qam Ours; echo 1 > new; git add new; echo 2 > new",
    );
    let before = bytes_of_checkout(&world);
    for args in ["merge a --yes", "merge a --yes --squash"] {
        worktree(&world, args, 1, &["conflicts with main", "README.md", "pi-suite tui --worktree a"]);
        assert!(bytes_of_checkout(&world) == before);
    }

    let tui = world.spawn(PI_SUITE, &["worktree", "merge", "a"], 160, 45);
    tui.wait_for("Have the agent resolve it");
    tui.send("y\r");
    tui.wait_for("All done.");
    tui.send("\x04");
    tui.wait_exit();
    assert!(bytes_of_checkout(&world) == before);
    worktree(&world, "merge a --yes", 0, &["Resolve"]);
    assert_eq!(world.read("README.md"), "both\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "AM new\n");
}

#[test]
fn a_merge_that_would_touch_uncommitted_files_changes_nothing() {
    let world = World::new(agent);
    shell(&world, &start(&world, &["a"]), "echo a >> README.md; echo a > new; mkdir dir; echo a > dir/file");
    world.git(&["config", "merge.autoStash", "true"]);
    for (script, path) in [
        ("echo mine >> README.md", "README.md"),
        ("git rm -q README.md", "README.md"),
        ("echo mine > new", "new"),
        ("echo mine > dir", "dir"),
        ("echo dir/ > .gitignore; mkdir dir; echo mine > dir/file", "dir/"),
    ] {
        shell(&world, &world.project, script);
        let before = bytes_of_checkout(&world);
        worktree(&world, "merge a --yes", 1, &["have not committed", &format!("\n  {path}\n")]);
        assert!(bytes_of_checkout(&world) == before, "{script}");
        shell(&world, &world.project, "git reset -q --hard; git clean -qfdx");
    }
    assert_eq!(listed(&world)[0]["uncommittedFiles"], 3);
}

#[test]
fn work_lands_on_its_own_branch_when_the_user_has_left_that_and_goes_on_after_a_squash() {
    let world = World::new(agent);
    let folder = start(&world, &["a"]);
    shell(&world, &world.project, "echo m > m; git add m; git commit -qm Moved; git switch -qc other");
    shell(&world, &folder, "echo one > file");
    worktree(&world, "merge a --yes --squash", 0, &["Uncommitted in the worktree"]);
    shell(&world, &folder, "echo two > file");
    worktree(&world, "merge a --yes", 0, &[]);
    assert_eq!(world.git(&["show", "main:file", "main:m"]), "two\nm\n");
    assert_eq!(world.git(&["log", "-1", "--format=%s"]), "Moved\n");
    assert_eq!(world.read("file"), "");
}

#[test]
fn a_plan_that_the_agent_has_committed_lands_on_the_users_untracked_one() {
    let world = World::new(agent);
    world.write("PLAN.md", "- [ ] One\n");
    let folder = start(&world, &["a", "@PLAN.md"]);
    shell(&world, &folder, "echo '- [x] One' > PLAN.md");
    worktree(&world, "remove a", 1, &["changes to PLAN.md"]);
    shell(&world, &folder, "git add .; git commit -qm All");
    worktree(&world, "merge a --yes", 0, &[]);
    assert_eq!(world.read("PLAN.md") + &world.git(&["status", "--porcelain"]), "- [x] One\n");
    worktree(&world, "remove a", 0, &[]);
}

#[test]
fn removal_lists_all_that_would_be_lost_and_a_deleted_folder_keeps_its_branch() {
    let world = World::new(agent);
    world.write(".gitignore", ".env\nprivate/\n__pycache__/\n");
    world.write(".worktreeinclude", ".env\n");
    world.write(".env", "KEY=1\n");
    world.commit_all();
    let folder = start(&world, &["a"]);
    let edits = "git commit -q --allow-empty -m Kept; echo x >> README.md; echo x > new; echo KEY=2 > .env
                 mkdir private __pycache__; echo x > private/notes; echo x > __pycache__/x.pyc";
    shell(&world, &folder, edits);
    let said = worktree(&world, "remove a", 1, &["Kept", "README.md", "untracked file: new", ".env", "private/notes"]);
    assert!(folder.join("new").exists() && !said.contains("pyc"));

    fs::remove_dir_all(&folder).unwrap();
    worktree(&world, "list", 0, &["folder deleted, branch kept, 1 commit to merge"]);
    assert!(start(&world, &["a"]).join(".env").exists());
    worktree(&world, "remove a --force", 0, &["branch is kept"]);
    assert_eq!(world.git(&["log", "-1", "--format=%s", "a"]), "Kept\n");

    fs::remove_dir_all(start(&world, &["b"])).unwrap();
    worktree(&world, "remove b", 0, &["branch is kept"]);
    assert_eq!(world.git(&["worktree", "list"]).lines().count(), 1);
}
