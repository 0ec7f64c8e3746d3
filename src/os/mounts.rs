//! The calls of Linux by which a process gets mounts of its own, and changes them.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::{fs, io};

use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::unistd::{getegid, geteuid};
use nix::{NixPath, libc};

pub const NOTHING: Option<&str> = None;

/// The process must have one thread. A user who is not root needs a user namespace for this, and keeps their ids in it.
pub fn leave_shared() -> io::Result<()> {
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        let (user, group) = (geteuid(), getegid());
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    Ok(mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_SLAVE, NOTHING)?)
}

/// Makes the mount at this path read-only, with all the mounts below it.
pub fn make_read_only(path: &Path) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path and the change outlive the call, which only reads them.
    let status = path.with_nix_path(|path| unsafe {
        let size = size_of_val(&change);
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            libc::AT_RECURSIVE,
            &raw const change,
            size,
        )
    })?;
    Ok(Errno::result(status).map(drop)?)
}

/// What is at a path at one moment, with the mounts below it, ready to be mounted somewhere later.
pub struct MountCopy(OwnedFd);

impl MountCopy {
    pub fn of(path: &Path) -> io::Result<Self> {
        let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | libc::AT_RECURSIVE as u32;
        // SAFETY: the path outlives the call, which only reads it.
        let opened = path.with_nix_path(|path| unsafe {
            libc::syscall(libc::SYS_open_tree, libc::AT_FDCWD, path.as_ptr(), flags)
        })?;
        let descriptor = Errno::result(opened)? as i32;
        // SAFETY: the descriptor is new, and nothing else refers to it.
        Ok(Self(unsafe { OwnedFd::from_raw_fd(descriptor) }))
    }

    pub fn mount_at(self, path: &Path) -> io::Result<()> {
        // SAFETY: the descriptor and both paths outlive the call, which only reads them.
        let status = path.with_nix_path(|path| unsafe {
            let (copy, flags) = (self.0.as_raw_fd(), libc::MOVE_MOUNT_F_EMPTY_PATH);
            libc::syscall(libc::SYS_move_mount, copy, c"".as_ptr(), libc::AT_FDCWD, path.as_ptr(), flags)
        })?;
        Ok(Errno::result(status).map(drop)?)
    }
}
