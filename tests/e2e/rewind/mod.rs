//! A rewind takes back the agent's work and nothing else.

mod clocks;
mod faults;
mod git;
mod only_copies;
mod places;
mod whose;

use std::path::Path;

use serde_json::json;

use crate::fixtures::echo;
use crate::harness::{Reply, Tui, World};

/// A world whose agent answers each of these prompts by running its shell line.
pub fn shell_agent(lines: &'static [(&str, &str)]) -> World {
    World::new(move |request| {
        let line = lines.iter().find(|(prompt, _)| *prompt == request.last_user());
        match line {
            Some((_, command)) if request.replies_so_far() == 0 => Reply::tool("bash", json!({"command": command})),
            _ => echo(request),
        }
    })
}

/// A pi-suite that was started in `folder`, and is ready for input.
fn open_in(world: &World, folder: &Path) -> Tui {
    let mut command = world.command(&["tui"]);
    command.current_dir(folder);
    let tui = Tui::start(command, 160, 45, false);
    tui.ready();
    tui
}

/// Runs a turn that changes files, and waits until its last checkpoint is taken.
#[track_caller]
fn turn(tui: &Tui, prompt: &str) {
    tui.says(prompt, &format!("Answer to {prompt}."));
    wait_for_diff(tui, prompt);
}

/// Waits until the timeline counts the files that `prompt` changed. What changes after that is not the turn's.
#[track_caller]
fn wait_for_diff(tui: &Tui, prompt: &str) {
    tui.submit("/timeline");
    tui.wait_until(&format!("the diff of {prompt:?}"), |screen| {
        let mut rows = screen.lines().filter_map(|line| line.split('┃').nth(1));
        rows.any(|row| row.contains(prompt) && row.contains(" file") && row.contains(" +"))
    });
    tui.send("q");
    tui.wait_gone("Timeline");
}

/// Gives a `/rewind` line through the menu, since pi's editor may hold a rewound prompt, and waits for the question.
#[track_caller]
fn ask(tui: &Tui, line: &str) {
    tui.press(&format!("\x1c{line}\r"), "y both");
}

/// Answers the question, and waits until the rewind is done. The notice stays in pi's pane, so a later rewind in the
/// same pi-suite has to wait for something else.
#[track_caller]
fn answer(tui: &Tui, key: &str) {
    tui.press(key, "Rewound.");
}

fn status(world: &World) -> String {
    world.git(&["status", "--porcelain"])
}
