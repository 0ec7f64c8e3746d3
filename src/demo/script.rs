//! Plays `assets/demo/script.json`. What is left to do is read from the project's files, so any order of runs works.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::model::{Reply, Request};

const CHUNK_CHARS: usize = 4;
/// An item's words come slowly, so that there is time to follow it in the run panel or in its worker's pi.
const ITEM_CHUNK_CHARS: usize = 2;
const CHUNK_DELAY: Duration = Duration::from_millis(44);

pub(super) struct Script {
    text: Text,
    messages: BTreeMap<String, String>,
    project: PathBuf,
    delay: Duration,
    /// The changes that were open when the turn began. Its own edits must not alter its course.
    open: Mutex<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Text {
    unscripted: String,
    surprised: String,
    changes: BTreeMap<String, Change>,
    answers: Vec<Answer>,
}

/// A flaw in the project, and its cure. It is open while the first edit's old text is there.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Change {
    problem: String,
    fix: String,
    /// Text that shows in a diff once the change is made.
    trace: String,
    edits: Vec<Edit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    path: String,
    old: String,
    new: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    /// The numbers of default messages, `plan`, `implement`, `notes`, `verify`, or an item's title with its try or
    /// with `mend`.
    messages: Vec<String>,
    #[serde(default)]
    changes: Vec<String>,
    replies: Vec<Line>,
    /// Stands in for `replies` when none of `changes` is open.
    otherwise: Option<Vec<Line>>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Line {
    /// What the tool results must hold for `say` to be true.
    expect: Option<String>,
    say: String,
    read: Vec<String>,
    /// Makes all the answer's open changes.
    edit: bool,
    /// Makes this one change.
    make: Option<String>,
    bash: Option<String>,
    /// Further tool calls, each as its name and input.
    calls: Vec<(String, Value)>,
}

impl Script {
    pub fn new(project: PathBuf, paced: bool) -> Self {
        Self {
            text: serde_json::from_str(include_str!("../../assets/demo/script.json")).expect("the script is valid"),
            messages: serde_json::from_str(include_str!("../../defaults/messages.json")).expect("defaults are valid"),
            project,
            delay: if paced { CHUNK_DELAY } else { Duration::ZERO },
            open: Mutex::default(),
        }
    }

    pub fn answer(&self, request: &Request) -> Reply {
        let reply = self.scripted(request).unwrap_or_else(|| Reply::text(&self.text.unscripted));
        let chunk_chars = if item_cue(request).is_some() { ITEM_CHUNK_CHARS } else { CHUNK_CHARS };
        reply.paced(chunk_chars, self.delay)
    }

    fn scripted(&self, request: &Request) -> Option<Reply> {
        let cue = self.cue(request)?;
        let answer = self.text.answers.iter().find(|answer| answer.messages.contains(&cue))?;

        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if request.replies_so_far() == 0 {
            // A later try at an item builds on the one before, whose edits are only in the item's workspace.
            let is_later_try = item_cue(request).is_some() && request.user_texts().len() > 1;
            let is_open = |name: &&String| is_later_try || self.is_open(&self.text.changes[*name]);
            *open = answer.changes.iter().filter(is_open).cloned().collect();
        }
        let lines = answer.otherwise.as_ref().filter(|_| open.is_empty()).unwrap_or(&answer.replies);
        let changes: Vec<_> = open.iter().map(|name| &self.text.changes[name]).collect();
        Some(self.play(lines.get(request.replies_so_far())?, &changes, &request.tool_results().join("\n")))
    }

    fn cue(&self, request: &Request) -> Option<String> {
        let prompt = request.last_user();
        if request.is_from_verifier() {
            Some("verify".to_owned())
        } else if request.system().contains("<proposed_plan>") {
            Some("plan".to_owned())
        } else if prompt.starts_with("Implement the plan.") {
            Some("implement".to_owned())
        } else if prompt.starts_with("I have reviewed the changes.") {
            Some("notes".to_owned())
        } else if let Some((number, _)) = self.messages.iter().find(|(_, text)| **text == prompt) {
            Some(number.clone())
        } else {
            item_cue(request)
        }
    }

    fn is_open(&self, change: &Change) -> bool {
        change.edits.first().is_some_and(|edit| {
            fs::read_to_string(self.project.join(&edit.path)).is_ok_and(|text| text.contains(&edit.old))
        })
    }

    fn play(&self, line: &Line, open: &[&Change], results: &str) -> Reply {
        if line.expect.as_ref().is_some_and(|expected| !results.contains(expected)) {
            return Reply::text(&self.text.surprised);
        }
        let in_diff = self.text.changes.values().filter(|change| results.contains(&change.trace));
        let text = line
            .say
            .replace("{problems}", &numbered(open.iter().map(|change| &change.problem)))
            .replace("{fixes}", &numbered(open.iter().map(|change| &change.fix)))
            .replace("{diff}", &numbered(in_diff.map(|change| &change.fix)));
        let reads = line.read.iter().map(|path| ("read", json!({"path": path})));
        let edits = open
            .iter()
            .copied()
            .filter(|_| line.edit)
            .chain(line.make.iter().map(|name| &self.text.changes[name]))
            .flat_map(|change| &change.edits)
            .map(|edit| ("edit", json!({"path": edit.path, "edits": [{"oldText": edit.old, "newText": edit.new}]})));
        let commands = line.bash.iter().map(|command| ("bash", json!({"command": command})));
        let calls = line.calls.iter().map(|(name, input)| (&**name, input.clone()));
        reads
            .chain(edits)
            .chain(commands)
            .chain(calls)
            .fold(Reply::text(text), |reply, (name, input)| reply.and_tool(name, input))
    }
}

/// Gives a cue such as "Show the total in dollars, try 2", if the last message asks for work on a plan's item.
fn item_cue(request: &Request) -> Option<String> {
    let prompts = request.user_texts();
    let (_, item) = prompts.first()?.split_once("<item>\n")?;
    let title = item.lines().next()?.trim_start_matches("- [ ] ");
    if prompts[0].contains("The user says: ") || prompts[0].contains("the user wants it looked at again") {
        return Some(format!("{title}, mend"));
    }
    if prompts.len() == 1 {
        return Some(format!("{title}, try 1"));
    }
    let (_, rest) = prompts.last()?.rsplit_once("This is try ")?;
    let (number, _) = rest.split_once(' ')?;
    Some(format!("{title}, try {number}"))
}

fn numbered<'a>(items: impl Iterator<Item = &'a String>) -> String {
    let lines: Vec<_> = items.zip(1..).map(|(item, number)| format!("{number}. {item}")).collect();
    if lines.is_empty() { "None.".into() } else { lines.join("\n") }
}
