//! Keeps each feature's state in step with pi's conversation, and gives the model their tools and guidance.

use std::path::PathBuf;

use serde_json::Value;

use super::commands::Call;
use super::{Effect, Engine, PrefsFile, unsent_checklist};
use crate::config::file::FileError;
use crate::config::prefs::Prefs;
use crate::pi::protocol::{Level, Position, Question, Reply, SessionInfo, Ticket, ToolInfo, ToolOutcome};
use crate::pi::rivals;
use crate::pi::session::{Entry, Expansion, Kind, Session};
use crate::text::Digest;
use crate::timeline::SpanOutcome;
use crate::{checklist, plan};

pub(super) fn tools() -> Vec<ToolInfo> {
    [checklist::tools::definitions(), plan::prompts::tools()].concat()
}

/// The conversation that pi had open when it ended.
pub(super) struct Ended {
    conversation: String,
    answered: bool,
}

impl Engine {
    pub(super) fn on_pi_ended(&mut self) {
        self.on_unlinked();
        self.interrupt_run("pi ended");
        self.end_pis_spans();
        // A restart goes to the last entry, so after a move that was never stored our state is another branch's.
        let Position { leaf, last } = self.session.position();
        self.restored &= leaf == last;
        let answered = self.session.entries().iter().any(|entry| matches!(entry.kind, Kind::Assistant(_)));
        self.ended = Some(Ended { conversation: self.conversation.clone(), answered });
    }

    /// pi cannot reopen a conversation that it never wrote, so the empty one that it starts instead takes its place.
    fn inherit(&mut self, ended: &Ended) {
        if ended.conversation != self.conversation
            && !self.session.entries().iter().any(|entry| entry.kind.is_message())
        {
            self.restored = true;
            if !ended.answered {
                self.move_run_from(&ended.conversation);
            }
        }
    }

    pub(super) fn on_conversation(&mut self, id: String) {
        if id != self.conversation {
            self.interrupt_run("pi opened another conversation");
            self.leave_spans();
            self.conversation = id;
            self.session = Session::default();
            self.restored = false;
        }
    }

    pub(super) fn on_entries(&mut self, entries: Vec<Entry>) {
        let before = self.session.usage();
        for entry in entries {
            self.on_timeline_entry(&entry);
            self.session.push(entry);
        }
        self.charge_run(self.session.usage().since(before));
    }

    pub(super) fn on_session(&mut self, info: SessionInfo) {
        self.session.locate(&info.position);

        if self.interactive && !info.rivals.is_empty() {
            let topics = info.rivals.iter().map(ToString::to_string).collect();
            self.effects.push(Effect::SayOnce { topics, text: rivals::notice(&info.rivals) });
        }
        let is_idle = info.idle;
        self.info = Some(info);
        self.linked = true;
        self.pi_signal = None;
        if let Some(ended) = self.ended.take() {
            self.inherit(&ended);
        }
        // After a reload or a restart what is in memory is the newest, and the last entries may have been lost with the link.
        let same = std::mem::replace(&mut self.restored, true);
        self.relink_plan(same);
        if same {
            self.carry_state();
        } else {
            self.restore_state();
            self.recover_spans();
            self.look_for_unsent_checklist();
        }
        self.read_prefs(PrefsFile::Checklist);
        self.read_prefs(PrefsFile::PlanTools);
        self.store_spans();
        // The end of a turn may have been lost with the link.
        if is_idle {
            self.end_turn(SpanOutcome::Done);
        }
        self.adopt_run();
    }

    pub(super) fn on_moved(&mut self, position: &Position) {
        self.session.locate(position);
        // With no link, it is a move of ours that the bridge has finished before it comes back.
        if !self.linked {
            return;
        }
        if self.run_is_moving() || self.is_jumping() || self.is_clearing() {
            self.carry_state();
            self.keep_move();
        } else {
            self.interrupt_run("you moved in the conversation's tree");
            self.restore_state();
        }
    }

