//! What is known about an item's work: what pi-suite has measured, and what the verifier has judged.

use serde::{Deserialize, Serialize};

use crate::features::run::state::command_report;
use crate::git::ObjectId;
use crate::text;
use crate::workspace::check::{CheckFailure, CheckOutcome};
use crate::workspace::test_results::TestCounts;

/// A sentence names no more tests or files than this.
const NAMED: usize = 5;
const TELLING_CHARACTERS: usize = 160;

/// pi-suite has run or counted all of this, and no model has had a say in it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Evidence {
    /// The agent has changed no file.
    pub is_unchanged: bool,
    /// How the checks did on the agent's latest files, if they have been run on those.
    pub check_passes: Option<bool>,
    /// The run's check failed before the item too.
    pub failed_before: bool,
    /// The numbers that the run's check printed before the item, and after it.
    pub tests_before: Option<TestCounts>,
    pub tests_after: Option<TestCounts>,
    pub own_check: Option<OwnCheck>,
    /// The first of the files that say what is checked, and that the item has changed, added or removed.
    pub test_files: Vec<String>,
    /// How the check fails with those files as they were, if it does.
    pub old_tests: Option<FailedCheck>,
    /// Each of these passed when it was run again on the same files.
    pub flakes: Vec<FailedCheck>,
}

/// The command of an item's `Check:` line.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnCheck {
    pub command: String,
    pub passed_before: bool,
    /// The tests that failed in it before the item.
    pub failing_before: Vec<String>,
    pub passes: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FailedCheck {
    pub command: String,
    /// Such as "exited with status 1".
    pub what_happened: String,
    /// The names of the first tests that failed, if the runner is known.
    pub failing: Vec<String>,
    pub output: String,
}

/// What the run's check said of the files that it saw last. The next item begins with those, unless the user edits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    /// There is none outside git.
    pub tree: Option<ObjectId>,
    pub fails: bool,
    pub tests: Option<TestCounts>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub status: VerdictStatus,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum VerdictStatus {
    Met,
    Unmet,
}

impl FailedCheck {
    /// Returns `None` if the command has passed.
    pub fn of(command: &str, outcome: &CheckOutcome) -> Option<Self> {
        let CheckFailure { what_happened, output } = outcome.failure.clone()?;
        Some(Self { command: command.to_owned(), what_happened, failing: outcome.tests.failing.clone(), output })
    }

    /// Such as "exited with status 1 (test_total, test_empty)". If no test is named, a line of the output stands in.
    pub fn cause(&self) -> String {
        let named = if self.failing.is_empty() { telling_line(&self.output) } else { Some(some_of(&self.failing)) };
        match named {
            Some(named) => format!("{} ({named})", self.what_happened),
            None => self.what_happened.clone(),
        }
    }

    /// The command and its output, for a model.
    pub fn in_full(&self) -> String {
        command_report(&self.command, Some(&self.cause()), &self.output)
    }

    /// The same for a check that then passed.
    pub fn as_flake(&self) -> String {
        let command = text::preview(&self.command, 80);
        format!("The check is flaky: {command} {}, and passed when it was run again", self.cause())
    }
}

impl Evidence {
    /// Why the check's passing may prove nothing. Only a verifier or the user can tell whether the item asked for that.
    pub fn doubt(&self) -> Option<String> {
        if let Some(failed) = &self.old_tests {
            return Some(format!("with {} put back, the check {}", some_of(&self.test_files), failed.cause()));
        }
        let (before, after) = (self.tests_before?.passed, self.tests_after.unwrap_or_default().passed);
        (after < before).then(|| format!("{} passed before it, and {after} after", text::count(before, "test")))
    }

