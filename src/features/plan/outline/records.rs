//! Plans that are lists of records: Ralph's `prd.json`, task-master's `tasks.json`, and Cursor's front matter.

use std::collections::HashMap;
use std::ops::Range;

use super::tidy::{LineStarts, Tidied};
use super::tree::{Node, NodeValue, TreeError};
use super::{Doubt, Item, ItemMark, MOST_DEPENDENCIES, Mark, Outline, Refusal, Step, StepId, Warning, checks, lines};
use crate::features::plan::markdown;
use crate::text;

const TITLE_CHARACTERS: usize = 200;
/// These fields order the work, and say nothing about it.
const BOOKKEEPING: [&str; 7] = ["id", "status", "passes", "priority", "dependencies", "dependsOn", "updatedAt"];

/// The field in which a tool keeps a record's status, and its words for that.
struct StatusField {
    key: &'static str,
    open: &'static str,
    ticked: &'static str,
}

const RALPH: StatusField = StatusField { key: "passes", open: "false", ticked: "true" };
const TASK_MASTER: StatusField = StatusField { key: "status", open: "pending", ticked: "done" };
const CURSOR: StatusField = StatusField { key: "status", open: "pending", ticked: "completed" };

/// The file in which a tree was read.
struct RecordFile<'a> {
    text: &'a str,
    line_at: &'a dyn Fn(usize) -> usize,
    in_original: &'a dyn Fn(Range<usize>) -> Range<usize>,
}

fn without_opening_blanks(plan: &str) -> &str {
    plan.trim_start_matches(|c: char| c == '\u{feff}' || c.is_whitespace())
}

/// Markdown may begin with a brace too, as `{% raw %}` does.
pub(super) fn is_json(plan: &str) -> bool {
    let start = without_opening_blanks(plan);
    let inside = start.strip_prefix('{').map(str::trim_start);
    inside.is_some_and(|inside| !inside.starts_with(['%', '{', '#']) && !start.starts_with("{/*"))
        || ((start.starts_with("//") || start.starts_with("/*")) && start.trim_end().ends_with('}'))
}

pub(super) fn of_json(plan: &str) -> Result<Outline, Refusal> {
    let line_starts = LineStarts::of(plan);
    let file = RecordFile { text: plan, line_at: &|offset| line_starts.line_at(offset), in_original: &|range| range };
    let start = plan.len() - without_opening_blanks(plan).len();
    let top = Node::of_json(plan, start).map_err(|error| file.refusal(error))?.ok_or(Refusal::NoPlan)?;
    if let Some(stories) = top.get("userStories").and_then(Node::list) {
        let priority = |story: &Node| story.get("priority").and_then(Node::text)?.parse::<f64>().ok();
        let mut stories: Vec<&Node> = stories.iter().collect();
        stories.sort_by(|one, other| priority(one).unwrap_or(f64::MAX).total_cmp(&priority(other).unwrap_or(f64::MAX)));
        return file.outline_of(stories, &RALPH);
    }
    if let Some(tasks) = top.get("tasks").and_then(Node::list) {
        return file.outline_of(tasks, &TASK_MASTER);
    }
    let tags = top.fields().iter().filter_map(|(tag, node)| Some((tag, node, node.get("tasks")?.list()?)));
    let mut tags: Vec<_> = tags.collect();
    tags.sort_by_key(|(tag, _, tasks)| (tasks.is_empty(), *tag != "master"));
    let (tag, _, tasks) = tags.first().ok_or(Refusal::NoPlan)?;
    let mut outline = file.outline_of(*tasks, &TASK_MASTER)?;
    if let Some((other, node, _)) = tags.get(1).filter(|(.., tasks)| !tasks.is_empty()) {
        let [taken, other] = [tag, other].map(|tag| format!("those of the tag “{}”", text::preview(tag, 50)));
        outline.warnings.push(file.warning(node, Doubt::Ambiguous { taken, other }));
    }
    Ok(outline)
}

/// Returns `None` unless the front matter lists any todos. The Markdown below it is then context, and may name the check.
pub(super) fn of_front_matter(tidied: &Tidied) -> Result<Option<Outline>, Refusal> {
    let has_todos = |yaml: &Range<usize>| tidied.text[yaml.clone()].lines().any(|line| line.starts_with("todos:"));
    let Some(yaml) = tidied.front_matter.clone().filter(has_todos) else { return Ok(None) };
    let file = RecordFile {
        text: &tidied.text,
        line_at: &|offset| tidied.line_at(offset),
        in_original: &|range| tidied.range_in_original(range),
    };
    let top = Node::of_yaml(&tidied.text, yaml).map_err(|error| file.refusal(error))?;
    let todos = top.as_ref().and_then(|top| top.get("todos")?.list()).unwrap_or_default();
    if todos.is_empty() {
        return Ok(None);
    }
    let mut outline = file.outline_of(todos, &CURSOR)?;
    let prose = lines::of(&markdown::events_from(&tidied.text, tidied.body));
    outline.checks = checks::lines_among(&prose).into_iter().flat_map(|(_, commands)| commands).collect();
    Ok(Some(outline))
}

