mod night;

use proptest::prelude::*;

use super::listing::Listing;
use super::{ItemState, marks};
use crate::diff::{self, FileDiff, FileKind};
use crate::pi::session::tests::seeded;

fn listing(plan: &str) -> Listing {
    Listing::of_plan(plan.into())
}

#[test]
fn dependencies_are_read_as_people_write_them() {
    for (line, expected) in [
        ("Depends on: Task 1, Task 3", &[0, 2][..]),
        ("**Dependencies:** 1 and 2", &[0, 1]),
        ("Blocked by tasks 1-3.", &[0, 1, 2]),
        ("This depends on Task 1 (the parser) and task #2. Task 3 is unrelated.", &[0, 1]),
        ("Do it after Task 2 and Task 3", &[1, 2]),
        ("It requires 2 files, and depends on 3 libraries", &[]),
        ("No dependencies, but task 1 is similar", &[]),
        ("Run the tests after step 2", &[]),
        ("Depends on: none", &[]),
        ("Depends on task 4 and task 99999999999999999999999", &[]),
        ("Depends on tasks 1-18446744073709551615", &[0, 1, 2]),
    ] {
        let plan = format!("## Task 1: a\n## Task 2: b\n## Task 3: c\n## Task 4: d\n{line}\n");
        assert_eq!(listing(&plan).entries[3].depends_on, expected, "{line}");
    }
    assert_eq!(listing("- [ ] a\n- [ ] b, after item 1\n").entries[1].depends_on, [0]);
}

#[test]
fn only_a_test_that_was_there_or_the_checks_own_script_is_marked() {
    let changed = |path: &str, old: &str| FileDiff {
        path: path.into(),
        renamed_from: None,
        contents: Default::default(),
        old: (!old.is_empty()).then_some(FileKind::File(0o644)),
        new: Some(FileKind::File(0o644)),
        body: diff::compare(old.as_bytes(), b"new\n", &mut 1000),
    };
    let marked = ["tests/a.rs", "app/user.spec.ts", "src/UserTest.java", "ci/verify.sh"];
    let mut files: Vec<FileDiff> = marked.iter().map(|path| changed(path, "old\n")).collect();
    files.extend(["src/latest.rs", "data.txt", "other.sh"].map(|path| changed(path, "old\n")));
    files.extend([changed("tests/new.rs", ""), changed("src/lib.rs", "    assert_eq!(1, 2);\n")]);
    let changes = marks::measure(&files, &["sh".into(), "-c".into(), "./ci/verify.sh data.txt".into()]);
    assert_eq!(changes.changed_tests, [&marked[..], &["src/lib.rs"]].concat());
    assert_eq!((changes.files, changes.added, changes.removed), (9, 9, 8));
}

#[test]
fn a_reworded_heading_makes_no_tick_new_and_a_reworded_item_stays_the_same_one() {
    let before = listing("# P\n## Phase\n- [x] a\n- [ ] b\n- [ ] c\n");
    let after = listing("# P\n## Phase, done\n- [x] a\n- [x] b (done)\n- [ ] c\n");
    assert_eq!(after.new_ticks(&before), after.entries[1].boxes);

    let mut items = Vec::new();
    before.update(&mut items);
    items[1].state = ItemState::Working;
    assert_eq!(after.update(&mut items), [0, 1, 2]);
    assert_eq!((&items[1].id, &items[1].state), (&after.entries[1].id, &ItemState::Working));
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_text_is_listed_without_a_panic(lines in prop::collection::vec("(- \\[[ x]\\] |## Task [0-9]: |)(depends on |after task |[0-9–é-]{1,3} ){0,4}", 0..8)) {
        let listed = listing(&lines.join("\n"));
        let mut items = Vec::new();
        let first = listed.update(&mut items);
        prop_assert_eq!(listed.update(&mut items), first);
        prop_assert!(listed.new_ticks(&listed).is_empty());
    }
}
