//! One step, from pi being idle to its outcome.

use super::{Cut, Doing, INTERRUPTED, Runner};
use crate::engine::output::Output;
use crate::engine::{Effect, Engine, Show, WorkTree};
use crate::pi::protocol::{Done, Level, Ticket, ToBridge};
use crate::pi::session::{Answer, Kind};
use crate::text::{self, Digest};
use crate::timeline::{CheckpointDone, GitError, NoCheckpoint, Scan, SpanOutcome};
use crate::workflow::rate_limit::Patience;
use crate::workflow::{Action, Phase, Source, Status, anchor, command_report};

/// Of a failed command's output.
const KEPT_LINES: usize = 200;
const SHARED_LINES: usize = 2000;
const CANNOT_TELL: &str = "cannot tell what changed, so the loop goes on";

impl Runner {
    /// The round whose first files have yet to be noted for `stopWhenUnchanged`.
    fn unnoted_round(&self) -> Option<u8> {
        let Phase::Round(round) = self.run.current_step()?.phase else { return None };
        let compared = self
            .run
            .program
            .steps
            .iter()
            .any(|step| step.action == Action::Compare && step.phase == Phase::Round(round));
        (compared && self.run.notes.round_began.as_ref().is_none_or(|(noted, _)| *noted != round)).then_some(round)
    }

    fn warn(&mut self, warning: &str) {
        self.run.progress_mut().into_iter().for_each(|step| step.warning = Some(warning.to_owned()));
    }
}

impl Engine {
    pub(in crate::engine) fn on_step_done(&mut self, ticket: Ticket, result: &Done) {
        use Doing::{
            AwaitingIdle, ChoosingModel, ConfirmingShell, Delivering, Moving, RestoringModel, Shelling, Withdrawing,
        };
        let Some(runner) = &mut self.runner else { return };
        let (AwaitingIdle(ours)
        | Withdrawing(ours)
        | ChoosingModel(ours)
        | RestoringModel(ours)
        | Moving(ours)
        | ConfirmingShell { ticket: ours, .. }
        | Shelling { ticket: ours, .. }
        | Delivering { ticket: ours, .. }) = runner.doing
        else {
            return;
        };
        if ours != ticket {
            return;
        }
        match (std::mem::replace(&mut runner.doing, Doing::Nothing), result) {
            (RestoringModel(_), _) => {
                runner.on_other_model = false;
                if let Done::Failed(why) = result {
                    self.notify(Level::Warning, &format!("Your own model could not be put back: {why}"));
                }
            }
            (Shelling { ticket: span, .. } | ConfirmingShell { span, .. }, Done::Failed(why)) => {
                self.end_span(span, SpanOutcome::Failed);
                self.cut_step_short(why);
            }
            (_, Done::Failed(why)) => self.finish_step(Status::Failed(why.clone())),
            (_, Done::Busy) => {
                runner.run.put_back();
                if runner.run.halt.is_some() {
                    self.cut_step_short(INTERRUPTED);
                }
                self.end_span(ticket, SpanOutcome::Interrupted);
            }
            (Delivering { cut, .. }, Done::Ok) => {
                runner.doing = Doing::AwaitingAnswer { cut };
                self.effects.extend(cut.then_some(Effect::Bridge(ToBridge::Abort)));
            }
            (moved @ (Moving(_) | Withdrawing(_)), Done::Ok) => {
                // A restart takes the model from the branch, and this one may end on a step's.
                runner.on_other_model = runner.run.notes.own_model.is_some();

                if matches!(moved, Moving(_)) {
                    self.finish_step(Status::Done);
                }
            }
            (Shelling { ticket: span, .. }, Done::Ok) => {
                let ticket = self.await_idle();
                self.set_doing(ConfirmingShell { ticket, span });
            }
            (ConfirmingShell { span, .. }, Done::Ok) => match self.shell_ending() {
                Some(Some(status)) => {
                    self.end_span(span, if status == Status::Done { SpanOutcome::Done } else { SpanOutcome::Failed });
                    self.finish_step(status);
                }
                ending => {
                    self.end_span(span, SpanOutcome::Interrupted);
                    // Not allowed to fail: it may not have run at all.
                    self.cut_step_short(if ending.is_some() { INTERRUPTED } else { "pi did not record the command" });
                }
            },
            (ChoosingModel(_), Done::Ok) => self.begin_step(),
            (_, Done::Ok) => self.on_idle(),
        }
    }

