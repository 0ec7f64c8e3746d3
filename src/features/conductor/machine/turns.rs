//! What a worker's agent is asked to do, and what comes of all that the worker says.

use jiff::Timestamp;

use super::steps::cut_short;
use super::{Conductor, Halting, LONG_SILENCE, Order, PiContext};
use crate::features::Show;
use crate::features::conductor::item::Stage;
use crate::features::conductor::protocol::{Assignment, FromWorker, Role, ToWorker, TurnEnd};
use crate::features::conductor::run::{AGENT, VERIFIER};
use crate::features::conductor::task::Task;
use crate::features::conductor::{ItemKind, ItemState, ReportedStatus, prompts};
use crate::features::run::state::{ListedStep, PauseReason, Status};
use crate::features::workflow::{Action, Phase, PlannedStep, Program, Source};
use crate::pi::protocol::Level;
use crate::pi::session::Usage;
use crate::sandbox::Refusal;
use crate::text;

const KEPT_DOINGS: usize = 4;
const KEPT_REFUSALS: usize = 100;

fn message(label: &str, text: String, model: Option<String>) -> PlannedStep {
    let mut step = PlannedStep::new(Phase::Items, label, Action::Send(text.into()));
    step.options.model = model;
    step
}

fn in_fresh_context(message: PlannedStep) -> Vec<PlannedStep> {
    vec![PlannedStep::new(Phase::Items, "clear", Action::Clear), message]
}

impl Conductor {
    /// The task that gets the diff for the next turn, if that needs one: the verifier's, that of an earlier attempt,
    /// or that of the item which is to be mended.
    pub(super) fn quoting(&self, number: usize) -> Option<Task> {
        let (_, item) = self.item_of(number).filter(|_| self.workers[number].quoted.is_none())?;
        let attempt = item.attempt.as_ref()?;
        match &attempt.stage {
            Stage::Verify if attempt.files.is_some() && !item.evidence.is_unchanged => Some(Task::Quote(None)),
            Stage::Try(None) if attempt.files.is_none() => {
                let earlier = item.tree_change().or_else(|| self.run.work_in_one(item.kind.follows()?));
                earlier.map(|earlier| Task::Quote(Some(earlier.clone())))
            }
            _ => None,
        }
    }

    pub(super) fn turn(&mut self, number: usize) -> Option<Task> {
        let diff = self.workers[number].quoted.take();
        let (role, steps) = self.steps_of_turn(number, diff.as_deref())?;
        let program = Program::of_steps(Source::Assignment, self.run.program.title.clone(), steps);
        let fallback_models = self.run.program.fallback_models.clone();
        let program = Program { rounds: self.run.program.rounds, fallback_models, ..program };
        let (plan, has_model_answered) =
            (prompts::whole_plan(&self.run, self.listing.as_ref()?), !self.is_in_evening_check());
        let outages = self.outages.clone().into_iter().collect();
        let speaker = self.speaker(number)?;
        if let Some(attempt) = self.attempt(number).filter(|_| role != Role::Verifier) {
            attempt.has_unseen_merge = false;
        }
        let worker = &mut self.workers[number];
        if !worker.has_open_turn {
            worker.steps.clear();
            let item = &mut self.run.items[speaker];
            item.report.take_if(|_| role == Role::Agent);
            item.verdict.take_if(|_| role != Role::Reviewer);
            item.evidence.check_passes.take_if(|_| role == Role::Agent);
        }
        let assignment =
            Box::new(Assignment { program, resumes: worker.has_open_turn, role, plan, has_model_answered, outages });
        let session = worker.session.clone().filter(|_| worker.context != PiContext::Other);
        worker.context = match (role, worker.context.clone()) {
            (Role::Verifier, PiContext::Item(end) | PiContext::Verifier(end)) => PiContext::Verifier(end),
            (Role::Verifier, PiContext::Other) => PiContext::Verifier(None),
            _ => PiContext::Item(None),
        };
        Some(Task::Turn { assignment, session })
    }

