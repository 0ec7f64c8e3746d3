//! What the user and the model are told about a rewind.

use std::io;

use super::{OfferedFiles, RewindOffer};
use crate::checkpoint::{Method, Remark, RewindPlan, Scope};
use crate::diff::FilePath;
use crate::features::Topic;
use crate::features::timeline::{Span, SpanKind};
use crate::pi::session::{Kind, Session, Stop};
use crate::text;

/// How many files a message names.
const NAMED_FILES: usize = 20;
const FILES_ALONE: &str = "The user has rewound the project's files to an earlier state, and not this conversation. \
                           Changes that you made above may be gone: read files again before you rely on them.";
const CONVERSATION_ALONE: &str = "The user has rewound this conversation, and not the project's files. They may hold \
                                  changes that you do not see above: read files again before you rely on them.";
const BOTH: &str = "The user has rewound this conversation and the project's files, but not everything went back.";

impl RewindOffer {
    /// The sentences above the list of files.
    pub fn heading(&self) -> Vec<String> {
        match self {
            Self::CutOff(rewind) => vec![
                format!("The rewind {} was cut off.", text::preview(&rewind.about, 200)),
                "Some files may have gone back already. Your edits since then stay either way.".to_owned(),
            ],
            Self::New { turn, method, files } => {
                let what = if matches!(turn.kind(), SpanKind::Rewind { .. }) { "the rewind " } else { "" };
                let mut lines = vec![format!("Go back to before {what}“{}”", text::preview(&turn.about, 120))];
                match files {
                    OfferedFiles::None(why) => lines.push(format!("Only the conversation can go back. {why}")),
                    OfferedFiles::Listed(preview) => lines.extend(preview.remarks.iter().map(Remark::to_string)),
                }
                if *method == Method::Snapshot {
                    lines.push("This is the exact snapshot: your own edits since then go back too.".to_owned());
                }
                lines
            }
        }
    }
}

pub fn offer_without_panel(offer: &RewindOffer) -> String {
    let mut lines = offer.heading();
    if let RewindOffer::New { files: OfferedFiles::Listed(preview), .. } = offer {
        lines.extend(at_most(preview.files.iter().map(|file| file.describe(file.reason.is_none()))));
    }
    lines.push(match offer {
        RewindOffer::New { .. } => "To go ahead, add --yes.".to_owned(),
        RewindOffer::CutOff(_) => "Finish it with /rewind --yes, or undo it with /rewind undo --yes.".to_owned(),
    });
    lines.join("\n")
}

fn at_most(lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = lines.len().saturating_sub(NAMED_FILES);
    lines.take(NAMED_FILES).chain((more > 0).then(|| format!("and {more} more")))
}

pub fn what_stayed(plan: &RewindPlan) -> Vec<String> {
    let files = plan.left_alone.iter().map(|(path, reason)| format!("left alone: {path} ({reason})"));
    at_most(files).chain(plan.remarks.iter().map(Remark::to_string)).collect()
}

pub fn success(plan: Option<&RewindPlan>) -> String {
    let Some(plan) = plan else { return "Rewound. The files stay as they are.".to_owned() };
    let mut headline = format!("Rewound. {} put back.", text::count(plan.tally.files, "file"));
    if plan.unstaged > 0 {
        headline += &format!(" What is staged went back for {} more.", plan.unstaged);
    }
    [vec![headline], what_stayed(plan)].concat().join("\n")
}

pub fn failed_writes(failed: &[(FilePath, io::Error)]) -> String {
    let files = at_most(failed.iter().map(|(path, error)| format!("{path}: {error}")));
    format!("{} could not be written:\n{}", text::count(failed.len(), "file"), files.collect::<Vec<_>>().join("\n"))
}

/// There is no news if the files and the conversation went back together and whole.
pub fn news_for_model(scope: Scope, plan: Option<&RewindPlan>) -> Option<String> {
    let stayed = plan.map(what_stayed).unwrap_or_default();
    let headline = match scope {
        Scope::Files => FILES_ALONE,
        Scope::Conversation => CONVERSATION_ALONE,
        Scope::Both if stayed.is_empty() => return None,
        Scope::Both => BOTH,
    };
    Some([vec![headline.to_owned()], stayed].concat().join("\n"))
}

/// What the model should know of the rewinds since it last answered on this branch.
pub fn topic(session: &Session) -> Option<Topic> {
    let branch = session.branch();
    let answered =
        branch.iter().rposition(|entry| matches!(entry.kind, Kind::Assistant(Stop::Finished | Stop::ToolUse)));
    let mut latest = None;
    let mut news = Vec::new();
    for entry in &branch[answered.unwrap_or(0)..] {
        if let Some(text) = Span::stored_in(entry).and_then(|span| span.news) {
            latest = Some(&entry.id);
            news.push(text);
        }
    }
    news.dedup();
    Some(Topic::event("rewind", news.join("\n\n"), &latest?.to_string()))
}
