use proptest::prelude::*;

use super::*;
use crate::hostile;

const TOKENS: &str = "- ¦\n- ¦\n- ! ¦\n- |\n¦\n- ! |\n¦\n  | ¦\n  |¦\n  = \"a\"¦  = ¦\"¦\\¦\\ud800¦\\u§¦\n#¦!¦|¦(a)¦(¦?¦@a[§]¦:¦>¦${¦}¦word";
const SAMPLE: &str = "# header\n\n- one\ntwo\n- ! ls\n- |\n  | a\n  |\n  = \"b \\r\"\n- ! |\n  | c\n";
use crate::pi::session::tests::{Transcript, seeded};

fn prompt(text: &str) -> Step {
    Step::Prompt(text.into())
}

fn shell(text: &str) -> Step {
    Step::Shell(text.into())
}

#[test]
fn simple_steps_stay_plain_and_others_become_blocks() {
    let file = write(&[
        prompt("Read @README.md"),
        shell("ls | wc"),
        prompt("List:\n\n- ! rm -rf x\nend \r"),
        shell("echo ${HOME}"),
    ]);
    let steps = "- Read @README.md\n- ! ls | wc\n- |\n  | List:\n  |\n  | - ! rm -rf x\n  = \"end \\r\"\n- ! |\n  | echo ${HOME}\n";
    assert_eq!(file.split_once("\n\n").unwrap().1, steps);
}

#[test]
fn pi_wals_files_load_however_they_were_saved() {
    let file =
        "# header\n\n- Fix this:\n\n# A heading\n    code\n\n# a comment\n- ! ls -la  \n- @src/main.rs (please) look";
    let wanted =
        vec![prompt("Fix this:\n\n# A heading\n    code"), shell("ls -la"), prompt("@src/main.rs (please) look")];
    for file in [file.to_owned(), format!("\u{feff}{}\r\n\r\n", file.replace('\n', "\r\n"))] {
        assert_eq!(parse(&file), Ok(wanted.clone()));
    }
}

#[test]
fn the_rest_of_wal_is_refused_with_its_line() {
    for (line, cause) in [
        ("- (retry) try", "(tag)"),
        ("- ? if it fails", "? branch"),
        ("- @retry[3]", "@ jump"),
        ("- : name = 1", ": variable"),
        ("- > other.wal", "> import"),
        ("- ! echo ${name}", "${…}"),
        ("  - nested", "nested"),
        ("- !ls", "a space"),
        ("- ", "empty"),
    ] {
        let error = parse(&format!("# header\n- fine\n{line}\n- more")).unwrap_err();
        assert!(error.line == 3 && error.to_string().contains(cause), "{line}: {error}");
    }
    assert_eq!(parse("\nstray\n- fine").unwrap_err().line, 2);
    assert_eq!(parse("- one\r- ! two\r").unwrap_err().cause, syntax::Cause::CarriageReturns);
}

#[test]
fn a_sessions_last_line_is_recorded_without_a_line_feed_or_named_as_damaged() {
    let (mut pi, file) = (Transcript::default(), tempfile::NamedTempFile::new().unwrap());
    pi.user("one");
    pi.user("two");
    let record = |text: &str| {
        std::fs::write(&file, text).unwrap();
        io::record(file.path(), None).map(|(recording, damaged)| (recording.steps, damaged)).unwrap()
    };
    let text = pi.lines.join("\n");
    assert_eq!(record(&text), (vec![prompt("one"), prompt("two")], vec![]));
    assert_eq!(record(&text[..text.len() - 1]), (vec![prompt("one")], vec![2]));
}

fn text() -> impl Strategy<Value = String> {
    let pieces = [
        "- ", "! ", "!", "|", "  | ", "  = ", "#", "\n", "\r", "\t", " ", "(a)", "?", "@a", ":", ">", "${a}", "\"",
        "\\", "\u{feff}", "\u{85}", "語", "a",
    ];
    prop_oneof![
        prop::collection::vec(prop::sample::select(pieces.to_vec()), 1..10).prop_map(|pieces| pieces.concat()),
        any::<String>()
    ]
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_steps_survive_writing_and_reading(texts in prop::collection::vec((any::<bool>(), text()), 0..5)) {
        let said = texts.iter().filter(|(_, text)| !text.trim().is_empty());
        let steps: Vec<Step> = said.map(|(is_shell, text)| if *is_shell { shell(text) } else { prompt(text) }).collect();
        let file = write(&steps);
        prop_assert_eq!(parse(&file), Ok(steps.clone()));
        prop_assert_eq!(parse(&format!("\u{feff}{}", file.trim_end_matches('\n').replace('\n', "\r\n"))), Ok(steps));
    }

    #[test]
    fn whatever_loads_can_be_written_again(lines in prop::collection::vec(text(), 0..6)) {
        if let Ok(steps) = parse(&format!("- {}", lines.join("\n"))) {
            prop_assert_eq!(parse(&write(&steps)), Ok(steps));
        }
    }

    #[test]
    fn fuzz_wal(file in hostile::text(TOKENS, &[SAMPLE])) {
        match parse(&file) {
            Ok(steps) => prop_assert_eq!(parse(&write(&steps)), Ok(steps)),
            Err(error) => prop_assert!((1..=file.lines().count()).contains(&error.line)),
        }
        prop_assert_eq!(parse(&format!("\u{feff}{}", file.replace('\n', "\r\n"))), parse(&file));
        if !file.trim().is_empty() {
            let steps = vec![prompt(&file), shell(&file), prompt("last")];
            let trimmed: Vec<_> = write(&steps).lines().map(|line| line.trim_end().to_owned()).collect();
            prop_assert_eq!(parse(&trimmed.join("\n")), Ok(steps));
        }
    }
}
