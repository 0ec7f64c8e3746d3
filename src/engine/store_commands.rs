//! The commands that show and change the stores.

use super::commands::{Call, Refusal};
use super::errands::number;
use super::{Ask, Engine, Panel, StoreJob, Then};
use crate::pi::protocol::Level;
use crate::text;
use crate::workflow::Store;
use crate::workflow::draft::Edit;
use crate::workflow::save::{self, Change};

const MIN_CHARS: usize = 5;

pub fn edit(engine: &mut Engine, _: &str) -> Result<(), Refusal> {
    engine.open(Panel::Editor)
}

pub fn show(engine: &mut Engine, store: Store, args: &str) -> Result<(), Refusal> {
    let (stores, noun) = (engine.stores()?, store.noun());
    let shown = if args.is_empty() {
        let rows =
            stores.entries(store)?.iter().map(|(number, text)| format!("{number:>3}  {}", text::preview(text, 100)));
        let rows: Vec<String> = rows.collect();
        if rows.is_empty() {
            format!("There are no {}s.", noun.to_lowercase())
        } else {
            format!("{noun}s\n{}", rows.join("\n"))
        }
    } else {
        let number = number(args)?;
        format!("{noun} {number}\n{}", stores.entry(store, number)?)
    };
    engine.notify(Level::Info, &shown);
    Ok(())
}

pub fn change(engine: &mut Engine, store: Store, args: &str) -> Result<(), Refusal> {
    let (which, rest) = args.split_once(char::is_whitespace).unwrap_or((args, ""));
    let (number, content) = (number(which)?, unquoted(rest.trim())?);
    if content.trim().chars().count() < MIN_CHARS {
        return Err(Refusal::Usage(format!("The content needs at least {MIN_CHARS} characters")));
    }
    save::check_entry(store, content).map_err(|why| format!("Not saved. {} {number} {why}", store.noun()))?;
    let from = engine.stores()?.entries(store)?.get(&number).cloned();
    let change = Change::Entries(store, [(number, Edit { from, to: Some(content.into()) })].into());
    engine.store(StoreJob::Save { changes: vec![change], what: format!("{} {number}", store.noun().to_lowercase()) });
    Ok(())
}

/// Content may stand in double quotes, in single quotes, or bare. There are no escapes.
pub(super) fn unquoted(content: &str) -> Result<&str, Refusal> {
    let Some(quote) = content.chars().next().filter(|c| matches!(c, '"' | '\'')) else { return Ok(content) };
    match content[1..].strip_suffix(quote) {
        Some(inside) if !inside.contains(quote) => Ok(inside),
        None if !content[1..].contains(quote) => Err(Refusal::Usage(format!("The {quote} quote is not closed"))),
        _ => Err(format!(
            "Content with {quote} in it must stand in the other kind of quotes, or be written in /workflow-edit."
        )
        .into()),
    }
}

pub fn reset(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    match args {
        "" => engine.ask(
            Ask {
                title: "Reset the stores?".to_owned(),
                text:
                    "This replaces your workflows, messages and commands with the defaults. Your files are copied to a \
                   backup folder first."
                        .to_owned(),
                answers: &[("y", "reset")],
                then: Then::Reset,
            },
            "To go ahead: /workflow-reset --yes",
        ),
        "--yes" => {
            engine.store(StoreJob::Reset);
            Ok(())
        }
        other => Err(Refusal::unknown(other)),
    }
}

impl Engine {
    /// Later commands wait for the job, and so see its result.
    pub(super) fn store(&mut self, job: StoreJob) {
        let ticket = self.ticket();
        self.effects.push(super::Effect::Stores(ticket, job));
        self.calls.push_front((Some(ticket), Call::Wait));
    }
}
