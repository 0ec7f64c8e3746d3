//! Plan files: which paths may be one, and reading, ticking and saving them. Also the way to the sandbox.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::gate::PathRule;
use super::outline::{self, Outline, StepId};
use super::{Plan, markdown};
use crate::config::file::{self, FileError};
use crate::features::Problem;
use crate::features::work::{Holds, Lane, Work};
use crate::os::worker::Crash;
use crate::os::{process, watch};
use crate::pi::protocol::ShellSettings;
use crate::sandbox::{self, Confinement};

/// Plan mode stores its plan in the conversation, so that may not be as large as one that is only run.
pub const MAX_BYTES: usize = 1 << 20;
const MAX_BYTES_TO_RUN: usize = 8 << 20;
const MAX_LINKS: usize = 40;
const MAX_SLUG: usize = 60;
/// A plan whose file has gone is looked for in folders with these names, inside its own folder and beside it.
const ARCHIVES: [&str; 6] = ["done", "completed", "complete", "finished", "archive", "archived"];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PlanFileError {
    #[error("{0} does not exist")]
    Missing(PathBuf),
    #[error("{0} does not exist. Use write to create it")]
    NothingToEdit(PathBuf),
    #[error("{0} is empty")]
    Empty(PathBuf),
    #[error("{0} is larger than {1} MB")]
    TooLarge(PathBuf, usize),
    #[error("{path} cannot be written: {cause}")]
    Unwritable { path: PathBuf, cause: String },
    #[error("{0} is not a file's URL")]
    BadUrl(String),
    #[error("{0} leads through a link that cannot be followed")]
    BrokenLink(String),
    #[error("{0} leads outside the project")]
    OutsideProject(String),
    #[error("{0} is not a .md or .mdx file")]
    NotMarkdown(PathBuf),
    #[error("{0} cannot be a plan's name")]
    BadName(String),
    #[error("{0} is not a regular file")]
    NotRegular(String),
    #[error("{0} is a hard link, so it is some other file too")]
    HardLink(String),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Crashed(#[from] Crash),
}

impl PlanFileError {
    pub fn unwritable(path: &Path, error: &io::Error) -> Self {
        Self::Unwritable { path: path.to_owned(), cause: error.to_string() }
    }
}

#[derive(Debug)]
pub struct Ticked {
    pub plan: Plan,
    /// Whether any box had to change.
    pub wrote: bool,
}

/// Paths are judged anew each time, since a symlink may have appeared in between.
fn on_files<T: Send + 'static>(
    name: &'static str,
    perform: impl FnOnce(&Path, &Path) -> Result<T, PlanFileError> + Send + 'static,
) -> Work<T, PlanFileError> {
    Work::new(name, Lane::Files, |place, _| perform(&place.environment.folder, &place.paths.home))
}

/// Gives the file that a tool would really write for `path`, if the rule allows it.
pub(super) fn find_file(path: String, rule: PathRule, must_exist: bool) -> Work<PathBuf, PlanFileError> {
    on_files("judge path", move |project, home| {
        let file = match rule {
            PathRule::MarkdownInProject => judge(&path, project, home)?,
            PathRule::NamedByUser => locate(&path, project, home)?,
        };
        // pi would try other spellings of the name.
        if must_exist && !file.exists() {
            return Err(PlanFileError::NothingToEdit(file));
        }
        Ok(file)
    })
}

pub(super) fn read_plan(path: String) -> Work<Plan, PlanFileError> {
    on_files("read plan", move |project, home| read_at_most(&judge(&path, project, home)?, MAX_BYTES))
}

pub(super) fn tick_plan(
    path: String,
    known: Arc<str>,
    steps: Vec<StepId>,
    ticked: bool,
) -> Work<Ticked, PlanFileError> {
    on_files("tick plan", move |project, home| tick(&path, &known, &steps, ticked, project, home))
}

/// Replaces the text, if it is still `from`.
pub(super) fn write_plan(path: String, from: Arc<str>, to: Arc<str>) -> Work<(), PlanFileError> {
    on_files("write plan", move |project, home| {
        let path = judge(&path, project, home)?;
        let replace = |present: Option<String>| {
            if present.as_deref() != Some(&*from) {
                return Err(FileError::new(&path, "has changed on disk meanwhile"));
            }
            Ok(Some(to.to_string()))
        };
        Ok(file::update(&path, replace)?)
    })
}

