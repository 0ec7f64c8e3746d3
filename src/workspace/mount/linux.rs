//! The system calls that make a workspace's namespace, and that enter it.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, io};

use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns};

use super::{MountPlan, wait_for_ever};
use crate::os::mounts::{self, NOTHING};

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
    mounts::leave_shared()?;
    env::set_current_dir(&plan.workspace)?;

    mount(Some("tmpfs"), "outside", Some("tmpfs"), MsFlags::empty(), NOTHING)?;
    for (number, checkout) in plan.checkouts.iter().enumerate() {
        let view = Path::new("outside").join(number.to_string());
        fs::create_dir(&view)?;
        bind(checkout.as_ref(), &view)?;
        mounts::make_read_only(&view)?;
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

fn bind(source: &Path, target: &Path) -> nix::Result<()> {
    mount(Some(source), target, NOTHING, MsFlags::MS_BIND | MsFlags::MS_REC, NOTHING)
}
