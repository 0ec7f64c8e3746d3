use jiff::Timestamp;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::*;

/// A run of one step that began at this second, and was last written a second later.
pub fn report(began: i64, conversation: &str, outcome: Outcome) -> Report {
    let step = StepReport { phase: "start".into(), step: "msg 1".into(), text: "one".into(), ..StepReport::default() };
    Report {
        v: VERSION,
        id: crate::features::run::state::run_id(Timestamp::from_second(began).unwrap()),
        title: "Workflow 1".into(),
        outcome,
        summary: format!("Workflow 1 {outcome}"),
        needs_you: Vec::new(),
        run_needs: Vec::new(),
        resume: (outcome != Outcome::Succeeded).then(|| "pi-suite run --resume".into()),
        current_step: None,
        project: "/project".into(),
        conversation: conversation.into(),
        session_file: None,
        pi_options: Vec::new(),
        began: Timestamp::from_second(began).unwrap(),
        updated: Timestamp::from_second(began + 1).unwrap(),
        steps: StepCounts::default(),
        seconds: 1.0,
        tokens: 0,
        cost: 0.0,
        cached_share: None,
        changed_files: None,
        totals: Vec::new(),
        answer: None,
        items: Vec::new(),
        check: None,
        last_check: None,
        waiting_branch: None,
        changed_ignored: Vec::new(),
        sandbox: None,
        refused: Vec::new(),
        check_seconds: None,
        step_details: vec![step],
    }
}

fn project(reports: impl IntoIterator<Item = (Report, bool)>) -> ProjectReports {
    ProjectReports::new(
        reports.into_iter().map(|(report, read)| StoredReport { report, read, worktree: None }).collect(),
        Vec::new(),
    )
}

#[test]
fn a_report_is_selected_by_its_place_or_the_start_of_its_id() {
    let project = project([(report(0, "a", Outcome::Failed), true), (report(60, "b", Outcome::Succeeded), true)]);
    let conversation = |wanted| project.select(wanted).map(|stored| stored.report.conversation.as_str());
    assert_eq!(conversation("1"), Ok("b"));
    assert_eq!(conversation("2"), Ok("a"));
    assert_eq!(conversation("19700101-0001"), Ok("b"));
    assert_eq!(conversation("1970"), Err(SelectError::Ambiguous("1970".into())));
    for wanted in ["0", "3", "", "../x"] {
        assert_eq!(conversation(wanted), Err(SelectError::Unknown(wanted.into())));
    }
    let damaged = crate::config::file::FileError::new("a.json".as_ref(), "this report is damaged");
    assert_eq!(ProjectReports::new(Vec::new(), vec![damaged]).select("1"), Err(SelectError::NoneReadable));
}

#[test]
fn the_greeting_names_a_paused_run_elsewhere_or_the_latest_report_if_it_is_unread() {
    let paused = || (report(0, "a", Outcome::Paused), true);
    let done = |conversation, read| (report(60, conversation, Outcome::Succeeded), read);
    let unread = "Workflow 1 has an unread report (succeeded). /report shows it.";
    assert_eq!(project([paused(), done("b", false)]).greeting("new").unwrap(), unread);
    let elsewhere = "Workflow 1 is paused in another conversation. /report 2 says how to go on.";
    assert_eq!(project([paused(), done("b", true)]).greeting("new").unwrap(), elsewhere);
    assert_eq!(project([paused(), done("b", true)]).greeting("a"), None);
    assert_eq!(project([(report(0, "a", Outcome::Running), false)]).greeting("new"), None);

    let replaced = project([paused(), done("a", true)]);
    assert_eq!(replaced.greeting("new"), None);
    assert_eq!(replaced.reports[1].report.outcome, Outcome::Stopped);
    assert_eq!(replaced.reports[1].report.resume, None);
}

const FULL: MarkdownStyle = MarkdownStyle { is_full: true, home: None, needs_id: false };

fn report_full_of(text: &str) -> Report {
    let mut report = report(0, "a", Outcome::Failed);
    report.summary = text.into();
    report.run_needs = vec![text.into()];
    report.totals = vec![text.into()];
    report.resume = Some(text.into());
    report.answer = Some(text.into());
    report.check = Some(text.into());
    report.last_check = Some(LastCheck { commit: Some(text.into()), failure: Some(text.into()) });
    report.items = vec![ReportedItem {
        number: 1,
        title: text.into(),
        status: ItemStatus::Failed,
        reason: Some(text.into()),
        summary: Some(format!("{text} ")),
        decisions: vec![text.into(); 2],
        asked: text.into(),
        cautions: vec![text.into()],
        ..ReportedItem::default()
    }];
    let step = &mut report.step_details[0];
    step.status = StepStatus::Failed;
    step.text = text.into();
    step.reason = Some(text.into());
    step.output = text.into();
    step.files = vec![FileReport { path: text.into(), added: 1, removed: 2 }];
    report
}

/// The elements of a document, and its text outside code.
fn elements_and_prose(markdown: &str) -> (Vec<String>, String) {
    let mut elements = Vec::new();
    let mut prose = String::new();
    let mut is_in_code = false;
    for event in
        Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH)
    {
        match event {
            Event::Text(text) if !is_in_code => prose += &format!("{text}\n"),
            Event::Text(_) | Event::Code(_) => {}
            other => {
                is_in_code = matches!(other, Event::Start(Tag::CodeBlock(_)))
                    || (is_in_code && other != Event::End(TagEnd::CodeBlock));
                elements.push(format!("{other:?}"));
            }
        }
    }
    (elements, prose)
}

const PIECES: &[&str] = &[
    "`",
    "```",
    "~~~",
    "\n",
    "\r",
    "\t",
    " ",
    "|",
    "\\",
    "<b>",
    "<!--",
    "![a](b)",
    "[a]: b",
    "@name",
    "#1",
    "# ",
    "*",
    "_",
    "- ",
    "1",
    ". ",
    ")",
    ": ",
    "a",
    "$",
    "&amp;",
    "http://a.invalid",
    "www.1",
    "\x1b[2J",
    "\u{9b}",
    "\u{202e}",
    "---",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn no_text_becomes_markup(pieces in prop::collection::vec(prop::sample::select(PIECES), 1..6)) {
        let markdown = report_full_of(&pieces.concat()).markdown(FULL);
        let (elements, prose) = elements_and_prose(&markdown);
        prop_assert_eq!(elements, elements_and_prose(&report_full_of("plain").markdown(FULL)).0, "{}", markdown);
        let [brief, plain] = [&*pieces.concat(), "plain"].map(|text| report_full_of(text).markdown(MarkdownStyle::default()));
        prop_assert_eq!(elements_and_prose(&brief).0, elements_and_prose(&plain).0, "{}", brief);
        prop_assert!(prose.contains("+1 -2"), "the last cell has moved: {}", markdown);
        for live in ["@", "#", "://", "www.", "&"] {
            prop_assert!(!prose.contains(live), "{}", markdown);
        }
        prop_assert_eq!(crate::text::inert(&markdown), markdown);
    }
}
