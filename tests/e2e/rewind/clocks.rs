//! The files' times come from another clock than ours, as on a network share.

#![cfg(target_os = "linux")]

use std::process::Command;

use super::{answer, ask, shell_agent, status, turn};

/// Moves the wall clock of every program that loads it. The kernel goes on stamping files by the true one.
const SHIFTED_CLOCK: &str = r#"
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_REALTIME) {
        long long nanos = time->tv_sec * 1000000000LL + time->tv_nsec + MILLIS * 1000000LL;
        time->tv_sec = nanos / 1000000000;
        time->tv_nsec = nanos % 1000000000;
    }
    return result;
}
"#;

#[test]
fn the_agents_changes_are_its_own_whichever_clock_is_ahead() {
    for millis in [100, -100, 2000, -2000] {
        let mut world = shell_agent(&[("edit", "echo more >> README.md; echo new > made.txt")]);
        world.write_home("clock.c", SHIFTED_CLOCK);
        let mut compiler = Command::new("cc");
        compiler.current_dir(&world.home).args(["-shared", "-fPIC", "-o", "clock.so", "clock.c"]);
        assert!(compiler.arg(format!("-DMILLIS={millis}")).status().expect("the tests need cc").success());
        let library = world.home.join("clock.so");
        let tui = world.env("LD_PRELOAD", library).open(&[]);
        turn(&tui, "edit");
        world.write("mine.txt", "mine\n");
        ask(&tui, "/rewind");
        answer(&tui, "y");
        assert_eq!(status(&world), "?? mine.txt\n", "{millis} ms");
    }
}
