//! Why a run paused, and why a step was left out. A session stores each as its text, so these texts must not change.

use serde::{Deserialize, Serialize};

use crate::engine::queue::Loss;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(into = "String", from = "String")]
pub enum PauseReason {
    #[strum(to_string = "you interrupted pi")]
    Escape,
    #[strum(to_string = "you asked for it")]
    Asked,
    #[strum(to_string = "you moved in the conversation's tree")]
    Moved,
    #[strum(to_string = "plan mode was switched on")]
    Planning,
    #[strum(to_string = "pi or pi-suite ended, or left this conversation")]
    FoundActive,
    #[strum(to_string = "pi did not record the command")]
    CommandUnrecorded,
    /// Nothing is decided from these, such as a budget that is used up.
    #[strum(default)]
    Other(String),
}

impl PauseReason {
    /// The user knows of such a pause, and needs no alert.
    pub fn is_users_doing(&self) -> bool {
        matches!(self, Self::Escape | Self::Asked)
    }
}

impl From<Loss> for PauseReason {
    fn from(loss: Loss) -> Self {
        Self::Other(loss.to_string())
    }
}

impl From<String> for PauseReason {
    fn from(text: String) -> Self {
        Self::from(&*text)
    }
}

impl From<PauseReason> for String {
    fn from(reason: PauseReason) -> Self {
        reason.to_string()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(into = "String", from = "String")]
pub enum SkipReason {
    #[strum(to_string = "already answered")]
    AlreadyAnswered,
    #[strum(to_string = "by you")]
    ByUser,
    #[strum(to_string = "not reached")]
    NotReached,
    #[strum(to_string = "stopped")]
    Stopped,
    #[strum(to_string = "interrupted")]
    Interrupted,
    #[strum(to_string = "until passed")]
    UntilPassed,
    #[strum(to_string = "nothing changed")]
    RoundChangedNothing,
    #[strum(to_string = "no changes")]
    NoChanges,
    #[strum(to_string = "not a git repository")]
    OutsideGit,
    #[strum(to_string = "nothing has been answered yet")]
    NoAnchor,
    /// A newer pi-suite stored this.
    #[strum(default)]
    Other(String),
}

impl From<String> for SkipReason {
    fn from(text: String) -> Self {
        Self::from(&*text)
    }
}

impl From<SkipReason> for String {
    fn from(reason: SkipReason) -> Self {
        reason.to_string()
    }
}
