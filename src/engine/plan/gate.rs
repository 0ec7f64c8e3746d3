//! Answers the bridge's question before each tool call.

use serde_json::{Value, json};

use super::After;
use crate::engine::{Effect, Engine};
use crate::pi::protocol::{Gate, Level, Question, Reply};
use crate::plan::Plan;
use crate::plan::file::{Job, PlanFileError};
use crate::plan::gate::{Ruling, rule};

impl Engine {
    pub(in crate::engine) fn gate(&mut self, id: Question, tool: String, input: Value) {
        let Some(way) = self.plan.state.way() else { return self.reply(id, Reply::Gate(Gate::default())) };
        let Some(sandboxed) = self.sandbox().map(Result::is_ok) else {
            return self.plan.tools.held.push((id, tool, input));
        };
        match rule(way, &self.chosen_tools(), sandboxed, &tool, &input) {
            Ruling::Allow => self.reply(id, Reply::Gate(Gate::default())),
            Ruling::Refuse(why) => self.reply(id, Reply::Gate(Gate::block(why))),
            Ruling::Markdown { path, must_exist } => self.plan_job(Job::Judge { path, must_exist }, After::Gate(id)),
            Ruling::Shell { command, confinement } => self.effects.push(Effect::Confine { id, command, confinement }),
        }
    }

    /// pi is given the path that was judged, so it cannot open another.
    pub(super) fn on_path_judged(&mut self, id: Question, judged: Result<Plan, PlanFileError>) {
        let gate = match judged {
            Ok(plan) => Gate::rewrite(json!({"path": plan.path})),
            Err(why) => Gate::block(format!(
                "Plan mode refused this: {why}. Only Markdown files inside the project can be written."
            )),
        };
        self.reply(id, Reply::Gate(gate));
    }

    pub(in crate::engine) fn on_sandbox(&mut self, result: Result<(), String>) {
        if let Some(why) = result.as_ref().err().filter(|_| self.interactive) {
            self.notify(
                Level::Warning,
                &format!("Plan mode has no sandbox here, so only known read-only commands run: {why}"),
            );
        }
        self.plan.tools.sandbox = Some(Some(result));
        for (id, tool, input) in std::mem::take(&mut self.plan.tools.held) {
            self.gate(id, tool, input);
        }
    }
}
