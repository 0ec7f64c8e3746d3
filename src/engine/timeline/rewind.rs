//! `/rewind`: shows what going back would do, and then does exactly that.

use super::{After, CheckpointDone, CheckpointJob};
use crate::engine::commands::Refusal;
use crate::engine::{Ask, Engine, Then};
use crate::pi::protocol::{Done, Level, Ticket, ToBridge};
use crate::text;
use crate::timeline::{self, CheckpointId, Deed, Fate, Restoration, Span, Tally, Turn};
use crate::workflow::{Number, Run};

/// How many files the question names, and how many the report afterwards does.
const ASKED_FILES: usize = 2000;
const REPORTED_FILES: usize = 20;
const FILES_ALONE: &str = "The user has rewound the project's files to an earlier state, and not this conversation. \
                           Changes that you made above may be gone: read files again before you rely on them.";
const CONVERSATION_ALONE: &str = "The user has rewound this conversation, and not the project's files. They may hold \
                                  changes that you do not see above: read files again before you rely on them.";

#[derive(Debug, Clone)]
pub struct Rewind {
    turn: Box<Turn>,
    /// What the user was shown.
    shown: Option<Restoration>,
    /// Files and conversation, once the user has chosen.
    scope: Option<(bool, bool)>,
    /// The rewind's own row, once it has begun.
    span: Option<Box<Span>>,
}

impl Rewind {
    fn target(&self) -> Option<CheckpointId> {
        self.turn.span.as_ref()?.before.clone()
    }
}

pub fn command(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    let mut words: Vec<&str> = args.split_whitespace().collect();
    let agreed = words.extract_if(.., |word| *word == "--yes").count() > 0;
    let mut turns = timeline::turns(&engine.session).into_iter();
    let turn = match words[..] {
        ["undo"] => {
            turns.rfind(|turn| matches!(turn.deed(), Deed::Rewind { .. })).ok_or("Nothing has been rewound.")?
        }
        [] | [_] => {
            let Number(back) = words.first().map_or(Ok(Number(1)), |word| word.parse()).map_err(Refusal::Usage)?;
            let standing = turns.clone().filter(|turn| turn.number.is_some()).count();
            let turn = turns.find(|turn| turn.number == Some(back as usize));
            turn.ok_or_else(|| {
                format!(
                    "There is no turn {back} to go back to: the conversation has {}.",
                    text::count(standing, "turn")
                )
            })?
        }
        _ => return Err(Refusal::unknown(args)),
    };
    engine.rewind_to(turn, agreed.then_some((true, true)))
}

fn at_most(most: usize, lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = lines.len().saturating_sub(most);
    lines.take(most).chain((more > 0).then(|| format!("and {more} more")))
}

fn describe(restoration: &Restoration, done: bool) -> Vec<String> {
    let verb = |fate| match fate {
        Fate::Created => "bring back",
        Fate::Changed => "change    ",
        Fate::Deleted => "delete    ",
    };
    let (changes, most) = if done { (&[][..], REPORTED_FILES) } else { (&restoration.changes[..], ASKED_FILES) };
    let files = changes
        .iter()
        .map(|file| format!("{} {} +{} -{}", verb(file.fate), text::spelt_out(&file.path), file.added, file.removed));
    let alone =
        restoration.left_alone.iter().map(|(path, why)| format!("left alone: {} ({why})", text::spelt_out(path)));
    let head = restoration
        .head_moved
        .then(|| "HEAD has moved since then. Commits, branches and the index stay as they are.".to_owned());
    head.into_iter().chain(at_most(most, files)).chain(at_most(most, alone)).collect()
}

impl Engine {
    /// With no scope, the user is asked.
    pub(in crate::engine) fn rewind_to(&mut self, turn: Turn, scope: Option<(bool, bool)>) -> Result<(), Refusal> {
        self.pursue(Rewind { turn: Box::new(turn), shown: None, scope, span: None })
    }

    /// `answer` is the key that the user pressed.
    pub(in crate::engine) fn confirm_rewind(&mut self, rewind: Rewind, answer: char) -> Result<(), Refusal> {
        self.pursue(Rewind { scope: Some((answer != 'c' && rewind.shown.is_some(), answer != 'f')), ..rewind })
    }

    fn refuse_while_working(&self) -> Result<(), Refusal> {
        self.require_pi()?;
        let rewinding = self.timeline.moving.is_some()
            || self.timeline.jobs.values().any(|after| matches!(after, After::Rewind(_)));
        match self.timeline.turn.is_some()
            || self.run().is_some_and(Run::is_active)
            || self.running_command().is_some()
            || rewinding
        {
            true => {
                Err("Nothing is rewound while a turn, a command or a workflow runs. Let it end, or stop it.".into())
            }
            false => Ok(()),
        }
    }

    /// Looks at the files as they are now, before asking and again before acting.
    fn pursue(&mut self, rewind: Rewind) -> Result<(), Refusal> {
        self.refuse_while_working()?;
        match (rewind.target(), rewind.scope) {
            (Some(target), None | Some((true, _))) => {
                self.checkpoint_job(CheckpointJob::Preview(target), After::Rewind(rewind))
            }
            (None, None) => self
                .ask_rewind(rewind, Err(self.timeline.absence.clone().unwrap_or("It has no checkpoint.".to_owned())))?,
            (None, Some((true, _))) => {
                return Err("That turn has no checkpoint, so its files cannot be rewound.".into());
            }
            (_, Some((false, _))) => {
                let span = self.begin_rewind(&rewind, None);
                self.rewind_conversation(&rewind, &span, "The files stay as they are.".to_owned());
            }
        }
        Ok(())
    }

