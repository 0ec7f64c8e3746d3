//! Small plans in the shape of each tool's, as people really save them.

use proptest::prelude::*;

use super::{Doubt, ItemMark, Outline, Refusal, StepId, with_ticks};
use crate::pi::session::tests::seeded;

const SPEC_KIT: &str = "# Tasks: Export\n\n## Phase 1: Setup\n\n- [x] T001 Branch\n- [ ] T002 [P] Add the field\n\n\
    ## Phase 2: User Story 1 - Export (P1)\n\n- [ ] T003 [US1] Write rows (depends on T001, T002)\n- [ ] T004 Document it\n\n\
    ## Dependencies & Order\n\n- T004 depends on Phase 1 + T003.\n";
const OPEN_SPEC: &str =
    "## 1. Storage\n- [ ] 1.1 Table\n- [ ] 1.2 Index\n\n## 2. Verification\n- [ ] 2.1 Load test, after task 1.2\n";
const KIRO: &str = "# Plan\n\n- [ ] 1. Parent\n- [ ] 1.1 First (P)\n  - _Requirements: 2.1_\n\n- [ ] 1.2 Second\n\n- [ ] 2. Other\n  \
    - [ ] 2.1 Nested\n    - _Depends: 1.1, 3_\n  - [ ]* 2.2 Optional\n    - _Depends: 1_\n- [ ] 3. Alone\n";
const CURSOR: &str = "---\nname: Café\ntodos:\n  - id: schema\n    content: \"Añadir: the schema\"\n    status: completed\n  \
    - id: api\n    content: Add the API\n    status: 'in_progress'\n    dependencies: [schema]\n  - {id: ui, content: Draw it, status: pending}\n  \
    - id: old\n    content: Drop it\n    status: cancelled\n---\n\n# Plan\n\n## 1. Context\n\n- [ ] Not a task\n\nCheck: `make test`\n";
const STORIES: &str = "# Plan\n\n## Story 1: Log in\n\nText.\n\n## Story 2: Log out\n\nDependencies:\n- Story 1 (the session)\n\n\
    ## Story 3: Remember\n\n- [ ] a\n- [ ] b\n\n## Verification\n\n1. Run it\n2. Look\n";
const EXEC_PLAN: &str = "# Plan\n\n## Purpose\n\n1. A goal\n\n## Progress\n\n- [x] 2026-04-23: Read it.\n- [ ] Stage A: audit.\n- [ ] Stage B: write.\n\n\
    ## Plan of work\n\n### Stage A: audit the code\n\nThe details.\n\n### Stage B: write it\n\n1. More.\n";
const GSD: &str = "---\nphase: 01\ndepends_on: [\"01-01\"]\n---\n<tasks>\n<task type=\"auto\">\n  <name>Task 1: Parse</name>\n  <action>\n## 1. A heading\n\
    ```rust\nlet a: Vec<u8>;\n  </action>\n  <verify>\n    `cargo build` succeeds\n  </verify>\n</task>\n\
    <task type=\"checkpoint:human-verify\">\n  <what-built>The page</what-built>\n</task>\n</tasks>\n1. Not a task\n";
