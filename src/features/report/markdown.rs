//! A report as Markdown for a pull request.
//!
//! Text from the model, from commands and from the user's files goes into code spans and code blocks. A backslash would
//! not do, because a forge still makes a link of an escaped address, and a mention of an escaped `@name`.

use super::{Report, ReportedItem, StepReport};
use crate::text;

/// A longer text is cut where it has to fit on one line.
const LINE_CHARACTERS: usize = 1000;
/// A step's row names this many of its files.
const NAMED_FILES: usize = 5;
const COLUMNS: [&str; 10] =
    ["No.", "Step", "What", "Status", "Time", "Tokens", "Cost", "Waited", "Retries", "Changed files"];
const ITEM_COLUMNS: [&str; 7] = ["Item", "Status", "Tries", "Time", "Cost", "Lines", "Commit"];

impl Report {
    pub fn markdown(&self) -> String {
        let mut blocks = vec![format!("## {}", inline(&self.summary))];
        let mut facts = vec![format!("Began {}", self.began_text())];
        for total in &self.totals {
            facts.push(total_line(total));
        }
        blocks.push(bullets(&facts));

        blocks.push("### What needs you".to_owned());
        let needs: Vec<String> = self.needs_you.iter().map(|line| inline(line)).collect();
        if !needs.is_empty() {
            blocks.push(bullets(&needs));
        }
        match self.resume_command() {
            Some(command) => blocks.extend(["To go on with the run:".to_owned(), code_block(command)]),
            None if needs.is_empty() => blocks.push("Nothing.".to_owned()),
            None => {}
        }

        if !self.items.is_empty() {
            blocks.push("### Items".to_owned());
            blocks.push(table(ITEM_COLUMNS, self.items.iter().map(item_cells)));
            blocks.extend(self.items.iter().filter_map(item_statements));
        }
        blocks.push("### Steps".to_owned());
        blocks.push(table(COLUMNS, (1..).zip(&self.step_details).map(|(number, step)| step_cells(number, step))));
        for (step, number) in self.step_details.iter().zip(1..) {
            if step.has_failed() && !step.output.is_empty() {
                blocks.push(format!("### Output of step {number}, {}", inline(&step.place())));
                blocks.push(code_block(&step.output));
            }
        }
        if let Some(answer) = &self.answer {
            blocks.push("### The agent's last answer".to_owned());
            blocks.push(code_block(answer));
        }
        blocks.join("\n\n") + "\n"
    }
}

fn table<const N: usize>(columns: [&str; N], cells: impl Iterator<Item = [String; N]>) -> String {
    let head = [columns.map(str::to_owned), columns.map(|_| "---".to_owned())];
    head.into_iter().chain(cells).map(table_row).collect::<Vec<_>>().join("\n")
}

fn item_cells(item: &ReportedItem) -> [String; ITEM_COLUMNS.len()] {
    let if_begun = |figure: String| if item.tries > 0 { figure } else { String::new() };
    [
        format!("{}: {}", item.number, inline(&item.title)),
        item.status.to_string(),
        if_begun(item.tries.to_string()),
        item.time_text(),
        if_begun(format!("${:.2}", item.cost)),
        item.counts_text(),
        inline(item.commit.as_deref().unwrap_or_default()),
    ]
}

fn item_statements(item: &ReportedItem) -> Option<String> {
    let lines: Vec<String> =
        item.statements().iter().map(|(source, text)| format!("{source}: {}", inline(text))).collect();
    (!lines.is_empty()).then(|| format!("Item {}:\n\n{}", item.number, bullets(&lines)))
}

fn step_cells(number: usize, step: &StepReport) -> [String; COLUMNS.len()] {
    let status = match &step.reason {
        Some(reason) => format!("{}: {}", step.status, inline(reason)),
        None => step.status.to_string(),
    };
    let mut files = Vec::new();
    for file in step.files.iter().take(NAMED_FILES) {
        files.push(format!("{} +{} -{}", code_span(&file.path), file.added, file.removed));
    }
    if step.file_count() > files.len() {
        files.push(format!("and {} more", step.file_count() - files.len()));
    }
    let has_usage = step.tokens > 0;
    [
        number.to_string(),
        inline(&step.place()),
        code_span(&step.text),
        status,
        step.time_text().unwrap_or_default(),
        if has_usage { step.tokens.to_string() } else { String::new() },
        if has_usage { format!("${:.2}", step.cost) } else { String::new() },
        step.waited_text().unwrap_or_default(),
        if step.retries > 0 { step.retries.to_string() } else { String::new() },
        files.join(", "),
    ]
}

/// A bar ends a cell even inside a code span, unless it is escaped.
fn table_row<const N: usize>(cells: [String; N]) -> String {
    format!("| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

fn bullets(lines: &[String]) -> String {
    lines.iter().map(|line| format!("- {line}")).collect::<Vec<_>>().join("\n")
}

/// Keeps the words before a colon out of the code span, as in "2 files changed: `a.rs, b.rs`".
fn total_line(total: &str) -> String {
    match total.split_once(": ") {
        Some((label, rest)) => format!("{}: {}", inline(label), inline(rest)),
        None => inline(total),
    }
}

/// `text` on one line: as it is if it can only be read as words, and otherwise as a code span.
fn inline(text: &str) -> String {
    let line = text::preview(text, LINE_CHARACTERS);
    if is_only_words(&line) { line } else { code_span(&line) }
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
            '-' => next.is_alphabetic(),
            other => other.is_alphanumeric(),
        };
        if !is_harmless {
            return false;
        }
    }
    true
}

fn code_span(text: &str) -> String {
    let line = text::preview(text, LINE_CHARACTERS);
    if line.is_empty() {
        return line;
    }
    let ticks = "`".repeat(text::longest_run_of_backticks(&line) + 1);
    let padding = if line.contains('`') { " " } else { "" };
    format!("{ticks}{padding}{line}{padding}{ticks}")
}

fn code_block(text: &str) -> String {
    text::fenced("text", text::inert(text).trim_end())
}
