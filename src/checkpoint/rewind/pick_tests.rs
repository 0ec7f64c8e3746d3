//! Comparing, reverting and staging for a review, in a real work tree.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::testing::Agent;
use crate::checkpoint::{AnyChange, Change, ChangedFile, Compared, Reason};
use crate::diff::notes::{Anchor, Followed};
use crate::diff::{Body, Comparison, FileDiff, Pick, Staging};

fn spans(changes: &[Change]) -> Vec<AnyChange> {
    changes.iter().cloned().map(AnyChange::Span).collect()
}

impl Agent {
    fn compare(&mut self, compared: Compared, anchors: Vec<Anchor>) -> Comparison {
        self.tracker.compare(compared, anchors).unwrap()
    }

    fn standing(&mut self) -> Vec<FileDiff> {
        self.compare(Compared::Remaining(spans(&self.changes)), Vec::new()).files
    }

    /// Returns why files were left alone.
    fn revert(&mut self, file: &FileDiff, hunk: Option<usize>) -> Vec<Reason> {
        let plan = self.tracker.plan_revert(&Pick::new(file.clone(), hunk)).unwrap();
        let written = self.carry_out(&plan, 0);
        assert!(written.failed.is_empty() && written.changed_meanwhile.is_empty(), "{written:?}");
        self.changes.pop();
        plan.left_alone.into_iter().map(|(_, reason)| reason).collect()
    }

    fn stage(&mut self, file: &FileDiff, hunk: Option<usize>) -> Staging {
        self.tracker.stage(&Pick::new(file.clone(), hunk)).unwrap()
    }

    fn changed_lines(&self, diff: &str) -> Vec<String> {
        let is_changed = |line: &&str| line.starts_with('+') && !line.starts_with("+++");
        self.git(diff).lines().filter(is_changed).map(String::from).collect()
    }
}

fn rows(files: &[FileDiff]) -> Vec<String> {
    let row = |file: ChangedFile| format!("{} +{} -{}", file.path, file.added, file.removed);
    files.iter().map(ChangedFile::from).map(row).collect()
}

/// A committed file of 40 lines, of which a turn has changed lines 3 and 20.
fn with_two_hunks() -> Agent {
    let mut agent = Agent::new();
    agent.shell("seq 40 > a; git add .; git commit -qm start");
    agent.turn("sed -e 's/^3$/three/' -e 's/^20$/twenty/' a > b; mv b a");
    agent
}

const USERS_EDIT: &str = "sed 's/^35$/mine/' a > b; mv b a";

/// The old and the new lines of one hunk. They differ, and may have any line ending and encoding.
fn edits() -> impl Strategy<Value = Vec<(Vec<u8>, Vec<u8>)>> {
    let line = prop::sample::select(vec![&b"a\n"[..], b"a\r\n", b"\tb\n", b"caf\xe9\n", b"\n"]);
    let lines = prop::collection::vec(line, 0..4).prop_map(|lines| lines.concat());
    prop::collection::vec((lines.clone(), lines).prop_filter("a change", |(old, new)| old != new), 1..5)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn reverting_any_hunks_in_any_order_gives_the_expected_bytes(
        mut edits in edits(),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
        count in 1..=4_usize,
        lacks_final_newline: bool,
        looks_again: bool,
    ) {
        if lacks_final_newline {
            edits.last_mut().unwrap().1.extend(b"end");
        }
        let text = |reverted: &[usize]| {
            let mut text = Vec::new();
            for (place, (old, new)) in edits.iter().enumerate() {
                text.extend((0..8).flat_map(|line| format!("kept {place} {line}\r\n").into_bytes()));
                text.extend(if reverted.contains(&place) { old } else { new });
            }
            text
        };
        let name = "a name\nwith a newline";
        let mut agent = Agent::new();
        agent.write(name, text(&[0, 1, 2, 3]));
        agent.turn_with(|agent| agent.write(name, text(&[])));
        let first_look = agent.standing().remove(0);
        // A change with many unchanged lines in its middle would be two hunks, but none here has that many.
        prop_assert!(matches!(&first_look.body, Body::Lines(hunks) if hunks.len() == edits.len()));

        let mut reverted: Vec<usize> = Vec::new();
        for place in order.into_iter().filter(|&place| place < edits.len()).take(count) {
            let left_alone = if looks_again {
                let file = agent.standing().remove(0);
                agent.revert(&file, Some(place - reverted.iter().filter(|&&gone| gone < place).count()))
            } else {
                agent.revert(&first_look, Some(place))
            };
            reverted.push(place);
            prop_assert_eq!(left_alone, []);
            prop_assert_eq!(fs::read(agent.path(name)).unwrap(), text(&reverted));
        }
    }
}

