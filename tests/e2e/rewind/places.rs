//! What a rewind covers when the work tree holds more than this conversation's work.

use std::fs;

use pi_suite::config::paths::Paths;
use serde_json::json;

use super::{ask, open_in, shell_agent, status, turn, wait_for_diff};
use crate::harness::{World, wait_until};

#[test]
fn the_work_of_another_pi_suite_in_the_project_stays() {
    let world = shell_agent(&[
        ("style", "echo more >> page.txt; touch ~/started; until test -e ~/go; do sleep 0.05; done"),
        ("serve", "echo more >> server.txt; echo more >> ../README.md"),
    ]);
    world.write("web/page.txt", "page\n");
    world.write("api/server.txt", "server\n");
    world.commit_all();
    let web = open_in(&world, &world.project.join("web"));
    let api = open_in(&world, &world.project.join("api"));
    web.submit("style");
    wait_until("the first turn's command", || world.home.join("started").exists());
    turn(&api, "serve");
    world.write_home("go", "");
    web.wait_for("Answer to style.");
    wait_for_diff(&web, "style");

    ask(&web, "/rewind");
    web.wait_words("README.md (another pi-suite was at work)");
    web.press("y", "Rewound. 1 file put back.");
    assert_eq!(status(&world), " M README.md\n M api/server.txt\n");
}

/// Whether any checkpoint store holds the content of this file under HOME.
fn is_stored(world: &World, file: &str) -> bool {
    let id = world.git(&["hash-object", world.home.join(file).to_str().unwrap()]);
    let mut stores = fs::read_dir(Paths::under(&world.home).data.join("checkpoints")).unwrap();
    stores.any(|store| {
        let mut git = world.program("git", &["cat-file", "-e", id.trim()]);
        git.env("GIT_DIR", store.unwrap().path().join("repository"));
        git.output().unwrap().status.success()
    })
}

#[test]
fn in_a_home_that_is_a_repository_only_the_working_folder_is_covered() {
    let world = shell_agent(&[("edit", "echo more >> today.md; echo more >> ~/.profile")]);
    world.write_home(".profile", "profile\n");
    world.write_home(".ssh/key", "not a real key\n");
    world.write_home("notes/today.md", "today\n");
    let home = world.home.to_str().unwrap();
    world.git(&["-C", home, "init", "--quiet"]);
    world.git(&["-C", home, "add", ".profile"]);
    world.git(&["-C", home, "commit", "--quiet", "--message", "Dotfiles"]);
    let tui = open_in(&world, &world.home.join("notes"));
    turn(&tui, "edit");
    let session = world.session_file().unwrap();
    let before = fs::read_to_string(&session).unwrap();

    ask(&tui, "/rewind");
    tui.press("y", "Rewound. 1 file put back.");
    assert_eq!(fs::read_to_string(world.home.join("notes/today.md")).unwrap(), "today\n");
    assert_eq!(fs::read_to_string(world.home.join(".profile")).unwrap(), "profile\nmore\n");
    assert!(fs::read_to_string(&session).unwrap().starts_with(&before));
    assert!(is_stored(&world, "notes/today.md"));
    assert!(!is_stored(&world, ".ssh/key"));
}

#[test]
fn a_session_folder_inside_the_project_is_in_no_checkpoint() {
    let world = shell_agent(&[("first", "echo first >> README.md"), ("second", "echo second >> README.md")]);
    let sessions = world.project.join("sessions");
    world.pi_setting("sessionDir", json!(sessions));
    let tui = world.open(&[]);
    turn(&tui, "first");
    turn(&tui, "second");
    let mut files = fs::read_dir(sessions).unwrap().map(|entry| entry.unwrap().path());
    let session = files.find(|file| file.extension().is_some_and(|extension| extension == "jsonl")).unwrap();
    let before = fs::read_to_string(&session).unwrap();

    ask(&tui, "/rewind --exact");
    tui.press("y", "Rewound. 1 file put back.");
    assert_eq!(world.read("README.md"), "# A project\nfirst\n");
    assert!(fs::read_to_string(&session).unwrap().starts_with(&before));
}

#[test]
fn a_merge_that_lands_during_a_command_is_not_rewound() {
    let world = shell_agent(&[
        ("side", "echo merged >> README.md; mkdir dir; echo merged > dir/new; rm old"),
        ("wait", "touch own .git/waiting; until test -e .git/go; do sleep 0.02; done"),
    ]);
    world.write("old", "old\n");
    world.commit_all();
    assert_eq!(world.run(&["tui", "--worktree", "a", "-p", "side"]).code, 0);
    let tui = world.enter("wait");
    crate::harness::wait_until("the command", || world.project.join(".git/waiting").exists());
    assert_eq!(world.run(&["worktree", "merge", "a", "--yes"]).code, 0);
    world.write(".git/go", "");
    tui.wait_for("Answer to wait.");
    super::wait_for_diff(&tui, "wait");
    ask(&tui, "/rewind");
    super::answer(&tui, "y");
    assert_eq!(world.read("dir/new") + &super::status(&world), "merged\n");
}
