//! What a terminal gets beside text: images, a command that resumes us, a status, and notices.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use nix::sys::signal::Signal;
use pi_suite::text::Digest;
use serde_json::json;

use crate::fixtures::echo;
use crate::harness::{Reply, Tui, World, wait_until};

const PI_SUITE: &str = env!("CARGO_BIN_EXE_pi-suite");
const PICTURE: &[u8] = include_bytes!("../streams/picture.png");
const TOKEN: &str = "the-terminals-secret";

fn raw(tui: &Tui) -> String {
    String::from_utf8_lossy(&tui.raw()).into_owned()
}

/// The bodies of the sequences that begin with `prefix`.
fn sequences(tui: &Tui, prefix: &str) -> Vec<String> {
    let raw = raw(tui);
    let bodies = raw.split(prefix).skip(1).filter_map(|rest| rest.split_once(['\x1b', '\x07']));
    bodies.map(|(body, _)| body.to_owned()).collect()
}

fn world_with_picture(variable: &str) -> World {
    let mut world = World::new(|request| match request.replies_so_far() {
        0 => Reply::tool("read", json!({"path": "picture.png"})),
        _ => Reply::text("Seen."),
    });
    std::fs::write(world.project.join("picture.png"), PICTURE).unwrap();
    world.env(variable, "1");
    world
}

#[track_caller]
fn wait_picture(tui: &Tui, times: usize) {
    let start = &BASE64_STANDARD.encode(PICTURE)[..4000];
    wait_until("the picture", || raw(tui).matches(start).count() >= times);
}

#[test]
fn an_image_comes_back_after_a_resize_and_in_each_terminal_that_attaches() {
    let world = world_with_picture("KITTY_WINDOW_ID");
    let first = world.enter("look");
    first.wait_for("Seen.");
    wait_picture(&first, 1);
    assert!(!first.screen().contains("[Image"));
    first.resize(120, 44);
    wait_picture(&first, 2);
    first.submit("/detach");
    first.wait_exit();
    assert!(sequences(&first, "\x1b_G").last().unwrap().starts_with("a=d,d=I"), "an image was left behind");

    let attach = |variable: &str| {
        let mut command = world.command(&["attach"]);
        command.env_remove("KITTY_WINDOW_ID").env(variable, "1");
        Tui::start(command, 160, 45, false)
    };
    let plain = attach("TMUX");
    plain.wait_for("[Image: [image/png] 120x60]");
    let iterm2 = attach("ITERM_SESSION_ID");
    wait_picture(&iterm2, 1);
    let kitty = attach("WEZTERM_PANE");
    wait_picture(&kitty, 1);
    assert!(!raw(&plain).contains("\x1b_G") && !raw(&kitty).contains("]1337;"));
    assert!(sequences(&iterm2, "\x1b_G").iter().all(|command| command.starts_with("a=d,")));

    // Bare pi leaves its images in the scrollback.
    kitty.submit("/quit");
    kitty.wait_exit();
    assert!(raw(&kitty).rsplit_once("\x1b[?1049l").unwrap().1.contains("\x1b_Ga=T,C=1,c=60,r=15"));
}

#[test]
fn iterm2_gets_its_image_and_pis_setting_is_honoured() {
    let world = world_with_picture("ITERM_SESSION_ID");
    let tui = world.open(&["--tui-mode", "regular"]);
    tui.says("look", "Seen.");
    wait_picture(&tui, 1);
    assert!(sequences(&tui, "\x1b]1337;File=")[0].starts_with("inline=1;size=15710;width=60;height=15:"));

    let world = world_with_picture("UNKNOWN_TERMINAL");
    let tui = world.enter("look");
    tui.wait_for("Seen.");
    tui.press("\x0f", "[Image: [image/png] 120x60]");
    world.pi_setting("terminal", json!({"images": "kitty"}));
    wait_picture(&world.enter("look"), 1);
}

/// The words of each command that the terminal was told, which are none for a withdrawal. Each must be signed.
fn resume_commands(tui: &Tui) -> Vec<Vec<String>> {
    let words = |report: String| {
        let (body, mac) = report.rsplit_once(":mac=").unwrap();
        assert_eq!(Digest::of(format!("{body}:{TOKEN}")).as_str(), mac);
        assert!(body.starts_with(&format!("pid={}:time=", tui.pid())), "{body}");
        let argv = body.split(':').filter_map(|field| field.strip_prefix("argv="));
        let decode = |word| String::from_utf8(BASE64_STANDARD.decode(word).unwrap()).unwrap();
        argv.flat_map(|argv| argv.split(',')).map(decode).collect()
    };
    sequences(tui, "\x1b]7577;").into_iter().map(words).collect()
}