#[test]
fn the_users_edits_are_not_shown_and_a_stale_hunk_applies_exactly_or_not_at_all() {
    let mut agent = with_two_hunks();
    let seen = agent.standing().remove(0);
    agent.shell(USERS_EDIT);
    assert_eq!(rows(&agent.standing()), ["a +2 -2"]);
    agent.shell("sed 's/^twenty$/score/' a > b; mv b a");
    assert_eq!(agent.revert(&seen, Some(1)), [Reason::Conflict]);
    assert_eq!(agent.revert(&seen, Some(0)), []);
    assert_eq!(agent.changed_lines("diff"), ["+score", "+mine"]);
}

#[test]
fn a_reverted_hunk_leaves_the_index_too() {
    let mut agent = with_two_hunks();
    agent.git("add .");
    let file = agent.standing().remove(0);
    agent.revert(&file, Some(0));
    assert_eq!(agent.changed_lines("diff --cached"), ["+twenty"]);
    assert_eq!(agent.git("diff"), "");
}

#[test]
fn staging_takes_the_pick_and_none_of_the_users_edits() {
    let mut agent = with_two_hunks();
    agent.turn("echo new > b");
    agent.shell("sed 's/^35$/mine/' a > c; mv c a");
    let files = agent.standing();
    assert_eq!(agent.stage(&files[0], Some(1)), Staging::Done);
    assert_eq!(agent.stage(&files[0], Some(1)), Staging::AlreadyStaged);
    assert_eq!(agent.changed_lines("diff --cached"), ["+twenty"]);
    assert_eq!([agent.stage(&files[0], None), agent.stage(&files[1], Some(0))], [Staging::Done; 2]);
    assert_eq!(agent.changed_lines("diff --cached"), ["+three", "+twenty", "+new"]);

    agent.git("reset -q");
    agent.turn("sed 's/^three$/drei/' a > c; mv c a");
    let last_turn = agent.compare(Compared::Remaining(spans(&agent.changes[2..])), Vec::new()).files;
    assert_eq!(agent.stage(&last_turn[0], Some(0)), Staging::Conflict);
}

#[test]
fn a_file_that_may_hold_the_users_work_is_in_doubt() {
    let mut agent = Agent::new();
    agent.shell("for name in near far gone moved old; do seq 40 | sed s/$/$name/ > $name; done; git add .; git commit -qm start");
    agent.turn("sed -i s/^3/three/ near far moved; rm gone; mv old renamed; seq 9 > new; seq 5 > untouched");
    agent.shell(
        "sed -i s/^4near/mine/ near; sed -i s/^20/mine/ far renamed; echo mine | tee gone >> new; mv moved mine",
    );
    let comparison = agent.compare(Compared::Remaining(spans(&agent.changes)), Vec::new());
    let in_doubt = comparison.files.iter().filter(|file| comparison.doubt_about(file).is_some());
    let names: Vec<String> = in_doubt.map(|file| file.path.to_text()).collect();
    assert_eq!(names, ["gone", "moved", "near", "new", "renamed"]);
}