const RALPH: &str = r#"{
  "userStories": [
    {"id": "US-002", "title": "Second", "priority": 2, "passes": false, "dependsOn": ["US-001"]},
    {"id": "US-001", "title": "Fïrst", "acceptanceCriteria": ["It passes: false"], "priority": 1, "passes": false},
    {"id": "US-003", "title": "Third", "priority": 3, "passes": true}
  ]
}
"#;
const TASK_MASTER: &str = r#"{"master": {"tasks": [
  {"id": 1, "title": "Set up", "status": "in-progress", "dependencies": [], "subtasks": [{"id": 1, "title": "Part", "status": "done"}]},
  {"id": 2, "title": "Build", "details": "Say \"status\": \"pending\"", "status": "pending", "dependencies": [1]},
  {"id": 3, "title": "Later", "status": "deferred", "dependencies": ["1.1"]}
]}}
"#;
const FORMATS: [(&str, &[&str]); 9] = [
    (
        SPEC_KIT,
        &[
            "x T001 Branch",
            "T002 [P] Add the field",
            "T003 [US1] Write rows (depends on T001, T002) <1 <2",
            "T004 Document it <1 <2 <3",
        ],
    ),
    (OPEN_SPEC, &["1.1 Table", "1.2 Index", "2.1 Load test, after task 1.2 <2"]),
    (KIRO, &["1.1 First (P)", "1.2 Second", "2.1 Nested <1 <5", "* 2.2 Optional <1 <2", "3. Alone"]),
    (CURSOR, &["x Añadir: the schema", "Add the API <1", "Draw it", "- Drop it"]),
    (STORIES, &["Story 1: Log in", "Story 2: Log out <1", "Story 3: Remember"]),
    (EXEC_PLAN, &["x 2026-04-23: Read it.", "Stage A: audit.", "Stage B: write."]),
    (GSD, &["Task 1: Parse", "The page (person)"]),
    (RALPH, &["US-001: Fïrst", "US-002: Second <1", "x US-003: Third"]),
    (TASK_MASTER, &["1: Set up", "2: Build <1", "3: Later <1 (person)"]),
];

/// Each item in a line: its status, its title, the numbers of what it needs, and what else was understood.
fn items(plan: &str) -> Vec<String> {
    let line = |item: super::Item| {
        let status = ["", "x ", "- "][item.status as usize];
        let needs: String = item.depends_on.iter().map(|at| format!(" <{}", at + 1)).collect();
        let joined = item.passes_with.map(|last| format!(" +{}", last + 1)).unwrap_or_default();
        format!("{status}{}{needs}{joined}{}", item.title, if item.is_for_person { " (person)" } else { "" })
    };
    Outline::parse(plan).items.into_iter().map(line).collect()
}

fn warnings(plan: &str) -> Vec<String> {
    Outline::parse(plan).warnings.iter().map(ToString::to_string).collect()
}

fn is_ambiguous(plan: &str) -> bool {
    Outline::parse(plan).warnings.iter().any(|warning| matches!(warning.doubt, Doubt::Ambiguous { .. }))
}

fn as_people_save_it(plan: &str) -> Vec<String> {
    let no_break =
        plan.replace("\n  ", "\n\u{a0}\u{a0}").replace("- [ ] ", "-\u{a0}[\u{a0}]\u{a0}").replace("## ", "##\u{a0}");
    vec![
        plan.to_owned(),
        format!("\u{feff}{plan}"),
        format!("\n\n{plan}\n\n"),
        plan.replace('\n', "\r\n"),
        plan.replace('\n', "\r"),
        plan.replace('\n', " \n"),
        plan.trim_end().to_owned(),
        plan.replace("}\n  ]", "},\n  ]").replace("}\n]}}", "},\n],},}"),
        no_break.replace("status: ", "status:\u{a0}"),
    ]
}

#[test]
fn each_tools_plan_has_its_items_however_it_is_saved() {
    for (plan, expected) in FORMATS {
        for saved in as_people_save_it(plan) {
            assert_eq!(items(&saved), expected, "{saved:?}: {:?}", Outline::parse(&saved).refusal);
            assert_eq!(warnings(&saved), [""; 0], "{saved:?}");
        }
    }
    assert_eq!(Outline::parse(CURSOR).checks, ["make test"]);
    assert_eq!(Outline::parse(GSD).items[0].checks, ["cargo build"]);
    assert!(Outline::parse(EXEC_PLAN).items[1].source.ends_with("The details."));
    assert!(Outline::parse(KIRO).items[1].source.ends_with("It is a part of: - [ ] 1. Parent"));
    let source = &Outline::parse(TASK_MASTER).items[0].source;
    assert_eq!(source, "title: Set up\nsubtasks:\n  - id: 1\n    title: Part\n    status: done");
}