pub(super) fn save_plan(text: Arc<str>) -> Work<PathBuf, PlanFileError> {
    on_files("save plan", move |project, _| save(&text, project))
}

#[derive(Default)]
struct PlanWatch(Option<notify::RecommendedWatcher>);

/// Watches this plan file, or none, in place of the one before.
pub(super) fn watch_plan(file: Option<PathBuf>) -> Work<(), Problem> {
    Work::new("watch plan", Lane::Files, |place, kept| {
        let courier = place.courier.clone();
        let on_saved = move || courier.send(|features, cx| features.plan.on_file_saved(cx));
        // Without a watcher, the file is still read after each of the agent's messages.
        kept.get_or_insert_with(PlanWatch::default).0 = file.and_then(|file| watch::saves_of(&file, on_saved).ok());
        Ok(())
    })
}

pub(super) fn probe_sandbox() -> Work<(), Problem> {
    Work::new("probe sandbox", Lane::Apart, |place, _| Ok(sandbox::check(&place.scratch)?)).holding(Holds::Nothing)
}

/// Gives the command that runs `command` in the sandbox.
pub(super) fn confine(command: String, shell: ShellSettings, confinement: Confinement) -> Work<String, Problem> {
    Work::new("confine", Lane::Files, move |place, _| {
        Ok(sandbox::wrap(process::this_program(), &command, &shell, confinement, &place.scratch))
    })
}

/// Ticks or unticks the boxes of those steps that are still in the file. `known` is the text as it was last read, by
/// which the file is recognised if it has been moved to a folder such as `done/`.
pub(super) fn tick(
    path: &str,
    known: &str,
    steps: &[StepId],
    ticked: bool,
    project: &Path,
    home: &Path,
) -> Result<Ticked, PlanFileError> {
    let mut path = judge(path, project, home)?;
    if !path.exists() {
        path = find_archived(&path, known, project, home).ok_or(PlanFileError::Missing(path))?;
    }
    let plan = read(&path)?;
    if Outline::parse(&plan.text).edits(steps, ticked).is_empty() {
        return Ok(Ticked { plan, wrote: false });
    }
    set_boxes(&path, steps, ticked).map_err(|error| PlanFileError::unwritable(&path, &error))?;
    Ok(Ticked { plan: read(&path)?, wrote: true })
}

/// A box is written in place, because one byte cannot be half written and nothing else about the file changes. The offsets
/// come from the same open file that is written, so an editor's save by rename cannot put another text under them. A
/// longer status needs the whole file replaced.
pub fn set_boxes(path: &Path, steps: &[StepId], ticked: bool) -> io::Result<()> {
    let mut file = OpenOptions::new().read(true).write(true).open(path)?;
    let mut text = String::new();
    file.read_to_string(&mut text)?;
    let edits = Outline::parse(&text).edits(steps, ticked);
    if edits.iter().any(|(range, word)| range.len() != 1 || word.len() != 1) {
        let with_ticks = |present: Option<String>| Ok(present.map(|text| outline::with_ticks(&text, steps, ticked)));
        return file::update(path, with_ticks).map_err(|error| io::Error::other(error.cause));
    }
    for (range, word) in edits {
        file.write_all_at(word.as_bytes(), range.start as u64)?;
    }
    Ok(())
}

/// Finds the file that was at `path` in one of the [`ARCHIVES`]. It must have the same name and the same steps.
pub fn find_archived(path: &Path, known: &str, project: &Path, home: &Path) -> Option<PathBuf> {
    let step_ids = |text: &str| Outline::parse(text).steps.into_iter().map(|step| step.id).collect::<Vec<_>>();
    for folder in path.ancestors().skip(1).take(2) {
        for archive in ARCHIVES {
            let candidate = folder.join(archive).join(path.file_name()?);
            if let Ok(real) = judge(candidate.to_str()?, project, home)
                && read(&real).is_ok_and(|plan| step_ids(&plan.text) == step_ids(known))
            {
                return Some(real);
            }
        }
    }
    None
}

pub fn read(path: &Path) -> Result<Plan, PlanFileError> {
    read_at_most(path, MAX_BYTES_TO_RUN)
}

