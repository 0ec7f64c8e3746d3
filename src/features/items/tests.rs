use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;

use super::listing::Listing;
use super::sequence::{self, ItemInRun, MAX_TRIES};
use super::setup::{Choices, Survey, Work};
use super::{check, io, marks};
use crate::diff::{self, FileDiff, FileKind};
use crate::features::run::{Outcome, Run, RunState, Status};
use crate::features::workflow::{Action, ItemReport, ItemSource, ItemState, ItemStep, Phase, ReportedStatus, Stores};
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
fn a_plan_names_its_check_in_a_line_or_a_section() {
    assert_eq!(check::named_in("\u{feff}**Check:** `make test`\r\n").unwrap(), "make test");
    let section = "## Validation Commands\n- `go vet`\n- `go test`\n\n## Task 1\n- `rm x`\n";
    assert_eq!(check::named_in(section).unwrap(), "sh -c 'go vet && go test'");
    assert_eq!(check::named_in("- [ ] a\n  Check: `x` is 1\n- Check: `y`\nCheck `z` too\n"), None);
}

#[test]
fn a_check_is_proposed_from_the_projects_files() {
    let folder = tempfile::tempdir().unwrap();
    let after_writing = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        io::proposed_check::proposed_for(folder.path())
    };
    assert_eq!(after_writing("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#), None);
    assert_eq!(after_writing("Cargo.toml", "").unwrap(), "cargo test");
    assert_eq!(after_writing("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}").unwrap(), "npm test");
    assert_eq!(after_writing("pnpm-lock.yaml", "").unwrap(), "pnpm test");
    assert_eq!(after_writing("Makefile", "all:\r\ntest: all\r\n").unwrap(), "make test");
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
    assert_eq!(after.new_ticks(&before.ticked_boxes()), after.entries[1].boxes);

    let mut items = Vec::new();
    before.update(&mut items);
    items[1].state = ItemState::Working;
    assert_eq!(after.update(&mut items), [0, 1, 2]);
    assert_eq!((&items[1].id, &items[1].state), (&after.entries[1].id, &ItemState::Working));
}

/// Plays a run to its end. `luck` decides how each try, check and commit goes. Returns the run, and the items that
/// were ticked and not unticked, each with whether its last check had passed.
fn play(plan: &str, luck: &[u8]) -> (Run, Vec<(usize, bool)>) {
    let work = Work::of_file(ItemSource::Text(plan.into()), plan.into());
    let choices = Choices { check: Some("check".into()), commits: true, ..Choices::default() };
    let survey = Survey { file: None, proposed_check: None, no_commits: None };
    let stores = Stores::parse("/".as_ref(), |_| Ok("{}".to_owned()));
    let mut run = Run::new(work.program(&choices, &survey, &stores).unwrap());
    let plan = Arc::clone(run.item_plan().unwrap());
    let mut luck = luck.iter().copied().chain(std::iter::repeat(0));
    let mut ticked = Vec::new();
    let mut has_passed = false;
    while let Some(step) = run.current_step().cloned() {
        run.begin(Timestamp::UNIX_EPOCH, None);
        let mut status = Status::Done;
        let Some(index) = step.item else {
            if step.phase == Phase::Items {
                sequence::choose(&mut run, &plan, &work.listing, None);
            }
            run.finish(status, Timestamp::UNIX_EPOCH);
            continue;
        };
        let mut at = ItemInRun { run: &mut run, plan: &plan, index };
        match step.action {
            Action::Send(_) => {
                has_passed = false;
                let luck = luck.next().unwrap();
                let status = if luck == 4 { ReportedStatus::Blocked } else { ReportedStatus::Done };
                at.item().report = (luck != 3).then(|| ItemReport { status, summary: "s".repeat(2000) });
                at.item().is_skip_asked = luck == 5;
            }
            Action::Run { .. } | Action::Item(ItemStep::Commit) if luck.next().unwrap() > 3 => {
                has_passed = false;
                status = Status::Failed("red".into());
            }
            Action::Run { .. } => has_passed = true,
            Action::Item(ItemStep::AfterTry(_)) => at.after_try(&work.listing),
            Action::Item(ItemStep::AfterCheck { is_reviewed }) => at.after_check(&work.listing, is_reviewed),
            Action::Item(ItemStep::Measure(ending)) => at.after_measure(None, ending),
            Action::Item(ItemStep::Tick) => {
                ticked.push((index, has_passed));
                at.after_tick(&work.listing);
            }
            Action::Item(ItemStep::AfterCommit) => at.after_commit(None),
            Action::Item(ItemStep::Untick) => {
                ticked.pop();
                at.after_untick(&work.listing);
            }
            Action::Item(ItemStep::SetAside(ending)) => drop(at.after_set_aside(ending, true)),
            _ => {}
        }
        run.finish(status, Timestamp::UNIX_EPOCH);
    }
    (run, ticked)
}

#[test]
fn the_last_of_200_prompts_is_at_most_8_kb_larger_than_the_first() {
    let plan: String = (100..300).map(|number| format!("- [ ] {number} {}\n", "t".repeat(100))).collect();
    let (run, _) = play(&plan, &[]);
    let prompts = run.program.steps.iter().filter(|step| step.action.asks_model());
    let sizes: Vec<usize> = prompts.map(|step| step.action.text().len()).collect();
    assert!(sizes.len() == 200 && sizes[199] <= sizes[0] + 8000, "{} and {}", sizes[0], sizes[199]);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn an_item_is_ticked_once_and_only_after_a_pass(luck in prop::collection::vec(0..6_u8, 0..40)) {
        let (run, ticked) = play("- [ ] a\n- [ ] b\n- [ ] c, after item 2\n- [ ] d\n", &luck);
        let done: Vec<usize> = (0..4).filter(|&index| run.items[index].state == ItemState::Done).collect();
        prop_assert_eq!(ticked, done.iter().map(|&index| (index, true)).collect::<Vec<_>>());
        prop_assert_eq!(run.state == RunState::Ended(Outcome::Succeeded), done.len() == 4);
        prop_assert!(run.items.iter().all(|item| item.tries <= MAX_TRIES && item.state != ItemState::Working));
        prop_assert!(run.items[2].tries == 0 || done.contains(&1));
    }

    #[test]
    fn any_text_is_listed_without_a_panic(lines in prop::collection::vec("(- \\[[ x]\\] |## Task [0-9]: |)(depends on |after task |[0-9–é-]{1,3} ){0,4}", 0..8)) {
        let listed = listing(&lines.join("\n"));
        let mut items = Vec::new();
        let first = listed.update(&mut items);
        prop_assert_eq!(listed.update(&mut items), first);
        prop_assert!(listed.new_ticks(&listed.ticked_boxes()).is_empty());
    }
}
