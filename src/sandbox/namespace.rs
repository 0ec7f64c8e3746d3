//! Holds a process to a policy with mounts of its own. All becomes read-only, and each rule is then mounted on top.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use nix::mount::{MsFlags, mount};

use super::{Access, Policy};
use crate::os::mounts::{self, MountCopy, NOTHING};

/// Restricts this process, which must have one thread, and all that it starts.
pub fn restrict(policy: &Policy) -> io::Result<()> {
    let folder = env::current_dir()?;
    mounts::leave_shared()?;

    let mut due = Vec::new();
    for (path, access) in rules_for_mounts(policy) {
        let Ok(found) = path.metadata() else { continue };
        let copy = match access {
            Access::Hidden if found.is_dir() => None,
            Access::Hidden => Some(MountCopy::of(Path::new("/dev/null"))?),
            _ => Some(MountCopy::of(&path)?),
        };
        due.push((path, access, found.is_dir(), copy));
    }
    mounts::make_read_only(Path::new("/"))?;

    let mut emptied = Vec::new();
    for (path, access, is_folder, copy) in due {
        // An empty folder has taken the place of the one that held this path.
        if !path.exists() {
            fs::create_dir_all(if is_folder { path.clone() } else { path.with_file_name("") })?;
            if !is_folder {
                fs::write(&path, "")?;
            }
        }
        match copy {
            Some(copy) => copy.mount_at(&path)?,
            None => {
                mount(Some("tmpfs"), &path, Some("tmpfs"), MsFlags::empty(), Some("mode=700"))?;
                emptied.push(path.clone());
            }
        }
        if access == Access::Read {
            mounts::make_read_only(&path)?;
        }
    }
    for path in emptied {
        mount(NOTHING, &path, NOTHING, MsFlags::MS_BIND | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY, NOTHING)?;
    }
    // The process is still in the folder that lies under the new mounts.
    env::set_current_dir(folder)
}

/// A folder for locks has to be writable, so each thing in it gets a rule. One that changes nothing needs no mount.
fn rules_for_mounts(policy: &Policy) -> BTreeMap<PathBuf, Access> {
    let mut rules = policy.rules.clone();
    rules.retain(|path, access| *access != path.parent().map_or(Access::Read, |above| policy.access_to(above)));
    for (folder, _) in policy.rules.iter().filter(|(_, access)| **access == Access::Lock) {
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !path.is_symlink() && path.extension().is_none_or(|extension| extension != "lock") {
                rules.entry(path).or_insert(Access::Read);
            }
        }
    }
    rules
}
