//! A kill between any two things that an item needs.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{CHECK, hook, project, subjects, tries};
use crate::fixtures::pid_in;
use crate::harness::World;

/// Starts `pi-suite run`, leaves its process id beside the project, and returns its exit code unless it is killed.
fn run_killable(world: &World, args: &[&str]) -> Option<i32> {
    let mut run = world.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    world.write("../pid", run.id().to_string());
    run.wait().unwrap().code()
}

#[test]
fn a_kill_that_loses_the_end_of_any_step_does_each_thing_once() {
    let world = project("- [ ] A\n  try1: echo a >> a.txt\n- [ ] B\n  try1: echo b >> a.txt\n  stuck: No.\n");
    // The first time that a step is to be stored as done, pi-suite and pi die instead.
    world.extension(
        "killer",
        r#"pi.on("session_start", (_, ctx) => {
            const append = ctx.sessionManager.appendCustomEntry.bind(ctx.sessionManager);
            ctx.sessionManager.appendCustomEntry = (name, data) => {
                for (const [index, step] of name === "pi-suite-run" ? data.steps : []) {
                    if (step.status !== "done" || index < 3 || fs.existsSync(`../killed-${index}`)) continue;
                    fs.writeFileSync(`../killed-${index}`, "");
                    process.kill(Number(fs.readFileSync("../pid", "utf8")), "SIGKILL");
                    process.kill(process.pid, "SIGKILL");
                }
                return append(name, data);
            };
        });"#,
    );
    hook(&world, "post-commit", "test -e ../hooked || { touch ../hooked; kill -9 $(cat ../pid); }");
    let mut code = run_killable(&world, &["run", "PLAN.md", "--check", CHECK, "--commit"]);
    let mut kills = 0;
    while code.is_none() {
        kills += 1;
        code = run_killable(&world, &["run", "--resume"]);
    }
    assert_eq!((code, kills), (Some(1), 16));
    assert_eq!(
        (tries(&world), subjects(&world)),
        (vec!["- [ ] A".to_owned(), "- [ ] B".to_owned()], vec!["A".to_owned()])
    );
    assert_eq!((world.read("a.txt"), world.read("PLAN.md").matches("[x]").count()), ("a\n".to_owned(), 1));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_run_that_is_stopped_in_mid_turn_takes_the_agents_tick_back() {
    let plan = "- [ ] A\n  try1: sed -i '1s/ ]/x]/' PLAN.md; echo $$ > ../waiting; sleep 600\n";
    let world = project(plan);
    let mut run = world.command(&["run", "PLAN.md", "--no-check"]).stderr(Stdio::null()).spawn().unwrap();
    pid_in(&world, "../waiting");
    assert!(world.read("PLAN.md").starts_with("- [x]"));
    kill(Pid::from_raw(run.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!((run.wait().unwrap().code(), world.read("PLAN.md")), (Some(130), plan.to_owned()));
}
