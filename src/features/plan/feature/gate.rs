//! Answers the bridge's questions about each tool call.

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use serde_json::json;

use super::Planner;
use crate::engine::queue::Owner;
use crate::features::plan::gate::{PathRule, Ruling, names_file, refusal, rule, users_own};
use crate::features::plan::io::{self, PlanFileError};
use crate::features::{Ask, Context, Problem};
use crate::pi::protocol::{Gate, Level, Question, Reply, Stage, ToolCall};
use crate::text;

const GATE: Owner = Owner("the gate");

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
    /// The user is asked about the first of these.
    for_user: VecDeque<(ToolCall, PathBuf)>,
}

/// The files that the user has agreed to let the agent change while planning.
pub(super) type AgreedFiles = BTreeSet<PathBuf>;

impl Planner {
    pub fn gate(&mut self, cx: &mut Context, call: ToolCall) {
        let id = call.id;
        let Some(source) = self.state.source() else { return answer_call(cx, id, Gate::default()) };
        let has_sandbox = match self.tools.sandbox {
            Sandbox::Untested | Sandbox::Probing => return self.tools.waiting.for_probe.push(call),
            Sandbox::Ready => true,
            Sandbox::Unavailable => false,
        };
        match (rule(source, &self.chosen_tools(), has_sandbox, &call), &call.stage) {
            (Ruling::Refuse { reason }, _) => answer_call(cx, id, Gate::block(reason)),
            // Other extensions must see an announced call as the model made it. It is judged again when it executes.
            (Ruling::Allow, _) | (_, Stage::Announced) => answer_call(cx, id, Gate::default()),
            (Ruling::Shell { .. }, Stage::Only) => answer_call(cx, id, locked("command")),
            (Ruling::Shell { command, confinement }, Stage::Executing(shell)) => {
                cx.request(
                    GATE,
                    io::confine(command, shell.clone(), confinement),
                    move |_, cx, confined| match confined {
                        Ok(command) => answer_call(cx, id, Gate::rewrite(json!({ "command": command }))),
                        Err(why) => refuse_call(cx, id, &why.to_string()),
                    },
                );
            }
            (Ruling::File { path, rule }, _) => {
                cx.request(GATE, io::find_file(path, rule, call.name == "edit"), move |features, cx, found| {
                    features.plan.on_path_judged(cx, call, rule, found);
                });
            }
        }
    }

    fn on_path_judged(
        &mut self,
        cx: &mut Context,
        call: ToolCall,
        rule: PathRule,
        found: Result<PathBuf, PlanFileError>,
    ) {
        let id = call.id;
        let file = match (found, rule) {
            (Ok(file), _) => file,
            (Err(why), PathRule::NamedByUser) => return refuse_call(cx, id, &why.to_string()),
            (Err(why), PathRule::MarkdownInProject) => {
                return refuse_call(cx, id, &format!("{why}. Only Markdown files inside the project can be written"));
            }
        };
        let project = project_folder(cx);
        if rule == PathRule::MarkdownInProject
            || self.tools.agreed_files.contains(&file)
            || users_own(&call.messages, cx.session()).iter().any(|message| names_file(message, &file, &project))
        {
            allow_file(cx, &call, file);
        } else if cx.is_interactive() {
            self.tools.waiting.for_user.push_back((call, file));
        } else {
            refuse_call(cx, id, &format!("no message of the user's names {}, and nobody can be asked", file.display()));
        }
    }

    /// Puts the next waiting call to the user, unless another question is open.
    pub(super) fn ask_about_next_file(&mut self, cx: &mut Context) {
        let Some((call, file)) = self.tools.waiting.for_user.front() else { return };
        let shown = file.strip_prefix(project_folder(cx)).unwrap_or(file);
        let ask = Ask {
            title: "Change a file while planning?".to_owned(),
            text: format!(
                "The agent wants to {} {}, which none of your messages names.\n\nA yes holds for this file until \
                 planning ends.",
                call.name,
                text::spelt_out(&shown.to_string_lossy())
            ),
            answers: &[("y", "allow")],
        };
        cx.offer_question(ask, |features, cx, agrees| features.plan.on_file_answer(cx, agrees));
    }

    fn on_file_answer(&mut self, cx: &mut Context, agreed: bool) {
        let Some((_, file)) = self.tools.waiting.for_user.front().cloned() else { return };
        for (call, wanted) in std::mem::take(&mut self.tools.waiting.for_user) {
            if wanted != file {
                self.tools.waiting.for_user.push_back((call, wanted));
            } else if agreed {
                allow_file(cx, &call, wanted);
            } else {
                refuse_call(
                    cx,
                    call.id,
                    &format!("the user said no to changing {}. Put it in the plan", file.display()),
                );
            }
        }
        if agreed {
            self.tools.agreed_files.insert(file);
        }
    }

    /// Drops the waiting calls and their question, because the turn or the link to the bridge has ended.
    pub(super) fn drop_waiting_calls(&mut self, cx: &mut Context) {
        let waiting = std::mem::take(&mut self.tools.waiting);
        if cx.is_linked() {
            for (call, _) in waiting.for_user {
                refuse_call(cx, call.id, "the turn has ended");
            }
        }
        cx.abandon(GATE);
        cx.withdraw_offered_question();
    }

    pub(super) fn on_sandbox(&mut self, cx: &mut Context, result: Result<(), Problem>) {
        self.tools.sandbox = if result.is_ok() { Sandbox::Ready } else { Sandbox::Unavailable };
        if let Err(why) = result
            && cx.is_interactive()
        {
            let warning = format!("Plan mode has no sandbox here, so only known read-only commands run: {why}");
            cx.notify(Level::Warning, &warning);
        }
        for call in std::mem::take(&mut self.tools.waiting.for_probe) {
            self.gate(cx, call);
        }
    }
}

/// pi's own tool is given the path that was judged, so it cannot open another.
fn allow_file(cx: &mut Context, call: &ToolCall, file: PathBuf) {
    let gate = match call.stage {
        Stage::Only => locked("path"),
        _ => Gate::rewrite(json!({"path": file.to_string_lossy()})),
    };
    answer_call(cx, call.id, gate);
}

fn refuse_call(cx: &mut Context, id: Question, why: &str) {
    answer_call(cx, id, Gate::block(refusal(why)));
}

fn answer_call(cx: &mut Context, id: Question, gate: Gate) {
    cx.reply(id, Reply::Gate(gate));
}

fn project_folder(cx: &Context) -> PathBuf {
    cx.info().map(|info| info.cwd.clone()).unwrap_or_default()
}

/// Allows a call that will not be judged again, provided that `field` stays as it is.
fn locked(field: &'static str) -> Gate {
    Gate::lock(field, refusal(&format!("an extension changed the {field} after it was judged")))
}
