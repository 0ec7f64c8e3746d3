//! What the model is told besides the user's words, in a way that keeps the provider's prompt cache warm.
//!
//! Fixed guidance is a section of the system prompt. State that moves is a [`Topic`]. The topics that the model's
//! context lacks are appended to the turn as one hidden message, the briefing. Each briefing, and each tool result that
//! tells a topic, is stored with a fingerprint of what it told, so the session alone says what the model knows.

use std::collections::BTreeMap;

use serde_json::json;

use crate::pi::protocol::{Briefing, ToolOutcome};
use crate::pi::session::{Session, Told};
use crate::text::Digest;

/// The present state of one feature, in words for the model.
pub struct Topic {
    name: &'static str,
    text: String,
    fingerprint: Digest,
    is_blank: bool,
}

impl Topic {
    /// The model is told `text` unless that is the last thing that its context says under `name`.
    pub fn state(name: &'static str, text: String) -> Self {
        Self { name, fingerprint: Digest::of(&text), text, is_blank: false }
    }

    /// Something that has happened. Two events can have the same words, so `id` tells them apart.
    pub fn event(name: &'static str, text: String, id: &str) -> Self {
        Self { fingerprint: Digest::of(id), ..Self::state(name, text) }
    }

    /// A state such as "There is no checklist.", which is told only on a branch that has heard of the topic before.
    pub fn blank(name: &'static str, text: String) -> Self {
        Self { is_blank: true, ..Self::state(name, text) }
    }

    /// Puts lines that say how the state came about in front of it. They are no reason to tell it again.
    pub fn with_news(mut self, news: &[String]) -> Self {
        if !news.is_empty() {
            self.text = format!("{}\n{}", news.join("\n"), self.text);
        }
        self
    }

    /// Marks a tool's result as having told this state, so that no briefing repeats it. pi stores no mark with a refusal.
    pub fn told_by(&self, mut outcome: ToolOutcome) -> ToolOutcome {
        outcome.details["told"] = json!({ self.name: self.fingerprint });
        outcome
    }

    fn is_missing_from(&self, session: &Session) -> bool {
        match session.told(self.name) {
            Told::Never => !self.is_blank,
            Told::BeforeCompaction => true,
            Told::InContext(fingerprint) => *fingerprint != self.fingerprint,
        }
    }
}

/// The hidden message with those of `topics` that the model lacks, if it lacks any.
pub fn compose(topics: Vec<Topic>, session: &Session) -> Option<Briefing> {
    let mut texts = Vec::new();
    let mut told = BTreeMap::new();
    for topic in topics {
        if topic.is_missing_from(session) {
            texts.push(topic.text);
            told.insert(topic.name, topic.fingerprint);
        }
    }
    if texts.is_empty() {
        return None;
    }
    Some(Briefing {
        custom_type: Briefing::ENTRY,
        content: format!("{}\n{}\n</pi-suite>", Briefing::OPENING, texts.join("\n\n")),
        display: false,
        details: json!({ "v": 1, "told": told }),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pi::session::tests::Transcript;

    fn list(text: &str) -> Topic {
        Topic::state("list", text.to_owned())
    }

    /// Stores the briefing as pi would, and returns its text.
    fn brief(transcript: &mut Transcript, topics: Vec<Topic>) -> Option<String> {
        let briefing = compose(topics, &transcript.session())?;
        transcript.add("custom_message", json!(briefing));
        Some(briefing.content)
    }

    #[test]
    fn a_state_is_told_once_on_each_branch_and_again_after_a_compaction() {
        let mut transcript = Transcript::default();
        let start = transcript.answered("one");
        assert_eq!(brief(&mut transcript, vec![list("A")]).unwrap(), "<pi-suite>\nA\n</pi-suite>");
        assert_eq!(brief(&mut transcript, vec![list("A").with_news(&["Edited.".to_owned()])]), None);

        let both = vec![list("A"), Topic::state("steps", "S".to_owned())];
        assert_eq!(brief(&mut transcript, both).unwrap(), "<pi-suite>\nS\n</pi-suite>");
        assert!(brief(&mut transcript, vec![list("B")]).is_some());
        assert!(brief(&mut transcript, vec![list("A")]).is_some(), "only the last word counts");

        transcript.add("compaction", json!({}));
        assert!(brief(&mut transcript, vec![list("A")]).is_some());
        transcript.leaf = Some(start);
        transcript.user("two");
        assert!(brief(&mut transcript, vec![list("A")]).is_some());
    }

    #[test]
    fn a_tool_result_counts_and_a_blank_state_only_corrects_an_earlier_one() {
        let blank = || Topic::blank("list", "None.".to_owned());
        let mut transcript = Transcript::default();
        transcript.user("one");
        assert_eq!(brief(&mut transcript, vec![blank()]), None);

        let details = list("A").told_by(ToolOutcome::result("A")).details;
        transcript.add("message", json!({"message": {"role": "toolResult", "toolName": "any", "details": details}}));
        assert_eq!(brief(&mut transcript, vec![list("A")]), None);
        transcript.add("compaction", json!({}));
        assert!(brief(&mut transcript, vec![blank()]).is_some(), "the summary may still speak of the list");
        assert_eq!(brief(&mut transcript, vec![blank()]), None);
    }

    #[test]
    fn a_briefing_hides_neither_an_answer_nor_a_fruitless_try() {
        let mut transcript = Transcript::default();
        let before = transcript.answered("one");
        transcript.user("two");
        brief(&mut transcript, vec![list("A")]);
        transcript.assistant("error");
        let typed = Digest::of("two");
        assert_eq!(transcript.session().before_fruitless_try(None, &typed), Some(before.as_str().into()));

        let end = transcript.assistant("stop");
        let session = transcript.session();
        assert_eq!(session.answer_after(None, &typed).unwrap().end(), Some(end.as_str().into()));
        assert_eq!(session.exchanges().len(), 2);
    }
}