    pub fn check_in_words(&self) -> Option<&'static str> {
        self.check_passes.map(|passes| if passes { "check passes" } else { "check fails" })
    }

    /// The measurements in a few words each, as in "check passes, 14 tests (+2)". If they have more than `most`
    /// characters, the number of tests is left out first, and the greatest reason for doubt last.
    pub fn briefly(&self, most: usize) -> String {
        let marks = [
            (!self.flakes.is_empty(), "flaky"),
            (self.is_unchanged, "no change"),
            (self.old_tests.is_some(), "old tests fail"),
        ];
        let mut parts = Vec::from_iter(self.check_in_words());
        parts.extend(marks.iter().filter(|(applies, _)| *applies).map(|(_, mark)| *mark));
        let without_tests = parts.join(", ");
        let with_tests = self.tests_after.filter(|_| self.check_passes == Some(true)).map(|after| {
            let gained = self.tests_before.map_or(0, |before| after.passed as i64 - before.passed as i64);
            let gain = if gained == 0 { String::new() } else { format!(" ({gained:+})") };
            format!("{without_tests}, {}{gain}", text::count(after.passed, "test"))
        });
        let shortest = if self.check_passes == Some(false) { parts.first() } else { parts.last() };
        let fitting = with_tests.into_iter().chain([without_tests]).find(|words| words.len() <= most);
        fitting.unwrap_or_else(|| shortest.copied().unwrap_or_default().to_owned())
    }

    /// One sentence for each measurement that has something to say.
    pub fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if self.is_unchanged {
            sentences.push("It changed no file".to_owned());
        }
        match (self.tests_before, self.tests_after) {
            (Some(before), Some(after)) => sentences.push(format!("Tests: {before} before, and {after} after")),
            (None, Some(after)) => sentences.push(format!("Tests: {after}")),
            _ => {}
        }
        if let Some(own) = self.own_check.as_ref().filter(|own| own.passes) {
            let before = if own.passed_before { "passed before too" } else { "failed before, and passes now" };
            sentences.push(format!("Its own check {before}: {}", text::preview(&own.command, 80)));
        }
        if let Some(failed) = &self.old_tests {
            sentences.push(format!("With {} put back, the check {}", some_of(&self.test_files), failed.cause()));
        }
        sentences.extend(self.flakes.iter().map(FailedCheck::as_flake));
        sentences
    }

    /// A flake's output is of no use to anybody later.
    pub fn note_flakes(&mut self, flakes: Vec<FailedCheck>) {
        for flake in flakes {
            let flake = FailedCheck { output: String::new(), ..flake };
            if !self.flakes.contains(&flake) {
                self.flakes.push(flake);
            }
        }
    }
}

/// The first line that speaks of a failure, or else the last. make and npm only add that their command has failed.
fn telling_line(output: &str) -> Option<String> {
    let is_of_wrapper = |line: &str| line.starts_with("npm ") || (line.starts_with("make") && line.contains("***"));
    let lines = || output.lines().map(str::trim).filter(|line| !line.is_empty() && !is_of_wrapper(line));
    let is_mark =
        |word: &str| ["FAIL", "FAILED", "ERROR", "error", "panicked"].contains(&word) || word.ends_with("Error");
    let has_mark = |line: &&str| line.split([' ', ':', '[']).any(is_mark);
    Some(text::preview(lines().find(has_mark).or(lines().next_back())?, TELLING_CHARACTERS))
}

fn some_of(names: &[String]) -> String {
    let more = if names.len() > NAMED { ", …" } else { "" };
    format!("{}{more}", names[..names.len().min(NAMED)].join(", "))
}

#[cfg(test)]
mod tests {
    use super::telling_line;

    #[test]
    fn the_line_that_tells_why_an_unknown_runner_has_failed() {
        for (output, line) in [
            (
                "ok a\nFAIL total: expected 2, got 3\nmake: *** [Makefile:2: test] Error 1\n",
                Some("FAIL total: expected 2, got 3"),
            ),
            (
                "Compiling x\nerror[E0308]: mismatched types\nerror: could not compile\n",
                Some("error[E0308]: mismatched types"),
            ),
            ("Traceback\n  File \"errors.py\"\nKeyError: 'a'\n", Some("KeyError: 'a'")),
            ("ok test_errors\nwanted 2\n\nnpm error code 1\n", Some("wanted 2")),
            ("\n", None),
        ] {
            assert_eq!(telling_line(output).as_deref(), line);
        }
    }
}