    fn steps_of_turn(&self, number: usize, diff: Option<&str>) -> Option<(Role, Vec<PlannedStep>)> {
        let (run, worker, listing) = (&self.run, &self.workers[number], self.listing.as_ref()?);
        let item = &run.items[worker.item?];
        // A turn that is to be resumed gets steps that need no context, in case that it cannot be.
        let way_back = match worker.context.clone() {
            _ if worker.has_open_turn => None,
            PiContext::Item(_) => Some(Vec::new()),
            PiContext::Verifier(Some(end)) => Some(vec![PlannedStep::new(Phase::Items, "back", Action::Reenter(end))]),
            PiContext::Verifier(None) | PiContext::Other => None,
        };
        let to_agent = |text: String| message(AGENT, text, self.escalated_model(number));
        let briefing = || prompts::briefing(run, listing, item, diff);
        Some(match (item.stage()?, way_back) {
            (Stage::Try(Some(problem)), Some(back)) => {
                (Role::Agent, [back, vec![to_agent(prompts::with_rules(problem))]].concat())
            }
            (Stage::Try(Some(problem)), None) => {
                (Role::Agent, in_fresh_context(to_agent(format!("{}\n\n{problem}", briefing()))))
            }
            (Stage::Try(None), _) => (Role::Agent, in_fresh_context(to_agent(briefing()))),
            (Stage::Verify, _) => {
                let (text, model) =
                    (prompts::verifier::briefing(run, listing, item, diff), run.plan().verifier.model());
                (Role::Verifier, in_fresh_context(message(VERIFIER, text, model.map(str::to_owned))))
            }
            (_, way_back) => {
                let opening = || in_fresh_context(message(AGENT, prompts::before_review(run, item), None));
                let mut steps = way_back.filter(|_| item.kind != ItemKind::WholeReview).unwrap_or_else(opening);
                steps.extend(run.plan().review.as_ref()?.steps.clone());
                (Role::Reviewer, steps)
            }
        })
    }

    pub(super) fn is_in_turn(&self, number: usize) -> bool {
        self.workers[number].task.as_ref().is_some_and(|open| matches!(open.task, Task::Turn { .. }))
    }

    pub fn on_worker(&mut self, number: usize, message: FromWorker, now: Timestamp) {
        let (is_in_turn, speaker) = (self.is_in_turn(number), self.speaker(number));
        let worker = &mut self.workers[number];
        match message {
            FromWorker::Ready { session } => {
                worker.session = session;
                worker.live.has_pi = true;
            }
            FromWorker::Step(index, step) => self.on_step(number, index, *step),
            FromWorker::Answering(model) => self.on_answering(&model),
            FromWorker::Doing(doing) => {
                worker.live.doings.push(doing);
                worker.live.doings.drain(..worker.live.doings.len().saturating_sub(KEPT_DOINGS));
            }
            FromWorker::Output(bytes) => self.on_output(number, bytes, now),
            FromWorker::Used { usage, turn_goes_on } => self.on_used(number, usage, turn_goes_on),
            FromWorker::Waits { wait, reason } => {
                worker.live.retries_at = now.checked_add(wait).ok();
                let Some(index) = worker.live.step else { return };
                let line = format!(
                    "{} tries again in {}, after: {reason}",
                    self.run.steps[index].place(),
                    text::duration(wait)
                );
                self.orders.push(Order::Show(Show::Wait { index, wait, reason, line }));
            }
            FromWorker::Dialog(title) => {
                worker.live.dialog.clone_from(&title);
                let alert = title.map(|title| format!("{} waits for your answer: {title}", self.run.program.title));
                self.orders.extend(alert.map(|alert| Order::Show(Show::Alert(alert))));
            }
            FromWorker::Refused(refusal) => self.on_refused(number, &refusal),
            FromWorker::Notice(level, text) => self.notify(level, text),
            FromWorker::Alert(text) if self.last_alert.as_ref() == Some(&text) => {}
            FromWorker::Alert(text) => {
                self.last_alert = Some(text.clone());
                self.orders.push(Order::Show(Show::Alert(text)));
            }
            FromWorker::Outage(model, until) => {
                for other in (0..self.workers.len()).filter(|other| *other != number) {
                    self.orders.push(Order::Tell(other, ToWorker::Outage(model.clone(), until)));
                }
                self.outages.insert(model, until);
            }
            FromWorker::Report(report) => {
                if let Some(index) = speaker.filter(|_| is_in_turn || worker.has_open_turn) {
                    self.run.items[index].take_report(report);
                }
            }
            FromWorker::Verdict(verdict) => {
                if let Some(item) = self.item(number).filter(|item| item.stage() == Some(&Stage::Verify)) {
                    item.verdict = Some(verdict);
                }
            }
            FromWorker::ContextEnd(entry) => {
                if let PiContext::Item(end) = &mut worker.context {
                    *end = Some(entry);
                }
            }
            FromWorker::Answer(answer) => self.run.overall.answer = Some(answer),
            FromWorker::Halted(end) if is_in_turn => self.on_turn_ended(number, end, now),
            // The user has had the agent work while the run was paused.
            FromWorker::Halted(_) => worker.is_kept = false,
            FromWorker::Resumed => {}
            FromWorker::Gone(why) => self.on_worker_gone(number, why, now),
        }
    }

