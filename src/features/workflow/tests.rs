use std::path::Path;

use super::io::defaults;
use super::*;
use crate::pi::session::tests::Transcript;

fn stores(workflows: &str) -> Stores {
    Stores::parse(Path::new("/s"), |store| {
        Ok(match store {
            Store::Workflows => workflows,
            Store::Messages => r#"{"1": "one", "2": "two", "3": "three", "4": " ", "_note": []}"#,
            Store::Commands => r#"{"1": "git add .", "2": "a && b"}"#,
        }
        .to_owned())
    })
}

pub fn program(workflow: &str) -> Result<Program, ResolveError> {
    Program::resolve(&stores(workflow), Number(1), None)
}

fn labels(program: &Program) -> String {
    program.steps.iter().map(|step| &*step.label).collect::<Vec<_>>().join(", ")
}

#[test]
fn the_packaged_workflows_resolve() {
    let packaged = Stores::parse(Path::new("/s"), |store| Ok(defaults::packaged(store).to_owned()));
    let second = Program::resolve(&packaged, Number(2), Some(1)).unwrap();
    assert_eq!(labels(&second), "msg 1, msg 9, msg 10, msg 11, tree 1, cmd 1, msg 12, msg 13, msg 14, cmd 1, msg 15");
    assert_eq!(Program::resolve(&packaged, Number(1), None).unwrap().steps.len(), 18);
}

#[test]
fn an_old_file_is_workflow_1_and_omitted_sections_are_empty() {
    let old = program(r#"{"rounds": "2", "loop": [{"tree": 1}, {"msg": 2}, {"tree": "1"}], "note": "mine"}"#).unwrap();
    assert_eq!(labels(&old), "tree 1, msg 2, tree 1, tree 1, msg 2, tree 1");
}

#[test]
fn a_flawed_workflow_is_refused_with_its_line_and_cause() {
    for (workflow, cause) in [
        (r#""lop": []"#, r#"unknown key "lop". Did you mean "loop"?"#),
        (r#""rounds": 9"#, "rounds must be 1 to 5, not 9"),
        (r#""loop": [{"msg": "1"}]"#, "the loop must begin with a tree step"),
        (r#""start": [{"tree": "1"}]"#, "a tree step belongs in the loop"),
        (r#""start": [{"msg": "1", "cmd": "1"}]"#, "exactly one of"),
        (r#""start": [{"msg": "x"}]"#, r#""x" is not a number"#),
        (r#""start": [{"msg": "1", "onlyIfChange": true}]"#, r#"Did you mean "onlyIfChanges"?"#),
        (r#""start": ["msg 1"]"#, "expected a step"),
        (r#""finallyOnError": "yes""#, "expected a boolean"),
    ] {
        let error = program(&format!("{{\"1\": {{\n\n{workflow}\n}}}}")).unwrap_err().to_string();
        assert!(error.starts_with("/s/workflow.json, line 3: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn an_unusable_entry_refuses_the_whole_run() {
    for (step, cause) in [
        (r#"{"msg": 9}"#, "Message 9 does not exist"),
        (r#"{"msg": 4}"#, "Message 4 is empty"),
        (r#"{"cmd": 2}"#, "sh -c 'a && b'"),
    ] {
        let error = program(&format!(r#"{{"start": [{{"msg": 1}}], "finally": [{step}]}}"#)).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("/s/"), "{error}");
    }
}

#[test]
fn errors_name_their_cause_and_the_next_step() {
    assert_eq!(
        program(r#"{"start": [{"msg": 9}]}"#).unwrap_err().to_string(),
        r#"Workflow 1 cannot run. Message 9 does not exist. Create it with /change-msg 9 "content", or in /s/messages.json."#
    );
    assert_eq!(program(r#"{"start": []}"#), Err(ResolveError::NoSteps(Number(1))));
    assert_eq!(stores("{}").find_workflow("tidy"), Err(StoreError::UnknownWorkflow("tidy".into())));
}

#[test]
fn start_messages_are_skipped_while_they_lead_and_are_answered() {
    let mut pi = Transcript::default();
    pi.answered("one");
    pi.user("two");
    pi.assistant("error");
    let skipped = |pi: &Transcript| anchor::already_answered(&pi.session(), ["one", "two", "three"]);
    assert_eq!(skipped(&pi), 1);
    pi.answered("two");
    assert_eq!(skipped(&pi), 2);
    pi.answered("something else");
    pi.answered("three");
    assert_eq!(skipped(&pi), 2);
}

#[test]
fn a_tree_step_lands_on_the_latest_answered_match() {
    let mut pi = Transcript::default();
    let first = pi.answered("one");
    let latest = pi.answered("one");
    pi.user("one");
    pi.assistant("aborted");
    assert_eq!(anchor::of_message(&pi.session(), "one"), Some((&*latest).into()));
    assert_eq!(anchor::of_message(&pi.session(), "one "), None);
    assert_eq!(anchor::first(&pi.session()), Some((&*first).into()));
}

#[test]
fn the_tool_timeout_has_a_default_also_in_a_stored_run_that_names_none() {
    let with = |field: &str| program(&format!(r#"{{"start": [{{"msg": 1}}]{field}}}"#));
    assert!(with("").unwrap().describe(0).contains("ends a tool call after 30m00s"));
    assert_eq!(with(r#", "toolTimeout": 0"#).unwrap().tool_timeout.limit(), None);
    assert!(with(r#", "toolTimeout": -1"#).unwrap_err().to_string().contains("-1 is not between 0"));

    let mut stored = serde_json::json!(with(r#", "toolTimeout": 5"#).unwrap());
    assert_eq!(stored.as_object_mut().unwrap().remove("toolTimeout"), Some(5.into()));
    assert_eq!(serde_json::from_value::<Program>(stored).unwrap(), with("").unwrap());
}
