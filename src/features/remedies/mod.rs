//! Mending, dropping, accepting and restoring a plan's items, from any conversation of the project.
//!
//! One pi-suite at a time has a run. Orders are carried out here if this one has it, and else by the agent that does. If
//! none does, an agent in the background takes the run up from its journal.

pub mod commands;
pub mod io;

use jiff::Timestamp;

use self::io::Orderer;
use crate::checkpoint::AnyChange;
use crate::detach::messages::OrderAnswer;
use crate::engine::queue::Owner;
use crate::features::conductor::{self, RunOrders};
use crate::features::report::{ReportedItem, RunHome, reported_items};
use crate::features::{Context, Features, Problem, Show, run};
use crate::pi::protocol::Level;
use crate::text;

const OWNER: Owner = Owner("the orders for a run");

#[derive(Debug)]
pub enum RemedyAction {
    /// The user gives these orders in a panel.
    Order(RunOrders),
    /// Another pi-suite asks whether this one has the run, and if so has it take the orders.
    Sent(RunOrders, Orderer),
    /// This pi-suite has been started to take the run up for these orders.
    Visit(RunOrders, RunHome),
    Restore(Box<ReportedItem>),
}

#[derive(Debug, thiserror::Error)]
#[error("Item {0} has no changes that are set aside.")]
pub struct NothingToRestore(pub usize);

pub fn act(features: &mut Features, cx: &mut Context, action: RemedyAction) {
    match action {
        RemedyAction::Order(orders) => order(features, cx, orders, |_, cx, taken| cx.report_in_panel(taken)),
        RemedyAction::Sent(orders, orderer) => take_sent(features, cx, orders, orderer),
        RemedyAction::Visit(orders, home) => visit(features, cx, orders, home),
        RemedyAction::Restore(item) => {
            let begun = restore(features, cx, &item);
            cx.report_in_panel(begun);
        }
    }
}

/// The items of the run that began at this time, if that is this pi-suite's run or the report that it shows.
pub fn items_of(features: &Features, run: Timestamp) -> Vec<ReportedItem> {
    match (features.conductor.run(), features.reports.shown()) {
        (Some(held), _) if held.began == run => reported_items(held),
        (_, Some(report)) if report.began == run => report.items.clone(),
        _ => Vec::new(),
    }
}

/// `then` hears whether some pi-suite has taken the orders.
pub fn order(
    features: &mut Features,
    cx: &mut Context,
    orders: RunOrders,
    then: impl FnOnce(&mut Features, &mut Context, Result<(), Problem>) + 'static,
) {
    if features.conductor.holds(cx, orders.run) {
        return carry_out(features, cx, orders, then);
    }
    cx.request(OWNER, io::hand_over(orders), |features, cx, taker| {
        if let Ok(name) = &taker {
            say(cx, Level::Info, &format!("{name} is at it in the background. /report follows it."));
        }
        then(features, cx, taker.map(drop));
    });
}

fn carry_out(
    features: &mut Features,
    cx: &mut Context,
    orders: RunOrders,
    then: impl FnOnce(&mut Features, &mut Context, Result<(), Problem>) + 'static,
) {
    match features.plan.permit_runs() {
        Ok(()) => conductor::give_orders(features, cx, orders.orders, then),
        Err(why) => then(features, cx, Err(why.into())),
    }
}

fn take_sent(features: &mut Features, cx: &mut Context, orders: RunOrders, orderer: Orderer) {
    // With no terminal, a pi-suite exits as soon as its run is over.
    let stays = cx.is_interactive() || cx.underway().plan_run;
    if !stays || !features.conductor.holds(cx, orders.run) {
        cx.request(OWNER, io::answer(orderer, OrderAnswer::NotHere), |_, _, _| {});
        return;
    }
    carry_out(features, cx, orders, |_, cx, taken| {
        let answer = taken.map_or_else(|why| OrderAnswer::Refused(why.to_string()), |()| OrderAnswer::Taken);
        cx.request(OWNER, io::answer(orderer, answer), |_, _, _| {});
    });
}

fn visit(features: &mut Features, cx: &mut Context, orders: RunOrders, home: RunHome) {
    if features.conductor.holds(cx, orders.run) {
        return carry_out(features, cx, orders, |_, cx, taken| cx.report(taken));
    }
    conductor::visit(cx, orders.run, home.conversation.clone(), |features, cx, visited| {
        if visited.is_err() {
            return cx.report(visited);
        }
        if let Some(conductor) = features.conductor.get() {
            features.reports.visit(run::LatestRun::Plan(conductor), home);
        }
        carry_out(features, cx, orders, |_, cx, taken| cx.report(taken));
    });
}

/// Brings the item's changes into the user's files.
fn restore(features: &mut Features, cx: &mut Context, item: &ReportedItem) -> Result<(), Problem> {
    let (name, work) = (item.name(), item.restorable());
    if let [AnyChange::Trees(change)] = &work[..] {
        cx.request(OWNER, io::restore(name, change.clone()), |_, cx, restored| match restored {
            Ok(told) => say(cx, Level::Info, &told),
            Err(problem) if cx.is_interactive() => say(cx, Level::Error, &problem.to_string()),
            Err(problem) => cx.report(Err(problem)),
        });
        return Ok(());
    }
    // Version 2 of pi-suite kept an item's work in checkpoints.
    let as_span = |change: AnyChange| if let AnyChange::Span(span) = change { Some(span) } else { None };
    let spans: Vec<_> = work.into_iter().filter_map(as_span).collect();
    if spans.is_empty() {
        return Err(NothingToRestore(item.number).into());
    }
    features.timeline.restore_item(cx, &name, &spans)
}

/// The notice is shown over the panels, which may cover pi's transcript.
fn say(cx: &mut Context, level: Level, text: &str) {
    cx.show(Show::Notice(level, text::inert(text)));
}
