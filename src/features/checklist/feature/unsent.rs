//! Keeps a checklist that the user made before the first message.
//!
//! pi writes no session file until that message, so leaving pi would lose the list. It waits in a small file for each
//! project, and the project's next new conversation takes it over.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::ChecklistFeature;
use crate::config::prefs::Prefs;
use crate::features::Context;
use crate::features::checklist::{Checklist, snapshot};
use crate::pi::protocol::Level;
use crate::pi::session::Kind;
use crate::text::{self, Digest};

/// The file's path in pi's folder.
fn file(cx: &Context) -> PathBuf {
    let project = Digest::of(cx.info().map(|info| info.cwd.as_os_str().as_encoded_bytes()).unwrap_or_default());
    format!("pi-suite-checklists/{}.json", &project.as_str()[..16]).into()
}

/// Whether pi is going to store this conversation, and has not done so yet.
fn awaits_first_message(cx: &Context) -> bool {
    let is_stored = cx.session().entries().iter().any(|entry| matches!(entry.kind, Kind::User { .. }));
    !is_stored && cx.info().is_some_and(|info| info.file.is_some())
}

impl ChecklistFeature {
    /// This is called after the user has changed the list.
    pub(super) fn keep_unsent(&mut self, cx: &mut Context) {
        if awaits_first_message(cx) {
            self.write_unsent(cx, self.list.clone());
        }
    }

    /// This is called at a prompt, from which on the session holds the list.
    pub(super) fn drop_unsent(&mut self, cx: &mut Context) {
        if self.holds_unsent {
            self.write_unsent(cx, Checklist::default());
        }
    }

    /// This is called when another conversation has been opened.
    pub(super) fn look_for_unsent(&mut self, cx: &mut Context) {
        if !awaits_first_message(cx) {
            self.holds_unsent = false;
        } else if self.holds_unsent {
            // The user has asked for a fresh start with /new.
            self.drop_unsent(cx);
        } else {
            cx.read_prefs(file(cx), |features, cx, fields| features.checklist.take_over_unsent(cx, fields));
        }
    }

    /// Takes the file's list over, and returns what is wrong with the file.
    fn take_over_unsent(&mut self, cx: &mut Context, fields: Prefs) -> Vec<String> {
        if fields.is_empty() || !awaits_first_message(cx) || !self.list.tasks.is_empty() {
            return Vec::new();
        }
        let list = match snapshot::list_in(&Value::Object(fields).to_string()) {
            Ok(list) => list,
            Err(damage) => return vec![damage.to_string()],
        };
        if !list.tasks.is_empty() {
            let tasks = text::count(list.tasks.len(), "task");
            cx.notify(Level::Info, &format!("The checklist has {tasks} that you added earlier in this project."));
            self.holds_unsent = true;
            self.settled = list.clone();
            self.store(cx, list);
        }
        Vec::new()
    }

    fn write_unsent(&mut self, cx: &mut Context, list: Checklist) {
        self.holds_unsent = !list.tasks.is_empty();
        let fields = Prefs::from_iter([("v".to_owned(), json!(1)), ("checklist".to_owned(), json!(list))]);
        cx.write_prefs(file(cx), fields);
    }
}
