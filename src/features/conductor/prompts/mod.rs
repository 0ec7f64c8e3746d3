//! What the agent is told about an item.

pub mod commit;
pub mod diff;
pub mod tools;
pub mod verifier;

use std::path::{Path, PathBuf};

use self::tools::REPORT_TOOL;
use super::item::Attempt;
use super::listing::Listing;
use super::{Item, ItemKind, ItemState, PlanRun};
use crate::features::workflow::VerifierChoice;
use crate::text;

/// No more of a plan than this is quoted. The agent reads what else it needs from its file.
const QUOTED_PLAN_BYTES: usize = 60_000;
/// A prompt tells of the latest items in no more than this. No cache has that part, so each item pays for it anew.
const TOLD_BYTES: usize = 2000;
const TITLE_CHARS: usize = 80;
const SUMMARY_CHARS: usize = 300;

pub const NO_REPORT: &str = "Your turn ended without a call to plan_item_report. Nobody is here to answer a question, \
                             so decide for yourself, or report that the item is blocked.";

pub const NOTHING_CHANGED: &str = "You reported done, and no file has changed. Implement the item. If the project has \
                                   all of it already, report blocked and say where, and the user will decide.";

pub const WAS_REFUSED: &str = "The provider refused to go on with the last try's conversation, so this is a new one.";

pub const AFTER_HOOK: &str = "\n\nDo not bypass or change a hook. If it objects to the commit's message, give a `subject` \
                              that it accepts.";

const BESIDE_OTHERS: &str = "Other agents do other items at the same time, each in its own copy. Keep to your item. If you \
                             need a port, choose it by the number in the variable PI_SUITE_JOB, which is yours alone.";

const IS_RED: &str = "The project's check fails already, before your item, and the user expects that. Your item is done \
                      only once the check passes, so run it first and see why it fails.";

/// The agent reads this before its first try, and again after each failure.
const RULES: &str = "\
- Do not make a check pass by weakening it. Deleting, skipping or loosening a test does that, and so does changing what \
is run: a test's configuration is a test, and so are snapshots, `conftest.py`, and the script or recipe behind the check. \
Change an expectation only where the item asks for it. Adding tests is welcome.
- If you cannot finish, or need an answer, report `blocked` with your question. That is how to ask, and the user reads it \
in the morning. Giving up is better than weakening a check.
- Your summary becomes the body of the commit and a line of the user's report, and later items are told it. So it \
describes the whole item, and not only your latest fix. What you have assumed or doubt goes into `decisions`.";

/// The text of an item, or what stands for it in the review of the whole.
fn text_of<'a>(listing: &'a Listing, item: &'a Item) -> &'a str {
    listing.find(&item.id).map_or(&item.title, |entry| &entry.text)
}

/// All that an agent with a fresh context needs for an item. `earlier_work` is the diff of an attempt that was set aside,
/// or else of the item that is to be mended.
pub fn briefing(run: &PlanRun, listing: &Listing, item: &Item, earlier_work: Option<&str>) -> String {
    let speaker = item.lead_at_work().map_or(item, |lead| &run.items[lead]);
    let mut parts = vec![match item.kind {
        ItemKind::Planned => {
            format!("Implement this item of the plan, and no other:\n\n<item>\n{}\n</item>", text_of(listing, speaker))
        }
        ItemKind::WholeReview => "This plan has been implemented item by item, and then reviewed.".to_owned(),
        ItemKind::Mend(followed) | ItemKind::Drop(followed) => {
            format!("{}\n\n<item>\n{}\n</item>", task_of_follow_up(item), text_of(listing, &run.items[followed]))
        }
    }];
    parts.extend(shared_commit(run, item));
    parts.extend(item.hint.clone());
    let whose = if item.work.is_empty() { "The item's own changes are" } else { "That attempt's changes are not" };
    parts.extend(earlier_work.map(|diff| format!("{whose} in your files. {diff}")));
    let has_own_changes = |attempt: &Attempt| attempt.has_changes() && attempt.leads_done == 0;
    if !item.setbacks.is_empty() || item.attempt.as_ref().is_some_and(has_own_changes) {
        parts.push("Work on it has begun. What was done so far is in the files, so go on from there.".to_owned());
    }
    if !item.setbacks.is_empty() {
        parts.push(format!("Why the tries before this one failed:\n- {}", item.setbacks.join("\n- ")));
    }
    parts.extend((item.evidence.failed_before && run.plan().check.is_some()).then(|| IS_RED.to_owned()));
    parts.extend(specifications(run));
    parts.extend(users_notes(run));
    parts.extend(earlier_items(run));
    let place = match run.project.top {
        Some(_) => {
            "You work unattended in a private copy of the project. Only its files count, apart from the ignored ones, so \
             declare any package that you install."
        }
        None => "You work unattended. Changes that you find are not yours to undo.",
    };
    if run.plan().jobs() > 1 {
        parts.push(BESIDE_OTHERS.to_owned());
    }
    parts.push(format!("{place} Do not tick or edit the plan, and do not commit.\n\n{RULES}"));
    parts.push(format!("End by calling {REPORT_TOOL}.{}", what_follows(run, item)));
    parts.join("\n\n")
}