#[test]
fn numbered_headings_are_tasks_under_any_noun_and_in_any_language() {
    for [one, two, needs] in [
        ["Aufgabe 1: a", "Aufgabe 2: b", "Abhängig von: Aufgabe 1"],
        ["Étape 1 a", "Étape 2 b", "Dépend de : étape 1"],
        ["Задача 3. a", "Задача 7. b", "Depends on: Задача 3"],
        ["第一步：a", "第二步：b", "依赖：1"],
        ["ステップ1：a", "ステップ2：b", "Depends on: ステップ1"],
        ["कार्य १: a", "कार्य २: b", "Depends on: task १"],
        ["US-001: a", "US-002: b", "Depends on: US-001"],
        ["Part A – a", "Part B – b", "Requires part A"],
        ["🚀 **User Story 1** a", "**User Story 2** b", "**Prerequisites**: [story 1]"],
    ] {
        let plan = format!("# P\n## {one}\n1. detail\n## {two}\n{needs}\n## Tarkistus\n1. x\n2. y\n3. z\n");
        let expected = [one.to_owned(), format!("{two}{}", if needs == "依赖：1" { "" } else { " <1" })];
        assert_eq!(items(&plan), expected, "{plan}");
        assert!(!is_ambiguous(&plan), "{plan}");
    }
}

#[test]
fn the_structure_says_which_blocks_are_the_work() {
    for (plan, expected) in [
        ("## Steps\n- [ ] a\n- [ ] b\n## Verification\n- [ ] c", &["a", "b"][..]),
        ("## Email verification\n- [ ] a\n## Phase 2: Verification\n- [ ] b", &["a", "b"]),
        ("## Historia 1: a\n## Historia 2: b\n## Pruebas\n- [ ] c", &["Historia 1: a", "Historia 2: b"]),
        ("## Phase 1\n- [ ] a\n## Phase 2\n- [ ] b", &["a", "b"]),
        ("## Teil 1\n### Schritt 1\n### Schritt 2\n## Teil 2\n### Schritt 3", &["Schritt 1", "Schritt 2", "Schritt 3"]),
        ("## Teil 1\n### Schritt 1\n### Schritt 2\n## Teil 2\n### Schritt 1", &["Teil 1", "Teil 2"]),
        ("## Tâche 1\n- [ ] Pas 1: a\n- [ ] Pas 2: b\n## Tâche 2\n- [ ] Pas 1: c", &["Tâche 1", "Tâche 2"]),
        ("## Python 2 support\n- [ ] a\n## Python 3 support\n- [ ] b", &["a", "b"]),
        ("## 1. Context\n## 2. Work\n### 2.1 a\n### 2.2 b\n## 3. Risks", &["2.1 a", "2.2 b"]),
        ("## Option 1: x\n## Option 2: y\n## Steps\n- [ ] a", &["a"]),
        (
            "- [~] a\n- [/] b\n- [] c\n-[ ] d\n- [\u{a0}] e\n- [-] f\n- [ x] g\n- [1] h\n- [x](link)",
            &["a", "b", "c", "d", "e", "- f", "x g"],
        ),
    ] {
        assert_eq!(items(plan), expected, "{plan}");
        assert!(!is_ambiguous(plan), "{plan}");
    }
}

#[test]
fn a_plan_that_can_be_read_in_two_ways_says_so_with_the_line() {
    let plan = "# P\n## Streams\n### 1. a\n### 2. b\n### 3. c\n## Implementation order\n1. Phase 1: x\n2. Phase 2: y\n";
    let told = "Line 3: the plan can be read in two ways. Its items are taken to be the 2 from “Phase 1: x” in line 7, and \
                not the 3 from “1. a” in line 3.";
    assert_eq!(warnings(plan), [told]);
    for plan in [
        "## Problem 1: a\n## Problem 2: b\n## Fix 1: c\n## Fix 2: d",
        "## Lage\n1. a\n## Vorgehen\n1. b",
        "- [ ] a\n## Idee 1: b\n## Idee 2: c",
        r#"{"next": {"tasks": [{"title": "a"}]}, "master": {"tasks": [{"title": "b"}]}}"#,
    ] {
        assert!(is_ambiguous(plan), "{plan}");
    }
}

