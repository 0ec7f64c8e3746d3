//! A plan's items in a conversation: the form and the commands by which the user hands them over, and what a worker
//! does for its conductor.

pub mod commands;
pub mod confined;
pub mod io;
pub mod serving;
pub mod setup;
#[cfg(test)]
mod tests;

pub use self::commands::{Draft, ItemAction, act};
pub use self::serving::Serving;
use crate::config::prefs::Prefs;
use crate::engine::queue::Owner;
use crate::features::{Context, Feature, Opening};

const FORM: Owner = Owner("the form for a plan");

#[derive(Default)]
pub struct Items {
    draft: Option<Draft>,
    /// The user's last choices, by the project's folder.
    remembered: Prefs,
}

impl Feature for Items {
    fn on_opened(&mut self, cx: &mut Context, opening: &Opening) {
        if *opening == Opening::Anew {
            self.draft = None;
            cx.abandon(FORM);
        }
    }
}
