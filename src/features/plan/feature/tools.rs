//! Keeps the tools that pi offers the model in step with the plan's phase.

use std::collections::{BTreeMap, BTreeSet};

use super::gate::{AgreedFiles, Sandbox, WaitingCalls};
use super::{OWNER, Planner};
use crate::config::prefs::Prefs;
use crate::features::Context;
use crate::features::plan::gate::{
    BASH, FILE_TOOLS, MARK_DONE, READ_TOOLS, SEARCH_TOOLS, SUBMIT, TOOLS_FILE, guard, offered,
};
use crate::features::plan::tool_choice::ToolChoice;
use crate::features::plan::{PlanSource, io};
use crate::pi::protocol::{Extras, SetActiveTools, ToBridge, ToolSummary, ToolsChanged};

#[derive(Default)]
pub(super) struct Tools {
    /// The tools that the user has selected in `/plan:tools`.
    pub(super) selected: BTreeSet<String>,
    /// The tools of other features that cannot write.
    always_safe: &'static [&'static str],
    /// The tools that other features offer only at times, and whether each is wanted now.
    lent: BTreeMap<&'static str, bool>,
    /// While this is set, another feature wants the model to have exactly these tools.
    only: Option<&'static [&'static str]>,
    /// Every tool that pi has, as the bridge last reported it.
    all: Vec<ToolSummary>,
    pub(super) sandbox: Sandbox,
    pub(super) waiting: WaitingCalls,
    pub(super) agreed_files: AgreedFiles,
}

/// What keeps the agent's shell commands from writing while it plans.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ShellGuard {
    /// The sandbox has not been tested yet.
    Unknown,
    BashOff,
    Sandboxed,
    NoSandbox,
    /// Another extension runs the commands, perhaps on another machine, so the allowlist alone decides.
    BashReplaced,
}

/// Which tools pi is told of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ToolSync {
    /// The phase has changed, or pi has taken its tools from another branch.
    All,
    /// Only what must not be on is switched off.
    Differences,
}

