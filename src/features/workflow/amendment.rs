//! What the user can change about a run as they start it or resume it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Budget, Program, Source};

/// What it leaves out stays as the program has it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub budget: Budget,
    pub fallback_models: Vec<String>,
    /// A plan's check is expected to fail before its first item.
    pub allows_red: bool,
    /// How many of a plan's items may be at work at once.
    pub jobs: Option<u8>,
}

impl Amendment {
    pub fn is_only_for_plans(&self) -> bool {
        self.allows_red || self.jobs.is_some()
    }

    pub fn sets_budget(&self) -> bool {
        self.budget != Budget::default()
    }
}

impl Program {
    pub fn amend(&mut self, amendment: &Amendment) {
        let (Budget { tokens, cost, minutes }, own) = (amendment.budget, self.budget);
        self.budget =
            Budget { tokens: tokens.or(own.tokens), cost: cost.or(own.cost), minutes: minutes.or(own.minutes) };
        if !amendment.fallback_models.is_empty() {
            self.fallback_models.clone_from(&amendment.fallback_models);
        }
        if let Source::Items(plan) = &mut self.source {
            let plan = Arc::make_mut(plan);
            plan.allows_red |= amendment.allows_red;
            plan.jobs = amendment.jobs.or(plan.jobs);
        }
    }
}
