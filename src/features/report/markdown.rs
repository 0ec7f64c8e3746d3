//! A report as Markdown for a pull request.
//!
//! Text from the model, from commands and from the user's files goes into code spans and code blocks. A backslash would
//! not do, because a forge still makes a link of an escaped address, and a mention of an escaped `@name`.

use std::path::Path;

use super::{Need, Report, ReportedItem, StepReport, Way};
use crate::text;

/// A longer text is cut where it has to fit on one line.
const LINE_CHARACTERS: usize = 1000;
const CELL_CHARACTERS: usize = 200;
/// A step's row names this many of its files.
const NAMED_FILES: usize = 5;
/// The short report has no more of the needs that are about no item than this, and no more lines of an output.
const BRIEF_NEEDS: usize = 8;
const BRIEF_LINES: usize = 20;
const STEP_COLUMNS: [&str; 10] =
    ["No.", "Step", "What", "Status", "Time", "Tokens", "Cost", "Waited", "Retries", "Changed files"];
const ITEM_COLUMNS: [&str; 6] =
    ["Item", "Status", "Commit", "Measured by pi-suite", "Judged by the verifier", "Claimed by the agent"];

#[derive(Clone, Copy, Default)]
pub struct MarkdownStyle<'a> {
    /// It has all the evidence, and every step.
    pub is_full: bool,
    /// The user's home folder, which no path is to give away.
    pub home: Option<&'a Path>,
    /// `pi-suite item` would choose another report, unless it is told this one's id.
    pub needs_id: bool,
}

impl Report {
    pub fn markdown(&self, style: MarkdownStyle) -> String {
        let mut page = MarkdownPage { report: self, style, blocks: Vec::new() };
        page.add_opening();
        page.add_needs();
        page.add_items();
        if style.is_full {
            page.add_evidence();
            page.add_steps();
        }
        if style.is_full || self.items.is_empty() {
            page.add_outputs();
        }
        page.add_totals();
        page.blocks.join("\n\n") + "\n"
    }
}

struct MarkdownPage<'a> {
    report: &'a Report,
    style: MarkdownStyle<'a>,
    blocks: Vec<String>,
}

