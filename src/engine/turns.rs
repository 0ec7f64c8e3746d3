//! A turn from its prompt to its end: what the model is told, and each tool call on its way through the features.

use serde_json::Value;

use super::Engine;
use crate::engine::queue::Owner;
use crate::features::items::confined;
use crate::features::run::state::ListedStep;
use crate::features::timeline::Origin;
use crate::features::{run, topic};
use crate::pi::protocol::{
    Activity, Amendment, Briefing, CallResult, Gate, PromptReply, Question, Reply, ToBridge, ToolCall, ToolOutcome,
};
use crate::pi::session::Expansion;
use crate::sandbox::BLANK;
use crate::text::Digest;

impl Engine {
    /// `typed` became `prompt` through a template, a skill or another extension. `tools` are the active ones.
    pub(super) fn on_prompt(&mut self, id: Question, typed: &str, prompt: &str, tools: &[String]) {
        self.store_expansion(typed, prompt);
        self.turn_is_running = true;
        let origin = self.running_step(true);
        let cx = &mut self.shared.context();
        self.features.timeline.begin_turn(cx, origin);
        for feature in self.features.all_mut() {
            feature.on_turn_began(cx);
        }
        let of_features = self.features.all().into_iter().filter_map(|feature| feature.section(tools));
        let sections = of_features.chain(self.features.serving.plan_section()).collect();
        let briefing = self.briefing(tools);
        let watch = self.features.runs.watch_for_turn();
        self.shared.context().reply(id, Reply::Prompt(PromptReply { sections, briefing, watch }));
    }

    pub(super) fn on_queued_prompt(&mut self, id: Question, typed: &str, prompt: &str) {
        self.store_expansion(typed, prompt);
        self.shared.context().reply(id, Reply::Nothing);
    }

    fn store_expansion(&mut self, typed: &str, sent: &str) {
        if typed != sent {
            let expansion =
                Expansion { v: 1, typed: Digest::of(typed), sent: Digest::of(sent), text: Some(typed.to_owned()) };
            self.shared.session.learn(&expansion);
            self.shared.context().store(Expansion::ENTRY, &expansion);
        }
    }

    /// pi has compacted the conversation in the middle of a turn.
    pub(super) fn on_compacted(&mut self, id: Question, tools: &[String]) {
        let briefing = self.briefing(tools);
        self.shared.context().reply(id, Reply::Briefing(briefing));
    }

    fn briefing(&mut self, tools: &[String]) -> Option<Briefing> {
        let cx = &mut self.shared.context();
        let topics = self.features.all_mut().into_iter().filter_map(|feature| feature.topic(cx, tools)).collect();
        topic::compose(topics, cx.session())
    }

    pub(super) fn on_turn_ended(&mut self, aborted: bool) {
        self.turn_is_running = false;
        for feature in self.features.all_mut() {
            feature.on_turn_ended(&mut self.shared.context(), aborted);
        }
    }

    /// Every call waits for its checkpoint, and then passes plan mode's gate. Our own tools need no checkpoint.
    pub(super) fn before_tool(&mut self, call: ToolCall) {
        let cx = &mut self.shared.context();
        self.features.serving.on_tool_call(cx, &call);
        if let Some(refusal) = self.features.serving.refusal_for_verifier(&call) {
            cx.reply(call.id, Reply::Gate(Gate::block(refusal)));
        } else if self.features.with_tool(&call.name).is_some() {
            self.features.plan.gate(cx, call);
        } else {
            confined::gate(&mut self.features, cx, call, |features, cx, call| features.timeline.before_tool(cx, call));
        }
    }

    /// What the model is told is added to the end of the result, so earlier requests stay as they were.
    pub(super) fn on_call_result(&mut self, result: CallResult) {
        let cx = &mut self.shared.context();
        let (id, secrets) = (result.id, self.secrets.found_in(&format!("{}\n{}", result.text, result.details)));
        let mut notes =
            Vec::from_iter(self.features.serving.sandbox().and_then(|sandbox| sandbox.on_call_result(cx, &result)));
        let is_own_tool = self.features.with_tool(&result.tool).is_some();
        notes.extend(self.features.runs.on_call_result(cx, result, is_own_tool));
        let note =
            (!notes.is_empty()).then(|| format!("\n\n{}\n{}\n</pi-suite>", Briefing::OPENING, notes.join("\n\n")));
        cx.reply(id, Reply::Amendment(Amendment { note, secrets, blank: BLANK }));
    }

    pub(super) fn on_tool(&mut self, id: Question, name: &str, input: &Value) {
        let cx = &mut self.shared.context();
        match self.features.with_tool(name) {
            Some(feature) => feature.on_tool(cx, id, name, input),
            None => cx.reply(id, Reply::Tool(ToolOutcome::refusal("pi-suite has no such tool."))),
        }
    }

    pub(super) fn on_activity(&mut self, activity: Activity) {
        let is_own_tool = match &activity {
            Activity::CallBegan { tool, .. } => self.features.with_tool(tool).is_some(),
            _ => false,
        };
        self.features.serving.on_activity(&mut self.shared.context(), &activity);
        self.features.runs.on_activity(&mut self.shared.context(), activity, is_own_tool);
    }

    pub(super) fn before_shell_command(&mut self, id: Question, line: &str) {
        let origin = self.shared.queue.shell_owner().and_then(|owner| self.origin_of_command(owner));
        let secrets = self.secrets.values();
        if origin.is_some() && !secrets.is_empty() {
            self.shared.context().tell_bridge(ToBridge::BlankShell { secrets, blank: BLANK });
        }
        self.features.timeline.begin_shell_command(&mut self.shared.context(), id, line, origin);
    }

    pub(super) fn origin_of_command(&self, owner: Owner) -> Option<Origin> {
        self.running_step(false).filter(|_| owner == run::RUN_OWNER)
    }

    /// The step of the run that is under way, if it is a message or else if it is not.
    fn running_step(&self, is_message: bool) -> Option<Origin> {
        let run = self.features.runs.active_run().filter(|run| run.message().is_some() == is_message)?;
        let index = run.running()?;
        let ListedStep { phase, label, .. } = run.listed_step(index);
        Some(Origin { began: run.notes.began?, run: run.program.title.clone(), phase, step: label, index: Some(index) })
    }
}
