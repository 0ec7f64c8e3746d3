//! What the engine is told, and what it asks for.

use crate::pi::protocol::{FromBridge, Level, Ticket, ToBridge};
use crate::pi::session::Entry;
use crate::workflow::Stores;

#[derive(Debug)]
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
    Stores(Ticket, Box<Stores>),
    Output(Ticket, Vec<u8>),
    /// A program ended: well, or why not.
    Exited(Ticket, Result<(), String>),
    Changes(Ticket, Result<WorkTree, String>),
    /// Something went wrong outside the engine that the user should know.
    Trouble(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkTree {
    Changed,
    Clean,
    NotGit,
}

#[derive(Debug)]
pub enum Effect {
    Bridge(ToBridge),
    LoadStores(Ticket),
    /// Run a program in the project, with no shell and no input.
    Spawn(Ticket, Vec<String>),
    /// End that program and all that it started.
    Kill(Ticket),
    CheckChanges(Ticket),
    /// For whoever shows things to the user.
    Show(Show),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Show {
    /// A notice that pi cannot show.
    Notice(Level, String),
    /// The user asked for something that is followed in this panel.
    Panel(Panel),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Panel {
    Run,
}
