//! Tells from a command and its output what an item's sandbox has refused. The kernel says so to nobody else.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::for_items::STAND_INS;
use super::{Access, Mechanism, Policy};
use crate::text;

/// A workspace's git sends every push to a helper of this name, which does not exist.
pub const NO_PUSH: &str = "sandbox-refuses-push";
pub const NO_CONTROL: &str = "the sandbox refuses control of pi-suite from inside a plan's run";
/// Node gives this error for any folder that it cannot make along with its parents.
const NODES_MKDIR: &str = "ENOENT: no such file or directory, mkdir '/";
/// Some programs name the path this many lines before the error.
const LINES_BEFORE: usize = 4;
const SHOWN_CHARACTERS: usize = 200;
const MOST_IN_ONE_OUTPUT: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Refusal {
    Write(PathBuf),
    /// This line of output names no whole path.
    UnplacedWrite(String),
    Read(PathBuf),
    Variable(String),
    Push,
    Control,
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |path: &Path| text::preview(&path.to_string_lossy(), SHOWN_CHARACTERS);
        match self {
            Self::Write(path) => write!(f, "a write to {}", shown(path)),
            Self::UnplacedWrite(line) => write!(f, "a write ({line})"),
            Self::Read(path) => write!(f, "reading {}", shown(path)),
            Self::Variable(name) => write!(f, "the variable {name}"),
            Self::Push => f.write_str("git push"),
            Self::Control => f.write_str("control of pi-suite"),
        }
    }
}

impl Policy {
    /// What the model is told beforehand.
    pub const RULES: &str = "You work in a sandbox. You may write to the project, to temporary folders and to the \
        toolchains' caches, and nowhere else. You may read the rest and use the network. The user's keys and tokens are \
        hidden, and git push is refused. Do not look for a way around this. If the item cannot be done within it, \
        report that it is blocked, and name the path or the variable that it needs.";

    /// What the model is told when it has met these rules.
    pub fn explain(refusals: &[Refusal]) -> Option<String> {
        let named: Vec<String> = refusals.iter().map(ToString::to_string).collect();
        (!named.is_empty()).then(|| format!("The sandbox has refused {}. {}", named.join(", and "), Self::RULES))
    }

    /// The same policy, in which these variables and paths are no longer hidden.
    pub fn revealing(&self, refusals: &[Refusal]) -> Self {
        let mut policy = self.clone();
        policy.hidden_variables.retain(|name| !refusals.contains(&Refusal::Variable(name.clone())));
        policy.rules.retain(|path, _| !refusals.contains(&Refusal::Read(path.clone())));
        for (name, file) in STAND_INS {
            if refusals.iter().any(|refusal| matches!(refusal, Refusal::Read(path) if path.ends_with(file))) {
                policy.added_variables.retain(|(added, _)| added != name);
            }
        }
        policy
    }

    /// What is hidden gives no error, so it counts as refused if the command names it.
    pub fn refusals_in_command(&self, command: &str, home: &Path) -> Vec<Refusal> {
        let is_named = |path: &&PathBuf| {
            let below = path.strip_prefix(home).map(|below| below.display().to_string()).ok();
            let short = below
                .iter()
                .flat_map(|below| ["~", "$HOME", "${HOME}", "$HOME\""].map(|home| format!("{home}/{below}")));
            short.chain([path.display().to_string()]).any(|name| has_word(command, &name))
        };
        let is_whole = |path: &&PathBuf| self.rules.keys().all(|inner| inner == *path || !inner.starts_with(path));
        let paths = self.hidden_paths().filter(is_named).filter(is_whole).cloned().map(Refusal::Read);
        let variables = self.hidden_variables.iter().filter(|name| has_word(command, name));
        paths.chain(variables.cloned().map(Refusal::Variable)).collect()
    }

    pub fn refusals_in_output(&self, output: &str) -> Vec<Refusal> {
        let sign = match self.mechanism {
            Mechanism::Namespaces => "read-only file system",
            Mechanism::Landlock => "permission denied",
            Mechanism::Seatbelt => "operation not permitted",
        };
        let lines: Vec<&str> = output.lines().collect();
        let mut refusals = BTreeSet::new();
        for (number, line) in lines.iter().enumerate() {
            if line.contains(NO_PUSH) {
                refusals.insert(Refusal::Push);
            } else if line.contains(NO_CONTROL) {
                refusals.insert(Refusal::Control);
            } else if line.to_lowercase().contains(sign) || line.contains(NODES_MKDIR) {
                refusals.extend(self.refusal_in(line, &lines[number.saturating_sub(LINES_BEFORE)..number]));
            }
        }
        refusals.into_iter().take(MOST_IN_ONE_OUTPUT).collect()
    }

    fn refusal_in(&self, line: &str, before: &[&str]) -> Option<Refusal> {
        let continues = line.starts_with(char::is_whitespace);
        let earlier = before.iter().rev().filter(|_| continues).flat_map(|line| paths_in(line));
        let Some(path) = paths_in(line).chain(earlier).find(|path| self.access_to(path) != Access::Write) else {
            // Only this mechanism's error has hardly any other cause.
            let is_certain = self.mechanism == Mechanism::Namespaces && paths_in(line).next().is_none();
            return is_certain.then(|| Refusal::UnplacedWrite(text::preview(line.trim(), SHOWN_CHARACTERS)));
        };
        let is_read = self.access_to(&path) == Access::Hidden && self.mechanism != Mechanism::Namespaces;
        Some(if is_read { Refusal::Read(path) } else { Refusal::Write(path) })
    }
}

fn has_word(text: &str, word: &str) -> bool {
    let is_of_a_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_of_a_name) && !text[at + word.len()..].starts_with(is_of_a_name))
}

/// The whole paths in an error, the last first. One at the line's start is the program that speaks.
fn paths_in(line: &str) -> impl Iterator<Item = PathBuf> {
    let parts: Vec<&str> = line.split(['\'', '"', '`', '‘', '’']).flat_map(|part| part.split(": ")).collect();
    let speaker = usize::from(line.matches(": ").count() > 1);
    parts.into_iter().skip(speaker).rev().filter_map(|part| {
        let start = if part.starts_with('/') { 0 } else { part.find(" /")? + 1 };
        Some(PathBuf::from(part[start..].trim_end_matches([' ', '.', ',', ')', ':'])))
    })
}