    /// pi writes nothing for a move in the tree, so without a new entry a restart would undo it.
    pub(super) fn keep_move(&mut self) {
        self.append("pi-suite-move", &serde_json::json!({ "v": 1 }));
    }

    /// Takes each feature's state from the current branch.
    fn restore_state(&mut self) {
        self.restore_checklist();
        self.restore_plan();
    }

    /// Gives the current branch each feature's present state.
    fn carry_state(&mut self) {
        self.carry_checklist();
        self.carry_plan();
    }

    fn store_expansion(&mut self, typed: &str, sent: &str) {
        if typed == sent {
            return;
        }
        let expansion =
            Expansion { v: 1, typed: Digest::of(typed), sent: Digest::of(sent), text: Some(typed.to_owned()) };
        self.session.learn(&expansion);
        self.append(Expansion::ENTRY, &expansion);
    }

    pub(super) fn on_queued_prompt(&mut self, id: Question, typed: &str, prompt: &str) {
        self.store_expansion(typed, prompt);
        self.reply(id, Reply::Nothing);
    }

    pub(super) fn on_prompt(&mut self, id: Question, typed: &str, prompt: &str, tools: &[String]) {
        self.store_expansion(typed, prompt);
        self.drop_unsent_checklist();
        self.begin_turn();
        self.brief_at_prompt(id, tools);
    }

    pub(super) fn on_tool(&mut self, id: Question, name: &str, input: &Value) {
        use checklist::tools::{CREATE, READ, UPDATE};
        let outcome = match name {
            CREATE | READ | UPDATE => self.checklist_tool(name, input),
            plan::gate::SUBMIT => return self.submit_plan(id, input),
            plan::gate::MARK_DONE => return self.mark_done(id, input),
            _ => ToolOutcome::refusal("pi-suite has no such tool."),
        };
        self.reply(id, Reply::Tool(outcome));
    }

    fn prefs_path(&self, file: PrefsFile) -> Option<PathBuf> {
        let info = self.info.as_ref()?;
        let agent = &info.agent_dir;
        Some(match file {
            PrefsFile::Checklist => agent.join(checklist::settings::FILE),
            PrefsFile::UnsentChecklist => unsent_checklist::path(info),
            PrefsFile::PlanTools => agent.join(plan::gate::TOOLS_FILE),
        })
    }

    /// Commands and the first turn wait for it.
    pub(super) fn read_prefs(&mut self, file: PrefsFile) {
        let ticket = self.ticket();
        if let Some(path) = self.prefs_path(file) {
            self.effects.push(Effect::Prefs { ticket, file, path, changes: None });
        }
        self.calls.push_back((Some(ticket), Call::Wait));
    }

    pub(super) fn write_prefs(&mut self, file: PrefsFile, changes: Prefs) {
        let ticket = self.ticket();
        if let Some(path) = self.prefs_path(file) {
            self.effects.push(Effect::Prefs { ticket, file, path, changes: Some(changes) });
        }
        self.calls.push_front((Some(ticket), Call::Wait));
    }

    /// `read` is `None` after a write.
    pub(super) fn on_prefs(&mut self, ticket: Ticket, file: PrefsFile, read: Result<Option<Prefs>, FileError>) {
        let path = self.prefs_path(file).unwrap_or_default();
        let located = |flaws: Vec<String>| flaws.into_iter().map(|flaw| FileError::new(&path, flaw)).collect();
        let flaws: Vec<FileError> = match (read, file) {
            (Err(error), _) => vec![error],
            (Ok(None), _) => Vec::new(),
            (Ok(Some(prefs)), PrefsFile::Checklist) => located(self.on_checklist_prefs(prefs)),
            (Ok(Some(prefs)), PrefsFile::UnsentChecklist) => located(self.on_unsent_checklist(prefs)),
            (Ok(Some(prefs)), PrefsFile::PlanTools) => located(self.on_plan_prefs(&prefs)),
        };
        for flaw in flaws {
            self.notify(Level::Warning, &format!("{flaw}. The file is left as it is."));
        }
        self.release_calls(ticket);
    }
}