impl Planner {
    /// Lets the agent keep these tools of another feature while it plans.
    pub fn allow_tools(&mut self, names: &'static [&'static str]) {
        self.tools.always_safe = names;
    }

    /// Switches another feature's tool on or off. It goes through here, because plan mode decides which tools are on.
    pub fn offer_tool(&mut self, cx: &mut Context, name: &'static str, is_wanted: bool) {
        if self.tools.lent.insert(name, is_wanted) != Some(is_wanted) {
            self.set_active_tools(cx, ToolSync::Differences);
        }
    }

    /// Gives the model exactly these tools, or with `None` those that it had before.
    pub fn offer_only(&mut self, cx: &mut Context, names: Option<&'static [&'static str]>) {
        if std::mem::replace(&mut self.tools.only, names) != names {
            self.set_active_tools(cx, ToolSync::All);
        }
    }

    pub fn shell_guard(&self) -> ShellGuard {
        let tools = &self.tools;
        let bash = tools.all.iter().find(|tool| tool.name == BASH && tool.active);
        match (bash, &tools.sandbox) {
            _ if tools.all.is_empty() => ShellGuard::Unknown,
            (None, _) => ShellGuard::BashOff,
            (Some(bash), _) if !bash.builtin => ShellGuard::BashReplaced,
            (_, Sandbox::Untested | Sandbox::Probing) => ShellGuard::Unknown,
            (_, Sandbox::Ready) => ShellGuard::Sandboxed,
            (_, Sandbox::Unavailable) => ShellGuard::NoSandbox,
        }
    }

    /// The tools that can be selected for planning, and whether each is. One that is off in pi cannot be.
    pub fn optional_tools(&self) -> Vec<(&ToolSummary, bool)> {
        let fixed = [&READ_TOOLS[..], &SEARCH_TOOLS, self.tools.always_safe, &[SUBMIT, MARK_DONE]].concat();
        let mut optional = Vec::new();
        for tool in &self.tools.all {
            let is_on_in_pi = tool.active || self.state.hidden_tools.contains(&tool.name);
            if is_on_in_pi && !fixed.contains(&tool.name.as_str()) {
                optional.push((tool, self.tools.selected.contains(&tool.name)));
            }
        }
        optional
    }

    pub(super) fn unlink_tools(&mut self, cx: &mut Context) {
        self.drop_waiting_calls(cx);
        self.tools.agreed_files.clear();
    }

    /// pi-suite's own tools that are safe while planning, and those that the user selected.
    pub(super) fn chosen_tools(&self) -> BTreeSet<String> {
        self.tools
            .selected
            .iter()
            .cloned()
            .chain(self.tools.always_safe.iter().map(|name| (*name).to_owned()))
            .collect()
    }

    /// Offers the model the tools of the phase. Only differences are sent, so another extension's changes stay.
    pub(super) fn set_active_tools(&mut self, cx: &mut Context, sync: ToolSync) {
        let anew = sync == ToolSync::All;
        let state = &self.state;
        let mut request = match state.source() {
            Some(source) => self.planning_tools(source, anew),
            None if let Some(only) = self.tools.only => {
                let add: BTreeSet<String> = only.iter().map(ToString::to_string).collect();
                SetActiveTools { keep: Some(add.clone()), guard: Some(guard()), add, ..SetActiveTools::default() }
            }
            None if anew => SetActiveTools {
                add: state.hidden_tools.clone(),
                remove: state.added_tools.clone(),
                ..SetActiveTools::default()
            },
            None => SetActiveTools::default(),
        };
        let own_tools = [(SUBMIT, state.source() == Some(PlanSource::File)), (MARK_DONE, state.is_guided())];
        let lent = self.tools.lent.iter().map(|(name, is_wanted)| (*name, *is_wanted && state.source().is_none()));
        for (name, is_wanted) in own_tools.into_iter().chain(lent) {
            let names = if is_wanted { &mut request.add } else { &mut request.remove };
            names.insert(name.to_owned());
        }
        if state.source().is_none() {
            self.tools.agreed_files.clear();
        } else if self.tools.sandbox == Sandbox::Untested {
            self.tools.sandbox = Sandbox::Probing;
            cx.request(OWNER, io::probe_sandbox(), |features, cx, result| features.plan.on_sandbox(cx, result));
        }
        self.record(cx);
        cx.tell_bridge(ToBridge::SetActiveTools(request));
    }

    /// Apart from the search tools, planning switches on only what it has switched off itself.
    fn planning_tools(&self, source: PlanSource, anew: bool) -> SetActiveTools {
        let keep = offered(source, &self.chosen_tools());
        let mut request = SetActiveTools::default();
        if anew {
            request.add = keep.intersection(&self.state.hidden_tools).cloned().collect();
            request.extras = Extras { add: SEARCH_TOOLS.to_vec(), needs: READ_TOOLS.to_vec() };
        }
        request.intercept = FILE_TOOLS.into_iter().chain([BASH]).filter(|name| keep.contains(*name)).collect();
        if source == PlanSource::Conversation {
            request.with_messages = FILE_TOOLS.to_vec();
        }
        request.keep = Some(keep);
        request.guard = Some(guard());
        request
    }

    pub fn on_tools_changed(&mut self, cx: &mut Context, ToolsChanged { all, hidden, added }: ToolsChanged) {
        self.tools.all = all;
        // The phase or the selection may have changed while this report was on its way.
        let is_outdated = match self.state.source() {
            None => self.tools.only.is_none() && (!hidden.is_empty() || !added.is_empty()),
            Some(source) => offered(source, &self.chosen_tools()).iter().any(|name| hidden.contains(name)),
        };
        let state = &mut self.state;
        let is_foreign = |name: &String| {
            ![SUBMIT, MARK_DONE].contains(&name.as_str()) && !self.tools.lent.contains_key(name.as_str())
        };
        for name in hidden.into_iter().filter(is_foreign) {
            if !state.added_tools.contains(&name) {
                state.hidden_tools.insert(name);
            }
        }
        for name in added.into_iter().filter(is_foreign) {
            if !state.hidden_tools.contains(&name) {
                state.added_tools.insert(name);
            }
        }
        if is_outdated {
            self.set_active_tools(cx, ToolSync::All);
        }
    }

    pub(super) fn select_tool(&mut self, cx: &mut Context, name: String, on: bool) {
        if on {
            self.tools.selected.insert(name.clone());
        } else {
            self.tools.selected.remove(&name);
        }
        cx.write_prefs(TOOLS_FILE, [(name, on.into())].into_iter().collect());
        self.set_active_tools(cx, ToolSync::All);
    }

    /// Returns what is wrong with its fields.
    pub(super) fn on_plan_prefs(&mut self, cx: &mut Context, prefs: &Prefs) -> Vec<String> {
        let choice = ToolChoice::from_prefs(prefs);
        self.tools.selected = choice.selected;
        self.set_active_tools(cx, if self.state.source().is_some() { ToolSync::All } else { ToolSync::Differences });
        choice.flaws.iter().map(ToString::to_string).collect()
    }
}