impl RecordFile<'_> {
    fn refusal(&self, error: TreeError) -> Refusal {
        match error {
            TreeError::Syntax(offset, cause) => Refusal::Syntax { line: (self.line_at)(offset), cause },
            TreeError::TooDeep(offset) => Refusal::TooDeep((self.line_at)(offset)),
        }
    }

    fn warning(&self, node: &Node, doubt: Doubt) -> Warning {
        Warning { line: (self.line_at)(node.range.start), doubt }
    }

    fn outline_of<'a>(&self, all: impl IntoIterator<Item = &'a Node>, field: &StatusField) -> Result<Outline, Refusal> {
        let mut outline = Outline::default();
        let mut records = Vec::new();
        for record in all {
            match title_of(record) {
                Some(title) => records.push((record, title)),
                None => {
                    let first = text::preview(self.text.get(record.range.clone()).unwrap_or_default(), 50);
                    outline.warnings.push(self.warning(record, Doubt::LeftOut { first, more: 0 }));
                }
            }
        }
        let names: Vec<String> =
            records.iter().map(|(record, title)| id_of(record).unwrap_or(title).to_owned()).collect();
        let position_of: HashMap<&str, usize> =
            names.iter().map(String::as_str).enumerate().rev().map(|(at, name)| (name, at)).collect();
        let mut total = 0;
        for ((record, title), id) in records.iter().zip(StepId::of_each(&names)) {
            let (step, mut item) = self.item_of(record, title, id, field);
            let stated = ["dependsOn", "dependencies"].into_iter().filter_map(|key| record.get(key));
            for needed in stated.flat_map(|node| node.list().unwrap_or(std::slice::from_ref(node))) {
                let Some(name) = needed.text() else { continue };
                // task-master calls the second subtask of task 3 "3.2".
                match position_of.get(name).or_else(|| position_of.get(name.split_once('.')?.0)) {
                    Some(&position) => item.depends_on.push(position),
                    None => {
                        outline.warnings.push(self.warning(needed, Doubt::UnknownDependency(text::preview(name, 50))));
                    }
                }
                total += 1;
            }
            if total > MOST_DEPENDENCIES {
                return Err(Refusal::TooManyDependencies);
            }
            outline.steps.push(step);
            outline.items.push(item);
        }
        Ok(outline)
    }

    fn item_of(&self, record: &Node, title: &str, id: StepId, field: &StatusField) -> (Step, Item) {
        let status_node = record.get(field.key);
        let word = status_node.and_then(Node::text).unwrap_or_default();
        let status = match &*word.to_lowercase() {
            "true" | "done" | "completed" => ItemMark::Finished,
            "cancelled" | "canceled" => ItemMark::Cancelled,
            _ => ItemMark::Open,
        };
        // A word can only be swapped for another where the file spells it out.
        let written = status_node.filter(|node| !word.is_empty() && self.text.get(node.range.clone()) == Some(word));
        let mark = written.map(|node| Mark {
            range: (self.in_original)(node.range.clone()),
            open: field.open,
            ticked: field.ticked,
        });
        let shown = match id_of(record).filter(|id| id.contains(|c: char| c.is_ascii_digit())) {
            Some(own_id) => format!("{own_id}: {}", text::preview(title, TITLE_CHARACTERS)),
            None => text::preview(title, TITLE_CHARACTERS),
        };
        let mut item = Item::new(id.clone(), shown.clone(), described(record, 0), (self.line_at)(record.range.start));
        item.status = status;
        item.boxes.extend(mark.as_ref().filter(|_| status != ItemMark::Cancelled).map(|_| id.clone()));
        item.is_for_person |= word == "deferred";
        (Step { id, text: shown, headings: Vec::new(), depth: 0, mark, ticked: status != ItemMark::Open }, item)
    }
}

fn id_of(record: &Node) -> Option<&str> {
    record.get("id")?.text()
}

fn title_of(record: &Node) -> Option<&str> {
    let named = ["title", "content", "name", "description"].into_iter().find_map(|key| record.get(key)?.text());
    named.or(record.text())
}

/// All that a record says about its work, as indented text. A subtask keeps its status, since it may be done.
fn described(node: &Node, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let mut lines = Vec::new();
    match &node.value {
        NodeValue::Text(text) => return text.trim().to_owned(),
        NodeValue::List(entries) => {
            lines.extend(entries.iter().map(|entry| format!("{indent}- {}", described(entry, depth + 1).trim_start())));
        }
        NodeValue::Map(fields) => {
            for (key, value) in fields.iter().filter(|(key, _)| depth > 0 || !BOOKKEEPING.contains(&&**key)) {
                let (told, is_text) = (described(value, depth + 1), matches!(value.value, NodeValue::Text(_)));
                if !told.is_empty() {
                    lines.push(format!("{indent}{key}:{}{told}", if is_text { ' ' } else { '\n' }));
                }
            }
        }
    }
    lines.join("\n")
}
