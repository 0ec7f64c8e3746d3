//! Answers the bridge's questions about each tool call.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;

use serde_json::json;

use super::After;
use crate::engine::{Ask, Effect, Engine, Panel, Show, Then};
use crate::pi::protocol::{Gate, Level, Question, Reply, Stage, ToolCall};
use crate::plan::Plan;
use crate::plan::file::{Job, PlanFileError};
use crate::plan::gate::{NoSandbox, PathRule, Ruling, names_file, refusal, rule};
use crate::text;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) enum Sandbox {
    #[default]
    Untested,
    Probing,
    Ready,
    Unavailable,
}

/// The calls that have no answer yet.
#[derive(Default)]
pub(super) struct WaitingCalls {
    for_probe: Vec<ToolCall>,
    for_path: HashMap<Question, (ToolCall, PathRule)>,
    /// The user is asked about the first of these.
    for_user: VecDeque<(ToolCall, PathBuf)>,
}

/// The files that the user has agreed to let the agent change while planning.
pub(super) type AgreedFiles = BTreeSet<PathBuf>;

impl Engine {
    pub(in crate::engine) fn gate(&mut self, call: ToolCall) {
        let id = call.id;
        let Some(way) = self.plan.state.way() else { return self.answer_call(id, Gate::default()) };
        let has_sandbox = match self.plan.tools.sandbox {
            Sandbox::Untested | Sandbox::Probing => return self.plan.tools.waiting.for_probe.push(call),
            Sandbox::Ready => true,
            Sandbox::Unavailable => false,
        };
        match (rule(way, &self.chosen_tools(), has_sandbox, &call), &call.stage) {
            (Ruling::Refuse { reason }, _) => self.answer_call(id, Gate::block(reason)),
            // Other extensions must see an announced call as the model made it. It is judged again when it executes.
            (Ruling::Allow, _) | (_, Stage::Announced) => self.answer_call(id, Gate::default()),
            (Ruling::Shell { .. }, Stage::Only) => self.answer_call(id, locked("command")),
            (Ruling::Shell { command, confinement }, Stage::Executing(shell)) => {
                self.effects.push(Effect::Confine { id, command, shell: shell.clone(), confinement });
            }
            (Ruling::File { path, rule }, _) => {
                let must_exist = call.name == "edit";
                let job = match rule {
                    PathRule::MarkdownInProject => Job::Judge { path, must_exist },
                    PathRule::NamedByUser => Job::Locate { path, must_exist },
                };
                self.plan.tools.waiting.for_path.insert(id, (call, rule));
                self.plan_job(job, After::Gate(id));
            }
        }
    }

    pub(super) fn on_path_judged(&mut self, id: Question, judged: Result<Plan, PlanFileError>) {
        let Some((call, rule)) = self.plan.tools.waiting.for_path.remove(&id) else { return };
        let file = match (judged, rule) {
            (Ok(found), _) => found.path.unwrap_or_default(),
            (Err(why), PathRule::NamedByUser) => return self.refuse_call(id, &why.to_string()),
            (Err(why), PathRule::MarkdownInProject) => {
                return self.refuse_call(id, &format!("{why}. Only Markdown files inside the project can be written"));
            }
        };
        let project = self.project_folder();
        if rule == PathRule::MarkdownInProject
            || self.plan.tools.agreed_files.contains(&file)
            || call.messages.iter().any(|message| names_file(message, &file, &project))
        {
            self.allow_file(&call, file);
        } else if self.interactive {
            self.plan.tools.waiting.for_user.push_back((call, file));
            self.ask_about_next_file();
        } else {
            self.refuse_call(
                id,
                &format!("no message of the user's names {}, and nobody can be asked", file.display()),
            );
        }
    }

    /// Puts the next waiting call to the user, unless another question is open.
    pub(in crate::engine) fn ask_about_next_file(&mut self) {
        let Some((call, file)) = self.plan.tools.waiting.for_user.front() else { return };
        if self.ask.is_some() {
            return;
        }
        let shown = file.strip_prefix(self.project_folder()).unwrap_or(file);
        self.ask = Some(Ask {
            title: "Change a file while planning?".to_owned(),
            text: format!(
                "The agent wants to {} {}, which none of your messages names.\n\nA yes holds for this file until \
                 planning ends.",
                call.name,
                text::spelt_out(&shown.to_string_lossy())
            ),
            answers: &[("y", "allow")],
            then: Then::ChangeFile(file.clone()),
        });
        self.effects.push(Effect::Show(Show::Offer(Panel::Question)));
    }

    pub(in crate::engine) fn on_file_answer(&mut self, file: PathBuf, agreed: bool) {
        for (call, wanted) in std::mem::take(&mut self.plan.tools.waiting.for_user) {
            if wanted != file {
                self.plan.tools.waiting.for_user.push_back((call, wanted));
            } else if agreed {
                self.allow_file(&call, wanted);
            } else {
                self.refuse_call(
                    call.id,
                    &format!("the user said no to changing {}. Put it in the plan", file.display()),
                );
            }
        }
        if agreed {
            self.plan.tools.agreed_files.insert(file);
        }
    }

    /// Drops the waiting calls and their question, because the turn or the link to the bridge has ended.
    pub(in crate::engine) fn drop_waiting_calls(&mut self) {
        let waiting = std::mem::take(&mut self.plan.tools.waiting);
        if self.linked {
            for (call, _) in waiting.for_user {
                self.refuse_call(call.id, "the turn has ended");
            }
        }
        self.ask.take_if(|ask| matches!(ask.then, Then::ChangeFile(_)));
    }

    pub(in crate::engine) fn on_sandbox(&mut self, result: Result<(), NoSandbox>) {
        self.plan.tools.sandbox = if result.is_ok() { Sandbox::Ready } else { Sandbox::Unavailable };
        if let Err(why) = result
            && self.interactive
        {
            let warning = format!("Plan mode has no sandbox here, so only known read-only commands run: {why}");
            self.notify(Level::Warning, &warning);
        }
        for call in std::mem::take(&mut self.plan.tools.waiting.for_probe) {
            self.gate(call);
        }
    }

    /// pi's own tool is given the path that was judged, so it cannot open another.
    fn allow_file(&mut self, call: &ToolCall, file: PathBuf) {
        let gate = match call.stage {
            Stage::Only => locked("path"),
            _ => Gate::rewrite(json!({"path": file.to_string_lossy()})),
        };
        self.answer_call(call.id, gate);
    }

    fn refuse_call(&mut self, id: Question, why: &str) {
        self.answer_call(id, Gate::block(refusal(why)));
    }

    fn answer_call(&mut self, id: Question, gate: Gate) {
        self.reply(id, Reply::Gate(gate));
    }

    fn project_folder(&self) -> PathBuf {
        self.info().map(|info| info.cwd.clone()).unwrap_or_default()
    }
}

/// Allows a call that will not be judged again, provided that `field` stays as it is.
fn locked(field: &'static str) -> Gate {
    Gate::lock(field, refusal(&format!("an extension changed the {field} after it was judged")))
}
