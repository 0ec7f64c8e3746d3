mod night;

use proptest::prelude::*;

use super::ItemState;
use super::listing::{Listing, OwedTick};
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
        ("Depends on tasks 1-18446744073709551615", &[0]),
    ] {
        let plan = format!("## Task 1: a\n## Task 2: b\n## Task 3: c\n## Task 4: d\n{line}\n");
        assert_eq!(listing(&plan).entries[3].depends_on, expected, "{line}");
    }
    assert_eq!(listing("- [ ] a\n- [ ] b, after item 1\n").entries[1].depends_on, [0]);
}

#[test]
fn a_check_line_belongs_to_the_plan_or_to_the_item_that_it_stands_in() {
    let plan = "\u{feff}**Check:** `make test`\n\n## Validation Commands\n- `go vet` finds slips\n- `lint || true`\n\n\
                ## Task 1: a\nCheck: `a` and `b c`\n- [ ] Check: `no`\n```\nCheck: `fenced`\n```\n\
                ## Task 2: b\n- Check: `x` passes\n## Task 3: c\nCheck: `total` is 12\nCheck `z` too\n";
    for plan in [plan.to_owned(), plan.replace('\n', "\r\n"), plan.replace('\n', "\r")] {
        let listed = listing(&plan);
        assert_eq!(listed.check.unwrap(), "bash -c 'make test && go vet && (lint || true)'");
        let own: Vec<_> = listed.entries.iter().map(|entry| entry.own_check.as_deref()).collect();
        assert_eq!(own, [Some("bash -c 'a && b c'"), Some("x"), None]);
        assert!(listed.warnings.len() == 1 && listed.warnings[0].starts_with("Line 16: this check is not run"));
    }
    assert_eq!(listing("- [ ] a\n  Check: `x`\n- [ ] b\n\nCheck: `y` (see `z`)\n").check.unwrap(), "y");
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

#[test]
fn only_other_words_make_another_wording() {
    let wording = |plan: &str| listing(plan).entries[0].wording().clone();
    let asked = wording("### Task 1: Add `--since`\n- [ ] a\n- [ ] b\n");
    assert_eq!(asked, wording("### Task 12: Add `--since`\r\n\r\n- [x] a\r\n- [~]  b\r\n"));
    assert_ne!(asked, wording("### Task 1: Add `--until`\n- [ ] a\n- [ ] b\n"));
    assert_ne!(asked, wording("### Task 1: Add `--since`\n- [ ] a\n- [ ] b\n- [ ] c\n"));
}

/// A plan with one task for each of these bodies, numbered in their order. Without titles, a task's id is its number.
fn numbered(bodies: &[u8], has_titles: bool) -> Listing {
    let task = |(index, body): (usize, &u8)| {
        let title = if has_titles { format!(": Work {body}") } else { ": Work".to_owned() };
        format!("### Task {}{title}\n- [ ] do {body}\n", index + 1)
    };
    listing(&bodies.iter().enumerate().map(task).collect::<String>())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_item_is_found_wherever_it_moves_and_earns_no_tick_for_another(
        before in prop::sample::subsequence(vec![1_u8, 2, 3, 4, 5, 6], 2..6),
        after in prop::sample::subsequence(vec![1_u8, 2, 3, 4, 5, 6], 2..6).prop_shuffle(),
        at_work in 0..2_usize,
        has_titles: bool,
    ) {
        let mut items = Vec::new();
        numbered(&before, has_titles).update(&mut items);
        items[at_work].state = ItemState::Working;
        let edited = numbered(&after, has_titles);
        for (body, index) in after.iter().zip(edited.update(&mut items)) {
            prop_assert!(before.iter().position(|earlier| earlier == body).is_none_or(|known| known == index));
        }
        let owed = OwedTick { id: items[at_work].id.clone(), wording: items[at_work].wording.clone() };
        let own = after.iter().position(|body| *body == before[at_work]).map(|at| edited.entries[at].id.clone());
        prop_assert_eq!(edited.done_by(&[owed]), Vec::from_iter(own));
    }

    #[test]
    fn any_text_is_listed_without_a_panic(lines in prop::collection::vec("(- \\[[ x]\\] |## Task [0-9]: |)(depends on |after task |[0-9–é-]{1,3} ){0,4}", 0..8)) {
        let listed = listing(&lines.join("\n"));
        let mut items = Vec::new();
        let first = listed.update(&mut items);
        prop_assert_eq!(listed.update(&mut items), first);
        prop_assert!(listed.new_ticks(&listed).is_empty());
    }
}

#[test]
fn a_title_loses_only_a_label_that_repeats_its_number() {
    for title in ["Task 3: Parse", "step 3 - Parse", "3. Parse", "T003 Parse", "US-003: Parse", "Task #3 — Parse"] {
        assert_eq!(super::listing::title_beside(3, title), "Parse");
    }
    for title in ["Task 2: Parse", "Task 3.1: Parse", "3 ways", "Python 3: port", "Task 3", "Task 3: ", "Parse", ""] {
        assert_eq!(super::listing::title_beside(3, title), title);
    }
}