    fn on_output(&mut self, number: usize, bytes: Vec<u8>, now: Timestamp) {
        if bytes.is_empty() {
            return;
        }
        let is_in_turn = self.is_in_turn(number);
        let live = &mut self.workers[number].live;
        live.output.push(&bytes);
        // A worker watches its own commands for silence.
        if !is_in_turn && live.step.is_some() {
            live.alert_at = now.checked_add(LONG_SILENCE).ok();
        }
        self.orders.push(Order::Show(Show::Output(bytes)));
    }

    fn on_refused(&mut self, number: usize, refusal: &Refusal) {
        let step = self.workers[number].live.step.map(|step| &self.run.steps[step]);
        let place = step.map(ListedStep::place).or_else(|| Some(self.run.phase_of(self.workers[number].item?)));
        let line = place.map_or(refusal.to_string(), |place| format!("{refusal}, at {place}"));
        let refused = &mut self.run.overall.refused;
        if refused.len() < KEPT_REFUSALS && !refused.contains(&line) {
            refused.push(line);
        }
    }

    fn on_step(&mut self, number: usize, own_index: usize, mut step: ListedStep) {
        let Some(item) = self.speaker(number) else { return };
        step.item = Some(item);
        if step.label == AGENT {
            step.phase = self.run.phase_of(item);
            step.text = format!("try {} of {}", self.run.items[item].tries, self.run.plan().tries.most);
            step.text.extend(self.escalated_model(number).map(|model| format!(", on {model}")));
        } else if step.label == VERIFIER {
            step.phase = self.run.phase_of(item);
            "is every part of the item there?".clone_into(&mut step.text);
        } else {
            step.phase = format!("{}, {}", self.run.phase_of(item), step.phase);
        }
        let is_open = matches!(step.progress.status, Status::Running | Status::Waiting);
        let has_begun = step.progress.status == Status::Running;
        let index = match self.workers[number].steps.get(&own_index).copied() {
            Some(index) => {
                step.progress.usage = self.run.steps[index].progress.usage;
                self.run.steps[index] = step;
                self.show_step(index);
                index
            }
            None if step.progress.status == Status::Waiting => return,
            None => {
                step.progress.usage = Usage::default();
                self.add_step(step)
            }
        };
        let worker = &mut self.workers[number];
        worker.steps.insert(own_index, index);
        worker.live.step = is_open.then_some(index);
        if has_begun {
            worker.live.retries_at = None;
            worker.live.output = Default::default();
        }
    }

    fn on_used(&mut self, number: usize, usage: Usage, turn_goes_on: bool) {
        self.run.spent.usage += usage;
        let worker = &self.workers[number];
        if let Some(&step) =
            worker.live.step.as_ref().filter(|_| self.is_in_turn(number)).or(worker.steps.values().max())
        {
            self.run.steps[step].progress.usage += usage;
        }
        if let Some(attempt) = self.attempt(number) {
            attempt.cost += usage.cost;
        }
        // An answer that has just ended is worth keeping. A turn that goes on could go on for ever.
        if turn_goes_on && self.run.is_active() {
            if self.is_in_turn(number) && self.set_aside_for_cost(number) {
                self.wind_down(number, true);
            }
            self.pause_for_budget(true);
        }
    }

