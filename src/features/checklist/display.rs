//! The checklist as text: the summary for the status line, and the listing for the model.

use super::calls::{Filter, Read};
use super::error::Ids;
use super::settings::IconSet;
use super::{Checklist, Settings, Standing, Status, Task};
use crate::text;

impl Standing {
    pub fn icon(self, set: IconSet) -> &'static str {
        let icons = match set {
            IconSet::Plain => ["▶", "○", "⊘", "✓", "✗"],
            // The Octicons sync, play, blocked, check-circle and x-circle.
            IconSet::NerdFont => ["\u{f46a}", "\u{f500}", "\u{f479}", "\u{f49e}", "\u{f52f}"],
            IconSet::Emoji => ["🔄", "▶️", "⛔", "✅", "❌"],
        };
        icons[self as usize]
    }
}

impl Checklist {
    fn count(&self, standing: Standing) -> usize {
        self.tasks.iter().filter(|task| self.standing(None, task) == standing).count()
    }

    /// "2/5". Cancelled tasks are not among the five.
    pub fn progress(&self) -> String {
        format!("{}/{}", self.count(Standing::Done), self.tasks.len() - self.count(Standing::Cancelled))
    }

    /// "☑️ 2/5 ✅ 2 🔄 3".
    pub fn summary(&self, set: IconSet) -> String {
        use Standing::{Blocked, Cancelled, Done, Ongoing, Ready};
        let counts =
            [Done, Ongoing, Ready, Blocked, Cancelled].map(|standing| (standing.icon(set), self.count(standing)));
        let counts = counts.iter().filter(|(_, count)| *count > 0).map(|(icon, count)| format!(" {icon} {count}"));
        format!("{} {}{}", if set == IconSet::Emoji { "☑️" } else { "☑" }, self.progress(), counts.collect::<String>())
    }

    pub fn listing(&self, read: &Read, settings: Settings) -> String {
        if self.tasks.is_empty() {
            return "There is no checklist.".to_owned();
        }
        let is_wanted = |task: &&Task| match (read.status, self.standing(None, task)) {
            (None, standing) => standing != Standing::Done || read.include_done != Some(false),
            (Some(Filter::Planned), _) => task.status == Status::Planned,
            (Some(Filter::Ready), standing) => standing == Standing::Ready,
            (Some(Filter::Blocked), standing) => standing == Standing::Blocked,
            (Some(Filter::Ongoing), _) => task.status == Status::Ongoing,
            (Some(Filter::Done), _) => task.status == Status::Done,
            (Some(Filter::Cancelled), _) => task.status == Status::Cancelled,
        };
        let title = self.title.as_ref().map(|title| format!(" \"{}\"", one_line(title))).unwrap_or_default();
        let mut lines = vec![format!("Checklist{title}: {} done", self.progress())];
        for task in self.tasks.iter().filter(is_wanted) {
            lines.push(self.line(None, task, settings));
            let subtasks = task.subtasks.iter().filter(|_| settings.subtasks_enabled);
            lines.extend(subtasks.map(|sub| format!("  {}", self.line(Some(task), sub, settings))));
        }
        if lines.len() == 1 {
            lines.push("No task matches.".to_owned());
        }
        lines.join("\n")
    }

    fn line(&self, parent: Option<&Task>, task: &Task, settings: Settings) -> String {
        let state = match self.standing(parent, task) {
            Standing::Blocked => format!("planned, blocked by {}", Ids::of(self.blockers(parent, task))),
            Standing::Ready => "planned, ready".to_owned(),
            _ => task.status.name().to_owned(),
        };
        let extras = [
            (!task.depends_on.is_empty()).then(|| format!("dependsOn: {}", Ids::of(task.depends_on.clone()))),
            task.notes.as_ref().map(|notes| format!("notes: {}", one_line(notes))),
            (settings.meta_enabled && !task.meta.is_empty()).then(|| format!("meta: {}", serde_json::json!(task.meta))),
        ];
        let extras: String = extras.into_iter().flatten().map(|extra| format!(" | {extra}")).collect();
        format!("- {} [{state}] {}{extras}", task.id, one_line(&task.title))
    }
}

fn one_line(text: &str) -> String {
    text::inert(text).replace('\n', " ")
}
