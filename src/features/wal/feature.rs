//! `/wal`: saves a conversation as a script, and loads one to replay it or to import it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::io::{self, Saved};
use super::{Recording, Script, convert};
use crate::engine::queue::Owner;
use crate::features::run::{self, Agreed, RunStart};
use crate::features::workflow::{Library, Source, StoreJob};
use crate::features::{Ask, Context, Feature, Features, Panel, Problem};
use crate::pi::protocol::Level;
use crate::text;

const OWNER: Owner = Owner("the WAL file");

#[derive(Debug, thiserror::Error)]
enum WalError {
    #[error("The file is missing")]
    NoFile,
    #[error("Say what to do")]
    NoAction,
    #[error("This conversation has no prompt and no !command yet.")]
    NothingToRecord,
}

enum WalCommand {
    Preview,
    /// With no path, the file goes to the default place.
    Save(Option<PathBuf>),
    DryRun(PathBuf),
    Run {
        file: PathBuf,
        said_yes: bool,
    },
    /// With a name, the script becomes a workflow file of the project, and otherwise a numbered workflow.
    Import {
        file: PathBuf,
        name: Option<String>,
    },
}

impl WalCommand {
    fn parse(args: &str) -> Result<Self, Problem> {
        let (verb, rest) = text::first_word(args);
        let (name, rest) = match text::first_word(rest) {
            ("--as", rest) if verb == "import" => {
                let (name, rest) = text::first_word(rest);
                (Some(name.to_owned()), rest)
            }
            _ => (None, rest),
        };
        let (flag, rest) = match text::first_word(rest) {
            (flag @ ("--yes" | "--dry-run"), rest) => (flag, rest),
            _ => ("", rest),
        };
        let path = text::unquoted(rest).unwrap_or(rest);
        let path = (!path.is_empty()).then(|| PathBuf::from(path));
        match (verb, flag, path) {
            ("preview", "", None) => Ok(Self::Preview),
            ("save", "", path) => Ok(Self::Save(path)),
            ("run", "--dry-run", Some(file)) => Ok(Self::DryRun(file)),
            ("run", flag, Some(file)) => Ok(Self::Run { file, said_yes: flag == "--yes" }),
            ("import", "", Some(file)) => Ok(Self::Import { file, name }),
            ("run" | "import", _, None) => Err(Problem::usage(WalError::NoFile)),
            ("", ..) => Err(Problem::usage(WalError::NoAction)),
            _ => Err(Problem::unknown(args)),
        }
    }
}

pub fn command(features: &mut Features, cx: &mut Context, args: &str) -> Result<(), Problem> {
    match WalCommand::parse(args)? {
        WalCommand::Preview => return record(features, cx, |features, cx, recording| features.wal.show(cx, recording)),
        WalCommand::Save(path) => {
            return record(features, cx, |_, cx, recording| {
                Wal::save(cx, recording, path);
                Ok(())
            });
        }
        WalCommand::DryRun(file) => load(cx, file, |_, cx, script| {
            cx.notify(Level::Info, &script.program().describe(0));
            Ok(())
        }),
        WalCommand::Run { file, said_yes } => {
            features.plan.permit_runs()?;
            load(cx, file, move |features, cx, script| {
                let replay = RunStart::of(script.program(), Agreed::by_flag(said_yes)).needing(script.consent());
                run::start(features, cx, replay)
            });
        }
        WalCommand::Import { file, name } => load(cx, file, |_, cx, script| {
            Library::request_then(cx, StoreJob::Load, move |features, cx| import(features, cx, &script, name));
            Ok(())
        }),
    }
    Ok(())
}

fn load(
    cx: &mut Context,
    file: PathBuf,
    then: impl FnOnce(&mut Features, &mut Context, Script) -> Result<(), Problem> + 'static,
) {
    cx.request(OWNER, io::load_script(file), |features, cx, script| {
        let result = script.and_then(|script| then(features, cx, script));
        cx.report(result);
    });
}

