//! `pi-suite doctor`, the debug log, and what the command line says about itself.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use pi_suite::config::paths::Paths;
use serde_json::json;

use crate::fixtures::{Ran, echo};
use crate::harness::{Reply, World};

/// The first finding on `subject`, with its remedy, has this verdict and these words.
#[track_caller]
fn assert_finding(ran: &Ran, verdict: &str, subject: &str, words: &[&str]) {
    let report = ran.out.replace("\n ", " ");
    let line = report.lines().find(|line| line.get(8..).is_some_and(|rest| rest.starts_with(&format!("{subject} "))));
    let fits = |line: &str| line.starts_with(verdict) && words.iter().all(|word| line.contains(word));
    assert!(line.is_some_and(fits), "no {verdict} on {subject} with {words:?}:\n{}{}", ran.out, ran.err);
}

#[test]
fn a_sound_machine_passes_and_nothing_is_written_installed_or_sent() {
    for mut world in [World::new(echo), World::new(echo).on_oldest_pi()] {
        world.env("PI_OFFLINE", "").pi_setting("packages", json!(["npm:not-installed"]));
        world.pi_setting(
            "npmCommand",
            json!(["sh", "-c", "case $0 in install) touch \"$HOME/installed\"; exit 1; esac"]),
        );
        let ran = world.run(&["doctor"]);
        for subject in ["pi", "Node", "bridge", "extensions", "git", "workflow.json", "references", "data folder"] {
            assert_finding(&ran, "ok", subject, &[]);
        }
        assert_finding(&ran, "warning", "terminal", &["not a terminal"]);
        assert_finding(&ran, "ok", "debug log", &["off", ".local/state/pi-suite/debug.log"]);
        assert_eq!(ran.code, 0, "{}", ran.out);
        assert!(world.requests().is_empty() && world.session_file().is_none());
        assert!([".config", ".local", "installed"].iter().all(|name| !world.home.join(name).exists()));
        assert_eq!(world.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_terminal_is_described_and_what_is_merely_absent_is_a_warning() {
    let mut world = World::new(echo);
    fs::remove_dir_all(world.project.join(".git")).unwrap();
    let tui = world.env("PI_SUITE_NO_SANDBOX", "1").spawn(env!("CARGO_BIN_EXE_pi-suite"), &["doctor"], 200, 50);
    for text in ["xterm-256color, 200×50", "not in a work tree", "only allowlisted commands", "0 faults, 2 warnings."]
    {
        tui.wait_for(text);
    }
}

#[test]
fn a_forwarded_ssh_key_that_a_detached_agent_would_lose_is_a_warning() {
    let mut world = World::new(echo);
    let socket = world.home.join("agent.sock");
    world.env("SSH_CONNECTION", "an ssh login").env("SSH_AUTH_SOCK", &socket);
    assert_finding(&world.run(&["doctor"]), "warning", "ssh keys", &["after the logout", "ln -sf"]);
    std::os::unix::fs::symlink("of-this-login", socket).unwrap();
    assert_finding(&world.run(&["doctor"]), "ok", "ssh keys", &["is a link"]);
}

#[test]
fn each_broken_file_is_named_with_its_cause() {
    let world = World::new(echo);
    world.workflow(json!({"start": [{"msg": 9}]})).commands(&["make && make test"]);
    world.write_home(".config/pi-suite/settings.json", "{\n\"reviewer\": \"nobody\"}");
    world.write_home(".config/pi-suite/keys.json", r#"{"zom": "f3"}"#);
    world.write_home(".pi/agent/pi-checklist.json", r#"{"iconSet": 3}"#);
    world.write_home(".pi/agent/extensions/plan-tools.json", r#"{"fetch": "yes"}"#);
    world.write_home(".local/share", "a file");
    let ran = world.run(&["doctor"]);
    assert_eq!(ran.code, 1);
    assert_finding(&ran, "ok", "bridge", &[]);
    for (subject, cause) in [
        ("references", "Message 9 does not exist"),
        ("commands.json", "Command 1"),
        ("settings.json", "line 2"),
        ("keys.json", "\"zoom\""),
        ("pi-checklist.json", "iconSet"),
        ("plan-tools.json", "fetch"),
        ("data folder", "XDG_DATA_HOME"),
    ] {
        assert_finding(&ran, "FAULT", subject, &[cause, "-> "]);
    }

    world.write_store("messages.json", "{\n\n\"1\": 2}");
    world.write_store("workflow.json", "{");
    let ran = world.run(&["doctor"]);
    assert_finding(&ran, "FAULT", "messages.json", &["line 3"]);
    assert_finding(&ran, "FAULT", "workflow.json", &[]);
    assert_finding(&ran, "skipped", "references", &[]);
    assert_eq!(world.read_store("workflow.json"), "{");
}

#[test]
fn an_old_pi_is_named_and_no_other_is_installed() {
    let mut world = World::new(echo);
    let pi = world.bin.join("pi");
    fs::remove_file(&pi).unwrap();
    fs::write(&pi, "#!/bin/sh\necho 0.70.2\n").unwrap();
    fs::set_permissions(&pi, fs::Permissions::from_mode(0o755)).unwrap();
    let path = world.bin.clone();
    let ran = world.env("PATH", path).run(&["doctor"]);
    assert_finding(&ran, "FAULT", "pi", &["bin/pi is version 0.70.2", "pi-suite setup"]);
    assert_finding(&ran, "ok", "Node", &[]);
    assert_finding(&ran, "skipped", "bridge", &[]);
    assert_finding(&ran, "FAULT", "git", &["Install git"]);
    assert!(ran.code == 1 && !Paths::under(&world.home).data.exists());
}

#[test]
fn an_extension_that_ends_pi_fails_the_handshake() {
    let world = World::new(echo);
    world.extension("fatal", "process.exit(7);");
    let ran = world.run(&["doctor"]);
    assert_finding(&ran, "FAULT", "bridge", &["exited with status 7", "--no-extensions"]);
    assert_eq!(ran.code, 1);
}

#[test]
fn a_clashing_extension_is_named_with_the_way_to_remove_it() {
    let world = World::new(echo);
    world.extension("old-workflows", r#"pi.registerCommand("workflow", { handler: async () => {} });"#);
    let ran = world.run(&["doctor"]);
    assert_finding(&ran, "FAULT", "extensions", &["old-workflows", "-> "]);
    assert_eq!(ran.code, 1);
}

#[test]
fn the_log_is_off_by_default_and_holds_content_only_when_full() {
    let mut world = World::new(|request| match &*request.last_user() {
        "refuse" => Reply::error(400, "SECRET-refusal"),
        _ => Reply::text("SECRET-answer"),
    });
    let start = json!([{"msg": 1}, {"cmd": 1, "onFail": "continue"}, {"cmd": 2, "onFail": "continue"}, {"msg": 2}]);
    world.workflow(json!({"start": start})).numbered("messages.json", &["SECRET-prompt", "refuse"]);
    world.commands(&["sh -c 'printf %s-output SECRET; exit 3'", "./SECRET-program"]);
    world.env("SOME_API_KEY", "SECRET-key");
    let state = Paths::under(&world.home).state;
    let mut log_of = |setting: &str, name: &str| {
        let ran = world.env("PI_SUITE_LOG", setting).run(&["run", "1"]);
        assert!(ran.code == 1 && ran.err.contains("SECRET-refusal"), "{}", ran.err);
        let mode = state.join(name).metadata().ok()?.permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        fs::read_to_string(state.join(name)).ok()
    };
    assert_eq!(log_of("", "debug.log"), None);

    let full = log_of("full", "debug-full.log").unwrap();
    for secret in ["prompt", "answer", "output", "program", "refusal"] {
        assert!(full.contains(&format!("SECRET-{secret}")), "{secret}: {full}");
    }
    assert!(!full.contains("SECRET-key"));

    let log = log_of("1", "debug.log").unwrap();
    assert!(!log.contains("SECRET"), "{log}");
    for kind in ["effect Bridge Deliver ticket=", "exited with status 3", "could not be started", "pi exited with"] {
        assert!(log.contains(kind), "{kind}: {log}");
    }
}

#[test]
fn what_is_typed_stays_out_of_the_log() {
    let mut world = World::new(echo);
    let tui = world.env("PI_SUITE_LOG", "1").open(&[]);
    tui.says("SECRET", "Answer to SECRET.");
    let log = || fs::read_to_string(Paths::under(&world.home).state.join("debug.log")).unwrap();
    crate::harness::wait_until("the turn's end in the log", || log().contains("event Bridge Settled"));
    assert!(!log().contains("SECRET"), "{}", log());
}

#[test]
fn a_log_that_cannot_be_kept_stops_the_start_with_the_cause() {
    let mut world = World::new(echo);
    world.workflow(json!({"start": [{"msg": 1}]})).write_home(".local/state", "a file");
    for (setting, cause) in [("1", "cannot be written"), ("yes", "must be 0, 1 or full")] {
        let ran = world.env("PI_SUITE_LOG", setting).run(&["run", "1"]);
        assert!(ran.code == 1 && ran.err.contains(cause) && world.requests().is_empty(), "{}", ran.err);
    }
}

#[test]
fn pis_options_and_a_prompt_need_no_subcommand_and_a_typo_reaches_no_model() {
    let world = World::new(echo);
    for (word, tip) in [("doctr", "'doctor'"), ("Report", "'report'"), ("frobnicate", "pi-suite tui frobnicate")] {
        let ran = world.run(&[word]);
        assert!(ran.code == 2 && ran.err.contains(tip) && world.requests().is_empty(), "{}", ran.err);
    }
    assert_eq!(world.run(&["say hello"]).out, "Answer to say hello.\n");
    assert_eq!(world.run(&["-c", "--plan", "-p", "again"]).code, 0);
    assert_eq!(world.contexts(), ["say hello", "say hello,again"]);
    assert!(world.requests()[1].system().contains("<proposed_plan>"));
}

#[test]
fn the_version_the_examples_and_a_completion_script_that_bash_can_use() {
    let world = World::new(echo);
    assert_eq!(world.run(&["--version"]).out, format!("pi-suite {}\n", env!("CARGO_PKG_VERSION")));
    assert!(world.run(&["--help"]).out.contains("pi-suite tui --demo"));
    assert!(world.run(&["run", "--help"]).out.contains("pi-suite run 1 --dry-run"));
    assert_eq!(world.run(&["completions", "cmd"]).code, 2);
    let complete = r#"COMP_WORDS=(pi-suite doc) COMP_CWORD=1
        $(complete -p pi-suite | grep -o '_pi[^ ]*') pi-suite doc pi-suite; echo "${COMPREPLY[@]}""#;
    let script = world.run(&["completions", "bash"]).out + complete;
    let output = world.program("bash", &["-c", &script]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "doctor\n", "{output:?}");
}

#[test]
fn it_says_which_kind_of_workspace_a_check_gets() {
    let mut world = World::new(echo);
    assert_eq!(world.run(&["tui", "--worktree", "a", "-p", "one"]).code, 0);
    let commit = world.git(&["commit-tree", "-p", "a", "-m", "A", "a^{tree}"]);
    world.git(&["update-ref", "refs/heads/a", commit.trim()]);
    for is_forced in [false, true] {
        if is_forced {
            world.env("PI_SUITE_NO_SANDBOX", "1");
        }
        let check = world.run(&["worktree", "merge", "a", "--yes", "--check", "sh -c 'pwd -P; false'"]).err;
        let said = world.run(&["doctor"]).out;
        assert_eq!(
            said.contains("mounted at the project's own path"),
            !check.contains("/workspaces/"),
            "{said}{check}"
        );
        assert_eq!(said.contains("ignored folders, because PI_SUITE_NO_SANDBOX is set"), is_forced, "{said}");
    }
}