/// The agent and the verifier are both told this.
fn task_of_follow_up(item: &Item) -> &'static str {
    match item.kind {
        ItemKind::Drop(_) => {
            "The user wants the following item of the plan taken out again, with its tests. pi-suite has reverted its \
             changes, and that conflicts with later work. The task is to remove what the item brought, and to keep all else."
        }
        _ if item.asked.is_empty() => {
            "The following item of the plan has been done, and the user wants it looked at again. The task is to find \
             what is missing from it or wrong with it, and to mend only that."
        }
        _ => {
            "The following item of the plan has been done. The user has read the result, and wants it mended. The task \
             is to do all that they say, and no more. Where that differs from the item, their words hold."
        }
    }
}

/// A model reads this only if work that the user has accepted conflicts with what has landed since.
pub fn accepted(item: &Item) -> String {
    let why =
        item.state.reason().map(|why| format!(" It had been set aside for this reason: {why}")).unwrap_or_default();
    format!(
        "The user has read the work on this item and has accepted it as it is. So all that counts now is that merging \
         it loses nothing of either side.{why}"
    )
}

/// What an item must know if it shares its check and its commit with others.
fn shared_commit(run: &PlanRun, item: &Item) -> Option<String> {
    let leads = run.leads_of(item);
    let summary = |lead: &&Item| {
        let told = lead.report.as_ref().map_or("", |report| &report.summary);
        format!("- {}: {}", text::preview(&lead.title, TITLE_CHARS), text::preview(told, SUMMARY_CHARS))
    };
    let done: Vec<String> = leads.iter().take(item.attempt.as_ref()?.leads_done).map(summary).collect();
    let mut told = Vec::new();
    if !done.is_empty() {
        told.push(format!("The work of these items is in the files, and is not committed yet:\n{}", done.join("\n")));
    }
    if item.lead_at_work().is_some() {
        let last = text::preview(&item.title, TITLE_CHARS);
        told.push(format!("New tests may fail for now. No check is run until this later item is done: {last}"));
    } else if !leads.is_empty() {
        told.push("They share one check and one commit with your item. Make their tests pass as they are.".to_owned());
    }
    (!told.is_empty()).then(|| told.join("\n\n"))
}

fn what_follows(run: &PlanRun, item: &Item) -> String {
    if item.lead_at_work().is_some() {
        return String::new();
    }
    let runs_check = run.plan().check.as_ref().map(|check| check.action.text());
    let own_check = item.evidence.own_check.as_ref().map(|own| own.command.as_str());
    let commands: Vec<&str> = runs_check.into_iter().chain(own_check).collect();
    let mut told = String::new();
    if !commands.is_empty() {
        told += &format!(
            " pi-suite then ends whatever you have left running, and checks the files itself:\n\n{}\n\nIf you have touched \
             tests, it also runs them as they were.",
            text::fenced("", &commands.join("\n"))
        );
    }
    if run.plan().verifier != VerifierChoice::Off {
        told += " Last, a verifier compares your changes with every part of the item.";
    }
    told
}

fn specifications(run: &PlanRun) -> Option<String> {
    let shown = |path: &PathBuf| {
        let top = run.project.top.as_ref().unwrap_or(&run.project.folder);
        // A workspace may have another path than the project, so a file of the project is named from its folder.
        let up: PathBuf = run.project.folder.strip_prefix(top).into_iter().flatten().map(|_| "..").collect();
        let below = path.strip_prefix(&run.project.folder).map(Path::to_owned);
        let path = below.or_else(|_| path.strip_prefix(top).map(|from_top| up.join(from_top))).unwrap_or(path.clone());
        format!("- {}", text::spelt_out(&path.to_string_lossy()))
    };
    let lines: Vec<String> = run.plan().specifications.iter().map(shown).collect();
    let opening = "These specifications lie beside the plan. Read the parts that bear on this item:";
    (!lines.is_empty()).then(|| format!("{opening}\n{}", lines.join("\n")))
}

fn users_notes(run: &PlanRun) -> Option<String> {
    let notes = &run.plan().notes;
    (!notes.is_empty()).then(|| format!("The user's notes on the plan:\n\n{notes}"))
}

