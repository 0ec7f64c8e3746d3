//! A merge lands only what is finished, and only after the merged files have passed the check.

use std::process::Stdio;

use super::*;
use crate::fixtures::both_kinds;
use crate::harness::wait_until;

#[track_caller]
fn merge_with_check(world: &World, check: &str, code: i32) -> String {
    let ran = world.run(&["worktree", "merge", "a", "--yes", "--check", check]);
    let said = ran.out + &ran.err;
    assert_eq!(ran.code, code, "{said}");
    said
}

#[test]
fn the_last_runs_check_is_run_on_the_merged_files_and_a_failure_lands_nothing() {
    for world in both_kinds(|| World::new(agent)) {
        world.write("check.sh", "if test -e a -a -e b; then echo 'a and b clash'; exit 3; fi\n");
        world.write("PLAN.md", "- [ ] Write a\n  do: touch a\n");
        world.commit_all();
        assert_eq!(world.run(&["run", "PLAN.md", "--check", "sh check.sh", "--commit", "--worktree", "a"]).code, 0);
        shell(&world, &world.project, "touch b; git add b; git commit -qm B");
        let before = bytes_of_checkout(&world);
        for args in ["merge a --yes", "merge a --yes --squash"] {
            worktree(&world, args, 1, &["$ sh check.sh", "status 3", "a and b clash", "nothing was merged"]);
            assert!(bytes_of_checkout(&world) == before);
        }
        assert_eq!(workspaces(&world), 0);
        worktree(&world, "merge a --yes --no-check", 0, &["No check is run", "Merged a into main"]);
        assert!(world.project.join("a").exists());
    }
}

#[test]
fn the_check_has_the_ignored_files_and_changes_none_of_the_users() {
    for world in both_kinds(|| World::new(agent)) {
        world.write(".gitignore", ".env\ndeps/\n");
        world.commit_all();
        world.add_submodule("inner");
        world.git(&["tag", "v1"]);
        world.write(".env", "KEY=1\n");
        world.write("deps/lib/one", "1\n");
        world.write("draft", "mine\n");
        let folder = start(&world, &["a"]);
        shell(&world, &folder, "echo a > a");
        let before = bytes_of_checkout(&world);
        let look = "test -e a -a -e .env -a -e deps/lib/one -a -e inner/README.md -a ! -e draft; git describe --tags";
        let look = format!("cd {}; {look}", world.project.display());
        let wreck = "test -z \"$(git status --porcelain)\"; rm -r deps/lib .env a; git branch -f stray; git tag -d v1";
        let said = merge_with_check(&world, &format!("sh -ec '{look}; {wreck}; echo all seen; exit 1'"), 1);
        assert!(said.contains("\nall seen") && said.contains("\nv1-"), "{said}");
        assert!(bytes_of_checkout(&world) == before && folder.join("a").exists());
        assert_eq!(world.git(&["branch", "--list", "stray"]) + &world.git(&["tag"]), "v1\n");
        assert_eq!(listed(&world)[0]["unmergedCommits"], 0);
    }
}

#[test]
fn a_project_that_python_finds_by_its_path_is_checked_as_it_is_merged() {
    for world in both_kinds(|| World::new(agent)) {
        world.write(".gitignore", ".venv/\n__pycache__/\n");
        world.write("pyproject.toml", "");
        world.write("src/shop.py", "price = 1\n");
        world.commit_all();
        // This is what `pip install -e` leaves.
        let install = r#"for env in .venv ../env; do python3 -m venv --without-pip $env
                         echo "$PWD/src" > "$(echo $env/lib/*/site-packages)/shop.pth"; done"#;
        shell(&world, &world.project, install);
        shell(&world, &start(&world, &["a"]), "echo 'price = (' > src/shop.py");
        for python in [".venv/bin/python3".into(), world.project.with_file_name("env").join("bin/python3")] {
            let said = merge_with_check(&world, &format!("{} -c 'import shop'", python.display()), 1);
            assert!(said.contains("SyntaxError"), "{said}");
        }
    }
}