#[test]
fn whatever_looks_like_a_task_or_a_dependency_and_is_left_out_is_named_with_its_line() {
    for (plan, told) in [
        (
            "## Task 1\n## Notes\n- [ ] a\n- [ ] b",
            "Line 3: “a” is a box outside the tasks, and is not run. Nor is one more",
        ),
        ("## Phase 1\n### Task 1\n## Phase 2: Tidy", "Line 3: “Phase 2: Tidy” looks like a task"),
        ("## Task 1\r## Task 2\r## Task: tidy", "Line 3: “Task: tidy” looks like a task"),
        ("- [ ] T001 a\n- [ ] T002 b (depends on T099)", "Line 2: the dependency “t 099” names no item"),
        ("## Task 1\n## Task 2\nDepends on: the parser", "Line 3: the dependency “the parser” names no item"),
        ("## Task 1\n## Task 2\n### Dependencies\n\n- Task 1\n- Redis", "Line 6: the dependency “Redis” names no item"),
        ("## Tehtävä 1\n## Tehtävä 2\nEdellyttää: Tehtävä 1", "Line 3: “Edellyttää: Tehtävä 1” may state a dependency"),
        ("- [ ] T001 a\n- [ ] T002 b\n\n## Dependencies\n- T002 comes last", "Line 5: “T002 comes last” may state"),
        ("- [ ] a, after item 2\n- [ ] b, after item 1", "Line 1: this item waits for a circle"),
        ("- [-] a\n- [ ] b, after item 1", "Line 2: this item depends on “a”, which is cancelled"),
        (
            "{\"tasks\": [{\"id\": 1, \"title\": \"a\",\n\"dependencies\": [7]}]}",
            "Line 2: the dependency “7” names no item",
        ),
        ("{\"tasks\": [{\"title\": \"a\"},\n{\"id\": 2}]}", "Line 2: “{\"id\": 2}” looks like a task"),
        ("<task>\n<name>a</name></task>\n<task>\n", "Line 3: this element is never closed"),
    ] {
        let found = warnings(plan);
        assert!(found.len() == 1 && found[0].starts_with(told), "{plan}: {found:?}");
    }
}

#[test]
fn a_failing_test_is_joined_to_the_item_that_makes_it_pass() {
    let plan = "- [ ] Write a failing test\n- [ ] Run it to see it fail\n- [ ] Make it pass\n- [ ] Fix the failing test\n\
                - [ ] Write a failing test, then implement it\n- [ ] Add failing tests\n";
    let joined = |plan: &str| Outline::parse(plan).items.iter().map(|item| item.passes_with).collect::<Vec<_>>();
    assert_eq!(joined(plan), [Some(2), Some(2), None, None, None, None]);
    let plan = "## Phase 3\n### Tests\n> Write these tests FIRST, ensure they FAIL before implementation\n\n- [ ] T001 a\n- [ ] T002 b\n\
                ### Implementation\n- [ ] T003 c\n- [ ] T004 d\n## Phase 4\n- [ ] T005 e\n";
    assert_eq!(joined(plan), [Some(3), Some(3), Some(3), None, None]);
}

#[test]
fn only_what_an_agent_cannot_or_should_not_do_is_for_a_person() {
    let is_for_person = |title: &str| Outline::parse(&format!("- [ ] {title}")).items[0].is_for_person;
    for title in [
        "Check it in the browser",
        "Run `npm publish`",
        "T009 [P] Manually test it",
        "Deploy to production",
        "Sign it (manual)",
    ] {
        assert!(is_for_person(title), "{title}");
    }
    for title in [
        "Render it in the browser",
        "Add a script that runs `npm publish`",
        "Let users refresh manually",
        "Run `npm test`",
        "Publish an event",
    ] {
        assert!(!is_for_person(title), "{title}");
    }
}

