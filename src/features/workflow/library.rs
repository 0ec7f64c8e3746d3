//! The stored workflows, messages and commands as they were last read, and the commands that show and change them.

use std::path::PathBuf;
use std::sync::Arc;

use super::commands::number;
use super::draft::Edit;
use super::save::{self, Change};
use super::{Number, Store, Stores};
use crate::config::trust::Subject;
use crate::engine::queue::Owner;
use crate::features::{Ask, Context, Feature, Panel, Refusal, Show};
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
    Invalid { entry: String, cause: Box<dyn std::error::Error> },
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
    /// Remember that the user has agreed to a workflow file.
    Trust(Subject),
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
    /// The engine takes these, and makes later commands wait for them.
    jobs: Vec<StoreJob>,
    /// The results of this many saves are shown beside the editor, and not in pi's transcript.
    saves_from_editor: usize,
    imported: Option<Number>,
}

impl Library {
    pub fn stores(&self) -> Result<&Arc<Stores>, LibraryError> {
        self.stores.as_ref().ok_or(LibraryError::NotRead)
    }

    pub fn on_read(&mut self, stores: Arc<Stores>) {
        self.stores = Some(stores);
    }

    pub fn request(&mut self, job: StoreJob) {
        self.jobs.push(job);
    }

    pub fn request_from_editor(&mut self, job: StoreJob) {
        self.saves_from_editor += 1;
        self.request(job);
    }

    pub fn take_jobs(&mut self) -> Vec<StoreJob> {
        std::mem::take(&mut self.jobs)
    }

    /// Tells the user how a save or a reset went.
    pub fn on_stored(&mut self, cx: &mut Context, level: Level, text: &str) {
        if self.saves_from_editor > 0 {
            self.saves_from_editor -= 1;
            cx.show(Show::Notice(level, text.to_owned()));
        } else {
            cx.notify(level, text);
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

    pub fn show(&self, cx: &mut Context, store: Store, args: &str) -> Result<(), Refusal> {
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

    pub fn change(&mut self, store: Store, args: &str) -> Result<(), Refusal> {
        let (which, rest) = text::first_word(args);
        let number = number(which)?;
        let content = text::unquoted(rest).map_err(|why| match why {
            text::QuoteError::Unclosed(_) => Refusal::usage(why),
            text::QuoteError::Nested(_) => why.into(),
        })?;
        if content.trim().chars().count() < LEAST_CHARACTERS {
            return Err(Refusal::usage(LibraryError::TooShort));
        }
        let entry = format!("{} {number}", store.noun());
        if let Err(cause) = save::check_entry(store, content) {
            return Err(LibraryError::Invalid { entry, cause: cause.into() }.into());
        }
        let from = self.stores()?.entries(store)?.get(&number).cloned();
        let change = Change::Entries(store, [(number, Edit { from, to: Some(content.into()) })].into());
        self.request(StoreJob::Save { changes: vec![change], what: entry.to_lowercase() });
        Ok(())
    }

    pub fn reset(&mut self, cx: &mut Context, args: &str) -> Result<(), Refusal> {
        match args {
            "" => {
                let text = "This replaces your workflows, messages and commands with the defaults. Your files are \
                            copied to a backup folder first.";
                let ask =
                    Ask { title: "Reset the stores?".to_owned(), text: text.to_owned(), answers: &[("y", "reset")] };
                cx.ask(OWNER, ask, "To go ahead: /workflow-reset --yes")
            }
            "--yes" => {
                self.request(StoreJob::Reset);
                Ok(())
            }
            other => Err(Refusal::unknown(other)),
        }
    }
}

impl Feature for Library {
    fn owner(&self) -> Option<Owner> {
        Some(OWNER)
    }

    fn on_answer(&mut self, _cx: &mut Context, key: Option<char>) {
        if key.is_some() {
            self.request(StoreJob::Reset);
        }
    }
}