    fn on_idle(&mut self) {
        if let Some(Some(status)) = self.shell_ending() {
            return self.finish_step(status);
        }
        let answer = self.step_answer();
        let Some(runner) = &mut self.runner else { return };
        let Some(index) = runner.run.current() else { return };
        let (step, progress) = (&runner.run.program.steps[index], &runner.run.steps[index]);
        let tried = runner.run.message().filter(|_| progress.started.is_some());
        let fruitless =
            tried.and_then(|text| self.session.before_fruitless_try(progress.mark.as_ref(), &Digest::of(&*text)));
        match (answer, fruitless) {
            (Some(answer), _) if progress.status == Status::Running => self.judge(Some(answer), false),
            (Some(Answer::Complete(_)), _) => self.finish_step(Status::Done),
            _ if runner.run.halt.is_some() => self.cut_step_short(INTERRUPTED),
            (_, Some(target)) => {
                let ticket = self.request(|ticket| ToBridge::Navigate { ticket, target });
                self.set_doing(Doing::Withdrawing(ticket));
            }
            _ if !runner.has_looked => self.look(None, Scan::Fresh),
            _ if runner.unnoted_round().is_some() => self.look(None, Scan::Shared),
            _ if step.action == Action::Compare => {
                let round_began = runner.run.notes.round_began.clone().and_then(|(_, files)| files);
                self.look(round_began, Scan::Shared);
            }
            _ if step.options.only_if_changes && progress.started.is_none() => {
                let ticket = self.ticket();
                self.effects.push(Effect::CheckChanges(ticket));
                self.set_doing(Doing::CheckingChanges(ticket));
            }
            _ => self.choose_model(),
        }
    }

    pub(in crate::engine) fn on_look(&mut self, ticket: Ticket, done: Result<CheckpointDone, NoCheckpoint>) {
        let Some(runner) =
            self.runner.as_mut().filter(|runner| matches!(runner.doing, Doing::Looking(ours) if ours == ticket))
        else {
            return;
        };
        runner.doing = Doing::Nothing;
        let (files, changed) = match &done {
            Ok(CheckpointDone::Looked(look)) => (Some(look.files.clone()), look.changed.clone()),
            _ => (None, None),
        };
        if !runner.run.is_active() {
            runner.run.changed = changed;
            self.announce_run();
        } else if !runner.has_looked {
            runner.has_looked = true;
            runner.run.notes.files_at_start = files;
        } else if let Some(round) = runner.unnoted_round() {
            runner.run.notes.round_began = Some((round, files));
        } else {
            runner.run.begin(self.now, None);
            runner.run.notes.round_began = None;
            match (changed, done) {
                (Some(changed), _) if changed.is_empty() => runner.run.leave_loop("nothing changed"),
                (Some(_), _) => {}
                (None, Err(NoCheckpoint::Failed(why))) => runner.warn(&format!("{CANNOT_TELL}: {why}")),
                (None, Err(_)) => runner.warn(&format!("{CANNOT_TELL}: this is not a git repository")),
                (None, Ok(_)) => runner.warn(&format!("{CANNOT_TELL}: the files from the round's start were not kept")),
            }
            self.finish_step(Status::Done);
        }
    }

    pub(in crate::engine) fn on_changes(&mut self, ticket: Ticket, result: Result<WorkTree, GitError>) {
        if !matches!(self.doing(), Doing::CheckingChanges(ours) if *ours == ticket) {
            return;
        }
        match result {
            Ok(WorkTree::Changed) => self.choose_model(),
            Ok(WorkTree::Clean) => self.finish_step(Status::Skipped("no changes".to_owned())),
            Ok(WorkTree::NotGit) => self.finish_step(Status::Skipped("not a git repository".to_owned())),
            Err(why) => self.finish_step(Status::Failed(why.to_string())),
        }
    }