    fn on_turn_ended(&mut self, number: usize, end: TurnEnd, now: Timestamp) {
        let worker = &mut self.workers[number];
        let open = worker.task.take();
        (worker.live.step, worker.live.retries_at) = (None, None);
        worker.has_open_turn = matches!(end, TurnEnd::Failed(_) | TurnEnd::Paused(_));
        let last_step = worker.steps.values().max().copied();
        let Some(item) = worker.item.map(|index| &self.run.items[index]) else { return };
        let speaker = item.lead_at_work().map_or(item, |lead| &self.run.items[lead]);
        let (stage, report, kind) = (item.stage().cloned(), speaker.report.clone(), item.kind);
        let has_verdict = item.verdict.is_some();
        match (stage, end, report) {
            (Some(Stage::SetAside(_)) | None, ..) => {}
            (_, TurnEnd::Paused(reason), _) => self.halt(Halting::Pause(reason), false),
            (_, TurnEnd::Stopped, _) => self.halt(Halting::Stop, false),
            (Some(Stage::Verify), end, _) if has_verdict || !matches!(end, TurnEnd::Failed(_)) => {
                self.workers[number].has_open_turn = false;
                self.tolerate(last_step);
                self.on_verified(number);
            }
            (Some(Stage::Try(_)), _, Some(report)) => {
                self.workers[number].has_open_turn = false;
                self.tolerate(last_step);
                match report.status {
                    ReportedStatus::Done => self.workers[number].has_finished_turn = true,
                    ReportedStatus::Blocked => {
                        self.set_stage(number, Stage::SetAside(ItemState::Blocked(report.summary)));
                    }
                }
            }
            (Some(Stage::Try(_)), TurnEnd::Spoilt(why), _) => {
                self.tolerate(last_step);
                self.try_again(number, &format!("Your turn was ended early: {why}."), why);
            }
            (Some(Stage::Try(_)), TurnEnd::Refused(why), _) => {
                self.tolerate(last_step);
                self.workers[number].context = PiContext::Other;
                self.try_again(number, prompts::WAS_REFUSED, format!("the provider would not go on: {why}"));
            }
            (_, TurnEnd::Spoilt(why) | TurnEnd::Refused(why), _) => {
                let steps: Vec<usize> = self.workers[number].steps.values().copied().collect();
                for step in steps {
                    self.tolerate(Some(step));
                }
                self.set_stage(number, Stage::SetAside(ItemState::Failed(format!("its review broke off: {why}"))));
            }
            (_, TurnEnd::Failed(why), _) => {
                self.workers[number].has_open_turn = true;
                let is_failed = |step: &ListedStep| matches!(step.progress.status, Status::Failed(_));
                match (
                    self.workers[number].steps.values().copied().filter(|&step| is_failed(&self.run.steps[step])).min(),
                    open,
                ) {
                    (Some(step), _) => {
                        self.run.overall.failure.get_or_insert(step);
                        self.halt(Halting::Fail, true);
                    }
                    (None, Some(open)) => self.on_task_failed(number, &open, why, now),
                    (None, None) => {}
                }
            }
            (Some(Stage::Try(_)), ..) => {
                self.try_again(number, prompts::NO_REPORT, "the agent gave no report".to_owned());
            }
            (_, TurnEnd::MissedGoal, _) if kind == ItemKind::WholeReview => {
                self.set_stage(number, Stage::SetAside(ItemState::Failed("its until command never passed".to_owned())));
            }
            _ => self.workers[number].has_finished_turn = true,
        }
    }

    /// The files have been captured, so a turn that has finished now counts.
    pub(super) fn count_finished_turn(&mut self, number: usize) {
        if std::mem::take(&mut self.workers[number].has_finished_turn)
            && let Some(attempt) = self.attempt(number)
            && matches!(attempt.stage, Stage::Try(_) | Stage::Review)
        {
            attempt.is_reviewed |= attempt.stage == Stage::Review;
            attempt.stage = Stage::Capture;
        }
    }

    /// The step has failed, and the run goes on.
    fn tolerate(&mut self, step: Option<usize>) {
        if let Some(progress) = step.map(|step| &mut self.run.steps[step].progress)
            && let Status::Failed(why) = &progress.status
        {
            progress.status = Status::Tolerated(why.clone());
        }
    }

    /// A pi that cannot even start is the machine's failure. One that ends in mid-turn pauses the run too.
    fn on_worker_gone(&mut self, number: usize, why: String, now: Timestamp) {
        let had_pi = self.workers[number].live.has_pi;
        self.forget_pi(number);
        if self.is_in_turn(number) && had_pi {
            self.on_turn_ended(number, TurnEnd::Paused(PauseReason::Other(why)), now);
        } else if self.is_in_turn(number) {
            self.on_turn_ended(number, TurnEnd::Failed(why), now);
        } else if had_pi && self.halting.is_none() && self.run.is_active() {
            self.notify(Level::Warning, format!("A worker is started again, as {why}."));
        }
    }

    pub(super) fn forget_pi(&mut self, number: usize) {
        let worker = &mut self.workers[number];
        (worker.live.has_pi, worker.live.dialog) = (false, None);
        // The next pi may not be able to open this one's conversation.
        if let PiContext::Verifier(end) = &mut worker.context {
            *end = None;
        }
        for (_, step) in worker.steps.drain() {
            cut_short(&mut self.run.steps[step]);
        }
    }
}
