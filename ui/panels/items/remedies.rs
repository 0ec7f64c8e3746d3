//! The keys that mend, drop, accept and restore an item. The run panel and the report both have them.

use crossterm::event::KeyCode;
use jiff::Timestamp;
use pi_suite::engine::Event;
use pi_suite::features::conductor::{ItemOrder, Remedy, RunOrders};
use pi_suite::features::remedies::RemedyAction;
use pi_suite::features::report::{ItemStatus, ReportedItem, Way, builders_in_words};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::panels::Request;
use crate::theme;
use crate::widgets::{self, Confirmation, Field, KeyTable, Typed};

#[derive(Default)]
pub struct Remedies {
    prompt: Option<Prompt>,
    /// The words that were last sent, and the number of their item. They come back if the run did not take them.
    last_words: Option<(usize, String)>,
}

struct Prompt {
    run: Timestamp,
    number: usize,
    wanted: Wanted,
}

enum Wanted {
    Words { lead: String, field: Box<Field> },
    Agreement(Confirmation<RemedyKey>, Remedy),
}

#[derive(Clone)]
pub enum RemedyKey {
    Begin(Way),
    Type(Typed),
    Submit,
    Cancel,
}

/// The item that the user has selected, among all of its run.
pub struct Selected<'a> {
    pub run: Timestamp,
    pub items: &'a [ReportedItem],
    pub item: &'a ReportedItem,
}

pub fn key_of(way: Way) -> char {
    match way {
        Way::Mend | Way::Answer => 't',
        Way::Accept => 'A',
        Way::Drop => 'd',
        Way::Restore => 'b',
        Way::Resume => 'c',
    }
}

fn is_asking(item: &ReportedItem) -> bool {
    item.set_aside_part().is_some_and(|part| part.status == ItemStatus::Blocked)
}

/// Adds the keys for this item. With none, it adds them all.
pub fn with_keys<A: Clone + 'static>(
    mut keys: KeyTable<A>,
    item: Option<&ReportedItem>,
    wrap: fn(RemedyKey) -> A,
) -> KeyTable<A> {
    let holds = |test: fn(&ReportedItem) -> bool| item.is_none_or(test);
    let mend = if item.is_some_and(is_asking) { "answer, the agent's question" } else { "mend, with your words" };
    for (way, label, applies) in [
        (Way::Mend, mend, true),
        (Way::Drop, "drop: revert it in a checked commit", holds(|item| item.status != ItemStatus::Dropped)),
        (Way::Accept, "accept, over the verifier's objection", holds(|item| item.set_aside_part().is_some())),
        (Way::Restore, "restore: bring its changes into your files", holds(|item| !item.restorable().is_empty())),
    ] {
        if applies {
            keys = keys.on(key_of(way), wrap(RemedyKey::Begin(way)), label);
        }
    }
    keys
}

pub fn drop_question(items: &[ReportedItem], item: &ReportedItem) -> String {
    let what = match item.status {
        ItemStatus::Done if item.commit.is_some() => "It is reverted in a checked commit, and unticked.",
        ItemStatus::Done => "It is reverted if the check passes without it, and unticked.",
        _ => "The run leaves it undone, and its changes are kept.",
    };
    let warnings: String = builders_in_words(items, item).iter().map(|warning| format!("\n{warning}.")).collect();
    format!("Drop {}? {what}{warnings}", item.name())
}

pub fn order(run: Timestamp, orders: Vec<ItemOrder>) -> Vec<Request> {
    vec![Request::Tell(Event::Remedy(RemedyAction::Order(RunOrders { run, orders })))]
}

impl Remedies {
    pub fn is_open(&self) -> bool {
        self.prompt.is_some()
    }

    pub fn prompt_keys(&self) -> Option<KeyTable<RemedyKey>> {
        use RemedyKey::*;
        Some(match &self.prompt.as_ref()?.wanted {
            Wanted::Words { .. } => {
                KeyTable::new().typing(Type).on(KeyCode::Enter, Submit, "send").new_line().cancel(Cancel, "cancel")
            }
            Wanted::Agreement(question, _) => question.keys(Cancel, "no"),
        })
    }

