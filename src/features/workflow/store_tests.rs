//! Saving, syncing and resetting, on real files.

use std::fs;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::json;

use super::draft::{Draft, Edit};
use super::io::defaults;
use super::io::saving::save;
use super::save::Change;
use super::*;
use crate::config::file::FileError;
use crate::config::paths::Paths;
use crate::pi::session::tests::seeded;

struct Home {
    paths: Paths,
    _folder: tempfile::TempDir,
}

impl Home {
    fn with(files: &[(Store, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = Self { paths: Paths::under(folder.path()), _folder: folder };
        fs::create_dir_all(&home.paths.stores).unwrap();
        for (store, text) in files {
            home.write(*store, text);
        }
        home
    }

    fn write(&self, store: Store, text: &str) {
        fs::write(self.paths.stores.join(store.file_name()), text).unwrap();
    }

    fn text(&self, store: Store) -> String {
        fs::read_to_string(self.paths.stores.join(store.file_name())).unwrap()
    }

    fn workflows(&self) -> Workflows {
        defaults::read(&self.paths).workflows.unwrap()
    }

    fn set(&self, store: Store, number: u32, from: Option<&str>, to: Option<&str>) -> Result<(), FileError> {
        let edit = Edit { from: from.map(Arc::from), to: to.map(Arc::from) };
        save(&self.paths.stores, &Change::Entries(store, [(Number(number), edit)].into()))
    }

    fn change(&self, number: u32, change: impl FnOnce(&mut Workflow)) -> Result<(), FileError> {
        let from = self.workflows().remove(&Number(number));
        let mut to = from.clone().unwrap_or_default();
        change(&mut to);
        let edits = [(Number(number), Edit { from, to: Some(to) })].into();
        save(&self.paths.stores, &Change::Workflows(edits))
    }

    fn sync(&self, messages: &str, commands: &str, workflows: &str) {
        let package = |store| [messages, commands, workflows][store as usize];
        assert_eq!(defaults::sync(&self.paths, &package), []);
    }
}

const ENTRIES: &str = r#"{"1": "one", "2": "two", "3": "three"}"#;

fn msg(number: u32) -> Step {
    Step::new(StepKind::Msg, Number(number))
}

#[test]
fn an_invalid_workflow_stops_no_other_and_no_save_touches_it() {
    let invalid = r#""4": {"name": "Mine", "rounds": 9 /* too many */, "start": [{"msg": "3"}]}"#;
    let file = format!(r#"{{"1": {{"start": [{{"msg": "1"}}]}}, {invalid}}}"#);
    let home = Home::with(&[(Store::Messages, ENTRIES), (Store::Workflows, &file)]);
    let stores = Stores::parse(&home.paths.stores, |store| {
        Ok(if store == Store::Commands { String::new() } else { home.text(store) })
    });
    assert!(Program::resolve(&stores, Number(1), None).is_ok());
    assert_eq!(stores.find_workflow("mine"), Ok(Number(4)));
    assert!(stores.workflow(Number(4)).unwrap_err().to_string().contains("rounds must be 1 to 5"));

    let mut draft = Draft::default();
    draft.rebase(home.workflows());
    draft.reserve(stores.invalid_workflows.keys().copied());
    assert_eq!(draft.next_number(), Number(5));

    home.change(1, |workflow| workflow.start.push(msg(2))).unwrap();
    assert!(home.change(4, |workflow| workflow.start.push(msg(2))).is_err());
    assert!(home.set(Store::Messages, 3, Some("three"), None).is_err(), "workflow 4 may need the message");
    assert!(home.text(Store::Workflows).contains(invalid));
    assert_eq!(home.workflows()[&Number(1)].start.len(), 2);
}

#[test]
fn a_save_changes_only_its_entry() {
    let file = "\u{feff}// mine\r\n{\r\n  \"01\": \"one\", // first\r\n  \"by\": [1],\r\n  \"2\": \"two\",\r\n}\r\n";
    let home = Home::with(&[(Store::Messages, file)]);
    home.set(Store::Messages, 1, Some("one"), Some("say \"hi\"\n\\")).unwrap();
    assert_eq!(home.text(Store::Messages), file.replace("\"one\"", r#""say \"hi\"\n\\""#));
}

#[test]
fn steps_take_their_comments_and_unknown_keys_along() {
    let file = r#"{
  "1": {
    "author": "me",
    "start": [
      // reading
      { "msg": 1, "why": "context" },
      { "msg": "2" }, // the work
      { "msg": "3" }
    ]
  }
}"#;
    let home = Home::with(&[(Store::Workflows, file), (Store::Messages, ENTRIES), (Store::Commands, "{}")]);
    home.change(1, |workflow| {
        workflow.start.swap(0, 1);
        workflow.start[0].options.only_if_changes = true;
        workflow.start.pop();
        workflow.finally.push(msg(3));
    })
    .unwrap();
    insta::assert_snapshot!(home.text(Store::Workflows));
}

#[test]
fn an_old_single_workflow_file_becomes_workflow_1_with_its_comments() {
    let home = Home::with(&[
        (Store::Workflows, "// old\n{\n  \"start\": [{\"msg\": 1}] // first\n}"),
        (Store::Messages, ENTRIES),
    ]);
    let first = home.workflows().remove(&Number(1));
    home.change(2, |workflow| workflow.start.push(msg(2))).unwrap();
    assert_eq!((home.workflows().remove(&Number(1)), home.workflows().len()), (first, 2));
    assert!(home.text(Store::Workflows).contains("// old") && home.text(Store::Workflows).contains("// first"));
}

#[test]
fn refused_saves_leave_the_files_alone() {
    let workflow = r#"{"4": {"start": [{"msg": 1}]}}"#;
    let home =
        Home::with(&[(Store::Workflows, workflow), (Store::Messages, ENTRIES), (Store::Commands, "{\n\"1\": \"cu")]);
    for (result, cause) in [
        (home.set(Store::Messages, 1, Some("one"), None), "Message 1 is still used by workflow 4"),
        (home.set(Store::Messages, 2, Some("older"), Some("mine")), "Message 2 has just been changed"),
        (home.set(Store::Commands, 3, None, Some("a && b")), "sh -c 'a && b'"),
        (home.set(Store::Commands, 3, None, Some("hello there")), "commands.json, line 2"),
        (home.change(4, |workflow| workflow.start.push(msg(9))), "workflow 4 needs Message 9"),
    ] {
        assert!(result.clone().unwrap_err().to_string().contains(cause), "{result:?}");
    }
    assert_eq!(Store::ALL.map(|store| home.text(store)), [ENTRIES, "{\n\"1\": \"cu", workflow]);
}

#[test]
fn saves_of_different_entries_at_once_are_all_kept() {
    let home = Home::with(&[]);
    std::thread::scope(|scope| {
        for number in 1..=8 {
            let home = &home;
            scope.spawn(move || home.set(Store::Messages, number, None, Some("hello")).unwrap());
        }
    });
    assert_eq!(defaults::read(&home.paths).messages.unwrap().len(), 8);
}

#[test]
fn only_untouched_copies_follow_new_defaults() {
    let home = Home::with(&[(Store::Workflows, "{ broken")]);
    home.sync(r#"{"1": "old"}"#, r#"{"1": "old"}"#, "{}");
    home.write(Store::Commands, r#"{"1": "old"} // mine now"#);
    home.sync(r#"{"1": "new"}"#, r#"{"1": "new"}"#, "{}");
    assert_eq!(
        Store::ALL.map(|store| home.text(store)),
        [r#"{"1": "new"}"#, r#"{"1": "old"} // mine now"#, "{ broken"]
    );
}

#[test]
fn a_new_default_workflow_never_points_at_the_users_own_entries() {
    let workflows = |numbers: &[u32]| {
        let each = numbers.iter().map(|n| (n.to_string(), json!({"start": [{"cmd": n.to_string()}]})));
        serde_json::Value::Object(each.collect()).to_string()
    };
    let (old, new) = (r#"{"1": "git add ."}"#, r#"{"1": "git add .", "2": "make test"}"#);
    let numbers = |home: &Home| home.workflows().keys().map(|number| number.0).collect::<Vec<_>>();
    let home = Home::with(&[]);
    home.sync("{}", old, &workflows(&[1]));
    home.write(Store::Commands, r#"{"1": "git add -A", "2": "git push"}"#);
    home.sync("{}", new, &workflows(&[1, 2]));
    assert_eq!(numbers(&home), [1]);
    home.write(Store::Commands, r#"{"1": "git add -A", "2": "make test"}"#);
    home.sync("{}", new, &workflows(&[1, 2]));
    assert_eq!(numbers(&home), [1, 2]);

    let first_use = Home::with(&[(Store::Commands, r#"{"1": "git add .", "2": "git push"}"#)]);
    first_use.sync("{}", new, &workflows(&[1, 2]));
    assert_eq!(numbers(&first_use), [1]);
}

#[test]
fn a_reset_keeps_the_users_files() {
    let home = Home::with(&[(Store::Messages, ENTRIES), (Store::Workflows, "{ broken")]);
    let backup = defaults::reset(&home.paths).unwrap();
    assert_eq!(Store::ALL.map(|store| home.text(store)), Store::ALL.map(defaults::packaged));
    assert_eq!(
        ["messages.json", "workflow.json"].map(|name| fs::read_to_string(backup.join(name)).unwrap()),
        [ENTRIES, "{ broken"]
    );
    assert_ne!(defaults::reset(&home.paths).unwrap(), backup);
}

#[test]
fn a_change_on_disk_under_an_edit_loses_neither_side() {
    let file = |one: &'static str, two| [(Number(1), one), (Number(2), two)].into();
    let mut draft = Draft::default();
    draft.rebase(file("one", "two"));
    draft.set(Number(1), Some("mine"));
    draft.rebase(file("one", "theirs"));
    assert_eq!(
        (draft.get(Number(1)), draft.get(Number(2)), draft.conflicts()),
        (Some(&"mine"), Some(&"theirs"), vec![])
    );
    draft.rebase(file("theirs too", "theirs"));
    assert_eq!(draft.conflicts(), [Number(1)]);
    for (keep_edit, winner, loser) in [(true, "mine", "theirs too"), (false, "theirs too", "mine")] {
        let mut draft = draft.clone();
        draft.settle(Number(1), keep_edit);
        assert_eq!((draft.get(Number(1)), draft.conflicts()), (Some(&winner), vec![]));
        draft.undo();
        assert_eq!(draft.get(Number(1)), Some(&loser));
    }
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_edits_save_load_and_undo_to_the_start(
        edits in prop::collection::vec((0..9u8, 1..4u32, 0..3usize, 0..8usize, 1..16u32), 1..30),
    ) {
        let home = Home::with(&[]);
        prop_assert_eq!(defaults::sync_packaged(&home.paths), []);
        let start = home.workflows();
        let mut draft = Draft::default();
        draft.rebase(start.clone());
        for (action, which, section, index, entry) in edits {
            let (number, section) = (Number(which), Section::ALL[section]);
            let mut workflow = draft.get(number).cloned().unwrap_or_default();
            let exists = index < workflow.section(section).len();
            match action {
                0 | 1 => drop(workflow.insert_step(section, index, msg(entry))),
                2 => drop(workflow.insert_step(section, index, Step::new(StepKind::Tree, Number(entry)))),
                3 if exists => drop(workflow.remove_step(section, index)),
                4 if exists => drop(workflow.move_step(section, index, entry % 2 == 0)),
                5 => workflow.finally_on_error ^= true,
                6 => workflow.rounds = entry as u8 % MAX_ROUNDS + 1,
                _ => {}
            }
            draft.set(number, (action != 7).then_some(workflow));
            if action == 8 {
                save(&home.paths.stores, &Change::Workflows(draft.edits().clone())).unwrap();
                draft.rebase(home.workflows());
                prop_assert!(draft.edits().is_empty());
            }
        }
        while draft.undo().is_some() {}
        save(&home.paths.stores, &Change::Workflows(draft.edits().clone())).unwrap();
        prop_assert_eq!(home.workflows(), start);
    }

    #[test]
    fn any_message_reads_back_exactly(text in "x(?s).{0,40}") {
        let home = Home::with(&[(Store::Messages, ENTRIES)]);
        home.set(Store::Messages, 2, Some("two"), Some(&text)).unwrap();
        prop_assert_eq!(&*defaults::read(&home.paths).messages.unwrap()[&Number(2)], &text);
    }
}
