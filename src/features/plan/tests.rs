use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use proptest::prelude::*;
use serde_json::json;

use super::io::{self, judge};
use super::outline::{self, Outline, Step};
use super::*;
use crate::hostile;

const TOKENS: &str = "\n- [ ] a¦\n- [x] ¦- ¦§. ¦[ ]¦[¦]¦[a]: b¦](¦)¦![¦\n¦\n\n¦    ¦> ¦# ¦\n## Task §¦\n===¦```¦~~~¦`¦*¦**¦_¦~~¦\\¦<a>¦<!--¦\
    &#§;¦[DONE:§]¦[DONE:¦\n<proposed_plan>\n¦\n</proposed_plan>\n";
const SAMPLE: &str = "# Plan\n\n- [ ] one **b**\n  - [x] two\n\n```\n- [ ] code\n```\n> 1. [ ] three\n";
use crate::pi::session::tests::{Transcript, seeded};

fn boxes(plan: &str) -> Vec<Step> {
    Outline::parse(plan).steps.into_iter().filter(|step| step.mark.is_some()).collect()
}

#[test]
fn a_plan_is_seen_after_other_words_and_a_mention_of_its_tag_is_not() {
    for (answer, plan) in [
        ("Here it is: <proposed_plan>\n# A\n</proposed_plan>", Some("# A")),
        ("Here it is: <proposed_plan># A\n- [ ] b</proposed_plan>", Some("# A\n- [ ] b")),
        ("Here: <proposed_plan> # A </proposed_plan> Shall I?", Some("# A")),
        (
            "<proposed_plan>\nRead <proposed_plan> and </proposed_plan> tags\n</proposed_plan>\nSee <proposed_plan>",
            Some("Read <proposed_plan> and </proposed_plan> tags"),
        ),
        ("<proposed_plan>\n# A\n```\nopen\n</proposed_plan>", Some("# A\n```\nopen")),
        ("I will use `<proposed_plan>`\nand `</proposed_plan>`", None),
        ("It goes between <proposed_plan> and </proposed_plan> tags.", None),
        ("```\nHere: <proposed_plan>\n# A\n</proposed_plan>\n```", None),
    ] {
        assert_eq!(markdown::proposed_plan(answer).as_deref(), plan, "{answer}");
    }
}

#[test]
fn tags_and_markers_count_only_outside_code_fences() {
    let plan = "```\n</proposed_plan>\n- [ ] no\n```\n- [ ] yes";
    let answer = format!(
        "~~~\n<proposed_plan>\nexample\n</proposed_plan>\n~~~\r\n <Proposed_Plan>\r\n{plan}\n</PROPOSED_PLAN>\nMore."
    );
    assert_eq!(markdown::proposed_plan(&answer).as_deref(), Some(plan));
    assert_eq!(markdown::done_markers("I write `[DONE:0]` or ``a ` [DONE:1]``. A stray ` [DONE:2]"), [2]);
    assert_eq!(boxes(plan).len(), 1);
    assert_eq!(
        markdown::done_markers("a [DONE:0][DONE:12]\n- ````\n  ```\n  [DONE:1]\n  ````\n```x``` [DONE:3] [DONE:x]"),
        [0, 12, 3]
    );
}

#[test]
fn a_lone_carriage_return_ends_a_title_and_an_item() {
    let plan = "# Plan\r\r- [ ] one\r- [x] two\r";
    assert_eq!(markdown::title(plan), "Plan");
    assert_eq!(boxes(plan).iter().map(|item| &item.text).collect::<Vec<_>>(), ["one", "two"]);
}

#[test]
fn a_tick_changes_one_byte_of_the_same_file() {
    let project = tempfile::tempdir().unwrap();
    let path = project.path().join("PLAN.md");
    let text = "\u{feff}- [x] 漢字\r\n\r\n```\r\n- [ ] code\r\n```\r\n1. [ ] second\r\n   * [ ] nested";
    fs::write(&path, text).unwrap();
    let inode = fs::metadata(&path).unwrap().ino();
    let steps = [0, 2].map(|index| boxes(text)[index].id.clone());
    io::tick("PLAN.md", text, &steps, true, project.path(), project.path()).unwrap();
    assert_eq!(
        (fs::read_to_string(&path).unwrap(), fs::metadata(&path).unwrap().ino()),
        (text.replace("[ ] nested", "[x] nested"), inode)
    );
}

#[test]
fn a_path_is_judged_by_the_file_that_it_leads_to() {
    let root = tempfile::tempdir().unwrap();
    let (home, project) = (root.path().canonicalize().unwrap(), root.path().canonicalize().unwrap().join("project"));
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("src/main.rs"), "").unwrap();
    fs::hard_link(project.join("src/main.rs"), project.join("hard.md")).unwrap();
    for (link, target) in [
        ("code.md", "src/main.rs"),
        ("new.md", "src/new.rs"),
        ("out.md", "../out.md"),
        ("up", ".."),
        ("loop.md", "loop.md"),
        ("alias.md", "real.md"),
    ] {
        symlink(target, project.join(link)).unwrap();
    }
    let url = format!("file://{}/a.sh#.md", project.display());
    for path in [
        "code.md",
        "new.md",
        "out.md",
        "up/x.md",
        "loop.md",
        "hard.md",
        "../PLAN.md",
        "~/x.md",
        "plan.txt",
        ".git/x.md",
        "a\u{a0}b.md",
        "",
        &url,
    ] {
        assert!(judge(path, &project, &home).is_err(), "{path}");
    }
    for (path, real) in
        [("up/../PLAN.md", "PLAN.md"), ("~/project/new/a b.MDX", "new/a b.MDX"), ("@alias.md", "real.md")]
    {
        assert_eq!(judge(path, &project, &home), Ok(project.join(real)));
    }
}

