//! The checklist in a conversation: its tools, its command, and how it follows pi's session.

mod unsent;

use std::collections::VecDeque;

use serde_json::Value;

use super::calls::Read;
use super::settings::{self, DisplayMode, UnknownSetting};
use super::{Checklist, ChecklistError, HandEdit, Settings, Status, TaskId, snapshot, tools};
use crate::config::prefs::Prefs;
use crate::features::{Context, Feature, Opening, Panel, Problem, Show, Topic};
use crate::pi::protocol::{Completion, Level, Question, Reply, ToolInfo, ToolOutcome};
use crate::text;

const TOPIC: &str = "checklist";
const MAX_UNDO: usize = 20;

struct HandChange {
    before: Checklist,
    after: Checklist,
    /// What was done, in words that follow "the user".
    told: String,
}

#[derive(Default)]
pub struct ChecklistFeature {
    list: Checklist,
    /// The list when the last turn ended.
    settled: Checklist,
    settings: Settings,
    /// The settings file's fields, which win over those in a snapshot.
    prefs: Prefs,
    /// What the user has done since the agent last saw the list.
    news: Vec<String>,
    /// The user's own changes, of which the last is undone first.
    hand_edits: VecDeque<HandChange>,
    /// The text that `/checklist add` was given.
    draft: String,
    /// The list is also in the file where it waits for a first message.
    holds_unsent: bool,
    /// A run is working through the list, so the agent may read it and not change it.
    is_read_only: bool,
    /// A plan's worker has its one item, and each tool would only make its requests longer.
    withholds_tools: bool,
}

/// Why the user's own change was not made.
#[derive(Debug, thiserror::Error)]
enum EditError {
    #[error("pi is not ready, so the change could not be stored.")]
    NotLinked,
    #[error("There is no change of yours to undo.")]
    NothingToUndo,
    #[error("You {0}, but the agent has built on that since, so it stays.")]
    Overtaken(String),
    #[error(transparent)]
    Refused(#[from] ChecklistError),
}

fn is_offered(active_tools: &[String]) -> bool {
    active_tools.iter().any(|tool| tool == tools::UPDATE)
}

/// Such as `a1b "Write the tests"`.
fn task_name(list: &Checklist, id: TaskId) -> String {
    format!("{id} \"{}\"", list.find(id).map(|(_, task)| text::preview(&task.title, 80)).unwrap_or_default())
}

impl ChecklistFeature {
    pub fn list(&self) -> &Checklist {
        &self.list
    }

    /// The list as the side pane and the status line are to show it.
    pub fn shown_list(&self) -> &Checklist {
        if self.settings.display_mode == DisplayMode::EndOfTurn { &self.settled } else { &self.list }
    }

    pub fn settings(&self) -> Settings {
        self.settings
    }

    pub fn withhold_tools(&mut self) {
        self.withholds_tools = true;
    }

    pub fn set_read_only(&mut self, is_read_only: bool) {
        self.is_read_only = is_read_only;
    }

    /// Ticks a task for the run that works through the list, or takes that tick back. Its open subtasks go with it.
    pub fn set_done(&mut self, cx: &mut Context, id: &str, is_done: bool) {
        let mut list = self.list.clone();
        let Some(task) = list.tasks.iter_mut().find(|task| task.id.to_string() == id) else { return };
        task.status = if is_done { Status::Done } else { Status::Planned };
        task.updated_at = cx.now().as_millisecond();
        for subtask in task.subtasks.iter_mut().filter(|subtask| is_done && subtask.status.is_open()) {
            subtask.status = Status::Done;
        }
        self.settled = list.clone();
        self.store(cx, list);
    }

    pub fn new_task_text(&self) -> &str {
        &self.draft
    }

    pub fn open_task_form(&mut self, cx: &mut Context, title: &str) -> Result<(), Problem> {
        title.clone_into(&mut self.draft);
        cx.open(Panel::AddTask)
    }

