//! Plan files: which paths may be one, and reading, ticking and saving them.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Plan, markdown};
use crate::config::file::{self, FileError};

pub const MAX_BYTES: usize = 1 << 20;
const MAX_LINKS: usize = 40;
const MAX_SLUG: usize = 60;

#[derive(Debug)]
pub enum Job {
    /// Only find where the path leads. The plan that comes back has no text.
    Judge {
        path: String,
        must_exist: bool,
    },
    Read(String),
    /// Tick these items.
    Tick(String, Vec<usize>),
    /// Replace the text, if it is still `from`.
    Write {
        path: String,
        from: Arc<str>,
        to: Arc<str>,
    },
    /// Write it to a new file, named from the date and its title.
    Save(Arc<str>),
}

/// Paths are judged anew for each job, since a symlink may have appeared in between.
pub fn perform(job: Job, project: &Path, home: &Path) -> Result<Plan, String> {
    let plan = |path: PathBuf, text: &str| Plan { path: Some(path), text: text.into() };
    match job {
        Job::Judge { path, must_exist } => match judge(&path, project, home)? {
            // pi would try other spellings of the name.
            path if must_exist && !path.exists() => {
                Err(format!("{} does not exist. Use write to create it", path.display()))
            }
            path => Ok(plan(path, "")),
        },
        Job::Read(path) => read(judge(&path, project, home)?),
        Job::Tick(path, indices) => {
            let path = judge(&path, project, home)?;
            let items = markdown::items(&read(path.clone())?.text);
            let failed = |error| format!("{} cannot be written: {error}", path.display());
            for item in indices.iter().filter_map(|&index| items.get(index)).filter(|item| !item.done) {
                // In place: one byte cannot be half written, and nothing else about the file changes.
                OpenOptions::new()
                    .write(true)
                    .open(&path)
                    .and_then(|file| file.write_all_at(b"x", item.offset as u64))
                    .map_err(failed)?;
            }
            read(path)
        }
        Job::Write { path, from, to } => {
            let path = judge(&path, project, home)?;
            let unchanged = |present: Option<String>| match present.as_deref() == Some(&*from) {
                true => Ok(Some(to.to_string())),
                false => Err(FileError::new(&path, "has changed on disk meanwhile")),
            };
            file::update(&path, unchanged).map_err(|error| error.to_string())?;
            Ok(plan(path, &to))
        }
        Job::Save(text) => save(&text, project).map(|path| plan(path, &text)),
    }
}

fn read(path: PathBuf) -> Result<Plan, String> {
    match file::read(&path).map_err(|error| error.to_string())? {
        None => Err(format!("{} does not exist", path.display())),
        Some(text) if text.trim_start_matches('\u{feff}').trim().is_empty() => {
            Err(format!("{} is empty", path.display()))
        }
        Some(text) if text.len() > MAX_BYTES => Err(format!("{} is larger than 1 MB", path.display())),
        Some(text) => Ok(Plan { path: Some(path), text: text.into() }),
    }
}

fn save(text: &str, project: &Path) -> Result<PathBuf, String> {
    let title = markdown::title(text).to_lowercase();
    let words: Vec<&str> = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let slug: String =
        if words.is_empty() { "plan".to_owned() } else { words.join("-").chars().take(MAX_SLUG).collect() };
    let stem =
        format!("{}-{}", Timestamp::now().to_zoned_datetime(TimeZone::system()).date(), slug.trim_end_matches('-'));
    let failed = |error| format!("The plan cannot be saved in {}: {error}", project.display());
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

/// The file that pi would really write for `given`, if that is Markdown inside the project.
pub fn judge(given: &str, project: &Path, home: &Path) -> Result<PathBuf, String> {
    let bare = given.strip_prefix('@').unwrap_or(given);
    let named = match bare.strip_prefix("~/") {
        Some(below) => home.join(below),
        None if bare.starts_with("file://") => url::Url::parse(bare)
            .ok()
            .and_then(|url| url.to_file_path().ok())
            .ok_or_else(|| format!("{given} is not a file's URL"))?,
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

    let real = real_path(&collapsed, MAX_LINKS)
        .ok_or_else(|| format!("{given} leads through a link that cannot be followed"))?;
    let project = project.canonicalize().map_err(|error| format!("the project's folder cannot be read: {error}"))?;
    let inside = real.strip_prefix(&project).map_err(|_| format!("{given} leads outside the project"))?;
    let is_markdown =
        inside.extension().is_some_and(|ext| ext.eq_ignore_ascii_case("md") || ext.eq_ignore_ascii_case("mdx"));
    // Some versions of pi turn other kinds of space into plain ones.
    let is_plain =
        inside.to_str().is_some_and(|name| !name.contains(|c: char| c.is_control() || (c.is_whitespace() && c != ' ')));
    match fs::metadata(&real) {
        _ if !is_markdown => Err(format!("{} is not a .md or .mdx file", inside.display())),
        _ if !is_plain || inside.iter().any(|part| part.eq_ignore_ascii_case(".git")) => {
            Err(format!("{given} cannot be a plan's name"))
        }
        Ok(meta) if !meta.is_file() => Err(format!("{given} is not a regular file")),
        Ok(meta) if meta.nlink() > 1 => Err(format!("{given} is a hard link, so it is some other file too")),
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
