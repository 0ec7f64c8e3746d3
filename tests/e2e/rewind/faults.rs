//! A rewind that is cut off, and one that follows a lost link or a kill.

use nix::sys::signal::{Signal, kill};

use super::{answer, ask, shell_agent, status, turn, wait_for_diff};
use crate::faults::at_event;
use crate::fixtures::pid_in;
use crate::harness::{Tui, World, family_of, is_running, wait_until};

const TWO_TURNS: &[(&str, &str)] =
    &[("keep", "echo kept > kept.txt"), ("wreck", "echo bad >> README.md; echo new > made.txt; git add README.md")];

/// Runs both turns, and rewinds the second in a pi-suite that kills itself at a write. Returns whether it did.
fn is_killed_at(world: &World, write: usize) -> bool {
    let mut command = world.command(&["tui"]);
    command.env("PI_SUITE_KILL_AT_WRITE", write.to_string());
    let tui = Tui::start(command, 160, 45, false);
    tui.ready();
    turn(&tui, "keep");
    turn(&tui, "wreck");
    let pi = tui.pi_pid();
    ask(&tui, "/rewind");
    tui.send("y");
    tui.wait_until("the rewind or its end", |screen| screen.contains("Rewound.") || tui.exit_status().is_some());
    let is_killed = tui.exit_status().is_some();
    drop(tui);
    wait_until("pi to end", || !is_running(pi));
    is_killed
}

#[test]
fn a_rewind_that_is_killed_at_any_write_is_finished_or_undone() {
    for write in 1.. {
        let world = shell_agent(TWO_TURNS);
        if !is_killed_at(&world, write) {
            assert!(write > 4, "two files, the index and the conversation are four writes, not {}", write - 1);
            assert_eq!(status(&world), "?? kept.txt\n");
            return;
        }
        assert!(write < 10, "the rewind has too many writes");
        world.write("todo.txt", "written after the kill\n");

        let finishes = write % 2 == 1;
        if write <= 2 {
            let tui = world.open(&["-c"]);
            tui.says("/rewind", "y finish");
            answer(&tui, if finishes { "y" } else { "u" });
            // Ctrl+U clears the prompt that a rewind puts back into pi's editor.
            tui.press("\x15next\r", "Answer to next.");
        } else {
            let line = if finishes { "/rewind --yes" } else { "/rewind undo --yes" };
            for line in [line, "next"] {
                let ran = world.run(&["tui", "-c", "-p", line]);
                assert_eq!(ran.code, 0, "write {write}, {line}: {}", ran.err);
            }
        }

        let mut prompts = world.requests().pop().unwrap().user_texts();
        prompts.retain(|prompt| !prompt.starts_with("<pi-suite>"));
        if finishes {
            assert_eq!(status(&world), "?? kept.txt\n?? todo.txt\n", "write {write}");
            assert_eq!(prompts, ["keep", "next"], "write {write}");
        } else {
            assert_eq!(status(&world), "M  README.md\n?? kept.txt\n?? made.txt\n?? todo.txt\n", "write {write}");
            assert_eq!(prompts, ["keep", "wreck", "next"], "write {write}");
        }
    }
}

#[test]
fn a_link_that_drops_as_the_turn_ends_does_not_block_the_rewind() {
    let world = shell_agent(&[("edit", "echo more >> README.md")]);
    at_event(&world, "agent_end", 1, "globalThis.piSuite.link.socket.destroy()");
    let tui = world.open(&[]);
    turn(&tui, "edit");
    ask(&tui, "/rewind");
    answer(&tui, "y");
    assert_eq!(status(&world), "");
}

#[test]
fn a_turn_that_pi_suite_was_killed_in_gets_its_diff_and_its_rewind_spares_later_edits() {
    // The command ends with the test's folder at the latest.
    const STALL: &str = "echo $$ > .git/stalled; while test -e .git/stalled; do sleep 0.05; done";
    let world = shell_agent(&[("wreck", "echo bad >> README.md; sh .git/stall")]);
    world.write(".git/stall", STALL);
    let tui = world.enter("wreck");
    let shell = pid_in(&world, ".git/stalled");
    let pi = tui.pi_pid();
    tui.signal(Signal::SIGKILL);
    wait_until("pi to end", || !is_running(pi));
    std::fs::remove_file(world.project.join(".git/stalled")).unwrap();
    wait_until("the command to end", || !is_running(shell));
    world.write("todo.txt", "written after the kill\n");

    let tui = world.open(&["-c"]);
    tui.says("/timeline", "wreck ✗ interrupted");
    tui.press("\r", "+bad");
    tui.press("qr", "y both");
    answer(&tui, "y");
    assert_eq!(world.read("todo.txt"), "written after the kill\n");
    assert_eq!(status(&world), "?? todo.txt\n");
}

#[test]
fn after_a_kill_of_everything_inside_a_call_its_new_files_are_listed_as_doubtful() {
    let world = shell_agent(&[("make", "sleep 0.1; echo new > made.txt; echo $$ > .git/stalled; sleep 600")]);
    let tui = world.enter("make");
    pid_in(&world, ".git/stalled");
    let family = family_of(tui.pid());
    for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
        for &pid in &family {
            kill(pid, signal).ok();
        }
    }
    wait_until("everything to end", || !family.iter().any(|&pid| is_running(pid)));

    let tui = world.open(&["-c"]);
    wait_for_diff(&tui, "make");
    ask(&tui, "/rewind");
    tui.wait_words("made.txt (it is not known who changed it)");
    tui.press(" ", "[x] delete made.txt");
    answer(&tui, "y");
    assert_eq!(status(&world), "");
}