/// The engine keeps no texts of a session that has a file, so that file is read again.
fn record(
    features: &mut Features,
    cx: &mut Context,
    then: impl FnOnce(&mut Features, &mut Context, Recording) -> Result<(), Problem> + 'static,
) -> Result<(), Problem> {
    let unless_empty = |features: &mut Features, cx: &mut Context, recording: Recording| {
        if recording.steps.is_empty() {
            return Err(WalError::NothingToRecord.into());
        }
        then(features, cx, recording)
    };
    match (Recording::of(cx.session()), cx.info().and_then(|info| info.file.clone())) {
        (None, Some(file)) => {
            cx.request(OWNER, io::record_branch(file, cx.session().position()), |features, cx, recording| {
                let result = recording.and_then(|recording| unless_empty(features, cx, recording));
                cx.report(result);
            });
            Ok(())
        }
        (recording, _) => unless_empty(features, cx, recording.unwrap_or_default()),
    }
}

fn import(features: &Features, cx: &mut Context, script: &Script, name: Option<String>) -> Result<(), Problem> {
    let stores = features.library.stores()?;
    if let Some(name) = name {
        Library::request(cx, convert::import_as_file(stores, script, &name)?);
        return Ok(());
    }
    let (saving, number) = convert::import(stores, script)?;
    Library::request_then(cx, saving, move |features, cx| {
        features.library.show_in_editor(cx, number);
        Ok(())
    });
    Ok(())
}

/// A replay that has been resumed keeps its steps, so the user is told if its file has changed since.
pub fn notice_resumed_replay(features: &mut Features, cx: &mut Context) {
    if features.wal.resumptions_seen == features.runs.resumptions() {
        return;
    }
    features.wal.resumptions_seen = features.runs.resumptions();
    let Some(Source::Wal { path, digest }) = features.runs.run().map(|run| run.program.source.clone()) else { return };
    cx.request(OWNER, io::load_script(path), move |features, cx, script| {
        if !script.is_ok_and(|script| script.digest == digest) {
            features.runs.mention_changed_source(cx);
        }
    });
}

#[derive(Default)]
pub struct Wal {
    preview: Arc<Recording>,
    has_saved: bool,
    resumptions_seen: u64,
}

impl Feature for Wal {}

impl Wal {
    /// What `/wal preview` found.
    pub fn preview(&self) -> &Arc<Recording> {
        &self.preview
    }

    pub fn has_saved(&self) -> bool {
        self.has_saved
    }

    fn show(&mut self, cx: &mut Context, recording: Recording) -> Result<(), Problem> {
        if !cx.is_interactive() {
            cx.notify(Level::Info, &super::write(&recording.steps));
            return Ok(());
        }
        self.preview = Arc::new(recording);
        cx.open(Panel::Recording)
    }

    /// With no path, the file goes to the default place. One that exists is replaced only after a question.
    pub fn save(cx: &mut Context, recording: Recording, path: Option<PathBuf>) {
        let session = cx.info().and_then(|info| info.file.as_deref());
        let path = path.unwrap_or_else(|| default_path(session, cx.now()));
        Self::write(cx, recording, path, false);
    }

    fn write(cx: &mut Context, recording: Recording, path: PathBuf, overwrite: bool) {
        cx.request(OWNER, io::save_script(path, recording.steps.clone(), overwrite), |features, cx, saved| {
            let result = saved.and_then(|saved| features.wal.on_saved(cx, recording, saved));
            cx.report(result);
        });
    }

    fn on_saved(&mut self, cx: &mut Context, recording: Recording, saved: Saved) -> Result<(), Problem> {
        match saved {
            Saved::Written(path) => {
                self.has_saved = true;
                let mut lines =
                    vec![format!("Saved {} to {}", text::count(recording.steps.len(), "step"), path.display())];
                lines.extend(recording.omission());
                cx.notify(Level::Info, &lines.join("\n"));
                Ok(())
            }
            Saved::Exists(path) => {
                let text = format!("{} exists already.", path.display());
                let ask = Ask { title: "Replace the file?".to_owned(), text, answers: &[("y", "replace")] };
                cx.ask(ask, "Choose another path.", |_, cx| {
                    Self::write(cx, recording, path, true);
                    Ok(())
                })
            }
        }
    }
}

/// Returns `tmp/wal/<session>-<time>.wal`.
fn default_path(session: Option<&Path>, now: Timestamp) -> PathBuf {
    let stem = session.and_then(Path::file_stem).map_or("session".into(), |stem| stem.to_string_lossy());
    format!("tmp/wal/{stem}-{}.wal", now.to_zoned_datetime(TimeZone::system()).strftime("%Y%m%dT%H%M%S")).into()
}
