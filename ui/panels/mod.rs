//! What a panel is. Each feature's panels are under its name, and `frame` holds what surrounds them.

mod agents;
mod checklist;
pub mod frame;
mod items;
#[cfg(test)]
mod key_tests;
mod plan;
#[cfg(test)]
mod reference;
mod report;
mod review;
mod run;
#[cfg(test)]
pub mod tests;
mod timeline;
mod wal;
mod workflow;

use std::path::PathBuf;

use jiff::Timestamp;
use pi_suite::engine::{Engine, Event, Features, Panel as PanelKind};
use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::widgets::{KeyChange, KeyTable, Typed};

/// What panels draw from.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub engine: &'a Engine,
    pub features: &'a Features,
    pub now: Timestamp,
    /// The user's changes to the keys of the panel that is being drawn.
    pub key_changes: &'a [KeyChange],
}

impl<'a> View<'a> {
    pub fn of(engine: &'a Engine, now: Timestamp) -> Self {
        Self { engine, features: engine.features(), now, key_changes: &[] }
    }

    /// Returns the name of the key that does what `key` does by default, if any does.
    fn key_name(&self, key: char) -> Option<String> {
        KeyChange::apply(self.key_changes, key.into()).map(|key| key.hint_name())
    }
}

/// What a panel wants done after a key.
pub enum Request {
    Tell(Event),
    Notice(Level, String),
    /// Open this text in `$EDITOR`. It comes back through [`Panel::edited`].
    Edit(String),
    /// Open a file of the project in `$EDITOR`, at this line.
    EditFile {
        path: PathBuf,
        line: usize,
    },
    /// Move the terminal to the agent of this name.
    AttachAgent(String),
    /// Move the terminal to the worker of this name.
    WatchWorker(String),
    /// The key was meant for pi.
    PassToPi,
    /// Give the focus back to pi, and close the panel unless it is docked.
    Leave,
}

impl Request {
    /// The answer to a key that can do nothing here.
    pub fn warning(text: &str) -> Vec<Self> {
        vec![Self::Notice(Level::Warning, text.to_owned())]
    }
}

/// What the user can do in a panel. Keys map to its named actions, and only those change it.
pub trait Controls {
    type Action: Clone + 'static;

    /// Returns the keys that work in the panel's present state.
    fn keys(&self, view: View) -> KeyTable<Self::Action>;

    fn act(&mut self, view: View, action: Self::Action) -> Vec<Request>;
}

/// A panel's [`Controls`] as the column uses them, which knows no panel's actions.
pub trait AnyControls {
    fn key_table(&self, view: View) -> KeyTable<()>;

    fn enter(&mut self, view: View, typed: Typed) -> Vec<Request>;
}

impl<P: Controls> AnyControls for P {
    fn key_table(&self, view: View) -> KeyTable<()> {
        self.keys(view).map(drop)
    }

    fn enter(&mut self, view: View, typed: Typed) -> Vec<Request> {
        match self.keys(view).action(typed) {
            Some(action) => self.act(view, action),
            None => Vec::new(),
        }
    }
}

pub trait Panel: AnyControls {
    fn title(&self, view: View) -> String;

    /// How many rows it would like inside its frame. With 0 it has nothing to show, and is left out.
    fn rows(&self, _view: View, _width: u16) -> u16 {
        u16::MAX
    }

    /// Returns where the cursor goes, if the user is typing.
    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position>;

    /// Whether it covers pi and the other panels while it has the focus.
    fn takes_whole_window(&self) -> bool {
        false
    }

    /// Whether it is to be drawn again shortly, because a thread is still working on a part of it.
    fn has_more_to_draw(&self) -> bool {
        false
    }

    /// A paste closes it and goes to pi, as its unused keys do.
    fn yields_to_typing(&self) -> bool {
        false
    }

    /// A click, relative to the area that it last drew in.
    fn click(&mut self, _view: View, _at: Position) {}

    /// The user asked to see it.
    fn reveal(&mut self, _view: View) {}

    /// The engine's state may have changed.
    fn sync(&mut self, _view: View) -> Vec<Request> {
        Vec::new()
    }

    fn edited(&mut self, _text: String) {}

    /// What the user has typed into it and would lose if pi-suite ended now.
    fn unsaved(&self) -> Option<String> {
        None
    }
}

/// These are always there, and appear in this order when they have something to show. Any other is opened and closed.
const DOCKED: [PanelKind; 3] = [PanelKind::Run, PanelKind::Plan, PanelKind::Checklist];

fn create(kind: PanelKind, view: View) -> Box<dyn Panel> {
    match kind {
        PanelKind::Run => Box::<run::RunPanel>::default(),
        PanelKind::Checklist => Box::<checklist::Tasks>::default(),
        PanelKind::Tasks => Box::new(checklist::Tasks::dialog()),
        PanelKind::AddTask => Box::new(checklist::add::AddTask::new(view)),
        PanelKind::ChecklistSettings => Box::<checklist::settings::SettingsScreen>::default(),
        PanelKind::Plan => Box::<plan::progress::PlanProgress>::default(),
        PanelKind::PlanMenu => Box::<plan::menu::PlanMenu>::default(),
        PanelKind::ItemForm => Box::new(items::form::ItemForm::new(view)),
        PanelKind::Values => Box::new(workflow::values::ValuesForm::new(view)),
        PanelKind::PlanTools => Box::<plan::tools::ToolSelector>::default(),
        PanelKind::Review => Box::new(plan::review::PlanReviewer::new(view)),
        PanelKind::Recording => Box::new(wal::WalPreview::new(view)),
        PanelKind::Timeline => Box::new(timeline::TimelinePanel::new(view)),
        PanelKind::Changes => Box::new(review::Changes::new(view)),
        PanelKind::Rewind => Box::new(timeline::rewind::RewindQuestion::new(view)),
        PanelKind::Report => Box::new(report::ReportPanel::new(view)),
        PanelKind::Agents => Box::<agents::Agents>::default(),
        PanelKind::Editor => Box::<workflow::editor::Editor>::default(),
        PanelKind::Question => Box::new(frame::question::EngineQuestion::new(view)),
    }
}
