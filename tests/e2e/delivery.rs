//! Every step reaches the model once and unchanged, whatever the user is doing in pi.

use serde_json::json;

use crate::fixtures::{echo, held_at, messages};
use crate::harness::{Tui, World, wait_until};

fn awkward_texts() -> Vec<String> {
    let texts = [
        "one",
        "two\n\nparagraphs, 漢字 and 👩‍👩‍👧",
        "\ttabs\tand\r\nCRLF",
        "  spaces at both ends \n",
        "ends in a backslash\\",
        "!touch ran",
        "/new",
        "/workflow-stop",
        "escapes \x1b[201~\r\x1b[31m and a line\u{2028}separator",
        "@README.md [paste #1 +20 lines]",
    ];
    texts.into_iter().map(String::from).chain(["long ".repeat(20_000) + "end"]).collect()
}

/// Runs the awkward texts, with `meanwhile` done during the first step.
fn run_awkward(meanwhile: impl FnOnce(&Tui)) -> (World, Tui) {
    let (world, gate) = held_at("one");
    let texts = awkward_texts();
    world.workflow(json!({"start": messages(1..=texts.len() as u32)}));
    let tui = world.numbered("messages.json", &texts.iter().map(String::as_str).collect::<Vec<_>>()).enter("/workflow");
    world.wait_requests(1);
    meanwhile(&tui);
    gate.open();
    tui.wait_for("✓ Succeeded");
    assert_eq!(world.prompts(), texts);
    assert!(!world.project.join("ran").exists());
    (world, tui)
}

#[test]
fn any_text_arrives_exactly_with_an_empty_editor() {
    run_awkward(|_| {});
}

#[test]
fn any_text_arrives_exactly_and_the_draft_survives() {
    let (world, tui) = run_awkward(|tui| {
        tui.send("my draft");
        tui.wait_for("my draft");
    });
    tui.send("\r");
    assert_eq!(world.wait_requests(12)[11].last_user(), "my draft");
}

#[test]
fn any_text_arrives_exactly_while_a_dialog_stays_open() {
    let (_world, tui) = run_awkward(|tui| {
        tui.send("\x0c");
        tui.wait_for("scripted-2");
    });
    assert!(tui.screen().contains("scripted-2"));
}

#[test]
fn an_ordinary_step_goes_through_stdin() {
    let world = World::new(echo);
    world.extension("spy", r#"pi.on("input", (event) => fs.appendFileSync("sources", `${event.source} `));"#);
    world.workflow(json!({"start": messages(1..=3)})).enter("/workflow").wait_for("✓ Succeeded");
    assert_eq!(world.read("sources"), "interactive interactive interactive ");
}

#[test]
fn typing_all_through_a_run_loses_no_key_and_mixes_into_no_step() {
    let world = World::new(echo);
    let tui = world.workflow(json!({"start": messages((0..40).map(|n| n % 5 + 1))})).enter("/workflow");
    // The editor is empty for a moment after each pair, which is when a step may be typed.
    wait_until("the end of the run", || {
        tui.send("x");
        tui.send("\x7f");
        tui.screen().contains("✓ Succeeded")
    });
    tui.send("mine\r");
    world.wait_requests(41);
    assert_eq!(world.prompts(), [&["one", "two", "three", "four", "five"].repeat(8)[..], &["mine"]].concat());
}

#[test]
fn a_step_is_not_typed_into_an_external_editor_or_with_enter_rebound() {
    let (mut world, gate) = held_at("one");
    world.write_home("edit.sh", "stty -icanon; echo editing; head -c 1 > typed");
    let editor = format!("sh {}", world.home.join("edit.sh").display());
    world.env("EDITOR", editor).workflow(json!({"start": messages([1, 2])}));
    let tui = world.enter("/workflow");
    world.wait_requests(1);
    tui.send("\x07");
    tui.wait_for("editing");
    gate.open();
    tui.wait_for("✓ Succeeded");
    tui.send("q");
    wait_until("the editor's key", || world.read("typed") == "q");

    let world = World::new(echo);
    world.write_home(".pi/agent/keybindings.json", r#"{"tui.input.submit": "ctrl+s", "tui.input.newLine": "enter"}"#);
    let tui = world.workflow(json!({"start": messages([1, 2])})).open(&[]);
    tui.send("\x1b[200~/workflow 1\x1b[201~\x13");
    tui.wait_for("✓ Succeeded");
    assert_eq!(world.prompts(), ["one", "two"]);
}
