//! `/plan:retry`, `/plan:drop`, `/plan:accept` and `/plan:restore`.

use jiff::Timestamp;

use crate::features::conductor::{ItemOrder, Remedy, RemedyError, RunOrders};
use crate::features::report::{ReportedItem, Reports, builders_in_words, reported_items};
use crate::features::{Context, Features, Problem};
use crate::pi::protocol::{Completion, Level};
use crate::text;

#[derive(Debug, thiserror::Error)]
#[error("Give an item's number")]
struct NoNumber;

/// The items of the run that these commands are about, as far as that is known without reading a file.
pub fn choices(features: &Features) -> Vec<Completion> {
    let shown = || features.reports.shown().map(|report| report.items.clone());
    let items = features.conductor.run().map(reported_items).or_else(shown).unwrap_or_default();
    let described = |item: &ReportedItem| format!("{} ({})", item.bare_title(), item.standing());
    items.iter().map(|item| Completion::new(&item.number.to_string(), &described(item))).collect()
}

pub fn retry(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    let (number, words) = numbered(args)?;
    order(features, cx, number, Remedy::Mend(words.to_owned()))
}

pub fn drop(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    order(features, cx, only_number(args)?, Remedy::Drop)
}

pub fn accept(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    order(features, cx, only_number(args)?, Remedy::Accept)
}

pub fn restore(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    let number = only_number(args)?;
    with_run(features, cx, move |features, cx, run| {
        let item = super::items_of(features, run).into_iter().find(|item| item.number == number);
        super::restore(features, cx, &item.ok_or(RemedyError::NoSuchItem(number))?)
    })
}

fn order(features: &mut Features, cx: &mut Context, number: usize, remedy: Remedy) -> Result<(), Problem> {
    with_run(features, cx, move |features, cx, run| {
        let items = super::items_of(features, run);
        let dropped = items.iter().find(|item| item.number == number && remedy == Remedy::Drop);
        let warnings = dropped.map(|item| builders_in_words(&items, item)).unwrap_or_default();
        let orders = RunOrders { run, orders: vec![ItemOrder { number, remedy }] };
        super::order(features, cx, orders, move |_, cx, taken| {
            if taken.is_ok() && !warnings.is_empty() {
                cx.notify(Level::Warning, &format!("Item {number} is being dropped. {}.", warnings.join(". ")));
            }
            cx.report(taken);
        });
        Ok(())
    })
}

/// Calls `then` with the conversation's own plan run, or else with the project's latest.
pub fn with_run(
    features: &mut Features,
    cx: &mut Context,
    then: impl FnOnce(&mut Features, &mut Context, Timestamp) -> Result<(), Problem> + 'static,
) -> Result<(), Problem> {
    if let Some(began) = features.conductor.run().map(|run| run.began) {
        return then(features, cx, began);
    }
    Reports::load(cx, |features, cx, project| {
        let report = project.latest_with_items()?.report.clone();
        let began = report.began;
        features.reports.follow(cx, report);
        then(features, cx, began)
    });
    Ok(())
}

/// The number that `args` begins with, and the rest of `args`.
fn numbered(args: &str) -> Result<(usize, &str), Problem> {
    let (word, rest) = text::first_word(args);
    Ok((word.parse().map_err(|_| Problem::usage(NoNumber))?, rest))
}

fn only_number(args: &str) -> Result<usize, Problem> {
    match numbered(args)? {
        (number, "") => Ok(number),
        (_, rest) => Err(Problem::unknown(rest)),
    }
}
