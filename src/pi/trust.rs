//! pi's project trust, which decides whether it loads a project's extensions, skills and settings.
//!
//! pi remembers it by folder, so it would take a worktree for a project that it has never seen.

use std::path::{Path, PathBuf};

use super::args::Args;
use super::folders;
use super::session::Header;
use crate::config::paths::Paths;
use crate::config::{prefs, worktree};

/// Holds [`for_bridge`] until the bridge has read it.
pub const VARIABLE: &str = "PI_SUITE_TRUST";

/// What pi loads from `.pi` in a project that it trusts.
const RESOURCES: [&str; 8] =
    ["settings.json", "mcp.json", "extensions", "skills", "prompts", "themes", "SYSTEM.md", "APPEND_SYSTEM.md"];

/// Lists what pi would load in `folder` only with the user's trust. Skills count up to `top`.
pub fn project_resources(folder: &Path, top: &Path) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> = RESOURCES.iter().map(|name| folder.join(".pi").join(name)).collect();
    found.extend(folder.ancestors().filter(|above| above.starts_with(top)).map(|above| above.join(".agents/skills")));
    found.retain(|path| path.exists());
    found
}

/// Returns what the user has told pi about `folder`, or about the nearest folder above it.
fn saved_decision(paths: &Paths, folder: &Path) -> Option<bool> {
    let saved = prefs::read(&folders::agent(&paths.home).join("trust.json")).ok()?;
    folder.ancestors().find_map(|above| saved.get(above.to_str()?)?.as_bool())
}

/// For a folder in a worktree, returns the decision about the same folder in the checkout that it came from.
fn inherited_decision(paths: &Paths, folder: &Path) -> Option<bool> {
    let mut original = worktree::counterpart(paths, folder)?;
    // A worktree may have been started from another. The bound only matters for damaged records.
    for _ in 0..8 {
        let Some(earlier) = worktree::counterpart(paths, &original) else { break };
        original = earlier;
    }
    saved_decision(paths, &original.components().collect::<PathBuf>())
}

/// Whether a pi with nobody to ask would leave out files of the project, in this folder of the worktree at `top`.
pub fn has_untrusted_resources(paths: &Paths, folder: &Path, top: &Path) -> bool {
    if project_resources(folder, top).is_empty() {
        return false;
    }
    let settings = prefs::read(&folders::agent(&paths.home).join("settings.json")).unwrap_or_default();
    let by_default = settings.get("defaultProjectTrust").is_some_and(|value| value == "always");
    !inherited_decision(paths, folder).or_else(|| saved_decision(paths, folder)).unwrap_or(by_default)
}

/// Returns the answer that the bridge is to give a pi that is started in `folder`, as JSON.
pub fn for_bridge(paths: &Paths, folder: &Path, args: &Args) -> Option<String> {
    // A conversation is opened in its own folder.
    let of_session = args.value("--session").and_then(|file| Header::of_file(&folder.join(file))?.cwd);
    let folder = of_session.as_deref().unwrap_or(folder);
    let trusted = inherited_decision(paths, folder)?;
    Some(serde_json::json!({"folder": folder.to_str()?, "trusted": trusted}).to_string())
}
