//! Reads from a check's output how many tests passed, and which failed. It knows cargo, pytest, Jest, Vitest, node and go.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::text;

/// No runner's summary is longer than this, so the rest of a line is not kept.
const LINE_BYTES: usize = 1024;
const NAMED_FAILURES: usize = 20;
const NAME_CHARACTERS: usize = 120;

/// Both parts are empty if the runner is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TestResults {
    pub counts: Option<TestCounts>,
    /// The names of the first tests that failed.
    pub failing: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestCounts {
    pub passed: usize,
    /// These were ignored, filtered out, or expected to fail.
    pub skipped: usize,
}

/// Takes the output piece by piece, since cargo's summaries are spread over all of it.
#[derive(Default)]
pub struct TestReader {
    line: Vec<u8>,
    results: TestResults,
}

impl TestReader {
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(LINE_BYTES - self.line.len()));
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    pub fn finish(mut self) -> TestResults {
        self.end_line();
        self.results
    }

    fn end_line(&mut self) {
        let line = text::inert(String::from_utf8_lossy(&self.line).trim_end());
        self.line.clear();
        if let Some(counts) = counts_in(&line) {
            self.results.add_counts(counts);
        } else if let Some(name) = failed_test_in(line.trim_start()) {
            self.results.add_failure(text::preview(name, NAME_CHARACTERS));
        }
    }
}

impl TestResults {
    fn add_counts(&mut self, more: TestCounts) {
        let counts = self.counts.get_or_insert_default();
        counts.passed = counts.passed.saturating_add(more.passed);
        counts.skipped = counts.skipped.saturating_add(more.skipped);
    }

    fn add_failure(&mut self, name: String) {
        if self.failing.len() < NAMED_FAILURES && !name.is_empty() && !self.failing.contains(&name) {
            self.failing.push(name);
        }
    }
}

/// Such as "12 passed, 1 skipped".
impl Display for TestCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        if self.skipped > 0 {
            write!(f, ", {} skipped", self.skipped)?;
        }
        Ok(())
    }
}

fn counts_in(line: &str) -> Option<TestCounts> {
    let bare = line.trim_start();
    // go has no summary. With `-v`, it has a line for each test.
    if bare.starts_with("--- PASS: ") {
        return Some(TestCounts { passed: 1, skipped: 0 });
    }
    if bare.starts_with("--- SKIP: ") {
        return Some(TestCounts { passed: 0, skipped: 1 });
    }
    // node has a line for each outcome, such as "# pass 12".
    if let Some(total) = line.strip_prefix("# ").or(line.strip_prefix("ℹ ")) {
        let (outcome, number) = total.split_once(' ')?;
        return counts_of(number.trim(), outcome);
    }
    if let Some(cargo) = line.strip_prefix("test result: ") {
        return counts_in_list(cargo.split_once(". ")?.1.split("; finished").next()?, ';');
    }
    if let Some(jest) = line.strip_prefix("Tests: ") {
        return counts_in_list(jest, ',');
    }
    if let Some(vitest) = bare.strip_prefix("Tests  ") {
        return counts_in_list(vitest.rsplit_once(" (")?.0, '|');
    }
    let (pytest, time) = line.trim_matches(['=', ' ']).rsplit_once(" in ")?;
    time.split_once('s')?.0.parse::<f64>().ok()?;
    if pytest == "no tests ran" { Some(TestCounts::default()) } else { counts_in_list(pytest, ',') }
}

/// Reads a list such as "1 failed, 12 passed, 3 warnings", which must name at least one outcome of a test.
fn counts_in_list(list: &str, separator: char) -> Option<TestCounts> {
    let mut results = TestResults::default();
    for entry in list.split(separator) {
        let (number, outcome) = entry.trim().split_once(' ')?;
        number.parse::<usize>().ok()?;
        if let Some(counts) = counts_of(number, outcome) {
            results.add_counts(counts);
        }
    }
    results.counts
}

fn counts_of(number: &str, outcome: &str) -> Option<TestCounts> {
    let number = number.parse().ok()?;
    match outcome {
        "pass" | "passed" | "xpassed" => Some(TestCounts { passed: number, skipped: 0 }),
        "skipped" | "ignored" | "filtered out" | "deselected" | "xfailed" | "todo" => {
            Some(TestCounts { passed: 0, skipped: number })
        }
        "fail" | "failed" | "error" | "errors" => Some(TestCounts::default()),
        _ => None,
    }
}

