//! What the engine is told, and what it asks for.

use std::path::PathBuf;
use std::sync::Arc;

use crate::checkpoint::{CheckpointDone, CheckpointJob, NoCheckpoint};
use crate::config::file::FileError;
use crate::config::prefs::Prefs;
use crate::features::Show;
use crate::features::checklist::HandEdit;
use crate::features::items::ItemAction;
use crate::features::items::jobs::{ItemJob, ItemJobDone};
use crate::features::items::setup::SetupError;
use crate::features::plan::{self, Decision};
use crate::features::report::{LoadPurpose, ProjectReports, ReportJob};
use crate::features::review::ReviewAction;
use crate::features::run::IfPaused;
use crate::features::timeline::RewindAction;
use crate::features::wal::{self, Recording};
use crate::features::workflow::named::Values;
use crate::features::workflow::{Program, StoreJob, Stores};
use crate::git::{GitError, WorkTree};
use crate::os::process::Ending;
use crate::pi::protocol::{FromBridge, Level, ProcessMark, Question, ShellSettings, Ticket, ToBridge};
use crate::pi::session::Entry;
use crate::sandbox::{Confinement, NoSandbox};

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
    Ownership(Option<crate::pi::owner::OtherOwner>),
    Entries(Vec<Entry>),
    /// A command that the user chose outside pi's editor: its name, then its arguments.
    Command(String),
    /// Run this, with no terminal.
    Start(Box<Program>, IfPaused),
    /// The editor asks for a save.
    Store(StoreJob),
    /// A view is about to list the workflows.
    LookAtStores,
    /// What the user has put into the form for a workflow file, or `None` if they cancelled it.
    Values(Option<Values>),
    /// How a save or a reset went. The stores follow.
    Stored(Level, String),
    /// The stores after a job, or with no ticket after a change on disk.
    Stores(Option<Ticket>, Arc<Stores>),
    /// The key with which the user has answered the open question. One that is not among its answers declines.
    Answer(char),
    Review(ReviewAction),
    Rewind(RewindAction),
    Checkpoint(Ticket, Result<CheckpointDone, NoCheckpoint>),
    /// The files stored so far, and all that are to be.
    CheckpointProgress(usize, usize),
    Checklist(HandEdit),
    Plan(Decision),
    Items(ItemAction),
    ItemJobDone(Ticket, Result<ItemJobDone, SetupError>),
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
    Prefs(Ticket, Result<Option<Prefs>, FileError>),
    Output(Ticket, Vec<u8>),
    Exited(Ticket, Ending),
    Changes(Ticket, Result<WorkTree, GitError>),
    Reports(LoadPurpose, ProjectReports),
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
    Stores(Ticket, StoreJob),
    PlanFile(Ticket, plan::file::Job),
    /// Watch this plan file, or none, in place of the one before.
    WatchPlan(Option<PathBuf>),
    Items(Ticket, ItemJob),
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
        path: PathBuf,
        changes: Option<Prefs>,
    },
    /// Run a program in the project, with no shell and no input.
    Spawn(Ticket, Vec<String>),
    /// End that program and all that it started.
    Kill(Ticket),
    /// Kill the processes that the tool calls with these marks have started.
    KillMarked(Vec<ProcessMark>),
    CheckChanges(Ticket),
    Report(ReportJob),
    /// For whoever shows things to the user.
    Show(Show),
}
