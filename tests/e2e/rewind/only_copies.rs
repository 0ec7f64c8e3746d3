//! Ignored and oversized files are in no checkpoint, so a rewind must not delete what may be their only copy.

use super::{answer, ask, shell_agent, status, turn};
use crate::harness::wait_until;

#[test]
fn a_moved_secret_a_moved_folder_and_a_packed_large_file_stay_in_the_project() {
    let world = shell_agent(&[
        ("secret", "mv .env .env.local; echo more >> README.md"),
        ("folder", "mv data datasets; echo more >> README.md"),
        ("large", "gzip big.csv; echo more >> README.md"),
    ]);
    world.write(".gitignore", ".env\ndata/\n");
    world.commit_all();
    let table = "1,2,3,4,5\n".repeat(3_000_000);
    world.write(".env", "KEY=1\n");
    world.write("data/rows.csv", "1,2\n");
    world.write("big.csv", &table);
    let tui = world.open(&[]);

    for (prompt, copy, original) in
        [("secret", ".env.local", ".env"), ("folder", "datasets/rows.csv", "data"), ("large", "big.csv.gz", "big.csv")]
    {
        turn(&tui, prompt);
        ask(&tui, "/rewind");
        tui.wait_words(&format!("[ ] left alone: {copy} (may be the only copy of {original}"));
        tui.press("f", &format!("Rewound. 1 file put back. left alone: {copy}"));
        assert_eq!(world.read("README.md"), "# A project\n", "{prompt}");
    }
    assert_eq!(world.read(".env.local"), "KEY=1\n");
    assert_eq!(world.read("datasets/rows.csv"), "1,2\n");
    let unpacked = world.program("gzip", &["-dc", "big.csv.gz"]).output().unwrap();
    assert!(unpacked.stdout == table.as_bytes());
}

#[test]
fn a_file_that_a_turn_stopped_ignoring_outlasts_every_rewind() {
    let world = shell_agent(&[("expose", ": > .gitignore"), ("edit", "echo more >> README.md")]);
    world.write(".gitignore", ".env\n");
    world.commit_all();
    let tui = world.open(&[]);
    turn(&tui, "edit");
    world.write(".env", "KEY=1\n");
    turn(&tui, "expose");
    ask(&tui, "/rewind");
    tui.wait_words("[ ] left alone: .env (it was ignored then)");
    tui.send("n");
    tui.wait_gone("Rewind?");
    tui.submit("/quit");
    tui.wait_exit();

    for line in ["/rewind --yes", "/rewind undo --yes", "/rewind 2 --yes"] {
        let ran = world.run(&["tui", "-c", "-p", line]);
        assert_eq!(ran.code, 0, "{line}: {}", ran.err);
        assert_eq!(world.read(".env"), "KEY=1\n", "{line}");
    }
    assert_eq!(world.read(".gitignore"), ".env\n");
    assert_eq!(status(&world), "");
}

#[test]
fn files_that_a_turn_edits_and_then_ignores_are_restored() {
    const HIDE: &str = "echo more | tee -a README.md notes.txt; printf 'README.md\\nnotes.txt\\n' > .gitignore";
    let world = shell_agent(&[("hide", HIDE)]);
    world.write("notes.txt", "mine\n");
    let tui = world.open(&[]);
    turn(&tui, "hide");
    ask(&tui, "/rewind");
    answer(&tui, "y");
    assert_eq!(world.read("notes.txt"), "mine\n");
    assert_eq!(status(&world), "?? notes.txt\n");
}

#[test]
fn an_ignored_file_that_a_turn_edited_is_named() {
    let world = shell_agent(&[("edit", "echo KEY=2 > .env")]);
    world.write(".gitignore", ".env\nother.log\n");
    world.commit_all();
    world.write(".env", "KEY=1\n");
    world.write("other.log", "");
    let tui = world.open(&[]);
    tui.says("edit", "Answer to edit.");
    wait_until("the turn's last checkpoint", || {
        world.session_entries().iter().any(|entry| entry["data"]["after"].is_string())
    });
    ask(&tui, "/rewind");
    tui.wait_words("left alone: .env (it is ignored)");
    assert!(!tui.screen().contains("other.log"));
}

#[test]
fn a_cache_that_vanished_protects_nothing() {
    let world = shell_agent(&[("tidy", "rm -r __pycache__; echo new > made.py")]);
    world.write(".gitignore", "__pycache__/\n");
    world.commit_all();
    world.write("__pycache__/app.pyc", "");
    let tui = world.open(&[]);
    turn(&tui, "tidy");
    ask(&tui, "/rewind");
    answer(&tui, "y");
    assert_eq!(status(&world), "");
}