    pub fn act(&mut self, key: RemedyKey, selected: Option<Selected>) -> Vec<Request> {
        match (key, selected) {
            (RemedyKey::Begin(way), Some(selected)) => return self.begin(way, &selected),
            (RemedyKey::Type(typed), _) => {
                if let Some(Prompt { wanted: Wanted::Words { field, .. }, .. }) = &mut self.prompt {
                    field.enter(typed);
                }
            }
            (RemedyKey::Submit, _) => return self.submit(),
            (RemedyKey::Begin(_) | RemedyKey::Cancel, _) => self.prompt = None,
        }
        Vec::new()
    }

    fn begin(&mut self, way: Way, &Selected { run, items, item }: &Selected) -> Vec<Request> {
        let ask = |question: &str, label, remedy| {
            Wanted::Agreement(Confirmation::brief(question).answer('y', RemedyKey::Submit, label), remedy)
        };
        let wanted = match way {
            Way::Restore => return vec![Request::Tell(Event::Remedy(RemedyAction::Restore(Box::new(item.clone()))))],
            Way::Resume => return order(run, Vec::new()),
            Way::Drop => ask(&drop_question(items, item), "drop", Remedy::Drop),
            Way::Accept => {
                let question = format!("Accept {} as it is? It lands if the check passes.", item.name());
                ask(&question, "accept", Remedy::Accept)
            }
            Way::Mend | Way::Answer => {
                let lead = match item.set_aside_part().and_then(|part| part.reason.as_ref()) {
                    Some(question) if is_asking(item) => format!("Your answer for {}: {question}", item.name()),
                    _ => format!("What is the agent to do about {}?", item.name()),
                };
                Wanted::Words { lead, field: Box::new(Field::lines(self.words_not_taken(item))) }
            }
        };
        self.prompt = Some(Prompt { run, number: item.number, wanted });
        Vec::new()
    }

    fn words_not_taken(&self, item: &ReportedItem) -> &str {
        let Some((_, words)) = self.last_words.as_ref().filter(|(number, _)| *number == item.number) else { return "" };
        let mut parts = item.follow_ups.iter().map(|follow_up| &follow_up.item).chain([item]);
        if parts.any(|part| part.asked.contains(words)) { "" } else { words }
    }

    fn submit(&mut self) -> Vec<Request> {
        let Some(Prompt { run, number, wanted }) = self.prompt.take() else { return Vec::new() };
        let remedy = match wanted {
            Wanted::Agreement(_, remedy) => remedy,
            Wanted::Words { field, .. } => {
                let words = field.text().trim().to_owned();
                self.last_words = Some((number, words.clone()));
                Remedy::Mend(words)
            }
        };
        order(run, vec![ItemOrder { number, remedy }])
    }

    /// Draws the prompt at the bottom of `area`, if one is open. Returns the rest, and where the cursor goes.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> (Rect, Option<Position>) {
        match self.prompt.as_ref().map(|prompt| &prompt.wanted) {
            None => (area, None),
            Some(Wanted::Agreement(question, _)) => {
                (widgets::draw_footer(question.lines(area.width), area, buffer), None)
            }
            Some(Wanted::Words { lead, field }) => {
                let (above, typed) =
                    widgets::split_bottom(area, field.rows(area.width).min(area.height / 3 + 1).into());
                let lead = widgets::wrap(lead, area.width, "", theme::accent().bold());
                (widgets::draw_footer(lead, above, buffer), field.draw_prompted(">", typed, buffer))
            }
        }
    }

    pub fn unsaved(&self) -> Option<String> {
        match &self.prompt.as_ref()?.wanted {
            Wanted::Words { field, .. } => Some(field.text()).filter(|text| !text.is_empty()),
            Wanted::Agreement(..) => None,
        }
    }
}
