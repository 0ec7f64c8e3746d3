//! What the model is told besides the user's words, in a way that keeps the provider's prompt cache warm.
//!
//! Fixed guidance is a section of the system prompt. State that moves is a [`Topic`]. The topics that the model's
//! context lacks are appended to the turn as one hidden message, the briefing. Each briefing, and each tool result that
//! tells a topic, is stored with a fingerprint of what it told, so the session alone says what the model knows.

use std::collections::BTreeMap;

use serde_json::json;

use super::Engine;
use crate::pi::protocol::{Briefing, Question, Reply, ToolOutcome};
use crate::pi::session::{Session, Told};
use crate::text::Digest;
use crate::timeline::Span;

/// The present state of one feature, in words for the model.
pub(super) struct Topic {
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
fn compose(topics: Vec<Topic>, session: &Session) -> Option<Briefing> {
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

impl Engine {
    /// Answers the bridge at the start of a turn. `tools` are the active ones.
    pub(super) fn brief_at_prompt(&mut self, id: Question, tools: &[String]) {
        let sections = self.sections(tools);
        let briefing = compose(self.topics(tools), &self.session);
        self.reply(id, Reply::Prompt { sections, briefing });
    }

    /// Answers the bridge after a compaction in the middle of a turn.
    pub(super) fn brief_after_compaction(&mut self, id: Question, tools: &[String]) {
        let briefing = compose(self.topics(tools), &self.session);
        self.reply(id, Reply::Briefing(briefing));
    }

    /// Each feature's part of the system prompt. It may change only when the user changes a mode or a setting.
    fn sections(&mut self, tools: &[String]) -> BTreeMap<&'static str, String> {
        let sections = [("checklist", self.checklist_section(tools)), ("plan", self.plan_section())];
        sections.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
    }

    /// Each feature's moving state.
    fn topics(&mut self, tools: &[String]) -> Vec<Topic> {
        let topics = [self.rewind_topic(), self.checklist_topic(tools), Some(self.plan_topic())];
        topics.into_iter().flatten().collect()
    }

    /// Two rewinds can have the same words, so the fingerprint is that of the entry which stores the latest.
    fn rewind_topic(&self) -> Option<Topic> {
        let text = self.rewind_section()?;
        let mut newest_first = self.session.entries().iter().rev();
        let latest = newest_first.find(|entry| Span::stored_in(entry).is_some_and(|span| span.news.is_some()))?;
        Some(Topic { fingerprint: Digest::of(latest.id.to_string()), ..Topic::state("rewind", text) })
    }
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
