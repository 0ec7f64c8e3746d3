//! Where pi keeps its files, for the commands that do not start it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::config::prefs;

fn expanded(path: PathBuf, home: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| path.clone(), |below| home.join(below))
}

fn from_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn agent(home: &Path) -> PathBuf {
    from_variable("PI_CODING_AGENT_DIR").map_or_else(|| home.join(".pi/agent"), |folder| expanded(folder, home))
}

/// `wanted` is a path or the start of an id. Without it, the newest session of `project`.
pub fn find_session(wanted: Option<&str>, project: &Path, home: &Path) -> Result<PathBuf, String> {
    if let Some(path) = wanted.map(|path| expanded(path.into(), home)).filter(|path| path.is_file()) {
        return Ok(path);
    }
    let agent = agent(home);
    let setting = || Some(prefs::read(&agent.join("settings.json")).ok()?.get("sessionDir")?.as_str()?.into());
    let chosen = from_variable("PI_CODING_AGENT_SESSION_DIR").or_else(setting).map(|folder| expanded(folder, home));
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let own = format!("--{}--", project.to_string_lossy().trim_start_matches('/').replace(['/', '\\', ':'], "-"));
    let folders: Vec<PathBuf> = match (chosen, wanted) {
        (Some(folder), _) => vec![folder],
        (None, Some(_)) => list(agent.join("sessions")).collect(),
        (None, None) => vec![agent.join("sessions").join(own)],
    };
    let files = folders.into_iter().flat_map(list).filter(|file| file.extension().is_some_and(|ext| ext == "jsonl"));
    let Some(wanted) = wanted else {
        let newest = files.max_by_key(|file| file.metadata().and_then(|meta| meta.modified()).ok());
        return newest.ok_or_else(|| format!("pi has stored no session for {}", project.display()));
    };
    let id_of = |file: &PathBuf| Some(file.file_stem()?.to_str()?.split_once('_')?.1.to_owned());
    match &files.filter(|file| id_of(file).is_some_and(|id| id.starts_with(wanted))).collect::<Vec<_>>()[..] {
        [only] => Ok(only.clone()),
        [] => Err(format!("{wanted} is neither a file nor the start of a session's id")),
        several => Err(format!("{} sessions have an id that starts with {wanted}", several.len())),
    }
}
