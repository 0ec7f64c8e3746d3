//! What the engine is told, and what it asks for.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Decision, RewindAction};
use crate::checklist::HandEdit;
use crate::config::file::FileError;
use crate::config::prefs::Prefs;
use crate::pi::protocol::{FromBridge, Level, Question, ShellSettings, Ticket, ToBridge};
use crate::pi::session::Entry;
use crate::plan;
use crate::plan::gate::{Confinement, NoSandbox};
use crate::timeline::{self, CheckpointDone, CheckpointJob, GitError, NoCheckpoint};
use crate::wal::{self, Recording};
use crate::workflow::save::Change;
use crate::workflow::{Program, Progress, Stores};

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
    Entries(Vec<Entry>),
    /// A command that the user chose outside pi's editor: its name, then its arguments.
    Command(String),
    /// Run this, with no terminal.
    Start(Box<Program>),
    /// The editor asks for a save.
    Store(StoreJob),
    /// How a save or a reset went. The stores follow.
    Stored(Level, String),
    /// The stores after a job, or with no ticket after a change on disk.
    Stores(Option<Ticket>, Arc<Stores>),
    /// The key with which the user has answered [`super::Ask`]. One that is not among its answers declines.
    Answer(char),
    Diff(Vec<timeline::Change>),
    Rewind(RewindAction),
    Checkpoint(Ticket, Result<CheckpointDone, NoCheckpoint>),
    /// The files stored so far, and all that are to be.
    CheckpointProgress(usize, usize),
    Checklist(HandEdit),
    Plan(Decision),
    /// With no path, to the default one.
    SaveWal(Recording, Option<PathBuf>),
    Wal(Ticket, Result<wal::files::Done, FileError>),
    PlanFile(Ticket, Result<plan::file::Outcome, plan::file::PlanFileError>),
    /// The file of [`Effect::WatchPlan`] may have changed.
    PlanFileSaved,
    /// The probe's result: why there is no sandbox.
    Sandbox(Result<(), NoSandbox>),
    /// One of the words of `/checklist settings`.
    ChecklistSetting(&'static str),
    /// A settings file's fields, or nothing after a write.
    Prefs(Ticket, PrefsFile, Result<Option<Prefs>, FileError>),
    Output(Ticket, Vec<u8>),
    /// A program ended: well, or why not.
    Exited(Ticket, Result<(), String>),
    Changes(Ticket, Result<WorkTree, GitError>),
    /// [`super::Engine::deadline`] has passed.
    Tick,
    /// Something went wrong outside the engine that the user should know.
    Trouble(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkTree {
    Changed,
    Clean,
    NotGit,
}

#[derive(Debug, strum::IntoStaticStr)]
pub enum Effect {
    Bridge(ToBridge),
    Stores(Ticket, StoreJob),
    PlanFile(Ticket, plan::file::Job),
    /// Watch this plan file, or none, in place of the one before.
    WatchPlan(Option<PathBuf>),
    ProbeSandbox,
    /// Warn with this text, unless the user has been told of all these topics before.
    SayOnce {
        topics: Vec<String>,
        text: String,
    },
    Checkpoint(Ticket, CheckpointJob),
    Wal(Ticket, wal::files::Job),
    /// Let this shell command through the gate, confined.
    Confine {
        id: Question,
        command: String,
        shell: ShellSettings,
        confinement: Confinement,
    },
    /// Read a settings file, or set some of its fields.
    Prefs {
        ticket: Ticket,
        file: PrefsFile,
        path: PathBuf,
        changes: Option<Prefs>,
    },
    /// Run a program in the project, with no shell and no input.
    Spawn(Ticket, Vec<String>),
    /// End that program and all that it started.
    Kill(Ticket),
    CheckChanges(Ticket),
    /// For whoever shows things to the user.
    Show(Show),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PrefsFile {
    Checklist,
    UnsentChecklist,
    PlanTools,
}

#[derive(Debug)]
pub enum StoreJob {
    Load,
    /// In order, until one fails. `what` names them in the confirmation.
    Save {
        changes: Vec<Change>,
        what: String,
    },
    Reset,
}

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
    /// With no panels: the step at this index has changed.
    Step(usize, Progress),
    /// With no panels: a step's command has printed this.
    Output(Vec<u8>),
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
    Review,
    Editor,
    Recording,
    Timeline,
    Rewind,
    Question,
    Tour,
}