#[test]
fn a_file_is_staged_again_once_its_staged_lines_have_changed() {
    for is_uncommitted in [false, true] {
        let mut agent = with_two_hunks();
        agent.turn("echo new > b");
        agent.shell(&format!("git add .; {}; git add a", USERS_EDIT.replace(" b", " c")));
        agent.turn("sed -i 's/^three$/drei/' a; echo newer > b");
        let compared = if is_uncommitted { Compared::Uncommitted } else { Compared::Remaining(spans(&agent.changes)) };
        let comparison = agent.compare(compared, Vec::new());
        assert_eq!(comparison.partly_staged.len(), 2);
        for file in &comparison.files {
            assert_eq!([agent.stage(file, None), agent.stage(file, None)], [Staging::Done, Staging::AlreadyStaged]);
        }
        assert_eq!(agent.git("diff"), "");
    }
}

#[test]
fn a_whole_file_that_is_staged_leaves_no_line_that_it_has_lost() {
    let mut agent = with_two_hunks();
    agent.git("add .");
    agent.turn("sed -i 's/^three$/3/' a");
    let file = agent.standing().remove(0);
    assert_eq!(agent.stage(&file, None), Staging::Done);
    assert_eq!(agent.changed_lines("diff --cached"), ["+twenty"]);
}

#[test]
fn staging_a_recorded_turn_leaves_what_was_staged_after_it() {
    let mut agent = with_two_hunks();
    agent.shell(&format!("{USERS_EDIT}; git add ."));
    let file = agent.compare(Compared::Recorded(spans(&agent.changes)), Vec::new()).files.remove(0);
    assert_eq!(agent.stage(&file, None), Staging::AlreadyStaged);
    assert_eq!(agent.git("diff"), "");
}

#[test]
fn a_rename_a_mode_a_link_and_a_binary_file_are_one_row_each_and_go_back() {
    for is_uncommitted in [false, true] {
        let mut agent = Agent::new();
        agent.shell("seq 40 > old; echo run > mode; ln -s old link; printf '\\0a' > bin; echo x > gone");
        agent.shell("git add .; git commit -qm start");
        let before = agent.contents();
        agent.turn(
            "mv old new; echo 41 >> new; chmod +x mode; ln -sf new link; printf '\\0b' > bin; rm gone; echo y > made",
        );
        let files =
            if is_uncommitted { agent.compare(Compared::Uncommitted, Vec::new()).files } else { agent.standing() };
        let expected = ["bin +0 -0", "gone +0 -1", "link +1 -1", "made +1 -0", "mode +0 -0", "old → new +1 -0"];
        assert_eq!(rows(&files), expected);
        for file in &files {
            assert_eq!(agent.revert(file, None), []);
        }
        assert_eq!(agent.contents(), before);
    }
}

#[test]
fn uncommitted_changes_are_compared_with_the_line_endings_of_the_work_tree() {
    let mut agent = Agent::new();
    agent.shell("printf 'a\\r\\nb\\r\\n' > a; echo 'a text eol=crlf' > .gitattributes");
    assert_eq!(rows(&agent.compare(Compared::Uncommitted, Vec::new()).files), [".gitattributes +1 -0", "a +2 -0"]);
    agent.shell("git add .; git commit -qm start; printf 'a\\r\\nB\\r\\n' > a");
    let files = agent.compare(Compared::Uncommitted, Vec::new()).files;
    assert_eq!(rows(&files), ["a +1 -1"]);
    agent.revert(&files[0], Some(0));
    assert_eq!(agent.read("a"), "a\r\nb\r\n");
}

#[test]
fn a_note_follows_its_line_or_is_outdated() {
    let mut agent = with_two_hunks();
    let version = agent.standing().remove(0).contents.new_id.unwrap();
    let anchors = [2, 19].map(|line| Anchor { path: "a".into(), version: version.clone(), lines: line..=line });
    agent.turn("(echo top; sed 's/^three$/drei/' a) > b; mv b a");
    let comparison = agent.compare(Compared::Recorded(spans(&agent.changes[..1])), anchors.to_vec());
    assert!(comparison.notes_in_project[&anchors[0]].is_outdated);
    assert_eq!(comparison.notes_in_project[&anchors[1]], Followed { lines: 20..=20, is_outdated: false });
    assert_eq!(comparison.notes_in_diff[&anchors[1]].lines, 19..=19);
}
