//! Holds a process to a policy with Landlock. That can only allow a whole folder, so one with a stricter rule somewhere
//! below it has its other entries allowed one by one.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope,
};

use super::{Access, Policy};

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// This needs Linux 6.12.
pub fn can_keep_signals_in() -> bool {
    strict().scope(Scope::Signal).is_ok()
}

/// Restricts signals alone, for a process whose files are guarded by other means.
pub fn keep_signals_in() -> Result<(), Box<dyn Error>> {
    strict().scope(Scope::Signal)?.create()?.restrict_self()?;
    Ok(())
}

/// Restricts this process, which must have one thread, and all that it starts.
pub fn restrict(policy: &Policy) -> Result<(), Box<dyn Error>> {
    let writes = AccessFs::from_write(ABI::V3);
    let hides = policy.hidden_paths().next().is_some();
    let mut ruleset = strict().handle_access(if hides { writes | AccessFs::ReadFile } else { writes })?;
    if policy.keeps_signals_in && can_keep_signals_in() {
        ruleset = ruleset.scope(Scope::Signal)?;
    }

    let mut grants: Vec<(PathBuf, BitFlags<AccessFs>)> = Vec::new();
    if hides {
        let readable = allowed_below(policy, Path::new("/"), |access| access != Access::Hidden);
        grants.extend(readable.into_iter().map(|path| (path, AccessFs::ReadFile.into())));
    }
    // With a device node of its own, root could write to the disk.
    let in_folder = writes & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    for path in allowed_below(policy, Path::new("/"), |access| access == Access::Write) {
        let rights = if path.is_dir() { in_folder } else { AccessFs::WriteFile | AccessFs::Truncate };
        grants.push((path, rights));
    }
    for (path, _) in policy.rules.iter().filter(|(_, access)| **access == Access::Lock) {
        grants.push((path.clone(), AccessFs::MakeDir | AccessFs::RemoveDir));
    }

    let mut ruleset = ruleset.create()?;
    for (path, rights) in grants {
        // A file that has just vanished needs no rule.
        if let Ok(file) = PathFd::new(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(file, rights))?;
        }
    }
    ruleset.restrict_self()?;
    Ok(())
}

/// The outermost paths, at or below `path`, for which the policy allows something throughout.
fn allowed_below(policy: &Policy, path: &Path, allows: fn(Access) -> bool) -> Vec<PathBuf> {
    let is_allowed = allows(policy.access_to(path));
    let below = policy.rules.range(path.to_owned()..).take_while(|(inner, _)| inner.starts_with(path));
    let exceptions: Vec<&PathBuf> =
        below.filter(|(_, access)| allows(**access) != is_allowed).map(|(inner, _)| inner).collect();
    if exceptions.is_empty() {
        return Vec::from_iter(is_allowed.then(|| path.to_owned()));
    }
    // A folder may be one that can be passed and not listed, so the way to each exception is taken from its path.
    let depth = path.components().count();
    let mut entries: Vec<PathBuf> =
        exceptions.iter().map(|inner| inner.components().take(depth + 1).collect()).collect();
    if is_allowed {
        // A rule for a link would hold for its target.
        let listed = fs::read_dir(path).into_iter().flatten().flatten();
        entries.extend(
            listed.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())).map(|entry| entry.path()),
        );
    }
    entries.sort();
    entries.dedup();
    entries.iter().flat_map(|entry| allowed_below(policy, entry, allows)).collect()
}
