use jiff::Timestamp;
use serde_json::json;

use super::*;
use crate::pi::session::tests::Transcript;

fn store(pi: &mut Transcript, span: &Span) {
    pi.add("custom", json!({"customType": ENTRY, "data": span}));
}

fn begin(pi: &Transcript, kind: SpanKind) -> Span {
    Span::begin(0, kind, None, &pi.session(), Timestamp::from_second(pi.lines.len() as i64).unwrap())
}

fn rewind(pi: &mut Transcript, to: &Turn) {
    let mut span = begin(pi, SpanKind::Rewind { to: to.key.clone(), files: true, conversation: true });
    store(pi, &span);
    assert!(unfinished_rewind(&turns(&pi.session())).is_some());
    span.end(SpanOutcome::Done, span.started);
    store(pi, &span);
}

fn numbers(pi: &Transcript) -> Vec<Option<usize>> {
    turns(&pi.session()).iter().map(|turn| turn.number).collect()
}

#[test]
fn turns_of_every_branch_are_listed_with_their_spans() {
    let mut pi = Transcript::default();
    let anchor = pi.answered("from before pi-suite");
    let mut span = begin(&pi, SpanKind::Turn);
    pi.answered("left behind");
    pi.answered("a follow-up in the same turn");
    span.ended = Some(Timestamp::from_second(pi.lines.len() as i64).unwrap());
    store(&mut pi, &span);
    pi.leaf = Some(anchor);
    pi.add("custom", json!({}));
    let command = begin(&pi, SpanKind::Command("make".into()));
    store(&mut pi, &command);
    pi.answered("last");
    let rows = turns(&pi.session());
    let seen: Vec<_> = rows
        .iter()
        .map(|row| (&*row.about, row.left_behind, row.usage.tokens, row.number, row.span.is_some()))
        .collect();
    assert_eq!(
        seen,
        [
            ("from before pi-suite", false, 100, Some(3), false),
            ("left behind", true, 200, Some(2), true),
            ("make", false, 0, None, true),
            ("last", false, 100, Some(1), false),
        ]
    );
}

#[test]
fn a_rewound_turn_loses_its_number_until_the_rewind_is_undone() {
    let mut pi = Transcript::default();
    for text in ["a", "b", "c"] {
        pi.answered(text);
    }
    let second = turns(&pi.session()).remove(1);
    rewind(&mut pi, &second);
    assert_eq!(numbers(&pi), [Some(1), None, None, None]);
    let undone = turns(&pi.session()).remove(3);
    rewind(&mut pi, &undone);
    assert_eq!(numbers(&pi), [Some(3), Some(2), Some(1), None, None]);
    let about: Vec<_> = turns(&pi.session()).into_iter().skip(3).map(|row| row.about).collect();
    assert_eq!(about, ["to before: b", "to before an earlier rewind"]);
}
