//! The stored workflows, messages and commands as they were last read, and the commands that show and change them.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::commands::number;
use super::draft::Edit;
use super::io::{self, Reading};
use super::save::{self, Change};
use super::{Number, Store, Stores};
use crate::engine::queue::Owner;
use crate::features::{Ask, Context, Feature, Features, Panel, Problem, Show};
use crate::pi::protocol::Level;
use crate::text;

const OWNER: Owner = Owner("the stores");
const LEAST_CHARACTERS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum LibraryError {
    #[error("The stores have not been read yet.")]
    NotRead,
    #[error("The content needs at least {LEAST_CHARACTERS} characters")]
    TooShort,
    #[error("Not saved. {entry} {cause}")]
    Invalid { entry: String, cause: save::EntryError },
}

/// Each job is followed by a fresh reading of the stores.
#[derive(Debug)]
pub enum StoreJob {
    Load,
    /// Read the stores, and put no missing default in place.
    Look,
    /// Write a workflow file, if it still holds `from`. With no `from`, it must not exist.
    WriteFile {
        path: PathBuf,
        from: Option<Arc<str>>,
        text: String,
    },
    /// The changes are saved in order, until one fails. `what` names them in the confirmation.
    Save {
        changes: Vec<Change>,
        what: String,
    },
    Reset,
}

#[derive(Default)]
pub struct Library {
    stores: Option<Arc<Stores>>,
    /// The troubles with the defaults that the user has been told of.
    told: HashSet<String>,
    imported: Option<Number>,
}

impl Library {
    pub fn stores(&self) -> Result<&Arc<Stores>, LibraryError> {
        self.stores.as_ref().ok_or(LibraryError::NotRead)
    }

    pub fn request(cx: &mut Context, job: StoreJob) {
        Self::request_then(cx, job, |_, _| Ok(()));
    }

    /// `then` follows once the stores have been read after the job, and before the user's next command.
    pub fn request_then(
        cx: &mut Context,
        job: StoreJob,
        then: impl FnOnce(&mut Features, &mut Context) -> Result<(), Problem> + 'static,
    ) {
        cx.request(OWNER, io::use_stores(job), |features, cx, reading| {
            if let Some((level, text)) = features.library.on_read(cx, reading) {
                cx.notify(level, &text);
            }
            let result = then(features, cx);
            cx.report(result);
        });
    }

    /// How the save went is shown beside the editor, and not in pi's transcript.
    pub fn request_from_editor(cx: &mut Context, job: StoreJob) {
        cx.request(OWNER, io::use_stores(job), |features, cx, reading| {
            if let Some((level, text)) = features.library.on_read(cx, reading) {
                cx.show(Show::Notice(level, text));
            }
        });
    }

    /// Returns what to tell the user of a save or a reset.
    fn on_read(&mut self, cx: &mut Context, reading: Result<Reading, Problem>) -> Option<(Level, String)> {
        let Reading { stores, saved, troubles } = match reading {
            Ok(reading) => reading,
            Err(problem) => return Some((Level::Error, problem.to_string())),
        };
        self.stores = Some(stores);
        for trouble in troubles.iter().map(ToString::to_string) {
            if self.told.insert(trouble.clone()) {
                cx.notify(Level::Warning, &trouble);
            }
        }
        match saved {
            Ok(done) => Some((Level::Info, done?)),
            Err(error) => Some((Level::Error, format!("Not saved. {error}"))),
        }
    }

    /// The workflow that the editor is to open on.
    pub fn imported(&self) -> Option<Number> {
        self.imported
    }

    /// Opens the editor on a workflow that an import has made, if it was saved and there are panels.
    pub fn show_in_editor(&mut self, cx: &mut Context, number: Number) {
        if self.stores().is_ok_and(|stores| stores.workflow(number).is_ok()) && cx.open(Panel::Editor).is_ok() {
            self.imported = Some(number);
        }
    }

    pub fn show(&self, cx: &mut Context, store: Store, args: &str) -> Result<(), Problem> {
        let stores = self.stores()?;
        let noun = store.noun();
        let shown = if !args.is_empty() {
            let number = number(args)?;
            format!("{noun} {number}\n{}", stores.entry(store, number)?)
        } else if stores.entries(store)?.is_empty() {
            format!("There are no {}s.", noun.to_lowercase())
        } else {
            let entries = stores.entries(store)?.iter();
            let rows: String =
                entries.map(|(number, text)| format!("\n{number:>3}  {}", text::preview(text, 100))).collect();
            format!("{noun}s{rows}")
        };
        cx.notify(Level::Info, &shown);
        Ok(())
    }

    pub fn change(&self, cx: &mut Context, store: Store, args: &str) -> Result<(), Problem> {
        let (which, rest) = text::first_word(args);
        let number = number(which)?;
        let content = text::unquoted(rest).map_err(|why| match why {
            text::QuoteError::Unclosed(_) => Problem::usage(why),
            text::QuoteError::Nested(_) => why.into(),
        })?;
        if content.trim().chars().count() < LEAST_CHARACTERS {
            return Err(Problem::usage(LibraryError::TooShort));
        }
        let entry = format!("{} {number}", store.noun());
        if let Err(cause) = save::check_entry(store, content) {
            return Err(LibraryError::Invalid { entry, cause }.into());
        }
        let from = self.stores()?.entries(store)?.get(&number).cloned();
        let change = Change::Entries(store, [(number, Edit { from, to: Some(content.into()) })].into());
        Self::request(cx, StoreJob::Save { changes: vec![change], what: entry.to_lowercase() });
        Ok(())
    }

    pub fn reset(cx: &mut Context, args: &str) -> Result<(), Problem> {
        match args {
            "" => {
                let text = "This replaces your workflows, messages and commands with the defaults. Your files are \
                            copied to a backup folder first.";
                let ask =
                    Ask { title: "Reset the stores?".to_owned(), text: text.to_owned(), answers: &[("y", "reset")] };
                cx.ask(ask, "To go ahead: /workflow-reset --yes", |_, cx| {
                    Self::request(cx, StoreJob::Reset);
                    Ok(())
                })
            }
            "--yes" => {
                Self::request(cx, StoreJob::Reset);
                Ok(())
            }
            other => Err(Problem::unknown(other)),
        }
    }
}

impl Feature for Library {}