    pub fn command(&mut self, cx: &mut Context, args: &str) -> Result<(), Problem> {
        match text::first_word(args) {
            ("" | "show", "") if !cx.is_interactive() => cx.notify(Level::Info, &self.whole_listing()),
            (verb @ ("" | "show"), "") => {
                if verb == "show" && self.settings.display_mode == DisplayMode::Hidden {
                    self.change_settings(cx, "statusbar")?;
                }
                cx.open(Panel::Tasks)?;
            }
            ("hide", "") => self.change_settings(cx, "hidden")?,
            ("clear", "") => {
                self.edit(cx, HandEdit::Clear)?;
                cx.notify(Level::Info, "The checklist is empty.");
            }
            ("add", title) if cx.is_interactive() => self.open_task_form(cx, title)?,
            ("add", title) => {
                let told =
                    self.edit(cx, HandEdit::Add { id: None, title: title.to_owned(), depends_on: Vec::new() })?;
                cx.notify(Level::Info, &format!("You {told}."));
            }
            ("settings", "") if cx.is_interactive() => cx.open(Panel::ChecklistSettings)?,
            ("settings", words) => {
                self.change_settings(cx, words)?;
                cx.notify(Level::Info, &format!("Checklist: {}.", self.settings.describe()));
            }
            _ => return Err(Problem::unknown(args)),
        }
        Ok(())
    }

    pub fn choices() -> Vec<Completion> {
        let mut choices = Vec::new();
        for setting in settings::ALL {
            choices
                .extend(setting.words.iter().map(|word| Completion::new(&format!("settings {word}"), setting.label)));
        }
        choices
    }

    /// The settings screen has chosen one of the words of `/checklist settings`.
    pub fn on_setting(&mut self, cx: &mut Context, word: &str) {
        let result = self.change_settings(cx, word);
        cx.report(result.map_err(Problem::from));
    }

    fn change_settings(&mut self, cx: &mut Context, words: &str) -> Result<(), UnknownSetting> {
        let mut fields = settings::from_words(words.split_whitespace())?;
        if !fields.is_empty() {
            self.settings.apply(&fields);
            self.prefs.extend(fields.clone());
            fields.insert("v".to_owned(), 1.into());
            cx.write_prefs(settings::FILE, fields);
        }
        Ok(())
    }

    /// Takes the settings file's fields, and returns what is wrong with them.
    fn take_settings(&mut self, prefs: Prefs) -> Vec<String> {
        let flaws = self.settings.apply(&prefs);
        self.prefs = prefs;
        flaws.iter().map(ToString::to_string).collect()
    }

    pub fn on_hand_edit(&mut self, cx: &mut Context, edit: HandEdit) {
        if let Err(why) = self.edit(cx, edit) {
            cx.show(Show::Notice(Level::Warning, why.to_string()));
        }
    }

    /// Returns what was done, in words that follow "the user".
    fn edit(&mut self, cx: &mut Context, edit: HandEdit) -> Result<String, EditError> {
        if !cx.is_linked() {
            return Err(EditError::NotLinked);
        }
        let changed = self.list.edit(edit.clone(), self.settings, cx.now().as_millisecond())?;
        let told = match edit {
            HandEdit::Add { .. } => {
                format!("added {}", changed.tasks.last().map(|task| task_name(&changed, task.id)).unwrap_or_default())
            }
            HandEdit::SetStatus(id, status) => format!("set {} to {}", task_name(&self.list, id), status.name()),
            HandEdit::Rename(id, _) => format!("reworded {}", task_name(&changed, id)),
            HandEdit::Delete(id) => format!("deleted {}", task_name(&self.list, id)),
            HandEdit::Clear => "cleared the checklist".to_owned(),
        };
        if changed.tasks == self.list.tasks && changed.title == self.list.title {
            return Ok(told);
        }
        self.hand_edits.truncate(MAX_UNDO - 1);
        self.hand_edits.push_front(HandChange {
            before: self.list.clone(),
            after: changed.clone(),
            told: told.clone(),
        });
        self.store_users(cx, changed, format!("The user {told}."));
        Ok(told)
    }

    pub fn on_undo(&mut self, cx: &mut Context) {
        let notice = match self.undo(cx) {
            Ok(told) => Show::Notice(Level::Info, format!("Undone: you had {told}.")),
            Err(why) => Show::Notice(Level::Warning, why.to_string()),
        };
        cx.show(notice);
    }

