//! Finds the commands that a plan names as checks: in a line such as "Check: `make test`", or in a list under the
//! heading "Validation commands".

use super::lines::{LineKind, ProseLine};

/// Each line that names checks, with its commands. A `Check:` line that is only prose has none.
pub(super) fn lines_among(lines: &[ProseLine]) -> Vec<(&ProseLine, Vec<String>)> {
    let mut found = Vec::new();
    let mut is_in_section = false;
    for line in lines {
        let before_span = &line.text[..line.spans.first().map_or(line.text.len(), |span| span.start)];
        let label = before_span.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        match line.kind {
            LineKind::Heading => is_in_section = label == "validation commands",
            _ if is_in_section => found.extend(spans_of(line).next().map(|command| (line, vec![command]))),
            // A box that begins with "Check:" is a task.
            LineKind::Box => {}
            _ if label == "check" && before_span.contains(':') => found.push((line, commands_in(line))),
            _ if label.starts_with("check:") => found.push((line, Vec::new())),
            _ => {}
        }
    }
    found
}

fn spans_of(line: &ProseLine) -> impl Iterator<Item = String> {
    line.spans.iter().map(|span| line.text[span.clone()].trim().to_owned()).filter(|command| !command.is_empty())
}

/// The line's code spans, as far as the words after them show that they are commands which have to pass.
pub(super) fn commands_in(line: &ProseLine) -> Vec<String> {
    let ends = line.spans.iter().skip(1).map(|span| span.start).chain([line.text.len()]);
    let between: Vec<&str> = line.spans.iter().zip(ends).map(|(span, end)| &line.text[span.end..end]).collect();
    let mut commands = Vec::new();
    for (command, after) in spans_of(line).zip(between) {
        let (words, remark) = after.split_once(['(', '—', '–']).map_or((after, false), |(words, _)| (words, true));
        let mut words = words.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        match words.find(|word| !matches!(*word, "and" | "then" | "must" | "should")) {
            None if !remark => commands.push(command),
            // In "`make test` passes" the span is a command. In "`total` is 12" it is not.
            None | Some("pass" | "passes" | "succeed" | "succeeds") => {
                commands.push(command);
                break;
            }
            Some(_) => return Vec::new(),
        }
    }
    commands
}
