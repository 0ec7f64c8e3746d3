//! What the user must agree to before a run starts. A yes holds for exactly the words that were shown.

use serde::{Deserialize, Serialize};

use crate::config::trust::Subject;
use crate::features::workflow::named::NamedWorkflow;

#[derive(Debug, Clone, PartialEq)]
pub struct Consent {
    pub title: String,
    /// All that the user agrees to.
    pub text: String,
    /// What a yes does, for the line of keys.
    pub answers: &'static [(&'static str, &'static str)],
    /// How to agree where nobody can be asked.
    pub hint: &'static str,
    /// A yes in a conversation is remembered for this.
    pub subject: Option<Subject>,
}

impl Consent {
    /// Returns `None` if the user has agreed to the file as it is.
    pub fn to_workflow(workflow: &NamedWorkflow) -> Option<Self> {
        (!workflow.is_trusted).then(|| Self::to_any_workflow(workflow))
    }

    pub(super) fn to_any_workflow(workflow: &NamedWorkflow) -> Self {
        Self {
            title: format!("Trust the workflow {}?", workflow.name),
            text: workflow.consent_text(),
            answers: &[("y", "agree, and run")],
            hint: "To agree for this run, add --yes.",
            subject: Some(workflow.subject.clone()),
        }
    }
}

/// What the user has agreed to for one run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Agreed {
    /// They have said `--yes`.
    Everything,
    /// They have said yes to the consents with these texts.
    Shown(Vec<String>),
}

impl Default for Agreed {
    fn default() -> Self {
        Self::Shown(Vec::new())
    }
}

impl Agreed {
    pub fn by_flag(said_yes: bool) -> Self {
        if said_yes { Self::Everything } else { Self::default() }
    }

    pub fn add(&mut self, consent: &Consent) {
        if let Self::Shown(texts) = self {
            texts.push(consent.text.clone());
        }
    }

    /// Returns those of `needs` that the user has yet to agree to.
    pub fn lacks(&self, needs: impl IntoIterator<Item = Consent>) -> Vec<Consent> {
        match self {
            Self::Everything => Vec::new(),
            Self::Shown(texts) => needs.into_iter().filter(|need| !texts.contains(&need.text)).collect(),
        }
    }
}
