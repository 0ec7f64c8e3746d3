use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use serde_json::json;

use super::arguments::{self, FileCall, Intent};
use super::editable::{EditableFile, FileParts};
use super::*;
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::features::WorkflowId;
use crate::features::workflow::io::defaults;
use crate::features::workflow::io::folders::write;
use crate::features::workflow::{Action, Number, Program, Source, StoreJob, Stores};
use crate::pi::session::tests::seeded;

const HELLO: &str = r#"{"messages": {"m": "Hello."}, "start": [{"msg": "m"}]}"#;
const TOKENS: &str = "{{v}}¦{{w}}¦{{¦}}¦{¦ ¦'¦\"¦\\¦$(id)¦;¦\n¦\r\n¦/skill:x¦!ls¦-e¦語¦=¦--yes¦ dry ¦§";

fn parsed(text: &str) -> Result<NamedWorkflow, FileError> {
    parse::parse(Path::new("w.json"), text, &mut |_| Ok("\u{feff}Review\r\nit.\r\n".to_owned()))
}

fn with_value(value: &str) -> FileRun {
    FileRun { values: Values::from([("v".to_owned(), value.to_owned())]), ..FileRun::default() }
}

fn with_command(line: &str) -> Result<NamedWorkflow, FileError> {
    parsed(&json!({"params": {"v": {}}, "commands": {"c": line}, "start": [{"cmd": "c"}]}).to_string())
}

struct Home {
    _folder: tempfile::TempDir,
    paths: Paths,
    project: PathBuf,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let paths = Paths::under(&folder.path().canonicalize().unwrap());
        let project = paths.home.join("project");
        for made in [".git", ".pi-suite/workflows", "src/deep"] {
            fs::create_dir_all(project.join(made)).unwrap();
        }
        Self { _folder: folder, paths, project }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.project.join(".pi-suite/workflows").join(file)
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.path(file), text).unwrap();
    }

    fn stores(&self) -> Stores {
        defaults::read(&self.paths).with_files(&self.paths, &self.project.join("src/deep"))
    }
}

#[test]
fn the_manuals_examples_load_also_as_people_save_them() {
    let manual = include_str!("../../../../docs/workflow-files.md");
    let mut step_counts = Vec::new();
    for block in manual.split("```jsonc\n").skip(1) {
        let text = block.split("```").next().unwrap();
        let program = parsed(text).unwrap().preview(&FileRun::default()).unwrap();
        let messy = format!("\u{feff}// Ours\n{}", text.replace("\n}", ", /* last */\n}")).replace('\n', "\r\n");
        assert_eq!(parsed(&messy).unwrap().preview(&FileRun::default()).unwrap(), program);
        step_counts.push((program.rounds, program.steps[0].label.clone()));
    }
    assert_eq!(step_counts, [(0, "cmd show".to_owned()), (20, "msg read".to_owned()), (10, "msg read".to_owned())]);
}