    fn choose_model(&mut self) {
        let Some(runner) = &mut self.runner else { return };
        let Some(options) = runner.run.current_step().map(|step| step.options.clone()) else { return };
        if !runner.on_other_model && (options.changes_model() || runner.run.notes.own_model.is_some()) {
            runner.run.notes.own_model = Some(self.model.clone());
        }
        if !options.changes_model() {
            return self.begin_step();
        }
        runner.on_other_model = true;
        // A change of model resets the thinking level, so the user's is asked for again.
        let thinking = options.thinking.or(runner.run.notes.own_model.as_ref().and_then(|own| own.thinking));
        self.record_run();
        let ticket = self.request(|ticket| ToBridge::Choose { ticket, model: options.model, thinking });
        self.set_doing(Doing::ChoosingModel(ticket));
    }

    fn begin_step(&mut self) {
        let Some(runner) = &mut self.runner else { return };
        let (Some(step), message) = (runner.run.current_step().cloned(), runner.run.message()) else { return };
        runner.run.begin(self.now, self.session.entries().last().map(|entry| entry.id.clone()));
        self.record_run();
        let doing = match (step.action, message) {
            (_, Some(text)) => {
                Doing::Delivering { ticket: self.request(|ticket| ToBridge::deliver(ticket, text, false)), cut: false }
            }
            (Action::Run { line, argv }, _) => Doing::Running {
                ticket: self.spawn(&line, argv, self.step_origin(false)),
                output: Output::default(),
                deadline: None,
                cut: None,
            },
            (Action::Shell(command), _) => {
                let ticket = self.ticket();
                let start = Effect::Bridge(ToBridge::Shell { ticket, command: command.clone() });
                self.begin_command(ticket, &command, self.step_origin(false), start);
                Doing::Shelling { ticket, cut: false }
            }

            (Action::Return(message), _) => {
                let exact = anchor::of_message(&self.session, &message);
                let Some(target) = exact.clone().or_else(|| anchor::first(&self.session)) else {
                    return self.finish_step(Status::Skipped("nothing has been answered yet".to_owned()));
                };
                if let Some(runner) = self
                    .runner
                    .as_mut()
                    .filter(|runner| exact.is_none() && !matches!(runner.run.program.source, Source::Review(_)))
                {
                    runner.warn("its message is not in this conversation, so it went to the first answer");
                }
                Doing::Moving(self.request(|ticket| ToBridge::Navigate { ticket, target }))
            }
            (Action::Send(_) | Action::Tell | Action::Compare, None) => return self.finish_step(Status::Unneeded),
        };
        self.set_doing(doing);
    }

    /// The answer to the current step, if it is a message that has reached the conversation.
    fn step_answer(&self) -> Option<Answer> {
        let run = self.run()?;
        let progress = Some(&run.steps[run.current()?]).filter(|progress| progress.started.is_some())?;
        self.session.answer_after(progress.mark.as_ref(), &Digest::of(&*run.message()?))
    }

    /// How the current step ended, if it is a `!command` that has: with no status if it was cancelled.
    fn shell_ending(&self) -> Option<Option<Status>> {
        let run = self.run()?;
        let (Action::Shell(line), progress) = (&run.current_step()?.action, &run.steps[run.current()?]) else {
            return None;
        };
        let wanted = progress.started.map(|_| Digest::of(line.trim()))?;
        self.session.after(progress.mark.as_ref()).iter().find_map(|entry| match &entry.kind {
            Kind::Shell { command, status, cancelled, .. } if *command == wanted => Some(match status {
                _ if *cancelled => None,
                Some(0) => Some(Status::Done),
                Some(code) => Some(Status::Failed(format!("exited with status {code}"))),
                None => Some(Status::Failed("was killed".to_owned())),
            }),
            _ => None,
        })
    }

    pub(in crate::engine) fn on_settled(&mut self, aborted: bool) {
        let ours = matches!(self.doing(), Doing::AwaitingAnswer { cut: true });
        if matches!(self.doing(), Doing::AwaitingAnswer { .. }) {
            self.judge(self.step_answer(), aborted);
        }
        if aborted && !ours {
            self.interrupt_run(INTERRUPTED);
        }
    }

