//! What the engine is told, and what it asks for.

use std::path::PathBuf;

use jiff::SignedDuration;

use crate::features::agents::AgentsAction;
use crate::features::checklist::HandEdit;
use crate::features::items::ItemAction;
use crate::features::plan::Decision;
use crate::features::remedies::RemedyAction;
use crate::features::review::ReviewAction;
use crate::features::run::RunStart;
use crate::features::timeline::RewindAction;
use crate::features::wal::Recording;
use crate::features::work::{Errand, Finished, News};
use crate::features::workflow::named::Values;
use crate::features::workflow::{Amendment, Number, StepKind, StoreJob};
use crate::features::{RunControl, Show};
use crate::os::process::Ending;
use crate::pi::owner::OtherOwner;
use crate::pi::protocol::{FromBridge, ProcessMark, Ticket, ToBridge};
use crate::pi::session::Entry;

#[derive(Debug, strum::IntoStaticStr)]
pub enum Event {
    /// It always follows the entries that pi wrote before sending it.
    Bridge(FromBridge),
    /// The bridge's connection closed. What was asked of it will not be answered.
    Unlinked,
    /// pi's process has ended.
    PiEnded,
    /// The entries that follow belong to the conversation with this id.
    Conversation(String),
    Ownership(Option<OtherOwner>),
    Entries(Vec<Entry>),

    /// A command that the user has typed into the menu, or has bound to a key: its name, then its arguments.
    Command(String),
    /// The key with which the user has answered the open question. One that is not among its answers declines.
    Answer(char),
    Start(Box<RunStart>),
    Run(RunControl),
    ResumeAmended(Amendment),
    /// The clock has moved by this much while the machine was asleep, or as it was set.
    Slept(SignedDuration),
    /// Send one stored message, or run one stored command, outside a run.
    ManualStep(StepKind, Number),
    /// What the user has put into the form for a workflow file, or `None` if they cancelled it.
    Values(Option<Values>),
    /// The editor asks for a save.
    Store(StoreJob),
    /// A view is about to list the workflows.
    LookAtStores,
    Review(ReviewAction),
    Rewind(RewindAction),
    Checklist(HandEdit),
    UndoChecklistEdit,
    /// Show the empty form that adds a task to the checklist.
    OpenTaskForm,
    /// One of the words of `/checklist settings`.
    ChecklistSetting(&'static str),
    Plan(Decision),
    Items(ItemAction),
    Remedy(RemedyAction),
    /// With no path, to the default one.
    SaveWal(Recording, Option<PathBuf>),
    /// Show the conversation's report, or else the project's latest.
    OpenReport,
    Agents(AgentsAction),

    /// The result of an [`Effect::Work`].
    Finished(Ticket, Finished),
    News(News),
    Output(Ticket, Vec<u8>),
    Exited(Ticket, Ending),
    /// pi has ended for good, so a plan's run is to pause and to remove its workspaces.
    Quitting,
    /// pi-suite is about to exit.
    Exiting,
    /// [`super::Engine::deadline`] has passed.
    Tick,
    /// Something went wrong outside the engine that the user should know.
    Trouble(String),
}

#[derive(Debug, strum::IntoStaticStr)]
pub enum Effect {
    Bridge(ToBridge),
    Work(Ticket, Errand),
    /// Run a program in the project, with no shell and no input.
    Spawn(Ticket, Vec<String>),
    /// End that program and all that it started.
    Kill(Ticket),
    /// Kill the processes that the tool calls with these marks have started.
    KillMarked(Vec<ProcessMark>),
    /// For whoever shows things to the user.
    Show(Show),
}