impl MarkdownPage<'_> {
    fn add_opening(&mut self) {
        let report = self.report;
        self.blocks.push(format!("## {}", self.heading()));
        let sentence = report.mergeable().map(|it| it.sentence(report.check.as_deref(), |text| self.code_span(text)));
        self.blocks.extend(sentence);
    }

    /// The name of a plan has a dot, which must not put the whole heading into a code span.
    fn heading(&self) -> String {
        let (heading, title) = (self.report.heading(), &self.report.title);
        match heading.strip_prefix(&format!("{title}: ")) {
            Some(counts) => format!("{}: {}", self.inline(title), self.inline(counts)),
            None => self.inline(&heading),
        }
    }

    fn add_needs(&mut self) {
        let (mut lines, mut of_run, mut left_out) = (Vec::new(), 0, 0);
        for need in self.report.needs() {
            let is_only_told = need.item.is_none() && need.ways.is_empty();
            of_run += usize::from(is_only_told);
            if is_only_told && of_run > BRIEF_NEEDS && !self.style.is_full {
                left_out += 1;
            } else {
                lines.push(self.need_lines(&need));
            }
        }
        if left_out > 0 {
            lines.push(format!("And {left_out} more, which `pi-suite report --full` lists."));
        }
        self.add_section("What needs you", if lines.is_empty() { "Nothing.".to_owned() } else { bullets(&lines) });
    }

    fn need_lines(&self, need: &Need) -> String {
        let mut lines = self.inline(&need.headline);
        lines.extend(need.cause.as_ref().map(|cause| format!(": {}", self.inline(cause))));
        let commands: Vec<String> = need.ways.iter().map(|&way| self.code_span(&self.command(way, need))).collect();
        if !commands.is_empty() {
            lines += &format!("\n  - {}", commands.join(" or "));
        }
        lines
    }

    fn command(&self, way: Way, need: &Need) -> String {
        let (number, id) = (need.item.unwrap_or_default(), &self.report.id);
        let report = if self.style.needs_id { format!(" --report {id}") } else { String::new() };
        match way {
            Way::Mend => format!("pi-suite item retry {number} 'what to do'{report}"),
            Way::Answer => format!("pi-suite item retry {number} 'your answer'{report}"),
            Way::Accept | Way::Drop | Way::Restore => format!("pi-suite item {way} {number}{report}"),
            Way::Resume => format!("pi-suite run --resume --report {id}"),
        }
    }

    fn add_items(&mut self) {
        let items = &self.report.items;
        if items.is_empty() {
            return;
        }
        self.add_section("What was done", table(ITEM_COLUMNS, items.iter().map(|item| self.item_cells(item))));
        let decisions_of = |item: &ReportedItem| {
            let decisions: Vec<String> = item.all_decisions().map(|decision| self.inline(decision)).collect();
            (!decisions.is_empty()).then(|| format!("Item {}: {}", item.number, decisions.join(" · ")))
        };
        let lines: Vec<String> = items.iter().filter_map(decisions_of).collect();
        if !lines.is_empty() && !self.style.is_full {
            self.add_section("What the agent decided", bullets(&lines));
        }
    }

    fn item_cells(&self, item: &ReportedItem) -> [String; ITEM_COLUMNS.len()] {
        let latest = item.latest_part();
        let mut status = item.standing();
        if item.tries > 1 {
            status += &format!(", {} tries", item.tries);
        }
        let mut commits: Vec<String> = item.commits().iter().map(|commit| self.inline(commit)).collect();
        commits.push(item.counts_text());
        [
            format!("{}: {}", item.number, self.inline(&text::preview(item.bare_title(), CELL_CHARACTERS))),
            status,
            commits.join(" ").trim().to_owned(),
            latest.evidence.briefly(CELL_CHARACTERS),
            latest.judged_briefly().to_owned(),
            self.inline(&text::preview(item.claim().unwrap_or_default(), CELL_CHARACTERS)),
        ]
    }

    fn add_evidence(&mut self) {
        for item in &self.report.items {
            let follow_ups = item.follow_ups.iter().map(|it| (format!(", to be {}", it.kind.participle()), &it.item));
            for (purpose, part) in [(String::new(), item)].into_iter().chain(follow_ups) {
                let statements = part.statements();
                let lines: Vec<String> =
                    statements.iter().map(|(source, text)| format!("{source}: {}", self.inline(text))).collect();
                if !lines.is_empty() {
                    let figures = format!("{}, {}, ${:.2}", part.status, part.time_text(), part.cost);
                    self.blocks.extend([format!("Item {}{purpose} ({figures}):", item.number), bullets(&lines)]);
                }
            }
        }
    }

    fn add_steps(&mut self) {
        let rows = (1..).zip(&self.report.step_details).map(|(number, step)| self.step_cells(number, step));
        self.add_section("Steps", table(STEP_COLUMNS, rows));
    }

    fn step_cells(&self, number: usize, step: &StepReport) -> [String; STEP_COLUMNS.len()] {
        let status = match &step.reason {
            Some(reason) => format!("{}: {}", step.status, self.inline(reason)),
            None => step.status.to_string(),
        };
        let mut files = Vec::new();
        for file in step.files.iter().take(NAMED_FILES) {
            files.push(format!("{} +{} -{}", self.code_span(&file.path), file.added, file.removed));
        }
        if step.file_count() > files.len() {
            files.push(format!("and {} more", step.file_count() - files.len()));
        }
        let has_usage = step.tokens > 0;
        [
            number.to_string(),
            self.inline(&step.place()),
            self.code_span(&step.text),
            status,
            step.time_text().unwrap_or_default(),
            if has_usage { step.tokens.to_string() } else { String::new() },
            if has_usage { format!("${:.2}", step.cost) } else { String::new() },
            step.waited_text().unwrap_or_default(),
            if step.retries > 0 { step.retries.to_string() } else { String::new() },
            files.join(", "),
        ]
    }

    /// The same output stands only once. The short report has only the end of the last.
    fn add_outputs(&mut self) {
        let report = self.report;
        let mut failed: Vec<(usize, &StepReport)> = (1..).zip(&report.step_details).collect();
        failed.retain(|(_, step)| step.has_failed() && !step.output.is_empty());
        failed.dedup_by(|(_, later), (_, earlier)| later.output == earlier.output);
        if self.style.is_full {
            for (number, step) in failed {
                let heading = format!("Output of step {number}, {}", self.inline(&step.place()));
                self.add_section(&heading, self.code_block(&step.output));
            }
        } else if let Some((_, step)) = failed.last() {
            let heading = format!("Output of {}", self.inline(&step.place()));
            self.add_section(&heading, self.code_block(text::last_lines(&step.output, BRIEF_LINES)));
        }
        if let Some(answer) = &report.answer {
            self.add_section("The agent's last answer", self.code_block(answer));
        }
    }

    fn add_totals(&mut self) {
        let report = self.report;
        let mut facts = vec![format!("Began {}", report.began_text())];
        for total in report.other_totals() {
            // The words before a colon stay out of the code span, as in "2 files changed: `a.rs, b.rs`".
            facts.push(match total.split_once(": ") {
                Some((label, rest)) => format!("{}: {}", self.inline(label), self.inline(rest)),
                None => self.inline(total),
            });
        }
        self.add_section("The run", bullets(&facts));
    }

    fn add_section(&mut self, heading: &str, body: String) {
        self.blocks.extend([format!("### {heading}"), body]);
    }

    /// `text` on one line: as it is if it can only be read as words, and otherwise as a code span.
    fn inline(&self, text: &str) -> String {
        let line = text::preview(&self.without_home(text), LINE_CHARACTERS);
        if is_only_words(&line) { line } else { self.code_span(&line) }
    }

    fn code_span(&self, text: &str) -> String {
        let line = text::preview(&self.without_home(text), LINE_CHARACTERS);
        if line.is_empty() {
            return line;
        }
        let ticks = "`".repeat(text::longest_run_of_backticks(&line) + 1);
        let padding = if line.contains('`') { " " } else { "" };
        format!("{ticks}{padding}{line}{padding}{ticks}")
    }

    fn code_block(&self, text: &str) -> String {
        text::fenced("text", text::inert(&self.without_home(text)).trim_end())
    }

    /// Paths begin at the project where they can, and otherwise at `~`.
    fn without_home(&self, text: &str) -> String {
        let from_project = with_folder_as(text, &self.report.project, ".");
        self.style.home.map_or(from_project.clone(), |home| with_folder_as(&from_project, home, "~"))
    }
}