/// The plan for the system prompt. It has no ticks, so it stays the same until the user edits it.
pub fn whole_plan(run: &PlanRun, listing: &Listing) -> String {
    let whole = listing.without_ticks();
    let (whole, most) = (whole.trim(), run.overall.quotable(QUOTED_PLAN_BYTES));
    let (opening, quoted) = if whole.len() <= most {
        ("This is the whole plan", whole)
    } else {
        let start = &whole[..whole.floor_char_boundary(most)];
        ("The plan is long, and this is its beginning", start.rsplit_once('\n').map_or(start, |(lines, _)| lines))
    };
    let file = run.plan_copy().map(|path| format!(" All of it, with the ticks, is in {}.", path.display()));
    format!(
        "{opening}, for reference. It does not show which items are finished.{}\n\n{quoted}",
        file.unwrap_or_default()
    )
}

fn earlier_items(run: &PlanRun) -> Option<String> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    for line in run.items.iter().rev().filter_map(outcome) {
        bytes += line.len();
        if bytes > TOLD_BYTES {
            break;
        }
        lines.push(line);
    }
    lines.reverse();
    (!lines.is_empty()).then(|| format!("How the latest items went:\n{}", lines.join("\n")))
}

fn outcome(item: &Item) -> Option<String> {
    let told = match &item.state {
        _ if item.is_follow_up() => return None,
        ItemState::Dropped => "The user has dropped it, so it is not in the files.".to_owned(),
        ItemState::Done => format!("Done. {}", item.report.as_ref().map_or("", |report| &report.summary)),
        state if state.is_set_aside() => {
            format!("Not done, and its changes were set aside. {}", state.reason().unwrap_or_default())
        }
        _ => return None,
    };
    Some(format!("- {}: {}", text::preview(&item.title, TITLE_CHARS), text::preview(&told, SUMMARY_CHARS)))
}

/// `problem` says what went wrong with the try before, and `number` counts from 1.
pub fn next_try(problem: &str, number: u8, most: u8) -> String {
    format!("{problem}\n\nThe item is not done yet. Finish it, and call {REPORT_TOOL}. This is try {number} of {most}.")
}

/// By now, the briefing may be far back in the agent's context.
pub fn with_rules(problem: &str) -> String {
    format!("{problem}\n\nThe same rules hold:\n\n{RULES}")
}

/// The verifier has found the item unmet for this reason.
pub fn finding(reason: &str) -> String {
    format!(
        "A verifier has compared your changes with the item, and does not accept them:\n\n{}\n\nIf it is right, mend that. \
         If it is wrong, change nothing and say why in `decisions`. It reads your answer.",
        text::fenced("", reason)
    )
}

/// The files have something that no commit may have, or can have.
pub fn objections(objections: &[String]) -> String {
    format!("Your changes cannot be taken as they are:\n- {}", objections.join("\n- "))
}

/// The branch has moved, and the item's changes have been merged onto it with conflicts in these files.
pub fn conflicts(files: &[String]) -> String {
    format!(
        "Others have committed meanwhile, and your changes have been merged with theirs. These files have conflicts:\n- {}\n\n\
         Resolve them so that both sides' intent is kept, remove the markers, and call {REPORT_TOOL}.",
        files.join("\n- ")
    )
}

/// The item's changes have been merged with others' without a conflict, and the check has failed on the result.
pub fn red_together(run: &PlanRun, failure: &str) -> String {
    let opening =
        "Others' work has landed meanwhile, and your changes have been merged with it. Your files have both now.";
    let closing = format!("Make the two work together, without undoing theirs, and call {REPORT_TOOL}.");
    let parts = [Some(opening.to_owned()), earlier_items(run), Some(failure.to_owned()), Some(closing)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// A review that has no context of its item goes back to the answer to this between its rounds.
pub fn before_review(run: &PlanRun, item: &Item) -> String {
    let opening = match item.kind {
        ItemKind::Planned | ItemKind::Mend(_) | ItemKind::Drop(_) => {
            format!("The uncommitted changes implement one item of a plan, and a review follows: {}", item.title)
        }
        ItemKind::WholeReview if run.plan().commits => {
            "This plan has been implemented item by item, and a review follows. Each item is one of the latest commits."
                .to_owned()
        }
        ItemKind::WholeReview => "This plan has been implemented item by item, and a review follows. Its changes are \
                                  in the latest commit, with whatever else the user had not committed."
            .to_owned(),
    };
    let closing = "Read the code that it led to. Change nothing yet.".to_owned();
    let parts = [Some(opening), earlier_items(run), Some(closing)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