fn failed_test_in(line: &str) -> Option<&str> {
    if let Some(cargo) = line.strip_prefix("---- ") {
        return cargo.strip_suffix(" stdout ----");
    }
    if let Some(cargo) = line.strip_prefix("test ") {
        return cargo.strip_suffix(" ... FAILED");
    }
    if let Some(pytest) = line.strip_prefix("FAILED ").or(line.strip_prefix("ERROR ")) {
        // The name is followed by " - " and a message, and its parameters in brackets may have a dash too.
        let ends = pytest.match_indices(" - ").map(|(at, _)| &pytest[..at]);
        let name = ends.chain([pytest]).find(|name| !name.contains('[') || name.ends_with(']'))?;
        return name.split([' ', ':']).next()?.ends_with(".py").then_some(name);
    }
    if let Some(jest) = line.strip_prefix("● ") {
        return (jest != "Console").then_some(jest);
    }
    if let Some(tap) = line.strip_prefix("not ok ") {
        let name = tap.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start_matches([' ', '-']);
        return (!name.contains("# TODO")).then_some(name);
    }
    if let Some(node_or_go) = line.strip_prefix("✖ ").or(line.strip_prefix("--- FAIL: ")) {
        let (name, time) = node_or_go.rsplit_once(" (")?;
        return time.strip_suffix("s)")?.trim_end_matches('m').parse::<f64>().is_ok().then_some(name);
    }
    line.strip_prefix("FAIL  ").filter(|vitest| vitest.contains(" > ") || vitest.ends_with(']'))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pi::session::tests::seeded;

    /// The lines that a runner prints, its numbers of passed and skipped tests, and its failed ones.
    type Printed = (&'static str, Option<(usize, usize)>, &'static [&'static str]);

    const RUNNERS: [Printed; 10] = [
        (
            "test a::bad ... FAILED\n---- a::bad stdout ----\n\
             test result: FAILED. 3 passed; 1 failed; 1 ignored; 0 measured; 2 filtered out; finished in 0.00s\n\
             test result: \x1b[32mok\x1b[0m. 4 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s",
            Some((7, 3)),
            &["a::bad"],
        ),
        (
            "FAILED test_a.py::test_bad[a - b] - assert 1 == 2\nERROR test_a.py::test_e\nERROR no disk\n\
             === 1 failed, 1 passed, 1 skipped, 1 deselected, 1 xfailed, 1 error in 0.03s ===\n",
            Some((1, 3)),
            &["test_a.py::test_bad[a - b]", "test_a.py::test_e"],
        ),
        ("2 passed, 3 warnings in 75.03s (0:01:15)\r\n", Some((2, 0)), &[]),
        (
            "FAIL ./a.test.js\n  ● Console\n  ● sum › bad one\nTest Suites: 1 failed, 1 total\n\
             Tests:       1 failed, 1 skipped, 1 todo, 1 passed, 4 total\n",
            Some((1, 2)),
            &["sum › bad one"],
        ),
        (
            " FAIL  a.test.js > sum > bad one\n Test Files  1 failed (1)\n      \
             Tests  1 failed | 1 passed | 1 skipped | 1 todo (4)\n",
            Some((1, 2)),
            &["a.test.js > sum > bad one"],
        ),
        (
            "    not ok 2 - bad one\nnot ok 3 - t # TODO\n# tests 4\n# pass 1\n# fail 1\n# skipped 1\n# todo 1\n",
            Some((1, 2)),
            &["bad one"],
        ),
        (
            "  ✖ bad one (0.612817ms)\nℹ pass 1\nℹ fail 1\nℹ skipped 1\n✖ failing tests:\n✖ bad one (0.612817ms)\n",
            Some((1, 1)),
            &["bad one"],
        ),
        (
            "--- PASS: TestOk (0.00s)\n--- FAIL: TestBad (0.00s)\n    --- FAIL: TestBad/sub (0.00s)\n\
             --- SKIP: TestS (0.00s)\nFAIL\tm\t0.003s\n",
            Some((1, 1)),
            &["TestBad", "TestBad/sub"],
        ),
        ("--- FAIL: TestBad (0.00s)\nok  \tm/other\t0.003s\n", None, &["TestBad"]),
        ("Built 3 files in 0.5s\nall 12 checks passed\n✖ 3 problems (3 errors, 0 warnings)\n# Usage 2\n", None, &[]),
    ];

    fn read<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> TestResults {
        let mut reader = TestReader::default();
        for piece in pieces {
            reader.push(piece);
        }
        reader.finish()
    }

    #[test]
    fn each_known_runner_is_read_and_an_unknown_one_has_no_numbers() {
        for (output, counts, failing) in RUNNERS {
            let results = read([output.as_bytes()].into_iter());
            assert_eq!(results.counts.map(|counts| (counts.passed, counts.skipped)), counts, "{output}");
            assert_eq!(results.failing, failing, "{output}");
        }
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn fuzz_test_output_reads_the_same_however_it_is_cut(
            output in crate::hostile::text(" passed¦, ¦99999999999999999999¦ in ¦1s¦\n¦[¦ - ", &RUNNERS.map(|runner| runner.0)),
            size in 1..40_usize,
        ) {
            prop_assert_eq!(read(output.as_bytes().chunks(size)), read([output.as_bytes()].into_iter()));
        }
    }
}