#[test]
fn a_flaw_is_refused_with_its_line() {
    for (field, cause) in [
        (r#""start": [{"msg": "fx"}]"#, r#"there is no message "fx". Did you mean "fix"?"#),
        (r#""commands": {"c": "gh {{isue}}"}"#, r#"no parameter for {{isue}}. Did you mean "issue"?"#),
        (r#""commands": {"c": "gh {{ issue }}"}"#, "write {{issue}} without spaces"),
        (r#""commands": {"c": "sh -c 'gh {{issue}}'"}"#, r#"sh -c 'echo "$1"' sh {{name}}"#),
        (r#""commands": {"c": "a | b"}"#, "needs a shell"),
        (r#""start": [{"msg": "fix "}]"#, r#"there is no message "fix "."#),
        (r#""commands": {"c": ["ls"]}"#, "a command must be text"),
        (r#""comands": {}"#, r#"Did you mean "commands"?"#),
        (r#""rounds": 6"#, "or up to 100 with"),
        (r#""rounds": 101, "stopWhenUnchanged": true"#, "not 101"),
        (r#""loop": [{"msg": "fix"}]"#, "must begin with a tree step"),
        (r#""name": "other""#, "named after its file"),
    ] {
        let text = format!("{{\"params\": {{\"issue\": {{}}}},\n\"messages\": {{\"fix\": \"Fix.\"}},\n{field}}}");
        let error = parsed(&text).unwrap_err();
        assert!(error.line == Some(3) && error.cause.contains(cause), "{field}: {error}");
    }
    let nested = |depth: usize| format!("{{\"mine\": {}{}}}", "[".repeat(depth - 1), "]".repeat(depth - 1));
    let on_main_sized_stack = std::thread::Builder::new().stack_size(8 << 20);
    let checks = move || assert!(parsed(&nested(512)).is_ok() && parsed(&nested(514)).is_err());
    on_main_sized_stack.spawn(checks).unwrap().join().unwrap();
}

#[test]
fn a_placeholder_is_refused_where_it_would_be_code() {
    for line in [
        "{{v}} x",
        "/bin/bash -euo pipefail -c 'echo {{v}}'",
        "bash -c -e -- {{v}}",
        "env A=1 timeout 5 zsh -lc 'echo {{v}}'",
        "docker run image sh -c 'echo {{v}}'",
        "python3.12 -W ignore -c 'print({{v}})'",
        "python -c'print({{v}})'",
        "node --eval='f({{v}})'",
        "node -e 'f()' {{v}}",
        "perl -ne 'a' -e 'b {{v}}'",
        "awk -F , '/{{v}}/' file",
        "sed -i s/a/{{v}}/ file",
        "ssh host ls {{v}}",
    ] {
        assert!(with_command(line).is_err(), "{line}");
    }
    for line in [
        "sh -c 'echo \"$1\"' sh {{v}}",
        "bash script.sh -c {{v}}",
        "python -c 'import sys' {{v}}",
        "python -m pytest -c {{v}}",
        "node -e 'f()' -- {{v}}",
        "awk -v x={{v}} '{print x}'",
        "sed -e s/a/b/ -- {{v}}",
        "grep sed {{v}}",
        "git -c a=b log --format={{.Id}} {{v}}",
    ] {
        assert_eq!(with_command(line).err(), None, "{line}");
    }
}

#[test]
fn values_are_checked_before_anything_runs() {
    let workflow = with_command("echo {{v}}").unwrap();
    let refusal = |run: &FileRun| workflow.program(run).unwrap_err().to_string();
    assert!(refusal(&FileRun::default()).ends_with("It needs a value for v. Add v=…"));
    assert!(refusal(&with_value("a\0b")).contains("NUL"));
    assert!(refusal(&with_value(&"x".repeat(100_001))).contains("longer than"));
    assert!(refusal(&FileRun::review()).contains("A review needs"));
    let mut misspelt = with_value("1");
    misspelt.values.insert("vv".to_owned(), "2".to_owned());
    assert!(refusal(&misspelt).contains("Did you mean \"v\"?"));
    let huge = with_command(&format!("echo {}", "{{v}}".repeat(1000))).unwrap();
    assert!(huge.program(&with_value(&"x".repeat(100_000))).unwrap_err().to_string().contains("4 MB"));
}

#[test]
fn the_nearest_file_wins_and_an_invalid_one_blocks_no_other() {
    let home = Home::new();
    let own = home.paths.config.join("workflows");
    fs::create_dir_all(&own).unwrap();
    for name in ["both.json", "mine.json"] {
        fs::write(own.join(name), HELLO).unwrap();
    }
    for (name, text) in [("both.json", HELLO), ("broken.json", "{\n\"start\": ["), ("1.json", HELLO)] {
        home.write(name, text);
    }
    let stores = home.stores();
    assert_eq!(stores.file("Both").unwrap().path, home.path("both.json"));
    assert!(!stores.file("both").unwrap().is_trusted && stores.file("mine").unwrap().is_trusted);
    assert!(stores.file("broken").unwrap_err().to_string().contains("broken.json, line 2"));
    assert_eq!(stores.identify("1"), Ok(WorkflowId::Numbered(1)));
    assert!(stores.identify("mien").unwrap_err().to_string().contains("\"mine\""));
    assert_eq!(stores.warnings().len(), 2);
}

#[test]
fn a_message_file_stays_in_the_project_and_its_change_ends_the_trust() {
    let home = Home::new();
    let naming = |file: &str| json!({"messages": {"m": {"file": file}}, "start": [{"msg": "m"}]}).to_string();
    let outside = home.paths.home.join("outside.md");
    fs::write(&outside, "Private.").unwrap();
    symlink(&outside, home.path("link.md")).unwrap();
    symlink(&home.paths.home, home.path("up")).unwrap();
    for file in ["../../../outside.md", outside.to_str().unwrap(), "link.md", "up/outside.md"] {
        home.write("w.json", &naming(file));
        assert!(home.stores().file("w").unwrap_err().to_string().ends_with("leads out of the project"), "{file}");
    }

    home.write("../../src/m.md", "One.");
    home.write("w.json", &naming("../../src/m.md"));
    home.stores().file("w").unwrap().subject.trust(&home.paths).unwrap();
    assert!(home.stores().file("w").unwrap().is_trusted);
    home.write("../../src/m.md", "Two.");
    assert!(!home.stores().file("w").unwrap().is_trusted);
}

#[test]
fn a_saved_numbered_workflow_runs_the_same_steps_and_replaces_no_file() {
    let home = Home::new();
    let mut stores = home.stores();
    stores.messages.as_mut().unwrap().insert(Number(1), "Keep {{this}}, {{{{that}} and {{{x}}}.".into());
    for (number, workflow) in stores.all_workflows().unwrap() {
        let name = format!("copy-{number}");
        let Ok(StoreJob::WriteFile { path, text, .. }) = export::into_project(&name, workflow, &stores) else {
            panic!("workflow {number} was refused");
        };
        write(&path, None, &text).unwrap();
        assert!(write(&path, None, "{}").is_err() && write(&path, Some("older"), "{}").is_err());
        let copy = home.stores().file(&name).unwrap().program(&FileRun::default()).unwrap();
        assert_eq!(copy.steps, Program::resolve(&stores, *number, None).unwrap().steps);
    }
}

#[test]
fn arguments_are_read_and_completed() {
    let home = Home::new();
    home.write("fix.json", r#"{"params": {"v": {}, "w": {}}, "messages": {"m": "{{v}}"}, "start": [{"msg": "m"}]}"#);
    let stores = home.stores();
    let call = FileCall::parse("fix 3 v='a --yes  dry' w=O'Brien", &stores).unwrap().unwrap();
    assert_eq!((call.intent, call.run.rounds), (Intent::Run, Some(Number(3))));
    assert_eq!(json!(call.run.values), json!({"v": "a --yes  dry", "w": "O'Brien"}));
    for refused in ["fix v=1 v=2", "fix v=\"open", "fix v=two words"] {
        assert!(FileCall::parse(refused, &stores).is_err(), "{refused}");
    }
    let offered: Vec<String> = arguments::key_choices(&stores, "dry fix v=1 ").into_iter().map(|it| it.value).collect();
    assert_eq!(offered, ["dry fix v=1 w="]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_value_reaches_the_message_and_the_argument_byte_for_byte(
        value in prop_oneof![any::<String>(), crate::hostile::text(TOKENS, &["/skill:x {{w}}"])],
    ) {
        let value = value.replace('\0', "");
        prop_assume!(value.len() < 100_000);
        let typed = format!("v=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""));
        let mut run = FileRun::default();
        for word in arguments::split(&typed).unwrap() {
            arguments::add_pair(&mut run.values, &word).unwrap();
        }
        let file = json!({
            "params": {"v": {}, "w": {"default": "other"}},
            "messages": {"m": "{{v}}.", "skill": "/skill:x {{v}}"},
            "commands": {"c": "tool {{v}} '--in=<{{v}}>' {{w}}"},
            "start": [{"msg": "m"}, {"cmd": "c"}, {"msg": "skill"}],
        });
        let program = parsed(&file.to_string()).unwrap().program(&run).unwrap();
        // A resumed run has its steps and its values from the session.
        let program: Program = serde_json::from_str(&json!(program).to_string()).unwrap();
        prop_assert_eq!(&program.steps[0].action, &Action::Send(format!("{value}.").into()));
        prop_assert!(program.steps[0].is_literal && !program.steps[2].is_literal);
        let Action::Run { argv, .. } = &program.steps[1].action else { panic!("the step is no command") };
        prop_assert_eq!(argv, &["tool", &value, &format!("--in=<{value}>"), "other"]);
        let Source::File { run: stored, .. } = &program.source else { panic!("the source is no file") };
        prop_assert_eq!(&stored.values["v"], &value);
    }

    #[test]
    fn fuzz_workflow_file(text in crate::hostile::text(TOKENS, &[HELLO])) {
        if let Ok(workflow) = parsed(&text) {
            prop_assert!(workflow.consent_text().contains("Steps"));
        }
        let escaped = template::Template::parse(&template::escape(&text));
        prop_assert_eq!(escaped.parts(&Values::new()).collect::<String>(), text);
    }
}

const COMMENTED: &str = r#"{
  "messages": { "fix": "Fix it.", "review": { "file": "review.md" } },
  "commands": { "lint": "make lint" },
  "start": [
    { "msg": "fix" }, // first
    { "msg": "review" }, // by our rules
    { "cmd": "lint", "onFail": "stop" } // only reads
  ]
}"#;

/// Saves `COMMENTED` with each of these edits in turn, and returns its text after the last. An edit gets the parts as
/// they were at first.
fn after_saves(edits: &[fn(&mut FileParts)]) -> String {
    let home = Home::new();
    home.write("review.md", "Review it.");
    home.write("fix.json", COMMENTED);
    let entry = || home.stores().files.get("fix").unwrap().clone();
    let mut file = EditableFile::new("fix".to_owned());
    let at_first = file.read(&entry()).unwrap();
    for edit in edits {
        let mut parts = at_first.clone();
        edit(&mut parts);
        let Ok(StoreJob::WriteFile { text, .. }) = file.write(&entry(), &parts) else { panic!("nothing is written") };
        home.write("fix.json", &text);
    }
    entry().text.unwrap().to_string()
}

#[test]
fn an_undo_past_a_save_brings_back_a_messages_file_and_a_steps_comment() {
    let delete_review = |parts: &mut FileParts| {
        let step = parts.workflow.start.remove(1);
        parts.messages.remove(&step.number);
    };
    assert!(!after_saves(&[delete_review]).contains("review"));
    assert_eq!(after_saves(&[delete_review, |_| {}]), COMMENTED);
    let with_another_edit = after_saves(&[delete_review, |parts| parts.workflow.finally_on_error = true]);
    assert!(
        with_another_edit.contains("review.md") && !with_another_edit.contains("Review it."),
        "{with_another_edit}"
    );
}

#[test]
fn a_step_of_another_kind_takes_nothing_over_from_the_one_in_its_place() {
    let text = after_saves(&[|parts| parts.workflow.start[2] = parts.workflow.start[0].clone()]);
    assert!(!text.contains("only reads") && !text.contains("onFail"), "{text}");
}
