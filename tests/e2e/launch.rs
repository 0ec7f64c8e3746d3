//! Starting and leaving: arguments, exit status, the menu and the demo.

use crate::fixtures::echo;
use crate::harness::World;

#[test]
fn arguments_keys_pastes_and_sizes_reach_pi_and_its_hint_stays_behind() {
    let world = World::new(echo);
    let tui = world.open(&["--model", "scripted-2", "--", "-first"]);
    tui.wait_for("Answer to -first.");
    tui.resize(70, 20);
    tui.wait_until("pi's narrower rule", |screen| screen.lines().filter(|line| *line == "─".repeat(70)).count() == 2);
    tui.send("typed \x1b[200~and\npasted\x1b[201~\r");
    let requests = world.wait_requests(2);
    assert_eq!((requests[1].model(), &*requests[1].last_user()), ("scripted-2", "typed and\npasted"));
    tui.submit("/quit");
    assert_eq!(tui.wait_exit().code(), Some(0));
    assert!(!tui.with_screen(|screen| screen.alternate_screen()));
    assert!(
        tui.history().contains("Answer to -first.") && tui.history().contains("pi-suite --session"),
        "{}",
        tui.history()
    );
}

#[test]
fn a_pi_that_dies_at_start_shows_its_own_error_in_a_restored_terminal() {
    let tui = World::new(echo);
    let tui = tui.tui(&["--tui-mode", "sideways"]);
    assert_eq!(tui.wait_exit().code(), Some(1));
    assert!(tui.history().contains("Invalid TUI mode \"sideways\""), "{}", tui.history());
    assert!(!tui.with_screen(|screen| screen.alternate_screen() || screen.bracketed_paste()));
}

#[test]
fn the_menu_finds_a_command_and_leaves_the_draft_alone() {
    let world = World::new(echo);
    let tui = world.open(&[]);
    tui.send("my draft\x1clist workf");
    tui.wait_for("> list workf");
    tui.send("\r");
    tui.wait_for("Workflow 2: 2 rounds");
    tui.send("\r");
    assert_eq!(world.wait_requests(1)[0].last_user(), "my draft");
}

#[test]
fn the_demo_runs_the_review_and_touches_nothing_of_the_users() {
    let mut world = World::new(echo);
    let tui = world.env("PI_SUITE_DEMO_PACE", "0").open(&["--demo"]);
    tui.wait_for("DEMO: scripted model");
    tui.submit("/workflow");
    tui.wait_for("18 steps: 18 done");
    tui.wait_for("largest sorts by number");
    tui.submit("/quit");
    assert!(tui.wait_exit().success());
    assert_eq!((world.requests().len(), world.session_file()), (0, None));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert!(!world.home.join(".config").exists());
}