    fn ask_rewind(&mut self, rewind: Rewind, files: Result<Restoration, String>) -> Result<(), Refusal> {
        let what = if matches!(rewind.turn.deed(), Deed::Rewind { .. }) { "the rewind " } else { "" };
        let mut lines = vec![format!("Go back to before {what}“{}”\n", text::preview(&rewind.turn.about, 200))];
        match &files {
            Ok(restoration) if restoration.changes.is_empty() => lines.push("No file will change.".to_owned()),
            Ok(restoration) => lines.push(format!(
                "{} will change. /rewind undo takes that back.",
                text::count(restoration.changes.len(), "file")
            )),
            Err(why) => lines.push(format!("Only the conversation can go back. {why}")),
        }
        lines.extend(files.iter().flat_map(|restoration| describe(restoration, false)));
        let answers: &[_] = if files.is_ok() {
            &[("y", "both"), ("f", "files only"), ("c", "conversation only")]
        } else {
            &[("y", "rewind")]
        };
        let then = Then::Rewind(Rewind { shown: files.ok(), scope: None, ..rewind });
        self.ask(Ask { title: "Rewind?".to_owned(), text: lines.join("\n"), answers, then }, "To go ahead, add --yes.")
    }

    /// Stores the way back before anything is changed.
    fn begin_rewind(&mut self, rewind: &Rewind, now: Option<CheckpointId>) -> Span {
        let (files, conversation) = rewind.scope.unwrap_or_default();
        let deed = Deed::Rewind { to: rewind.turn.key.clone(), files, conversation };
        let mut span = Span::begin(self.ticket().0, deed, None, &self.session, self.now);
        span.before = now;
        self.append(timeline::ENTRY, &span);
        span
    }

    pub(super) fn on_rewind_job(
        &mut self,
        mut rewind: Rewind,
        done: Result<CheckpointDone, String>,
    ) -> Result<(), Refusal> {
        match (done, rewind.span.take(), rewind.target()) {
            (Ok(CheckpointDone::Previewed(restoration, now)), _, Some(target)) => {
                self.refuse_while_working()?;
                // The files may have changed while the question was open.
                if rewind.scope.is_none() || rewind.shown.as_ref().is_some_and(|shown| *shown != restoration) {
                    return self.ask_rewind(rewind, Ok(restoration));
                }
                rewind.shown = Some(restoration);

                rewind.span = Some(Box::new(self.begin_rewind(&rewind, Some(now.clone()))));
                self.checkpoint_job(CheckpointJob::Restore { now, target }, After::Rewind(rewind));
            }
            (Ok(CheckpointDone::Restored(restoration)), Some(mut span), target) => {
                let (done, due) =
                    (restoration.changes.len(), rewind.shown.as_ref().map_or(0, |shown| shown.changes.len()));
                let details: String = describe(&restoration, true).iter().map(|line| format!("\n{line}")).collect();
                if done < due {
                    self.append(timeline::ENTRY, &span.ended_at(self.now));
                    self.timeline.news = Some(FILES_ALONE).filter(|_| done > 0);
                    return Err(format!("The rewind failed: {done} of {} went back, and the conversation did not. /rewind undo goes back to before it.{details}", text::count(due, "file")).into());
                }
                (span.after, span.tally) = (target, Some(Tally::of(restoration.changes)));
                self.rewind_conversation(&rewind, &span, format!("{} put back.{details}", text::count(done, "file")));
            }

            (Err(why), Some(_), _) => {
                return Err(format!("The rewind failed: {why}. /rewind undo goes back to before it.").into());
            }
            (Err(why), ..) if rewind.scope.is_none() => return self.ask_rewind(rewind, Err(why)),
            (Ok(CheckpointDone::Unavailable(why)), ..) if rewind.scope.is_none() => {
                return self.ask_rewind(rewind, Err(why.to_owned()));
            }
            (Err(why), ..) => return Err(format!("Nothing was rewound: {why}").into()),
            _ => return Err("Nothing was rewound: there are no checkpoints here.".into()),
        }
        Ok(())
    }

    fn rewind_conversation(&mut self, rewind: &Rewind, span: &Span, told: String) {
        self.append(timeline::ENTRY, &span.clone().ended_at(self.now));
        self.timeline.news = match rewind.scope {
            Some((true, false)) => Some(FILES_ALONE),
            Some((false, _)) => Some(CONVERSATION_ALONE),
            _ => None,
        };
        match rewind.turn.back_to.clone().filter(|_| rewind.scope.is_some_and(|(_, conversation)| conversation)) {
            Some(target) => {
                self.timeline.moving = Some((self.request(|ticket| ToBridge::Navigate { ticket, target }), told))
            }
            None => self.notify(Level::Info, &format!("Rewound. {told}")),
        }
    }

    pub(in crate::engine) fn on_rewind_done(&mut self, ticket: Ticket, result: &Done) {
        let Some((_, told)) = self.timeline.moving.take_if(|(ours, _)| *ours == ticket) else { return };
        if *result == Done::Ok {
            self.keep_move();
            return self.notify(Level::Info, &format!("Rewound. {told}"));
        }
        self.timeline.news = Some(FILES_ALONE);
        self.notify(Level::Error, &format!("The conversation could not be rewound, as pi was busy or refused. {told}"));
    }
}