#[test]
fn a_base_that_moves_during_the_check_is_merged_and_checked_again() {
    let world = World::new(agent);
    shell(&world, &start(&world, &["a"]), "touch a");
    let [log, go] = ["log", "go"].map(|name| world.home.join(name));
    let check = r#"sh -c 'ls | tr "\n" " " >> ~/log; echo >> ~/log; until test -e ~/go; do sleep 0.02; done'"#;
    let mut merging =
        world.command(&["worktree", "merge", "a", "--yes", "--check", check]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the check", || log.exists());
    shell(&world, &world.project, "touch b; git add b; git commit -qm B");
    fs::write(go, "").unwrap();
    assert!(merging.wait().unwrap().success());
    assert_eq!(fs::read_to_string(log).unwrap(), "README.md a \nREADME.md a b \n");
    assert_eq!(
        world.git(&["ls-tree", "--name-only", "main"]) + &world.git(&["status", "--porcelain"]),
        "README.md\na\nb\n"
    );
}

#[test]
fn a_branch_that_is_reset_at_the_last_moment_is_not_moved() {
    let world = World::new(agent);
    shell(&world, &world.project, "touch b; git add b; git commit -qm B");
    shell(&world, &start(&world, &["a"]), "touch a; git add a; git commit -qm A");
    let git = which::which("git").unwrap();
    let git = git.display();
    world.stand_in(
        "git",
        &format!("case \"$*\" in *update-ref*) '{git}' reset -q --soft HEAD~;; esac; exec '{git}' \"$@\""),
    );
    worktree(&world, "merge a --yes", 1, &["main has moved"]);
    assert_eq!(world.git(&["log", "--format=%s"]) + &world.git(&["status", "--porcelain"]), "Start\nA  b\n");
}

#[test]
fn what_a_hook_changes_is_checked_too() {
    let world = World::new(agent);
    shell(
        &world,
        &world.project,
        "printf '#!/bin/sh\\necho bad > a; git add a' > .git/hooks/pre-commit; chmod +x .git/hooks/*",
    );
    shell(&world, &start(&world, &["a"]), "echo good > a");
    merge_with_check(&world, "grep good a", 1);
    assert_eq!(world.git(&["log", "--format=%s"]), "Start\n");
}

#[test]
fn a_conflict_that_is_still_open_does_not_land() {
    let conflict = "echo a > README.md; git commit -qam A; git switch -qc side HEAD~; echo b > README.md
                    git commit -qam B; git switch -q a";
    for (format, script, cause) in [
        ("files", "! git cherry-pick side; git add .", "middle of a cherry-pick"),
        ("reftable", "! git cherry-pick side; git add .", "middle of a cherry-pick"),
        ("files", "! git rebase side; git add .", "middle of a rebase"),
        ("files", "! git cherry-pick -n side; git add .", "not resolved"),
    ] {
        let world = World::new(agent);
        if format == "reftable" {
            shell(&world, &world.project, "rm -rf .git; git init -qb main --ref-format=reftable");
            world.commit_all();
        }
        shell(&world, &start(&world, &["a"]), &format!("{conflict}; {script}"));
        worktree(&world, "merge a --yes", 1, &[cause]);
        assert_eq!(world.read("README.md"), "# A project\n");
    }
}

#[test]
fn a_run_that_is_paused_in_mid_item_does_not_land() {
    let world = World::new(agent);
    world.write("PLAN.md", "- [ ] Half\n  do: touch half ~/.cache/begun; sleep 600\n");
    world.commit_all();
    assert_eq!(world.run(&["run", "PLAN.md", "--check", "true", "--commit", "--worktree", "a", "--detach"]).code, 0);
    wait_until("the item", || world.home.join(".cache/begun").exists());
    let agent: Value = serde_json::from_str(&world.run(&["ls", "--json"]).out).unwrap();
    assert_eq!(world.run(&["stop", agent["name"].as_str().unwrap()]).code, 0);
    worktree(&world, "merge a --yes", 1, &["in the middle of Item 1 (Half)", "--resume --worktree a"]);
    assert!(!world.project.join("half").exists());
}

#[test]
fn a_pointer_lands_only_with_the_commit_that_it_names() {
    let world = World::new(agent);
    world.add_submodule("inner");
    let folder = start(&world, &["a"]);
    let bump =
        "git -c protocol.file.allow=always submodule -q update --init; git -C inner commit -q --allow-empty -m In";
    shell(&world, &folder, &format!("{bump}; git commit -qam Bump"));
    worktree(&world, "merge a --yes", 1, &["repository at inner", "only the worktree holds"]);
    world.git(&["-C", "inner", "fetch", "-q", folder.join("inner").to_str().unwrap(), "HEAD:refs/heads/from-a"]);
    worktree(&world, "merge a --yes", 0, &[]);
    world.git(&["submodule", "-q", "update"]);
    assert_eq!(world.git(&["-C", "inner", "log", "-1", "--format=%s"]), "In\n");
}

#[test]
fn a_base_that_is_being_rebased_is_left_alone() {
    let world = World::new(agent);
    shell(&world, &start(&world, &["a"]), "touch a");
    shell(&world, &world.project, "touch b; git add b; git commit -qm B; ! git rebase -q --exec false HEAD~");
    let before = world.git(&["rev-parse", "main"]);
    worktree(&world, "merge a --yes", 1, &["main"]);
    assert_eq!(world.git(&["rev-parse", "main"]), before);
}
