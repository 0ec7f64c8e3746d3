//! Where pi keeps its files, for the commands that do not start it.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use super::session::Header;
use crate::config::prefs;

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("pi has stored no session for {}", .project.display())]
    NoSession { project: PathBuf },
    #[error("{wanted} is neither a file nor the start of a session's id")]
    Unknown { wanted: String },
    #[error("{count} sessions have an id that starts with {wanted}")]
    Ambiguous { wanted: String, count: usize },
}

/// pi's own folder, which holds its settings.
pub fn agent(home: &Path) -> PathBuf {
    match path_in_variable("PI_CODING_AGENT_DIR") {
        Some(folder) => expand_tilde(&folder, home),
        None => home.join(".pi/agent"),
    }
}

/// The session that `pi --continue` would open in `project`.
pub fn latest_session(project: &Path, home: &Path) -> Result<PathBuf, FindError> {
    let name = project.to_string_lossy().trim_start_matches('/').replace(['/', '\\', ':'], "-");
    let own_folder = agent(home).join("sessions").join(format!("--{name}--"));
    let folder = configured_session_folder(project, home).unwrap_or_else(|| own_folder.clone());
    let is_shared = folder != own_folder;

    let mut files = session_files(&folder);
    files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|meta| meta.modified()).ok()));
    for file in files {
        let Some(header) = Header::of_file(&file) else { continue };
        if !is_shared || header.cwd.as_deref() == Some(project) {
            return Ok(file);
        }
    }
    Err(FindError::NoSession { project: project.to_owned() })
}

/// The session that `wanted` names, by its path or by the start of its id.
pub fn find_session(wanted: &str, project: &Path, home: &Path) -> Result<PathBuf, FindError> {
    let path = expand_tilde(Path::new(wanted), home);
    if path.is_file() {
        return Ok(path);
    }
    let folders = match configured_session_folder(project, home) {
        Some(folder) => vec![folder],
        None => list(&agent(home).join("sessions")),
    };
    let mut files: Vec<PathBuf> = folders.iter().flat_map(|folder| session_files(folder)).collect();
    files.retain(|file| id_in_name(file).is_some_and(|id| id.starts_with(wanted)));
    match files.len() {
        0 => Err(FindError::Unknown { wanted: wanted.to_owned() }),
        1 => Ok(files.remove(0)),
        count => Err(FindError::Ambiguous { wanted: wanted.to_owned(), count }),
    }
}

/// As in pi, the environment comes first, then the project's settings, then the user's.
fn configured_session_folder(project: &Path, home: &Path) -> Option<PathBuf> {
    let folder = path_in_variable("PI_CODING_AGENT_SESSION_DIR").or_else(|| {
        let setting = session_dir_setting(&project.join(".pi")).or_else(|| session_dir_setting(&agent(home)))?;
        setting.as_str().filter(|folder| !folder.is_empty()).map(PathBuf::from)
    })?;
    Some(project.join(expand_tilde(&folder, home)))
}

fn session_dir_setting(folder: &Path) -> Option<Value> {
    prefs::read(&folder.join("settings.json")).ok()?.remove("sessionDir")
}

/// pi names a session's file `<time>_<id>.jsonl`.
fn id_in_name(file: &Path) -> Option<&str> {
    let (_time, id) = file.file_stem()?.to_str()?.split_once('_')?;
    Some(id)
}

fn session_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = list(folder);
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files
}

/// A folder that cannot be read counts as empty.
fn list(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}

pub fn expand_tilde(path: &Path, home: &Path) -> PathBuf {
    match path.strip_prefix("~") {
        Ok(below) => home.join(below),
        Err(_) => path.to_owned(),
    }
}

fn path_in_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
