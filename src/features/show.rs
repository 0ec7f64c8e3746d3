//! What features ask a view to show.

use jiff::SignedDuration;

use crate::pi::protocol::Level;

#[derive(Debug, Clone, PartialEq, strum::IntoStaticStr)]
pub enum Show {
    /// A notice that pi cannot show.
    Notice(Level, String),
    /// Something that the user asked for is followed in this panel. The focus stays where it is.
    Reveal(Panel),
    /// The user asked for this panel.
    Open(Panel),
    /// The agent has something for the user in this panel. It takes the focus unless they are typing.
    Offer(Panel),
    /// Call back a user who has walked away.
    Alert(String),
    /// The user wants to return to the shell, and leave the agent running.
    Detach,
    /// The user wants to move their terminal to the agent of this name, which may be empty.
    AttachAgent(String),
    /// A step of the run has changed. Only a view with no panels is told.
    Step(StepUpdate),
    /// The step at `index` waits for its provider, and `line` says so for people. Only a view with no panels is told.
    Wait { index: usize, wait: SignedDuration, reason: String, line: String },
    /// A step's command has printed this. Only a view with no panels is told.
    Output(Vec<u8>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct StepUpdate {
    pub index: usize,
    /// Such as "round 1/2".
    pub phase: String,
    /// Such as "msg 6".
    pub label: String,
    pub status: &'static str,
    pub reason: Option<String>,
    pub took: Option<SignedDuration>,
    /// All of that as one line for people.
    pub line: String,
}

/// A question to the user, answered with one key.
#[derive(Debug, Clone)]
pub struct Ask {
    pub title: String,
    pub text: String,
    /// Each key that agrees, and what it does. The first is `y`.
    pub answers: &'static [(&'static str, &'static str)],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Panel {
    Run,
    Checklist,
    /// The checklist with all its details.
    Tasks,
    AddTask,
    ChecklistSettings,
    Plan,
    PlanMenu,
    PlanTools,
    /// The form that starts a run of items.
    ItemForm,
    /// The form that asks for a workflow file's values.
    Values,
    Review,
    Editor,
    Recording,
    Timeline,
    Changes,
    Rewind,
    Report,
    Agents,
    Question,
}
