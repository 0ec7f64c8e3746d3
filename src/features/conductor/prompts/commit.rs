//! The message of an item's commit.

use crate::features::conductor::{Item, ItemKind, PlanRun};
use crate::text;

const SUBJECT_CHARACTERS: usize = 120;

fn title_of(item: &Item) -> String {
    text::preview(&item.title.replace("**", ""), SUBJECT_CHARACTERS)
}

/// The item's title is the subject, unless the agent has proposed one.
fn subject_of(item: &Item) -> String {
    let subject = match (&item.subject, item.kind) {
        (Some(subject), _) => text::preview(subject, SUBJECT_CHARACTERS),
        (None, ItemKind::Mend(_)) => format!("Mend \"{}\"", title_of(item)),
        (None, _) => title_of(item),
    };
    if subject.is_empty() { "Do an item of the plan".to_owned() } else { subject }
}

/// The body names each item that the subject does not.
pub fn message(run: &PlanRun, item: &Item) -> String {
    if let ItemKind::Drop(dropped) = item.kind {
        // Tools that judge messages or write changelogs know a revert by the words that git itself uses.
        let landed = run.landed_for(dropped);
        let commits = landed.iter().filter_map(|item| item.landed.as_ref()?.commit.as_ref());
        let body: String = commits.map(|commit| format!("This reverts commit {commit}.\n")).collect();
        return format!("Revert \"{}\"\n\n{body}Plan item: {}", subject_of(landed[0]), title_of(item));
    }
    let leads = run.leads_of(item);
    let mut paragraphs = vec![subject_of(item)];
    paragraphs.extend(leads.iter().chain([&item]).filter_map(|item| Some(item.report.as_ref()?.summary.clone())));
    let named = leads.into_iter().chain(item.subject.as_ref().map(|_| item));
    paragraphs.push(named.map(|item| format!("Plan item: {}", title_of(item))).collect::<Vec<_>>().join("\n"));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}