fn read_at_most(path: &Path, most_bytes: usize) -> Result<Plan, PlanFileError> {
    let path = path.to_owned();
    match file::read(&path)? {
        None => Err(PlanFileError::Missing(path)),
        Some(text) if text.trim_start_matches('\u{feff}').trim().is_empty() => Err(PlanFileError::Empty(path)),
        Some(text) if text.len() > most_bytes => Err(PlanFileError::TooLarge(path, most_bytes >> 20)),
        Some(text) => Ok(Plan { path: Some(path), text: text.into() }),
    }
}

/// Writes the plan to a new file, named from the date and its title.
pub(super) fn save(text: &str, project: &Path) -> Result<PathBuf, PlanFileError> {
    let title = markdown::title(text).to_lowercase();
    let words: Vec<&str> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String =
        if words.is_empty() { "plan".to_owned() } else { words.join("-").chars().take(MAX_SLUG).collect() };
    let stem =
        format!("{}-{}", Timestamp::now().to_zoned_datetime(TimeZone::system()).date(), slug.trim_end_matches('-'));
    let failed = |error| PlanFileError::unwritable(project, &error);
    let mut draft = tempfile::Builder::new()
        .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
        .tempfile_in(project)
        .map_err(failed)?;
    writeln!(draft, "{}", text.trim_end_matches('\n')).map_err(failed)?;
    for copy in 1.. {
        let path = project.join(if copy == 1 { format!("{stem}.md") } else { format!("{stem}-{copy}.md") });
        match draft.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => draft = taken.file,
            Err(other) => return Err(failed(other.error)),
        }
    }
    unreachable!("there is always a free name")
}

/// The file that pi would really write for `given`.
pub fn locate(given: &str, project: &Path, home: &Path) -> Result<PathBuf, PlanFileError> {
    let bare = given.strip_prefix('@').unwrap_or(given);
    let named = match bare.strip_prefix("~/") {
        Some(below) => home.join(below),
        None if bare.starts_with("file://") => url::Url::parse(bare)
            .ok()
            .and_then(|url| url.to_file_path().ok())
            .ok_or_else(|| PlanFileError::BadUrl(given.to_owned()))?,
        None => project.join(bare),
    };
    // pi collapses `..` before it looks at any link.
    let mut collapsed = PathBuf::new();
    for part in named.components() {
        if part == Component::ParentDir {
            collapsed.pop();
        } else {
            collapsed.push(part);
        }
    }

    real_path(&collapsed, MAX_LINKS).ok_or_else(|| PlanFileError::BrokenLink(given.to_owned()))
}

/// The file that pi would really write for `given`, if that is Markdown inside the project.
pub fn judge(given: &str, project: &Path, home: &Path) -> Result<PathBuf, PlanFileError> {
    let real = locate(given, project, home)?;
    let project =
        project.canonicalize().map_err(|error| FileError::new(project, format_args!("cannot be read: {error}")))?;
    let inside = real.strip_prefix(&project).map_err(|_| PlanFileError::OutsideProject(given.to_owned()))?;
    let is_markdown =
        inside.extension().is_some_and(|ext| ext.eq_ignore_ascii_case("md") || ext.eq_ignore_ascii_case("mdx"));
    // Some versions of pi turn other kinds of space into plain ones.
    let is_plain =
        inside.to_str().is_some_and(|name| !name.contains(|c: char| c.is_control() || (c.is_whitespace() && c != ' ')));
    match fs::metadata(&real) {
        _ if !is_markdown => Err(PlanFileError::NotMarkdown(inside.to_owned())),
        _ if !is_plain || inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
            Err(PlanFileError::BadName(given.to_owned()))
        }
        Ok(meta) if !meta.is_file() => Err(PlanFileError::NotRegular(given.to_owned())),
        Ok(meta) if meta.nlink() > 1 => Err(PlanFileError::HardLink(given.to_owned())),
        _ => Ok(real),
    }
}

/// Follows every link, also one whose target does not exist yet.
fn real_path(path: &Path, links_left: usize) -> Option<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Some(real);
    }
    let folder = real_path(path.parent()?, links_left)?;
    let here = folder.join(path.file_name()?);
    match fs::read_link(&here) {
        Ok(target) => real_path(&folder.join(target), links_left.checked_sub(1)?),
        Err(_) => Some(here),
    }
}