#[test]
fn a_plan_past_a_limit_or_a_file_that_is_no_plan_is_refused() {
    let each_after_all: String = (1..=10_000).map(|n| format!("## Task {n}\nDepends on: tasks 1-{n}\n")).collect();
    let indented: String = (0..100).map(|depth| format!("{}- a\n", "  ".repeat(depth))).collect();
    for (plan, refusal) in [
        ("- ".repeat(300_000) + "[ ] a", Refusal::TooDeep(1)),
        (indented, Refusal::TooDeep(65)),
        (format!("{{\"tasks\": {}{}}}", "[".repeat(100), "]".repeat(100)), Refusal::TooDeep(1)),
        (format!("---\ntodos: {}{}\n---\n", "[".repeat(100), "]".repeat(100)), Refusal::TooDeep(2)),
        (each_after_all, Refusal::TooManyDependencies),
        ("- [ ] a\n".repeat(20_001), Refusal::TooManyItems),
        (r#"{"name": "a package"}"#.to_owned(), Refusal::NoPlan),
    ] {
        assert_eq!(Outline::parse(&plan).refusal, Some(refusal));
    }
    for plan in ["{\"tasks\": [\n{\"title\" \"a\"}]}", "---\ntodos: [a: b: c]\n---\n"] {
        assert!(matches!(Outline::parse(plan).refusal, Some(Refusal::Syntax { line: 2, .. })), "{plan}");
    }
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn ticking_any_items_of_any_format_changes_no_other_byte(format in 0..FORMATS.len(), saving in 0..9_usize, chosen: u8) {
        let plan = &as_people_save_it(FORMATS[format].0)[saving];
        let before = Outline::parse(plan);
        let is_chosen = |position: usize| chosen >> position & 1 == 1;
        let items = before.items.iter().enumerate().filter(|(position, _)| is_chosen(*position));
        let ids: Vec<StepId> = items.flat_map(|(_, item)| item.boxes.clone()).collect();
        let ticked = with_ticks(plan, &ids, true);

        let after = Outline::parse(&ticked);
        for (position, (old, new)) in before.items.iter().zip(&after.items).enumerate() {
            let is_due = is_chosen(position) && !old.boxes.is_empty();
            prop_assert_eq!((&new.id, new.status), (&old.id, if is_due { ItemMark::Finished } else { old.status }));
        }
        // The two texts are the same once each of those statuses is cut out.
        let without_statuses = |text: &str, outline: &Outline| {
            let mut ranges: Vec<_> = outline.steps.iter().filter(|it| ids.contains(&it.id)).filter_map(|it| it.mark.clone()).collect();
            ranges.sort_by_key(|mark| std::cmp::Reverse(mark.range.start));
            let mut rest = text.to_owned();
            for mark in ranges {
                let words = ["x", " ", "\u{a0}", "true", "false", "pending", "in_progress", "in-progress", "deferred", "done", "completed"];
                assert!(words.contains(&&rest[mark.range.clone()]), "{:?}", &rest[mark.range]);
                rest.replace_range(mark.range, "");
            }
            rest
        };
        prop_assert_eq!(without_statuses(&ticked, &after), without_statuses(plan, &before));
    }

    #[test]
    fn fuzz_any_plan_is_read_and_ticked_without_a_panic(
        plan in crate::hostile::text(
            "\n- [ ] §.§ a¦\n-[]¦\u{a0}¦\n## Story §: ¦Depends on: ¦(¦)¦ - ¦T§¦\n---\n¦\n<task>\n¦</task>\n¦\"¦{¦[¦: ¦é¦第一¦\r¦&a ¦*a",
            &FORMATS.map(|(plan, _)| plan),
        ),
    ) {
        let outline = Outline::parse(&plan);
        let count = outline.items.len();
        prop_assert!(outline.items.iter().flat_map(|item| item.depends_on.iter().chain(&item.passes_with)).all(|&at| at < count));
        let ids: Vec<StepId> = outline.steps.into_iter().map(|step| step.id).collect();
        prop_assert_eq!(Outline::parse(&with_ticks(&plan, &ids, true)).items.len(), count);
    }
}
