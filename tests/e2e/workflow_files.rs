//! Workflows in files of the project: their values, the user's trust, and the ways to make one.

use serde_json::json;

use crate::fixtures::echo;
use crate::harness::{World, wait_until};

const FIX: &str = ".pi-suite/workflows/fix.json";

fn with_fix(message: &str) -> World {
    let world = World::new(echo);
    let file = json!({
        "description": "Mend one thing",
        "params": {"issue": {"description": "Its number"}, "tone": {"default": "brief"}},
        "messages": {"fix": message},
        "commands": {"keep": "sh -c 'printf %s \"$1\" > kept' sh {{issue}}"},
        "start": [{"cmd": "keep"}, {"msg": "fix"}],
    });
    world.write(FIX, file.to_string());
    world
}

#[test]
fn a_value_reaches_the_model_and_the_program_byte_for_byte_once_the_run_is_agreed() {
    let world = with_fix("{{issue}}");
    world.write_home(".pi/agent/prompts/greet.md", "An expanded template.");
    let value = "/greet {{tone}} \"a\" 'b' $(touch made); \\ 語\r\n\t!ls ";
    let pair = format!("issue={value}");
    for (args, said) in [
        (&["run", "fix", "--yes"][..], "needs a value for issue"),
        (&["run", "fix", "isue=1"], "Did you mean \"issue\"?"),
        (&["run", "fix", &pair], "add --yes"),
    ] {
        let ran = world.run(args);
        assert!(ran.code == 2 && ran.err.contains(said), "{}", ran.err);
    }
    let ran = world.run(&["run", "fix", &pair, "--yes"]);
    assert_eq!(ran.code, 0, "{}", ran.err);
    assert_eq!((world.prompts(), world.read("kept")), (vec![value.to_owned()], value.to_owned()));
    assert_eq!(world.run(&["run", "fix", &pair]).code, 2, "--yes agrees for one run");
}

#[test]
fn a_failed_run_resumes_with_its_values() {
    let world = World::new(echo);
    let file = json!({
        "params": {"issue": {}},
        "messages": {"first": "First.", "fix": "Fix {{issue}}."},
        "commands": {"gate": "test -e open"},
        "start": [{"msg": "first"}, {"cmd": "gate"}, {"msg": "fix"}],
    });
    world.write(FIX, file.to_string());
    assert_eq!(world.run(&["run", "fix", "issue=412", "--yes"]).code, 1);
    world.write("open", "");
    let ran = world.run(&["run", "fix", "--resume"]);
    assert!(ran.code == 0 && !ran.err.contains("has changed"), "{}", ran.err);
    assert_eq!(world.prompts(), ["First.", "Fix 412."]);
}

#[test]
fn the_terminal_asks_for_trust_and_for_the_missing_value() {
    let world = with_fix("Fix {{issue}}. Be {{tone}}.");
    let tui = world.open(&[]);
    tui.says("/workflow fix", "Trust the workflow fix?");
    tui.press("y", "Its number");
    tui.press("412\r", "succeeded");
    assert_eq!(world.prompts(), ["Fix 412. Be brief."]);
    assert_eq!(world.run(&["run", "fix", "issue=7"]).code, 0);
    world.write(FIX, world.read(FIX).replace("Fix ", "Break "));
    assert_eq!(world.run(&["run", "fix", "issue=7"]).code, 2);
}

#[test]
fn a_plans_review_may_be_a_file_under_the_same_rule() {
    let world = World::new(echo);
    let file = json!({"messages": {"m": "Look again."}, "loop": [{"tree": "m"}, {"msg": "m"}]});
    world.write(".pi-suite/workflows/polish.json", file.to_string());
    world.write("PLAN.md", "- [ ] One thing\n");
    let ran = world.run(&["run", "PLAN.md", "--no-check", "--review", "polish"]);
    assert!(ran.code == 2 && ran.err.contains("Look again.") && ran.err.contains("--yes"), "{}", ran.err);
    let ran = world.run(&["run", "PLAN.md", "--no-check", "--review", "polish", "--dry-run", "--json"]);
    assert!(ran.code == 0 && ran.out.contains("Look again."), "{}", ran.err);
}

