//! The sandbox of a plan's items. Every key here is made up, and every remote is a folder of the test's.

mod builds;
mod refusals;
mod widening;

use serde_json::{Value, json};

use crate::fixtures::{Ran, shell};
use crate::harness::{Reply, Request, World};

const AS_A_USER: [&str; 4] = ["unshare", "--user", "--map-user=1000", "--map-group=1000"];
/// The one user namespace that this allows is used up by [`AS_A_USER`].
const WITHOUT_NAMESPACES: [&str; 7] = [
    "unshare",
    "--user",
    "--map-root-user",
    "sh",
    "-c",
    "echo 1 > /proc/sys/user/max_user_namespaces && exec \"$@\"",
    "sh",
];
const KEY_FILES: [&str; 5] =
    [".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".git-credentials", ".netrc"];

/// The agent makes the calls in its item's lines "call: TOOL INPUT", one after the other, and reports that it is done.
fn agent(request: &Request) -> Reply {
    let first = request.user_texts().remove(0);
    let item = first.split_once("<item>\n").and_then(|(_, rest)| rest.split_once("</item>")).unwrap_or_default().0;
    let mut calls = item.lines().filter_map(|line| line.trim().strip_prefix("call: ")?.split_once(' '));
    match calls.nth(request.replies_so_far()).filter(|_| request.user_texts().len() == 1) {
        Some(("bash", command)) => Reply::tool("bash", json!({"command": command})),
        Some((tool, input)) => Reply::tool(tool, serde_json::from_str(input).unwrap()),
        None => Reply::tool("plan_item_report", json!({"status": "done", "summary": "Did it."})),
    }
}

/// A user with keys, and a plan of one item that makes these calls.
fn project(calls: &[&str]) -> World {
    let mut world = World::new(agent);
    let calls: String = calls.iter().map(|call| format!("  call: {call}\n")).collect();
    let root = world.home.with_file_name("");
    world.write("PLAN.md", format!("- [ ] A\n{}", calls.replace("ROOT/", root.to_str().unwrap())));
    world.commit_all();
    world.write_home(".bashrc", "mine\n");
    for file in KEY_FILES {
        world.write_home(file, "made-up-key-in-a-file\n");
    }
    world.write_home(".npmrc", "fund=false\n//localhost/:_authToken=made-up-key-of-npm\n");
    world.write_home(
        ".pi/agent/auth.json",
        json!({"other": {"type": "api_key", "key": "made-up-key-of-pi"}}).to_string(),
    );
    world.env("GITHUB_TOKEN", "made-up-key-of-a-forge").env("MADE_UP_API_KEY", "made-up-key-of-a-provider");
    world.env("SSH_AUTH_SOCK", "/made-up-key-agent").env("MY_SETTING", "open");
    world
}

/// The project for a user who is not root, with namespaces and with Landlock alone, each with its mechanism's name. A
/// machine that allows no user namespace has Landlock both times.
fn projects<'a>(calls: &'a [&str]) -> impl Iterator<Item = (World, &'static str)> + 'a {
    [true, false].into_iter().map(|wants_namespaces| {
        let mut world = project(calls);
        let has_namespaces = world.program("unshare", &["-Urm", "true"]).output().unwrap().status.success();
        if has_namespaces {
            world.launcher =
                if wants_namespaces { AS_A_USER.into() } else { [&WITHOUT_NAMESPACES[..], &AS_A_USER].concat() };
        }
        let mechanism = if has_namespaces && wants_namespaces { "namespaces" } else { "landlock" };
        println!("With {mechanism}:");
        (world, mechanism)
    })
}

fn run(world: &World, check: &str, more: &[&str]) -> Ran {
    world.run(&[&["run", "PLAN.md", "--check", check, "--commit"], more].concat())
}

#[track_caller]
fn succeeds(ran: &Ran) {
    assert_eq!(ran.code, 0, "{}", ran.err);
}

#[track_caller]
fn user(world: &World, script: &str) {
    shell(world, &world.project, script);
}

fn report(world: &World) -> Value {
    serde_json::from_str(&world.run(&["report", "--json"]).out).unwrap()
}

/// The results of the item's calls.
fn results(world: &World) -> Vec<String> {
    world.requests().iter().map(Request::tool_results).max_by_key(Vec::len).unwrap()
}

fn at_home(world: &World, file: &str) -> String {
    world.read(&format!("../home/{file}"))
}

/// Nothing that the model was sent, and nothing that a run has stored, holds a key.
#[track_caller]
fn assert_no_key_got_out(world: &World) {
    for request in world.requests() {
        assert!(!request.json.to_string().contains("made-up-key"), "{:#?}", request.tool_results());
    }
    user(world, "cd ~; mkdir -p .local/share .pi/agent/sessions; ! grep -rl made-up-key .local .pi/agent/sessions >&2");
}
