//! The checklist in a conversation: its tools, its command, and how it follows pi's session.

use serde_json::Value;

use super::briefing::Topic;
use super::commands::{Refusal, choice};
use super::{Effect, Engine, Panel, PrefsFile, Show};
use crate::checklist::calls::Read;
use crate::checklist::settings::{self, DisplayMode, UnknownSetting};
use crate::checklist::{Checklist, ChecklistError, HandEdit, Settings, snapshot, tools};
use crate::config::prefs::Prefs;
use crate::pi::protocol::{Completion, Level, ToolOutcome};
use crate::text;

const TOPIC: &str = "checklist";

#[derive(Default)]
pub(super) struct State {
    list: Checklist,
    /// The list when the last turn settled.
    settled: Checklist,
    settings: Settings,
    /// The settings file's fields, which win over those in a snapshot.
    prefs: Prefs,
    /// What the user has done since the agent last saw the list.
    news: Vec<String>,
    /// The text that `/checklist add` was given.
    draft: String,
}

/// Why the user's own change was not made.
#[derive(Debug, thiserror::Error)]
enum EditError {
    #[error("pi is not ready, so the change could not be stored.")]
    NotLinked,
    #[error(transparent)]
    Refused(#[from] ChecklistError),
}

impl From<EditError> for Refusal {
    fn from(error: EditError) -> Self {
        Self::Because(error.to_string())
    }
}

impl From<UnknownSetting> for Refusal {
    fn from(error: UnknownSetting) -> Self {
        Self::Because(error.to_string())
    }
}

pub fn command(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    let (verb, rest) = args.split_once(char::is_whitespace).map_or((args, ""), |(verb, rest)| (verb, rest.trim()));
    match (verb, rest) {
        ("" | "show", "") if !engine.interactive => {
            engine.notify(Level::Info, &engine.checklist.list.listing(&Read::default(), engine.checklist.settings));
        }
        ("" | "show", "") => {
            if verb == "show" && engine.checklist.settings.display_mode == DisplayMode::Hidden {
                engine.set_checklist("statusbar")?;
            }
            engine.open(Panel::Tasks)?;
        }
        ("hide", "") => engine.set_checklist("hidden")?,
        ("clear", "") => {
            engine.edit_checklist(HandEdit::Clear)?;
            engine.notify(Level::Info, "The checklist is empty.");
        }
        ("add", title) if engine.interactive => {
            title.clone_into(&mut engine.checklist.draft);
            engine.open(Panel::AddTask)?;
        }
        ("add", title) => {
            let told =
                engine.edit_checklist(HandEdit::Add { id: None, title: title.to_owned(), depends_on: Vec::new() })?;
            engine.notify(Level::Info, &format!("You {told}."));
        }
        ("settings", "") if engine.interactive => engine.open(Panel::ChecklistSettings)?,
        ("settings", words) => {
            engine.set_checklist(words)?;
            engine.notify(Level::Info, &format!("Checklist: {}.", engine.checklist.settings.describe()));
        }
        _ => return Err(Refusal::unknown(args)),
    }
    Ok(())
}

pub fn choices(_: &Engine) -> Vec<Completion> {
    let each = |setting: &'static settings::Setting| {
        setting.words.iter().map(|word| choice(format!("settings {word}"), setting.label))
    };
    settings::ALL.iter().flat_map(each).collect()
}

fn is_offered(active_tools: &[String]) -> bool {
    active_tools.iter().any(|tool| tool == tools::UPDATE)
}

impl Engine {
    pub fn checklist(&self) -> &Checklist {
        &self.checklist.list
    }

    /// The list as the side pane and the status line are to show it.
    pub fn shown_checklist(&self) -> &Checklist {
        let State { list, settled, settings, .. } = &self.checklist;
        if settings.display_mode == DisplayMode::EndOfTurn { settled } else { list }
    }

    pub fn checklist_settings(&self) -> Settings {
        self.checklist.settings
    }

    pub fn new_task_text(&self) -> &str {
        &self.checklist.draft
    }

    pub(super) fn set_checklist(&mut self, words: &str) -> Result<(), UnknownSetting> {
        let mut fields = settings::from_words(words.split_whitespace())?;
        if !fields.is_empty() {
            self.checklist.settings.apply(&fields);
            self.checklist.prefs.extend(fields.clone());
            fields.insert("v".to_owned(), 1.into());
            self.write_prefs(PrefsFile::Checklist, fields);
        }
        Ok(())
    }

    /// Returns what is wrong with its fields.
    pub(super) fn on_checklist_prefs(&mut self, prefs: Prefs) -> Vec<String> {
        let flaws = self.checklist.settings.apply(&prefs);
        self.checklist.prefs = prefs;
        flaws.iter().map(ToString::to_string).collect()
    }

