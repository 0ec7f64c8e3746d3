use std::io::Write;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

/// Writes session lines as pi does, one second apart.
#[derive(Default, Clone)]
pub struct Transcript {
    pub lines: Vec<String>,
    pub leaf: Option<String>,
}

impl Transcript {
    pub fn add(&mut self, kind: &str, fields: Value) -> String {
        let id = format!("e{}", self.lines.len());
        let written = jiff::Timestamp::from_second(self.lines.len() as i64).unwrap();
        let mut line = json!({"type": kind, "id": id, "parentId": self.leaf, "timestamp": written});
        line.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.lines.push(line.to_string());
        self.leaf = Some(id.clone());
        id
    }

    pub fn user(&mut self, text: &str) -> String {
        self.add("message", json!({"message": {"role": "user", "content": [{"type": "text", "text": text}]}}))
    }

    pub fn assistant(&mut self, stop: &str) -> String {
        let usage = json!({"totalTokens": 100, "cost": {"total": 0.25}});
        self.add("message", json!({"message": {"role": "assistant", "stopReason": stop, "usage": usage}}))
    }

    pub fn answered(&mut self, text: &str) -> String {
        self.user(text);
        self.assistant("stop")
    }

    pub fn entries(&self, from: usize) -> Vec<Entry> {
        self.lines[from..].iter().map(|line| Entry::parse(line.as_bytes(), true).unwrap().unwrap()).collect()
    }

