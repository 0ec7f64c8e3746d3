//! Keeps a checklist that the user made before the first message.
//!
//! pi writes no session file until that message, so leaving pi would lose the list. It waits in a small file for each
//! project, and the project's next new conversation takes it over.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Engine, PrefsFile};
use crate::checklist::{Checklist, snapshot};
use crate::config::prefs::Prefs;
use crate::pi::protocol::{Level, SessionInfo};
use crate::pi::session::Kind;
use crate::text::{self, Digest};

pub(super) fn path(info: &SessionInfo) -> PathBuf {
    let project = Digest::of(info.cwd.as_os_str().as_encoded_bytes());
    info.agent_dir.join("pi-suite-checklists").join(format!("{}.json", &project.as_str()[..16]))
}

impl Engine {
    /// Whether pi is going to store this conversation, and has not done so yet.
    fn awaits_first_message(&self) -> bool {
        let is_stored = self.session.entries().iter().any(|entry| matches!(entry.kind, Kind::User { .. }));
        !is_stored && self.info.as_ref().is_some_and(|info| info.file.is_some())
    }

    /// Called after the user has changed the list.
    pub(super) fn keep_unsent_checklist(&mut self) {
        if self.awaits_first_message() {
            self.write_unsent_checklist(self.checklist().clone());
        }
    }

    /// Called at a prompt, from which on the session holds the list.
    pub(super) fn drop_unsent_checklist(&mut self) {
        if self.holds_unsent_checklist {
            self.write_unsent_checklist(Checklist::default());
        }
    }

    /// Called when another conversation has been opened.
    pub(super) fn look_for_unsent_checklist(&mut self) {
        if !self.awaits_first_message() {
            self.holds_unsent_checklist = false;
        } else if self.holds_unsent_checklist {
            // The user has asked for a fresh start with /new.
            self.drop_unsent_checklist();
        } else {
            self.read_prefs(PrefsFile::UnsentChecklist);
        }
    }

    /// Takes the file's list over, and returns what is wrong with the file.
    pub(super) fn on_unsent_checklist(&mut self, fields: Prefs) -> Vec<String> {
        if fields.is_empty() || !self.awaits_first_message() || !self.checklist().tasks.is_empty() {
            return Vec::new();
        }
        let list = match snapshot::list_in(&Value::Object(fields).to_string()) {
            Ok(list) => list,
            Err(damage) => return vec![damage.to_string()],
        };
        if !list.tasks.is_empty() {
            let tasks = text::count(list.tasks.len(), "task");
            self.notify(Level::Info, &format!("The checklist has {tasks} that you added earlier in this project."));
            self.holds_unsent_checklist = true;
            self.store_checklist(list);
            self.settle_checklist();
        }
        Vec::new()
    }

    fn write_unsent_checklist(&mut self, list: Checklist) {
        self.holds_unsent_checklist = !list.tasks.is_empty();
        let fields = Prefs::from_iter([("v".to_owned(), json!(1)), ("checklist".to_owned(), json!(list))]);
        self.write_prefs(PrefsFile::UnsentChecklist, fields);
    }
}