#[test]
fn saving_never_replaces_a_file_or_writes_through_a_link() {
    let project = tempfile::tempdir().unwrap();
    let save = || io::save("Intro\n# Fix: ../the Parser!", project.path()).unwrap();
    let first = save();
    assert!(first.to_str().unwrap().ends_with("-fix-the-parser.md"));
    fs::remove_file(&first).unwrap();
    symlink("elsewhere", &first).unwrap();
    assert!(save().to_str().unwrap().ends_with("-fix-the-parser-2.md"));
    assert!(!project.path().join("elsewhere").exists());
}

#[test]
fn notes_stay_with_their_lines() {
    let mut state = PlanState::default();
    state.submit(Plan { path: None, text: "a\nb\nc\n".into() });
    state.notes = vec![Note { lines: Some(1..=2), text: "why?".into() }];
    state.revise(&"new\na\nb\nc\n".into());
    assert_eq!(prompts::notes(&state), "On lines 3 to 4:\n```markdown\nb\nc\n```\nwhy?");
}

#[test]
fn the_two_extensions_entries_are_read_and_ours_win() {
    let mut pi = Transcript::default();
    let mut after = |name: &str, data| {
        pi.add("custom", json!({"customType": name, "data": data}));
        PlanState::restore(&pi.session()).map(|state| state.map(|state| state.phase)).map_err(drop)
    };
    assert_eq!(
        after("revdiff-plan-state", json!({"phase": "planning", "lastSubmittedPath": null})),
        Ok(Some(PlanPhase::Planning(PlanSource::File)))
    );
    assert_eq!(
        after("revdiff-plan-state", json!({"phase": "executing", "lastSubmittedPath": "P.md"})),
        Ok(Some(PlanPhase::Executing))
    );
    assert_eq!(after("revdiff-plan-state", json!({"cleared": true})), Ok(None));
    assert_eq!(
        after("plan-mode-state", json!({"enabled": true, "awaitingAction": false})),
        Ok(Some(PlanPhase::Planning(PlanSource::Conversation)))
    );
    assert_eq!(
        after(ENTRY, json!({"v": 1, "phase": {"planning": "file"}})),
        Ok(Some(PlanPhase::Planning(PlanSource::File)))
    );
    assert_eq!(after("plan-mode-state", json!({"enabled": false})), Ok(Some(PlanPhase::Planning(PlanSource::File))));
    assert!(after(ENTRY, json!({"v": 1, "phase": 7})).is_err());
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn ticking_any_item_of_any_text_changes_just_that_item(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "- ", "1. ", "[ ]", "[x]", "[\t]", " ", "\t", "\n", "\r\n", "\r", "```", "> ", "語", "#", "\u{feff}", "[DONE:1]", "<proposed_plan>", "</proposed_plan>", "- [ ] a\n",
        ]), 0..24),
    ) {
        let text = pieces.concat();
        let _ = (markdown::proposed_plan(&text), markdown::done_markers(&text), markdown::title(&text));
        let before = boxes(&text);
        for (index, item) in before.iter().enumerate() {
            let ticked = outline::with_ticks(&text, std::slice::from_ref(&item.id), true);
            let mut wanted: Vec<bool> = before.iter().map(|item| item.ticked).collect();
            wanted[index] = true;
            prop_assert_eq!(boxes(&ticked).iter().map(|item| item.ticked).collect::<Vec<_>>(), wanted);
        }
    }

    #[test]
    fn fuzz_plan_text(text in hostile::text(TOKENS, &[SAMPLE])) {
        for (_, range) in markdown::events(&text) {
            prop_assert!(text.get(range).is_some());
        }
        prop_assert!(!markdown::title(&text).contains(['\n', '\r']));
        prop_assert_eq!(markdown::done_markers(&text.replace('\n', "\r\n")), markdown::done_markers(&text));
        prop_assert!(markdown::proposed_plan(&text).is_none_or(|plan| plan.len() < text.len()));

        let items = boxes(&text);
        for item in &items {
            let range = item.mark.clone().unwrap().range;
            prop_assert!(text[..range.start].ends_with('[') && text[range.end..].starts_with(']'));
            prop_assert!(!item.text.contains(['\n', '\r']));
        }
        let ids: Vec<StepId> = items.into_iter().map(|item| item.id).collect();
        let ticked = boxes(&outline::with_ticks(&text, &ids, true));
        prop_assert!(ticked.len() == ids.len() && ticked.iter().all(|item| item.ticked));
    }
}
