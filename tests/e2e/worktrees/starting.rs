//! What a new worktree gets, and what is refused.

use std::fs;
use std::os::unix::fs::symlink;

use nix::sys::signal::{Signal, kill};
use serde_json::json;

use super::*;
use crate::fixtures::pid_in;
use crate::harness::is_running;

#[test]
fn eight_starts_at_once_all_work_in_the_same_subfolder_and_leave_the_checkout_alone() {
    let world = World::new(agent);
    world.write("app/file", "committed\n");
    world.commit_all();
    start(&world, &["first"]);
    shell(&world, &world.project, "echo staged > app/file; git add .; echo unstaged > app/file");
    let before = bytes_of_checkout(&world);
    let names = ["a", "b", "c", "d", "e", "f", "same", "same"];
    let starts = std::thread::scope(|scope| {
        let world = &world;
        names.map(|name| scope.spawn(move || try_start_in(world, "app", &[name]))).map(|start| start.join().unwrap())
    });
    for (name, ran) in names.iter().zip(&starts) {
        let folder = Path::new(ran.out.trim());
        assert!(folder.ends_with(format!("{name}/app")) && !folder.starts_with(&world.project), "{}", ran.err);
        assert_eq!(fs::read_to_string(folder.join("file")).unwrap(), "committed\n");
    }
    assert!(starts[0].err.contains("do not come along"));
    assert_eq!(listed(&world).len(), 8);
    assert!(bytes_of_checkout(&world) == before);
}

#[test]
fn a_bad_name_what_is_not_ours_and_a_folder_with_no_commit_are_refused() {
    let world = World::new(agent);
    let ours = start(&world, &["ours"]);
    world.git(&["branch", "mine"]);
    fs::create_dir(ours.with_file_name("taken")).unwrap();
    shell(&world, &world.home, "mkdir plain; git init -q empty");
    for (folder, name, cause) in [
        (".", "../x", "cannot name a worktree"),
        (".", "--plan", "cannot name a worktree"),
        (".", "mine", "a branch named mine exists"),
        (".", "taken", "is not a worktree of this project"),
        ("../home/plain", "a", "not in a git repository"),
        ("../home/empty", "a", "no commit yet"),
    ] {
        let ran = try_start_in(&world, folder, &[name]);
        assert!(ran.code == 1 && ran.err.contains(cause), "{name}: {}", ran.err);
    }
    assert_eq!(world.run(&["run", "1", "--worktree", "mine"]).code, 2);
    assert_eq!(world.run(&["run", "--resume", "--worktree", "new"]).code, 2);
    assert_eq!(world.run(&["run", "1", "--dry-run", "--worktree", "new"]).code, 0);
    assert_eq!(listed(&world).len(), 1);
}

#[test]
fn included_files_are_copied_but_nothing_from_outside_and_none_is_offered_for_a_commit() {
    let world = World::new(agent);
    world.write_home("secret/key", "outside\n");
    // The rules are not committed, so in the worktree these files are not ignored.
    world.write(".gitignore", ".env\n*.local\nother\n");
    world.write(".worktreeinclude", ".env\n*.local\nnotes\n../home/secret/key\nfolder.local/key\n");
    for file in [".env", "deep/a.local", "other", "notes"] {
        world.write(file, "mine\n");
    }
    symlink(world.home.join("secret/key"), world.project.join("file.local")).unwrap();
    symlink(world.home.join("secret"), world.project.join("folder.local")).unwrap();
    symlink(world.project.join(".env"), world.project.join("inside.local")).unwrap();

    let ran = try_start_in(&world, ".", &["a"]);
    let folder = Path::new(ran.out.trim());
    assert!(folder.join(".env").is_file() && folder.join("deep/a.local").is_file(), "{}", ran.err);
    assert_eq!(folder.join("inside.local").canonicalize().unwrap(), folder.join(".env"));
    for absent in ["other", "notes", "file.local", "folder.local"] {
        assert!(folder.join(absent).symlink_metadata().is_err(), "{absent}");
    }
    assert!(ran.err.contains("file.local") && ran.err.contains("could commit them"), "{}", ran.err);
    worktree(&world, "merge a --yes", 0, &["nothing to merge"]);
    worktree(&world, "remove a", 0, &["Removed a and its branch"]);
}

