//! All features side by side. One that is built on others reaches them through this.

use super::Feature;
use super::agents::Agents;
use super::checklist::ChecklistFeature;
use super::conductor::Conducting;
use super::items::{Items, Serving};
use super::plan::Planner;
use super::report::Reports;
use super::review::Review;
use super::run::{Launcher, ManualSteps, Runs};
use super::timeline::Timeline;
use super::wal::Wal;
use super::workflow::Library;

/// Declares the struct of all features, and the lists through which the engine tells each of them what happens.
macro_rules! features {
    ($($field:ident: $feature:ty,)*) => {
        #[derive(Default)]
        pub struct Features {
            $(pub $field: $feature,)*
        }

        impl Features {
            pub fn all(&self) -> Vec<&dyn Feature> {
                vec![$(&self.$field),*]
            }

            pub fn all_mut(&mut self) -> Vec<&mut dyn Feature> {
                vec![$(&mut self.$field),*]
            }
        }
    };
}

// They hear of each event in this order.
features! {
    timeline: Timeline,
    checklist: ChecklistFeature,
    library: Library,
    launcher: Launcher,
    runs: Runs,
    manual_steps: ManualSteps,
    plan: Planner,
    conductor: Conducting,
    items: Items,
    serving: Serving,
    wal: Wal,
    reports: Reports,
    review: Review,
    agents: Agents,
}