/// Writes `name` for each path in `text` that is `folder`, or for its start.
fn with_folder_as(text: &str, folder: &Path, name: &str) -> String {
    let Some(folder) = folder.to_str().filter(|_| folder.parent().is_some()) else { return text.to_owned() };
    let is_of_name = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    let (mut shortened, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(folder) {
        let end = start + folder.len();
        if !text[..start].ends_with(is_of_name) && !text[end..].starts_with(is_of_name) {
            shortened += &text[copied..start];
            shortened += name;
            copied = end;
        }
    }
    shortened + &text[copied..]
}

fn table<const N: usize>(columns: [&str; N], cells: impl Iterator<Item = [String; N]>) -> String {
    let head = [columns.map(str::to_owned), columns.map(|_| "---".to_owned())];
    head.into_iter().chain(cells).map(table_row).collect::<Vec<_>>().join("\n")
}

/// A bar ends a cell even inside a code span, unless it is escaped.
fn table_row<const N: usize>(cells: [String; N]) -> String {
    format!("| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn bullets(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {line}")).collect::<Vec<_>>().join("\n")
}

fn is_only_words(line: &str) -> bool {
    // At the start of a line, "1. " and "1) " would begin a list.
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let begins_list = after_number.starts_with(')') || after_number == "." || after_number.starts_with(". ");
    if begins_list || line.contains("www.") || line.matches('$').count() > 1 {
        return false;
    }
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        let is_harmless = match character {
            ' ' | ',' | ';' | '(' | ')' | '/' | '\'' | '%' | '$' | '·' => true,
            ':' => next == ' ',
            '.' => next == ' ' || next.is_ascii_digit(),
            '?' | '!' => next == ' ',
            '-' => next.is_alphabetic(),
            other => other.is_alphanumeric(),
        };
        if !is_harmless {
            return false;
        }
    }
    true
}