#[test]
fn an_import_and_the_editor_write_files_and_the_list_follows_the_disk() {
    let world = World::new(echo);
    world.workflow(json!({"start": [{"msg": 2}]}));
    world.write("talk.wal", "- Keep {{braces}}\n");
    let tui = world.open(&[]);
    tui.says("/wal import --as talk talk.wal", "Saved");
    tui.says("/workflow-edit", "Workflow editor");
    tui.press("P", "Save into the project as");
    tui.send("copy\r");
    wait_until("the copy", || !world.read(".pi-suite/workflows/copy.json").is_empty());
    tui.press("F", "Workflow files");
    world.write(".pi-suite/workflows/added.json", r#"{"description": "From outside"}"#);
    tui.wait_words("From outside");
    tui.press("E", "added.json");
    tui.send("/* mine */\r");
    wait_until("the edit", || world.read(".pi-suite/workflows/added.json").starts_with("/* mine */{"));
    for name in ["talk", "copy"] {
        assert_eq!(world.run(&["run", name, "--yes"]).code, 0);
    }
    assert_eq!(world.prompts(), ["Keep {{braces}}", "two"]);
}

#[test]
fn a_workflow_file_is_edited_step_by_step_and_keeps_what_it_had() {
    const FILE: &str = ".pi-suite/workflows/fix.json";
    let before = r#"{
  // Ours
  "params": { "issue": { "default": "7" } },
  "messages": { "fix": "Fix {{issue}}.", "long": { "file": "long.md" } },
  "commands": { "test": "true" },
  "start": [
    { "msg": "fix" }, // First
    { "msg": "long" }
  ],
  "loop": [{ "tree": "fix" }, { "cmd": "test" }],
  "until": { "cmd": "test" },
  "rounds": 20
}
"#;
    let world = World::new(echo);
    world.write(FILE, before.replace('\n', "\r\n"));
    world.write(".pi-suite/workflows/long.md", "From a file.");
    let tui = world.open(&[]);
    tui.says("/workflow-edit", "Workflow editor");
    tui.press("]F", "Workflow files");
    tui.press("e", "Workflow editor: fix.json");
    tui.wait_words("msg fix Fix {{issue}}. msg long From a file.");
    tui.wait_words("until command test");
    tui.press("\tje", "This message is the file long.md");
    tui.press("asum-up\rSum {{isue}} up.\r", "Added message sum-up");
    tui.press("\t\t]jjjJasum\r", "Added msg sum-up to start");
    tui.press("s", "Did you mean \"issue\"?");
    tui.press("\te\x15Sum it up.\r", "Changed message sum-up");
    // A change on disk in another part is taken in.
    world.write(FILE, world.read(FILE).replace("\"true\"", "\"echo\""));
    tui.press("\t", "echo");
    tui.press("s", "Saved");
    let after = before
        .replace(r#"long.md" } }"#, "long.md\" },\n    \"sum-up\": \"Sum it up.\"\n  }")
        .replace(r#"{ "fix": "Fix {{issue}}.", "#, "{\n    \"fix\": \"Fix {{issue}}.\",\n    ")
        .replace(
            "{ \"msg\": \"fix\" }, // First\n    { \"msg\": \"long\" }",
            "{ \"msg\": \"long\" },\n    { \"msg\": \"fix\" }, // First\n    { \"msg\": \"sum-up\" }",
        )
        .replace("\"true\"", "\"echo\"")
        .replace("20", "21");
    assert_eq!(world.read(FILE), after.replace('\n', "\r\n"));

    // The numbered workflow still has its own unsaved edit.
    tui.press("q", "Workflow files");
    tui.press("q", "[Workflow 1 ●]");
    assert_eq!(world.run(&["run", "fix", "--yes"]).code, 0);
    assert_eq!(world.prompts(), ["From a file.", "Fix 7.", "Sum it up."]);
}