    pub fn session(&self) -> Session {
        let mut session = Session::default();
        for entry in self.entries(0) {
            session.push(entry);
        }
        session
    }
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

fn answers(session: &Session) -> Vec<Answer> {
    session.exchanges().into_iter().map(|exchange| exchange.answer).collect()
}

#[test]
fn the_branch_runs_through_unknown_entries_and_usage_counts_all_branches() {
    let mut pi = Transcript::default();
    let first = pi.answered("one");
    pi.answered("left behind");
    pi.leaf = Some(first.clone());
    pi.add("from_the_future", json!({"message": 7, "usage": "lots"}));
    let last = pi.answered("two");
    let session = pi.session();
    assert_eq!(answers(&session), [Answer::Complete((&*first).into()), Answer::Complete((&*last).into())]);
    assert_eq!(session.usage(), Usage { tokens: 300, cost: 0.75, ..Usage::default() });
}

#[test]
fn a_move_counts_until_a_newer_entry_is_known() {
    let mut pi = Transcript::default();
    let first = pi.answered("one");
    let second = pi.answered("two");
    let moved = Position { leaf: Some((&*first).into()), last: Some((&*second).into()) };
    let mut session = pi.session();
    session.locate(&moved);
    assert_eq!(session.branch().len(), 2);
    pi.leaf = Some(first);
    pi.user("three");
    let mut session = pi.session();
    session.locate(&moved);
    assert_eq!(session.branch().len(), 3);
}

#[test]
fn a_later_message_does_not_lend_its_answer() {
    for stop in ["toolUse", "error", "aborted", "length"] {
        let mut pi = Transcript::default();
        pi.user("step");
        pi.assistant(stop);
        pi.answered("mine");
        assert!(!matches!(pi.session().answer_after(None, &Digest::of("step")), Some(Answer::Complete(_))), "{stop}");
    }
}

#[test]
fn a_retried_or_steered_turn_is_complete() {
    let mut pi = Transcript::default();
    pi.user("step");
    pi.assistant("error");
    pi.assistant("toolUse");
    pi.add("message", json!({"message": {"role": "toolResult"}}));
    pi.add("message", json!({"message": {"role": "user", "content": "use tabs", "timestamp": 2500}}));
    let last = pi.assistant("stop");
    assert_eq!(pi.session().answer_after(None, &Digest::of("step")), Some(Answer::Complete((&*last).into())));
}

#[test]
fn an_answer_that_broke_off_after_tools_can_go_on_until_the_user_says_something_else() {
    let step = Digest::of("step");
    let mut pi = Transcript::default();
    pi.user("step");
    pi.assistant("error");
    assert!(!pi.session().ends_in_work_on(None, &step));
    pi.assistant("toolUse");
    let broken = pi.assistant("error");
    assert!(pi.session().ends_in_work_on(None, &step));
    assert!(!pi.session().ends_in_work_on(Some(&broken.as_str().into()), &step), "that try is an earlier step's");

    let mut talked_past = pi.clone();
    talked_past.answered("mine");
    assert!(!talked_past.session().ends_in_work_on(None, &step));

    let end = pi.answered(GO_ON);
    assert_eq!(answers(&pi.session()), [Answer::Complete(end.as_str().into())]);
}

#[test]
fn a_turn_that_a_tool_ended_is_complete_and_subagents_count_once() {
    let mut pi = Transcript::default();
    pi.user("step");
    pi.assistant("toolUse");
    let details = json!({"results": [{"usage": {"input": 7, "output": 3, "cost": 1}}, {"usage": {"input": 10}}, {}]});
    pi.add("message", json!({"message": {"role": "toolResult", "details": details}}));
    pi.add("message", json!({"message": {"role": "toolResult", "details": details, "usage": {"totalTokens": 20}}}));
    assert_eq!(answers(&pi.session()), [Answer::Unfinished]);
    assert_eq!(pi.session().usage().to_string(), "140 tokens · $1.25");
    let end = pi.add("custom", json!({"customType": ENDED_BY_TOOL, "data": {"v": 1}}));
    assert_eq!(answers(&pi.session()), [Answer::Complete(end.as_str().into())]);
}

#[test]
fn damaged_and_enormous_lines_do_not_stop_the_reader() {
    let mut pi = Transcript::default();
    pi.user("one");
    pi.add("message", json!({"message": {"role": "toolResult", "content": "HUGE"}}));
    pi.assistant("stop");
    let huge = pi.lines[1].replace("HUGE", &"x".repeat(33 << 20));
    let header = r#"{"type":"session","version":3,"id":"s"}"#;
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "\u{feff}{header}\r\n{}\r\n\r\n{{oops\n{huge}\n{}\n", pi.lines[0], pi.lines[2]).unwrap();
    let mut session = Session::default();
    let damaged = Tail::new(file.path().into()).read(|batch| batch.into_iter().for_each(|e| session.push(e))).unwrap();
    assert_eq!((damaged, session.branch().len()), (vec![4], 3));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_file_written_in_any_pieces_gives_each_entry_once(
        texts in prop::collection::vec(any::<String>(), 1..8),
        piece in 1usize..200,
    ) {
        let mut pi = Transcript::default();
        for text in &texts {
pi.user(text);
}
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let (mut tail, mut read) = (Tail::new(file.path().into()), Vec::new());
        for bytes in (pi.lines.join("\n") + "\n").as_bytes().chunks(piece) {
            file.write_all(bytes).unwrap();
            prop_assert!(tail.read(|batch| read.extend(batch)).unwrap().is_empty());
        }
        prop_assert_eq!(read.len(), texts.len());
        for (entry, wanted) in read.iter().zip(&texts) {
            let same = matches!(&entry.kind, Kind::User { text, .. } if *text == Digest::of(wanted));
            prop_assert!(same);
        }
    }
}

#[test]
fn an_expansion_that_the_first_release_stored_still_names_its_message() {
    let stored = r#"{"type":"custom","customType":"pi-suite-expansion","data":{"v":1,"typed":"439d91613da2f4539a048f0ba1543e9a638c3c561e0ddb5ad3b2cec4c678cdfa","sent":"737583ce9cfea80f60093a63b169465d4bf2426fc1c4f7a5a327f65794a3c997"},"id":"928a84b6","parentId":"3f1b856a","timestamp":"2026-12-31T22:06:29.068Z"}"#;
    let mut transcript = Transcript::default();
    transcript.lines.push(stored.to_owned());
    transcript.answered("Look at src.");
    let session = transcript.session();
    assert!(session.is_message(&Digest::of("Look at src."), &Digest::of("/look src")));
    assert_eq!(session.entries()[1].said.as_ref().unwrap().text, "Look at src.");
}
