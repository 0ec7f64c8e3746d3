//! Agents in worktrees. The scripted agent runs the shell command that its prompt or its item gives after "do: ".

mod checking;
mod kills;
mod landing;
mod panel;
mod removing;
mod starting;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::fixtures::{Ran, shell, workspaces};
use crate::harness::{Reply, Request, World};

const PI_SUITE: &str = env!("CARGO_BIN_EXE_pi-suite");

pub fn agent(request: &Request) -> Reply {
    let prompt = request.last_user();
    let item = prompt.split_once("<item>\n").map(|(_, item)| item);
    let command = match item.unwrap_or(&prompt).lines().find_map(|line| line.trim().strip_prefix("do: ")) {
        None if prompt.contains("resolve the conflicts") => {
            Some("git commit -qam Work; git merge main; echo both > README.md; git commit -qam Resolve")
        }
        given => given,
    };
    match command {
        Some(command) if request.replies_so_far() == 0 => Reply::tool("bash", json!({"command": command})),
        _ if item.is_some() => Reply::tool("plan_item_report", json!({"status": "done", "summary": "Did it."})),
        _ => Reply::text("All done."),
    }
}

/// Makes or reuses a worktree from `folder` of the project. A stand-in for pi says where it was started.
fn try_start_in(world: &World, folder: &str, args: &[&str]) -> Ran {
    let stand_in = world.home.join("stand-in");
    if !stand_in.exists() {
        let script = "#!/bin/sh\nif [ \"$1\" = --version ]; then echo 1.11.0; else pwd -P; fi\n";
        world.write_home("stand-in/pi", script);
        fs::set_permissions(stand_in.join("pi"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    }
    let script = r#"cd "$1"; shift; PATH="$HOME/stand-in:$PATH" exec "$@""#;
    let line = [&["-c", script, "sh", folder, PI_SUITE, "tui", "-p", "--worktree"], args].concat();
    let output = world.program("sh", &line).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { code: output.status.code().unwrap(), out, err }
}

#[track_caller]
fn start(world: &World, args: &[&str]) -> PathBuf {
    let ran = try_start_in(world, ".", args);
    assert_eq!(ran.code, 0, "{}", ran.err);
    ran.out.trim().into()
}

fn listed(world: &World) -> Vec<Value> {
    world.run(&["worktree", "list", "--json"]).out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[track_caller]
fn folder_of(world: &World, name: &str) -> PathBuf {
    listed(world).iter().find(|found| found["name"] == name).unwrap()["folder"].as_str().unwrap().into()
}

/// Runs `pi-suite worktree ARGS`, checks its status and that it says each of `words`, and returns all that it said.
#[track_caller]
fn worktree(world: &World, args: &str, code: i32, words: &[&str]) -> String {
    let ran = world.run(&["worktree"].into_iter().chain(args.split(' ')).collect::<Vec<_>>());
    let said = ran.out + &ran.err;
    assert!(ran.code == code && words.iter().all(|word| said.contains(word)), "{args}: {}\n{said}", ran.code);
    said
}

/// Every file of the checkout, with git's index, HEAD, branch and the like. New objects are no change to it.
fn bytes_of_checkout(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let not_the_checkouts = ["objects", "worktrees", "logs", "refs"].map(|name| world.project.join(".git").join(name));
    let mut files = BTreeMap::from([("main".into(), world.git(&["rev-parse", "main"]).into_bytes())]);
    let mut folders = vec![world.project.clone()];
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if !path.is_dir() {
                files.insert(path.clone(), fs::read(path).unwrap());
            } else if !not_the_checkouts.contains(&path) {
                folders.push(path);
            }
        }
    }
    files
}
