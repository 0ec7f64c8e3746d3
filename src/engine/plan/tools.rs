//! Keeps the tools that pi offers the model in step with the plan's phase.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::checklist;
use crate::config::prefs::Prefs;
use crate::engine::{Effect, Engine, PrefsFile};
use crate::pi::protocol::{Question, Retooled, ToBridge, ToolSummary};
use crate::plan::Way;
use crate::plan::gate::{MARK_DONE, SAFE_TOOLS, SUBMIT, offered};

#[derive(Default)]
pub(super) struct Tools {
    pub(super) selected: BTreeSet<String>,
    pub(super) all: Vec<ToolSummary>,
    /// The probe's result, once it has been asked for and has come.
    pub(super) sandbox: Option<Option<Result<(), String>>>,
    /// Tool calls that wait for the probe.
    pub(super) held: Vec<(Question, String, Value)>,
}

impl Tools {
    /// The calls that wait here will not be answered, because the link to the bridge is gone.
    pub(super) fn unlink(&mut self) {
        self.held.clear();
    }
}

impl Engine {
    /// Why there is no sandbox, once that is known.
    pub fn sandbox(&self) -> Option<&Result<(), String>> {
        self.plan.tools.sandbox.as_ref()?.as_ref()
    }

    /// The tools that can be switched on for planning, and whether each is.
    pub fn optional_tools(&self) -> Vec<(&ToolSummary, bool)> {
        let always = [&SAFE_TOOLS[..], &checklist::tools::NAMES, &[SUBMIT, MARK_DONE]].concat();
        let optional = self.plan.tools.all.iter().filter(|tool| !always.contains(&&*tool.name));
        optional.map(|tool| (tool, self.plan.tools.selected.contains(&tool.name))).collect()
    }

    /// pi-suite's own tools that are safe while planning, and those that the user selected.
    pub(super) fn chosen_tools(&self) -> BTreeSet<String> {
        self.plan.tools.selected.iter().cloned().chain(checklist::tools::NAMES.map(str::to_owned)).collect()
    }

    /// Offers the model the tools of the phase. Only differences are sent, so another extension's changes stay.
    /// `anew` is for when the phase has changed, or pi has taken its tools from another branch.
    pub(super) fn retool(&mut self, anew: bool) {
        let state = &self.plan.state;
        let own = [(SUBMIT, state.way() == Some(Way::File)), (MARK_DONE, state.is_guided())];
        let own_tools =
            |wanted: bool| own.iter().filter(move |(_, on)| *on == wanted).map(|(name, _)| (*name).to_owned());
        let (keep, add, remove): (_, BTreeSet<String>, BTreeSet<String>) = match state.way() {
            Some(way) => {
                (Some(offered(way, &self.chosen_tools())), offered(way, &self.plan.tools.selected), BTreeSet::new())
            }
            None => (None, state.hidden_tools.clone(), state.added_tools.clone()),
        };
        let add = add.into_iter().filter(|_| anew).chain(own_tools(true)).collect();
        let remove = remove.into_iter().filter(|_| anew).chain(own_tools(false)).collect();
        if keep.is_some() && self.plan.tools.sandbox.is_none() {
            self.plan.tools.sandbox = Some(None);
            self.effects.push(Effect::ProbeSandbox);
        }
        self.record_plan();
        self.effects.push(Effect::Bridge(ToBridge::Retool { keep, add, remove }));
    }

    pub(in crate::engine) fn on_retooled(&mut self, Retooled { all, hidden, added }: Retooled) {
        self.plan.tools.all = all;
        let state = &mut self.plan.state;
        let is_foreign = |name: &String| ![SUBMIT, MARK_DONE].contains(&&**name);
        let changed = !hidden.is_empty() || !added.is_empty();
        for name in hidden.into_iter().filter(is_foreign) {
            state.hidden_tools.extend((!state.added_tools.contains(&name)).then_some(name));
        }
        for name in added.into_iter().filter(is_foreign) {
            state.added_tools.extend((!state.hidden_tools.contains(&name)).then_some(name));
        }
        // Planning has ended before this news came.
        if changed && state.way().is_none() {
            self.retool(true);
        }
    }

    pub(in crate::engine) fn select_tool(&mut self, name: String, on: bool) {
        if on {
            self.plan.tools.selected.insert(name.clone())
        } else {
            self.plan.tools.selected.remove(&name)
        };
        self.write_prefs(PrefsFile::PlanTools, [(name, on.into())].into_iter().collect());
        self.retool(true);
    }

    /// Returns what is wrong with its fields.
    pub(in crate::engine) fn on_plan_prefs(&mut self, prefs: &Prefs) -> Vec<String> {
        self.plan.tools.selected = prefs.iter().filter(|(_, on)| **on == true).map(|(name, _)| name.clone()).collect();
        self.retool(self.plan.state.way().is_some());
        prefs
            .iter()
            .filter(|(_, on)| !on.is_boolean())
            .map(|(name, _)| format!("{name:?} must be true or false"))
            .collect()
    }
}