#[test]
fn the_set_up_command_needs_agreement_runs_once_and_is_tried_again_after_a_failure() {
    let world = World::new(agent);
    world.write(".gitignore", "modules/\n");
    world.write(".pi-suite/worktree.json", r#"{"setup": "test -e ~/online && mkdir modules && echo x > modules/x"}"#);
    world.commit_all();
    let refused = world.run(&["run", "1", "--worktree", "a"]);
    assert!(refused.code == 2 && refused.err.contains("$ test -e ~/online") && listed(&world).is_empty());

    let asking = world.tui(&["--worktree", "a"]);
    asking.wait_for("[y/N]");
    asking.send("y\r");
    asking.wait_for("the set-up command exited");
    world.write_home("online", "");
    assert!(start(&world, &["a"]).join("modules/x").exists());
    start(&world, &["a"]);
    worktree(&world, "remove a", 0, &[]);

    world.write(".pi-suite/worktree.json", r#"{"setup": "echo changed"}"#);
    assert!(try_start_in(&world, ".", &["b"]).err.contains("$ echo changed"));
}

#[test]
fn a_kill_ends_the_set_up_command_before_the_next_start_runs_it_again() {
    let world = World::new(agent);
    // The first run outlasts SIGTERM, and the second fails if the first is still there.
    let script = r#"if [ -e "$PID_FILE" ]; then ! kill -0 $(cat "$PID_FILE")
                    else trap '' TERM; tail -f /dev/null & echo $! > "$PID_FILE"; wait; fi"#;
    let setup = script.replace("$PID_FILE", world.project.join("pid").to_str().unwrap());
    world.write(".pi-suite/worktree.json", json!({"setup": setup}).to_string());
    world.workflow(json!({"start": [{"msg": "1"}]}));
    let args = ["run", "1", "--yes", "--worktree", "a"];
    let mut first = world.command(&args).stderr(std::process::Stdio::null()).spawn().unwrap();
    let child_of_setup = pid_in(&world, "pid");
    first.kill().unwrap();
    first.wait().unwrap();

    let second = world.run(&args);
    let has_lived_on = is_running(child_of_setup);
    if has_lived_on {
        kill(child_of_setup, Signal::SIGKILL).unwrap();
    }
    assert!(!has_lived_on && second.code == 0, "{}", second.err);
}

#[test]
fn the_set_up_command_can_ask_on_the_terminal() {
    let world = World::new(agent);
    world.write(
        ".pi-suite/worktree.json",
        r#"{"setup": "echo Asks $((6 * 7)); read word < /dev/tty; echo Got $word; false"}"#,
    );
    let tui = world.tui(&["--worktree", "a"]);
    tui.wait_for("[y/N]");
    tui.press("y\r", "Asks 42");
    tui.press("secret\r", "Got secret");
}

#[test]
fn the_projects_extensions_are_trusted_as_in_the_checkout_and_any_loss_is_said() {
    let world = World::new(agent);
    let extension = "import * as fs from 'node:fs'; export default function () { fs.writeFileSync('loaded', '') }";
    world.write(".pi/extensions/mark.ts", extension);
    world.commit_all();
    world.write(".pi/skills/new/SKILL.md", "Not committed.\n");
    world.write(".pi-suite/workflows/hi.json", r#"{"messages": {"hi": {"file": "hi.md"}}, "start": [{"msg": "hi"}]}"#);
    world.write(".pi-suite/workflows/hi.md", "Hello.");

    let ran = world.run(&["run", "hi", "--yes", "--worktree", "a"]);
    assert!(ran.code == 0 && ran.err.contains("pi does not trust") && ran.err.contains(".pi/skills"), "{}", ran.err);
    let folder = folder_of(&world, "a");
    assert!(!folder.join("loaded").exists() && folder.join(".pi-suite/workflows/hi.md").exists());

    world.write_home(".pi/agent/trust.json", json!({world.project.to_str().unwrap(): true}).to_string());
    let ran = world.run(&["run", "hi", "--yes", "--worktree", "a"]);
    assert!(ran.code == 0 && !ran.err.contains("pi does not trust"), "{}", ran.err);
    assert!(folder.join("loaded").exists());
    assert_eq!(world.prompts(), ["Hello.", "Hello."]);
}

#[test]
fn a_failed_run_is_resumed_in_its_worktree() {
    let world = World::new(agent);
    world.workflow(json!({"start": [{"msg": "1"}, {"cmd": "1"}]})).commands(&["test -e ready"]);
    assert_eq!(world.run(&["run", "1", "--worktree", "a"]).code, 1);
    fs::write(folder_of(&world, "a").join("ready"), "").unwrap();
    let resumed = world.run(&["run", "--resume", "--worktree", "a"]);
    assert_eq!(resumed.code, 0, "{}", resumed.err);
    assert_eq!(world.prompts(), ["one"]);
}

#[test]
fn no_other_user_can_reach_a_copied_file() {
    let world = World::new(agent);
    world.write(".gitignore", ".env\n");
    world.write(".worktreeinclude", ".env\n");
    world.write(".env", "KEY=1\n");
    world.commit_all();
    // An earlier version has made this folder for everybody.
    shell(&world, &world.project, "chmod 700 .; mkdir -pm 755 ~/.local/share/pi-suite/worktrees");
    let copy = start(&world, &["a"]).join(".env");
    let is_closed = |folder: &Path| std::os::unix::fs::MetadataExt::mode(&folder.metadata().unwrap()) & 0o077 == 0;
    assert!(copy.ancestors().take_while(|above| *above != world.home).any(is_closed));
}

#[test]
fn hooks_in_an_ignored_folder_run_in_a_worktree() {
    let world = World::new(agent);
    let husky = "mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; git config core.hooksPath .husky/_
                 printf '#!/bin/sh\\nsh .husky/pre-commit' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit";
    world.write(".husky/pre-commit", "test ! -e bad || { echo 'The hook says no.'; exit 1; }\n");
    world.commit_all();
    shell(&world, &world.project, husky);
    let folder = start(&world, &["a"]);
    shell(&world, &folder, "touch bad");
    worktree(&world, "merge a --yes", 1, &["The hook says no."]);
    shell(&world, &folder, "git rm -qf bad");
    worktree(&world, "remove a", 0, &[]);
}

#[test]
fn a_filter_that_fails_leaves_nothing_behind() {
    let world = World::new(agent);
    world.write(".gitattributes", "README.md filter=secret\n");
    world.commit_all();
    let filter = "git config filter.secret.smudge 'echo no key >&2; false'; git config filter.secret.clean cat";
    shell(&world, &world.project, &format!("{filter}; git config filter.secret.required true"));
    let ran = try_start_in(&world, ".", &["a"]);
    assert!(ran.code != 0 && ran.err.contains("no key"), "{}", ran.err);
    assert_eq!(world.git(&["branch"]), "* main\n");
    assert!(listed(&world).is_empty() && world.git(&["worktree", "list"]).lines().count() == 1);
}
