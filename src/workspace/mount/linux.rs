//! The system calls that make a workspace's namespace, and that enter it.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{getegid, geteuid};

use super::{MountPlan, wait_for_ever};

const NOTHING: Option<&str> = None;

pub fn serve(args: &[OsString]) -> io::Result<Infallible> {
    match args {
        [verb, plan] if verb == "hold" => {
            mount_all(&serde_json::from_slice(&fs::read(plan)?)?)?;
            println!("{}", std::process::id());
            wait_for_ever()
        }
        [verb, user, mounts, folder, program, rest @ ..] if verb == "enter" => {
            enter(&File::open(user)?, &File::open(mounts)?)?;
            let error = Command::new(program).args(rest).current_dir(folder).exec();
            Err(io::Error::other(format!("{} could not be started: {error}", program.display())))
        }
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

/// Only root may enter a mount namespace without first entering the user namespace that owns it.
fn enter(user: &File, mounts: &File) -> io::Result<()> {
    if setns(mounts, CloneFlags::CLONE_NEWNS).is_err() {
        setns(user, CloneFlags::CLONE_NEWUSER)?;
        setns(mounts, CloneFlags::CLONE_NEWNS)?;
    }
    Ok(())
}

fn mount_all(plan: &MountPlan) -> io::Result<()> {
    leave_shared_mounts()?;
    env::set_current_dir(&plan.workspace)?;

    mount(Some("tmpfs"), "outside", Some("tmpfs"), MsFlags::empty(), NOTHING)?;
    for (number, checkout) in plan.checkouts.iter().enumerate() {
        let view = Path::new("outside").join(number.to_string());
        fs::create_dir(&view)?;
        bind(checkout.as_ref(), &view)?;
        make_read_only(&view)?;
    }
    for (number, path) in plan.ignored_folders.iter().enumerate() {
        let layer = format!("layers/{number}");
        let options = format!("userxattr,lowerdir={layer}/lower,upperdir={layer}/upper,workdir={layer}/work");
        mount(Some("overlay"), &Path::new("files").join(path), Some("overlay"), MsFlags::empty(), Some(&*options))?;
    }
    for checkout in &plan.checkouts {
        bind(Path::new("files"), checkout.as_ref())?;
    }
    Ok(())
}

/// A user who is not root needs a user namespace for this, and keeps their own ids in it.
fn leave_shared_mounts() -> io::Result<()> {
    if unshare(CloneFlags::CLONE_NEWNS).is_err() {
        let (user, group) = (geteuid(), getegid());
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    Ok(mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_SLAVE, NOTHING)?)
}

fn bind(source: &Path, target: &Path) -> nix::Result<()> {
    mount(Some(source), target, NOTHING, MsFlags::MS_BIND | MsFlags::MS_REC, NOTHING)
}

/// In a user namespace, the kernel refuses a change that would also lift one of a mount's restrictions.
fn make_read_only(target: &Path) -> nix::Result<()> {
    let present = statvfs(target)?.flags();
    let mut flags = MsFlags::MS_BIND | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY;
    flags.set(MsFlags::MS_NOSUID, present.contains(FsFlags::ST_NOSUID));
    flags.set(MsFlags::MS_NODEV, present.contains(FsFlags::ST_NODEV));
    flags.set(MsFlags::MS_NOEXEC, present.contains(FsFlags::ST_NOEXEC));
    mount(NOTHING, target, NOTHING, flags, NOTHING)
}
