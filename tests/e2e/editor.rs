//! The workflow editor, and the commands that change the stores.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::fixtures::{echo, held_at, messages};
use crate::harness::{Tui, World, wait_until};

fn stored(world: &World, file: &str) -> Value {
    serde_json::from_str(&world.read_store(file)).unwrap()
}

fn editor(world: &World) -> Tui {
    let tui = world.enter("/workflow-edit");
    tui.wait_for("[Workflow 1]");
    tui
}

fn save_by_rename(world: &World, file: &str, text: &str) {
    world.write_store("draft.tmp", text);
    fs::rename(world.store_path("draft.tmp"), world.store_path(file)).unwrap();
}

#[test]
fn a_new_workflow_is_built_by_keys_alone_saved_and_run() {
    let world = World::new(echo);
    let tui = editor(world.workflow(json!({})).commands(&[]));
    // All at once: keys that follow a save must act on its result.
    tui.send(concat!(
        "\taFirst line\nand \x1b[200~a pasted\r\nthird\x1b[201~\rs",
        "\tatouch built\rs",
        "\tw9\ra6\r",
        "ja\x1b[200~touch\x1b[201~\ratwo\r[",
        "jafive\rsR",
    ));
    tui.wait_for("✓ Workflow 9 succeeded");
    let first = "First line\nand a pasted\nthird";
    assert_eq!(world.contexts(), [first.to_owned(), format!("{first},two"), format!("{first},two,five")]);
    assert!(world.project.join("built").exists());
    let steps = json!([{"tree": "6"}, {"cmd": "1"}, {"msg": "2"}]);
    assert_eq!(
        stored(&world, "workflow.json")["9"],
        json!({"rounds": 1, "start": messages([6]), "loop": steps, "finally": messages([5])})
    );
    // A question ignores the burst of typing above, which half a second without a key ends.
    std::thread::sleep(std::time::Duration::from_millis(600));
    tui.press("d", "Delete workflow 9");
    tui.press("y", "Saved the deletion of workflow 9");
    assert_eq!(stored(&world, "workflow.json"), json!({"1": {}}));
    tui.send("q");
    tui.wait_gone("Workflow editor");
}

#[test]
fn references_are_checked_both_ways_and_a_failed_save_keeps_the_edit() {
    let world = World::new(echo);
    let tui = editor(world.workflow(json!({"start": messages([1])})));
    tui.press("amsg 77\rs", "needs Message 77");
    tui.press("u\txs", "Message 1 is still used by workflow 1");
    fs::set_permissions(world.store_path("messages.json"), fs::Permissions::from_mode(0o444)).unwrap();
    tui.press("ue more\rs", "the file is read-only");
    assert!(tui.screen().contains("1●one more"));
    fs::set_permissions(world.store_path("messages.json"), fs::Permissions::from_mode(0o644)).unwrap();
    tui.press("s", "Saved the messages");
    assert_eq!(stored(&world, "messages.json")["1"], "one more");
}

#[test]
fn changes_on_disk_show_live_and_spare_both_the_edits_and_the_running_workflow() {
    let (world, gate) = held_at("one");
    let tui = editor(world.workflow(json!({"start": messages([1, 2])})));
    tui.press("R\te mine\r", "1●one mine");
    world.wait_requests(1);
    save_by_rename(&world, "messages.json", "{ broken");
    tui.wait_words("cannot be saved until the file is mended");
    save_by_rename(&world, "messages.json", r#"{"1": "one", "2": "theirs"}"#);
    tui.wait_for("2 theirs");
    tui.press("s", "Saved the messages");
    assert_eq!(stored(&world, "messages.json"), json!({"1": "one mine", "2": "theirs"}));
    gate.open();
    tui.wait_for("✓ Workflow 1 succeeded");
    assert_eq!(world.prompts(), ["one", "two"]);
}

#[test]
fn the_external_editor_gets_the_terminal_while_the_run_goes_on() {
    let (mut world, gate) = held_at("one");
    world.write_home("edit.sh", r#"printf 'add: '; read line; echo " $line" >> "$1""#);
    let command = format!("sh '{}'", world.home.join("edit.sh").display());
    let tui = editor(world.env("EDITOR", command).workflow(json!({"start": messages([1, 2])})));
    tui.press("R\tE", "add:");
    gate.open();
    world.wait_requests(2);
    tui.press("and more\r", "one and more");
    tui.press("\rs", "Saved the messages");
    assert_eq!(stored(&world, "messages.json")["1"], "one and more");
}

#[test]
fn unsaved_edits_are_rescued_when_pi_suite_ends() {
    let world = World::new(echo);
    let tui = editor(&world);
    tui.press("\taa precious prompt", "a precious prompt");
    tui.signal(Signal::SIGTERM);
    tui.wait_exit();
    let history = tui.history();
    let path = history.split_once("Your unsaved edits are in ").unwrap().1.trim();
    assert!(fs::read_to_string(path).unwrap().contains("a precious prompt"));
}

#[test]
fn the_change_and_show_commands_follow_the_quoting_and_length_rules() {
    let world = World::new(echo);
    world.write_home("dotfiles/messages.json", "{\n  // mine\n  \"1\": \"first\",\n}\n");
    world.commands(&["git status"]);
    std::os::unix::fs::symlink(world.home.join("dotfiles/messages.json"), world.store_path("messages.json")).unwrap();
    let tui = world.open(&[]);
    for (line, text) in [
        ("/change-msg 3 'say \"hi\"'", "Saved message 3."),
        ("/show-msg", "1 first 3 say \"hi\""),
        ("/change-msg 4 \"four\"", "at least 5 characters"),
        ("/change-msg 4 \"say \\\"hi\\\"\"", "must stand in the other kind of quotes"),
        ("/change-msg 4 \"never closed", "quote is not closed"),
        ("/change-cmd 2 \"npm test && git add .\"", "sh -c 'npm test && git add .'"),
        ("/change-cmd 2 \"sh -c 'npm test && git add .'\"", "Saved command 2."),
        ("/show-cmd 2", "Command 2 sh -c 'npm"),
        ("/show-msg 9", "Message 9 does not exist"),
    ] {
        tui.says(line, text);
    }
    assert!(world.store_path("messages.json").is_symlink());
    assert_eq!(
        world.read_store("messages.json"),
        "{\n  // mine\n  \"1\": \"first\",\n  \"3\": \"say \\\"hi\\\"\",\n}\n"
    );
    tui.press("/cmd \t", "1 git status");
    tui.send("\x03");

    world.write_store("messages.json", "{\n\"1\": \"cut");
    tui.says("/change-msg 3 \"hello there\"", "messages.json, line 2");
    assert_eq!(world.read_store("messages.json"), "{\n\"1\": \"cut");
    tui.says("/workflow-reset", "y reset");
    tui.press("y", "The defaults are back");
    wait_until("the default messages", || stored(&world, "messages.json")["15"].is_string());
}