    fn judge(&mut self, answer: Option<Answer>, aborted: bool) {
        let why = match answer {
            Some(Answer::Complete(_)) => return self.finish_step(Status::Done),
            Some(Answer::Aborted) => return self.cut_step_short(INTERRUPTED),
            _ if aborted => return self.cut_step_short(INTERRUPTED),
            Some(Answer::Error(reason)) if self.wait_out(&reason) => return,
            Some(Answer::Error(reason)) => reason.into(),
            Some(Answer::CutOff) => "the answer was cut off at the model's output limit".to_owned(),
            Some(Answer::Unfinished) => "the turn ended without an answer".to_owned(),
            None => "the message did not reach the model".to_owned(),
        };
        self.finish_step(Status::Failed(why));
    }

    /// Returns whether `error` is a rate limit that the run will wait for.
    fn wait_out(&mut self, error: &str) -> bool {
        let Some(runner) = self.runner.as_mut().filter(|runner| runner.run.program.wait_on_rate_limit) else {
            return false;
        };
        let Some(wait) = runner.patience.wait_after(error) else { return false };
        runner.run.put_back();
        runner.doing = Doing::WaitingOut { until: self.now + wait };
        if runner.run.halt.is_some() {
            self.cut_step_short(INTERRUPTED);
        } else {
            self.notify(
                Level::Warning,
                &format!("The provider's rate limit was reached. Trying again in {}.", text::duration(wait)),
            );
        }
        true
    }

    pub(in crate::engine) fn run_is_moving(&self) -> bool {
        matches!(self.doing(), Doing::Moving(_) | Doing::Withdrawing(_))
    }

    pub(in crate::engine) fn on_step_output(&mut self, wanted: Ticket, bytes: &[u8]) {
        match self.runner.as_mut().map(|runner| &mut runner.doing) {
            Some(Doing::Running { ticket, output, .. }) if *ticket == wanted => output.push(bytes),
            Some(Doing::Shelling { ticket, .. }) if *ticket == wanted => {}
            _ => return,
        }
        self.effects.extend((!self.interactive).then(|| Effect::Show(Show::Output(bytes.to_vec()))));
    }

    pub(in crate::engine) fn on_step_exited(&mut self, wanted: Ticket, result: &Result<(), String>) {
        let Some(Runner { doing: Doing::Running { ticket, output, cut, .. }, run, to_share, .. }) = &mut self.runner
        else {
            return;
        };
        // A command that was ended has not done its work, whatever status it chose to leave with.
        let failure = match (*cut, result) {
            _ if *ticket != wanted => return,
            (None, Ok(())) => None,
            (Some(Cut::Halted), _) => return self.cut_step_short(INTERRUPTED),

            (Some(Cut::TimedOut), _) => {
                let limit = run.current_step().and_then(|step| step.options.timeout).map(|limit| limit.seconds());
                Some(format!("timed out after {}", text::duration(limit.unwrap_or_default())))
            }
            (None, Err(why)) => Some(why.clone()),
        };
        let shared = run.current_step().filter(|step| step.options.share);
        *to_share =
            shared.map(|step| command_report(step.action.text(), failure.as_deref(), &output.last_lines(SHARED_LINES)));
        let Some(why) = failure else { return self.finish_step(Status::Done) };
        run.progress_mut().into_iter().for_each(|step| step.output = output.last_lines(KEPT_LINES));
        self.finish_step(Status::Failed(why));
    }

    fn finish_step(&mut self, status: Status) {
        let Some(runner) = &mut self.runner else { return };
        let warning = runner.run.progress_mut().and_then(|progress| progress.warning.clone());
        let label = runner.run.current_step().map(|step| step.label.clone()).unwrap_or_default();
        (runner.doing, runner.patience) = (Doing::Nothing, Patience::default());
        runner.run.finish(status, self.now);
        if let Some(warning) = warning {
            self.notify(Level::Warning, &format!("{label}: {warning}."));
        }
    }
}