    /// This also takes back a status that is final for the agent.
    fn undo(&mut self, cx: &mut Context) -> Result<String, EditError> {
        if !cx.is_linked() {
            return Err(EditError::NotLinked);
        }
        let HandChange { before, after, told } = self.hand_edits.pop_front().ok_or(EditError::NothingToUndo)?;
        let Some(list) = self.list.without_change(&before, &after) else { return Err(EditError::Overtaken(told)) };
        self.store_users(cx, list, format!("The user had {told}, and has undone that."));
        Ok(told)
    }

    fn store_users(&mut self, cx: &mut Context, list: Checklist, news: String) {
        self.news.push(news);
        self.settled = list.clone();
        self.store(cx, list);
        self.keep_unsent(cx);
    }

    fn store(&mut self, cx: &mut Context, list: Checklist) {
        cx.store(snapshot::ENTRY, &snapshot::of(&list, self.settings));
        self.list = list;
    }

    fn whole_listing(&self) -> String {
        self.list.listing(&Read::default(), self.settings)
    }

    fn call_tool(&mut self, cx: &mut Context, name: &str, input: &Value) -> ToolOutcome {
        let called = match tools::call(name, input, &self.list, self.settings, cx.now().as_millisecond()) {
            Ok(called) => called,
            Err(why) => return ToolOutcome::refusal(&self.with_news(format!("{why} Nothing was changed."))),
        };
        if self.is_read_only && called.list != self.list {
            return ToolOutcome::refusal("pi-suite is working through this checklist, and ticks each task itself.");
        }
        let details = snapshot::copy(&called.list, self.settings, &called.summary);
        if called.list != self.list {
            self.store(cx, called.list);
        }
        let whole_listing = self.whole_listing();
        let is_filtered = called.listing != whole_listing;
        let outcome = ToolOutcome { details, ..ToolOutcome::result(&self.with_news(called.listing)) };
        if is_filtered { outcome } else { Topic::state(TOPIC, whole_listing).told_by(outcome) }
    }

    fn with_news(&mut self, text: String) -> String {
        self.news.drain(..).chain([text]).collect::<Vec<_>>().join("\n")
    }
}

impl Feature for ChecklistFeature {
    fn restore_state(&mut self, cx: &mut Context) {
        let restored = snapshot::restore(cx.session());
        self.settings = Settings::default();
        self.settings.apply(&restored.settings);
        self.settings.apply(&self.prefs);
        self.settled = restored.list.clone();
        self.list = restored.list;
        self.news.clear();
        self.hand_edits.clear();
        if let Some(why) = restored.damage {
            cx.notify(
                Level::Warning,
                &format!("The latest stored checklist is damaged, so the one before it is used: {why}"),
            );
        }
    }

    fn carry_state(&mut self, cx: &mut Context) {
        if snapshot::restore(cx.session()).list.tasks != self.list.tasks {
            self.store(cx, self.list.clone());
        }
    }

    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if *opening == Opening::Anew {
            self.look_for_unsent(cx);
        }
        cx.read_prefs(settings::FILE, |features, _, prefs| features.checklist.take_settings(prefs));
    }

    fn on_turn_began(&mut self, cx: &mut Context) {
        self.drop_unsent(cx);
    }

    fn on_turn_ended(&mut self, _cx: &mut Context, _aborted: bool) {
        self.settled = self.list.clone();
    }

    fn tools(&self) -> Vec<ToolInfo> {
        if self.withholds_tools { Vec::new() } else { tools::definitions() }
    }

    fn on_tool(&mut self, cx: &mut Context, id: Question, name: &str, input: &Value) {
        let outcome = self.call_tool(cx, name, input);
        cx.reply(id, Reply::Tool(outcome));
    }

    fn section(&self, active_tools: &[String]) -> Option<(&'static str, String)> {
        is_offered(active_tools).then(|| (TOPIC, tools::guidance(self.settings)))
    }

    fn topic(&mut self, _cx: &mut Context, active_tools: &[String]) -> Option<Topic> {
        if !is_offered(active_tools) {
            return None;
        }
        let news = std::mem::take(&mut self.news);
        let listing = self.whole_listing();
        let is_blank = self.list.tasks.is_empty() && news.is_empty();
        let topic = if is_blank { Topic::blank(TOPIC, listing) } else { Topic::state(TOPIC, listing) };
        Some(topic.with_news(&news))
    }
}
