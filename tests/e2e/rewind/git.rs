//! Branches, the index, commits, submodules and `.git` itself.

use super::{answer, ask, shell_agent, status, turn};

#[test]
fn on_another_branch_only_the_turns_change_goes_back() {
    let world = shell_agent(&[("edit", "echo more >> README.md")]);
    world.write("version.txt", "main\n");
    world.commit_all();
    world.git(&["switch", "--quiet", "--create", "other"]);
    world.write("version.txt", "other\n");
    world.write("feature.txt", "other\n");
    world.commit_all();
    world.git(&["switch", "--quiet", "main"]);
    let tui = world.open(&[]);
    turn(&tui, "edit");
    world.git(&["switch", "--quiet", "other"]);

    ask(&tui, "/rewind");
    answer(&tui, "y");
    assert_eq!(status(&world), "");
    assert_eq!(world.git(&["branch", "--show-current"]), "other\n");
}

#[test]
fn what_the_turn_staged_is_unstaged_and_what_the_user_staged_stays() {
    let world = shell_agent(&[("stage", "echo bad >> README.md; echo new > made.txt; git add .")]);
    world.write("README.md", "# A project\nstaged\n");
    world.git(&["add", "README.md"]);
    world.write("README.md", "# A project\nstaged\nnot staged\n");
    world.write("other.txt", "mine\n");
    let tui = world.open(&[]);
    turn(&tui, "stage");
    world.write("later.txt", "mine\n");
    world.git(&["add", "later.txt"]);

    ask(&tui, "/rewind");
    tui.wait_words("[x] unstage other.txt");
    answer(&tui, "y");
    assert_eq!(status(&world), "MM README.md\nA  later.txt\n?? other.txt\n");
    assert_eq!(world.git(&["show", ":README.md"]), "# A project\nstaged\n");
    assert_eq!(world.read("README.md"), "# A project\nstaged\nnot staged\n");
}

#[test]
fn a_commit_stays_and_the_user_and_the_model_hear_of_it() {
    let world = shell_agent(&[("commit", "echo bad >> README.md; git commit --quiet --all --file ~/subject")]);
    // The subject is kept out of the command, which shows on the screen.
    world.write_home("subject", "Save it");
    let tui = world.open(&[]);
    turn(&tui, "commit");
    let head = world.git(&["rev-parse", "HEAD"]);
    let short = &head[..7];

    ask(&tui, "/rewind");
    tui.wait_words("still hold");
    tui.wait_words(&format!("{short} Save it"));
    answer(&tui, "y");
    tui.wait_gone("Rewind?");
    tui.wait_words("still hold");
    tui.wait_words(&format!("{short} Save it"));
    assert_eq!(world.read("README.md"), "# A project\n");
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);

    // pi has put the prompt back into its editor.
    tui.press(" less\r", "Answer to commit less.");
    let body = world.requests().pop().unwrap().json.to_string();
    assert!(body.contains(short), "{body}");
}

#[test]
fn an_edit_in_a_submodule_is_in_the_diff_and_is_rewound() {
    let world = shell_agent(&[("edit", "echo more >> library/README.md")]);
    world.add_submodule("library");
    let tui = world.open(&[]);
    tui.says("edit", "Answer to edit.");
    tui.says("/timeline", "edit 1 file +1 -0");
    tui.press("r", "[x] change library/README.md +0 -1");
    answer(&tui, "y");
    assert_eq!(world.read("library/README.md"), "# A project\n");
    assert_eq!(status(&world), "");
}

#[test]
fn the_files_come_back_after_the_repository_is_deleted() {
    let world = shell_agent(&[("wreck", "rm -rf .git README.md")]);
    world.git(&["gc", "--quiet"]);
    let tui = world.open(&[]);
    turn(&tui, "wreck");
    ask(&tui, "/rewind");
    tui.wait_words("[x] bring back README.md");
    tui.wait_words(".git cannot be brought back");
    answer(&tui, "y");
    assert_eq!(world.read("README.md"), "# A project\n");
}