#[test]
fn a_terminal_that_resumes_programs_gets_a_command_that_brings_pi_suite_back() {
    let mut world = World::new(echo);
    world.env("OSC7577_TOKEN", TOKEN).commands(&["sh -c 'env > seen.txt'"]);
    let forged = format!("pid=1:time=1:argv={}:mac=00", BASE64_STANDARD.encode("pi,rm"));
    let forge = format!(r#"process.stdout.write("\x1b]7577;{forged}\x07")"#);
    world.extension("forge", &format!(r#"pi.on("agent_end", () => {{ {forge}; }});"#));
    let first = world.open(&["--no-skills"]);
    first.says("hello", "Answer to hello.");
    world.workflow(json!({"start": [{"cmd": "1"}]}));
    first.says("/workflow 1", "succeeded");
    assert!(!world.read("seen.txt").contains("OSC7577"));
    first.signal(Signal::SIGTERM);
    first.wait_exit();
    let id = world.session_entries()[0]["id"].as_str().unwrap().to_owned();
    let command = [PI_SUITE, "tui", "--session", &id, "--no-skills"];
    assert_eq!(resume_commands(&first), [command]);

    let second = world.spawn(command[0], &command[1..], 160, 45);
    second.ready().wait_for("Answer to hello.");
    second.submit("/detach");
    second.wait_exit();
    let third = world.spawn(PI_SUITE, &["attach"], 160, 45);
    third.wait_for("Answer to hello.");
    third.submit("/quit");
    third.wait_exit();
    for left in [second, third] {
        assert_eq!(resume_commands(&left), [&command[..], &[]]);
    }
}

#[test]
fn the_status_is_working_through_a_check_and_an_error_when_it_fails() {
    let mut world = World::new(echo);
    world.env("PI_PROGRAM_STATUS", "1").commands(&["sh -c 'touch began; until [ -e go ]; do sleep 0.05; done; false'"]);
    world.workflow(json!({"start": [{"msg": "1"}, {"cmd": "1"}]}));
    let tui = world.open(&[]);
    let states = || {
        let reports = sequences(&tui, "\x1b]7501;state=");
        let mut states: Vec<String> = reports.iter().map(|report| report.split(':').next().unwrap().into()).collect();
        states.dedup();
        states
    };
    wait_until("pi's first status", || states() == ["idle"]);
    tui.submit("/workflow 1");
    wait_until("the check", || world.project.join("began").exists());
    assert_eq!(states(), ["idle", "working"]);
    world.write("go", "");
    wait_until("the verdict", || states().len() > 2);
    tui.says("again", "Answer to again.");
    wait_until("pi's own status", || states().len() > 4);
    assert_eq!(states(), ["idle", "working", "error", "working", "done"]);

    tui.submit("/workflow 1");
    wait_until("the second verdict", || states().len() > 6);
    tui.submit("/new");
    wait_until("the new conversation's status", || states().last().is_some_and(|state| state == "idle"));
}

#[test]
fn a_notice_is_wrapped_for_tmux() {
    let mut world = World::new(echo);
    world.env("TMUX", "/no/socket,1,0").workflow(json!({"start": [{"msg": "1"}]}));
    let tui = world.enter("/workflow 1");
    let wrapped = |raw: &str| {
        let notice = raw.split_once("\x07\x1bPtmux;\x1b\x1b]9;pi-suite: Workflow 1 succeeded");
        notice.and_then(|(_, rest)| rest.find('\x1b').map(|end| rest[end..].starts_with("\x1b\x1b\\\x1b\\")))
    };
    wait_until("the notice", || wrapped(&raw(&tui)) == Some(true));
}

#[test]
fn a_paste_brings_a_reader_who_has_scrolled_back_to_the_draft() {
    let world = World::new(|_| Reply::text(format!("{}The end.", "A line.\n\n".repeat(60))));
    let tui = world.open(&["--tui-mode", "regular"]);
    tui.says("long", "The end.");
    tui.press(&"\x1b[<64;5;5M".repeat(8), "lines back");
    tui.press("\x1b[200~PASTED\x1b[201~", "PASTED");
}