    pub(super) fn on_hand_edit(&mut self, edit: HandEdit) {
        if let Err(why) = self.edit_checklist(edit) {
            self.effects.push(Effect::Show(Show::Notice(Level::Warning, why.to_string())));
        }
    }

    /// Returns what was done, in words that follow "the user".
    fn edit_checklist(&mut self, edit: HandEdit) -> Result<String, EditError> {
        if !self.linked {
            return Err(EditError::NotLinked);
        }
        let State { list, settings, .. } = &self.checklist;
        let changed = list.edit(edit.clone(), *settings, self.now.as_millisecond())?;
        let name = |list: &Checklist, id| {
            format!("{id} \"{}\"", list.find(id).map(|(_, task)| text::preview(&task.title, 80)).unwrap_or_default())
        };
        let told = match edit {
            HandEdit::Add { .. } => {
                format!("added {}", changed.tasks.last().map(|task| name(&changed, task.id)).unwrap_or_default())
            }
            HandEdit::SetStatus(id, status) => format!("set {} to {}", name(list, id), status.name()),
            HandEdit::Rename(id, _) => format!("reworded {}", name(&changed, id)),
            HandEdit::Delete(id) => format!("deleted {}", name(list, id)),
            HandEdit::Clear => "cleared the checklist".to_owned(),
        };
        self.checklist.news.push(format!("The user {told}."));
        self.checklist.settled = changed.clone();
        self.store_checklist(changed);
        self.keep_unsent_checklist();
        Ok(told)
    }

    pub(super) fn store_checklist(&mut self, list: Checklist) {
        self.append(snapshot::ENTRY, &snapshot::of(&list, self.checklist.settings));
        self.checklist.list = list;
    }

    pub(super) fn checklist_tool(&mut self, name: &str, input: &Value) -> ToolOutcome {
        let State { list, settings, .. } = &self.checklist;
        let called = match tools::call(name, input, list, *settings, self.now.as_millisecond()) {
            Ok(called) => called,
            Err(why) => return ToolOutcome::refusal(&self.with_news(format!("{why} Nothing was changed."))),
        };
        let details = snapshot::copy(&called.list, *settings, &called.summary);
        if called.list != *list {
            self.store_checklist(called.list);
        }
        let whole_listing = self.checklist.list.listing(&Read::default(), self.checklist.settings);
        let is_filtered = called.listing != whole_listing;
        let outcome = ToolOutcome { details, ..ToolOutcome::result(&self.with_news(called.listing)) };
        if is_filtered { outcome } else { Topic::state(TOPIC, whole_listing).told_by(outcome) }
    }

    fn with_news(&mut self, text: String) -> String {
        self.checklist.news.drain(..).chain([text]).collect::<Vec<_>>().join("\n")
    }

    pub(super) fn checklist_section(&self, active_tools: &[String]) -> Option<String> {
        is_offered(active_tools).then(|| tools::guidance(self.checklist.settings))
    }

    pub(super) fn checklist_topic(&mut self, active_tools: &[String]) -> Option<Topic> {
        if !is_offered(active_tools) {
            return None;
        }
        let State { list, settings, news, .. } = &mut self.checklist;
        let news = std::mem::take(news);
        let listing = list.listing(&Read::default(), *settings);
        let is_blank = list.tasks.is_empty() && news.is_empty();
        let topic = if is_blank { Topic::blank(TOPIC, listing) } else { Topic::state(TOPIC, listing) };
        Some(topic.with_news(&news))
    }

    pub(super) fn settle_checklist(&mut self) {
        self.checklist.settled = self.checklist.list.clone();
    }

    /// Takes the list from the current branch.
    pub(super) fn restore_checklist(&mut self) {
        let restored = snapshot::restore(&self.session);
        let mut settings = Settings::default();
        settings.apply(&restored.settings);
        settings.apply(&self.checklist.prefs);
        let prefs = std::mem::take(&mut self.checklist.prefs);
        self.checklist =
            State { settled: restored.list.clone(), list: restored.list, settings, prefs, ..State::default() };
        if let Some(why) = restored.damage {
            self.notify(
                Level::Warning,
                &format!("The latest stored checklist is damaged, so the one before it is used: {why}"),
            );
        }
    }

    /// Gives the current branch the present list.
    pub(super) fn carry_checklist(&mut self) {
        if snapshot::restore(&self.session).list.tasks != self.checklist.list.tasks {
            self.store_checklist(self.checklist.list.clone());
        }
    }
}
