//! Keys, pastes and the mouse reach pi as the terminal sent them.

use std::collections::BTreeSet;

use base64::Engine;
use pi_suite::pi::install::PRIVATE_PI;
use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Tui, World, installed, wait_until};

/// A pi that writes down each piece of input, and acts on none.
fn recording_world() -> World {
    let world = World::new(echo);
    let record = r#"(data) => { fs.appendFileSync("keys", JSON.stringify(data) + "\n"); return { consume: true }; }"#;
    world.extension("record", &format!(r#"pi.on("session_start", (_, ctx) => ctx.ui.onTerminalInput({record}));"#));
    world
}

fn recorded(world: &World) -> Vec<String> {
    world.read("keys").lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

#[track_caller]
fn arrives(world: &World, tui: &Tui, sequence: &str) {
    let before = recorded(world).len();
    tui.send(sequence);
    wait_until(&format!("{sequence:?}"), || recorded(world)[before..].concat().contains(sequence));
}

/// Every default key in the manual that pi ships.
fn documented_keys() -> BTreeSet<String> {
    let script = std::path::PathBuf::from(&installed(PRIVATE_PI).leading_args[0]);
    let manual =
        script.ancestors().find_map(|dir| std::fs::read_to_string(dir.join("docs/keybindings.md")).ok()).unwrap();
    let rows = manual.lines().filter(|line| line.starts_with("| `tui.") || line.starts_with("| `app."));
    rows.flat_map(|row| row.split('|').nth(2).unwrap().split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

/// The key as a legacy terminal, modifyOtherKeys and kitty (a press, then a release) send it.
fn encodings(key: &str) -> Vec<String> {
    let name = key.rsplit('+').next().unwrap();
    let bits: u8 =
        [("shift+", 1), ("alt+", 2), ("ctrl+", 4)].iter().filter(|(m, _)| key.contains(m)).map(|m| m.1).sum();
    let modifier = bits + 1;
    let functional =
        ["up:1A", "down:1B", "right:1C", "left:1D", "home:1H", "end:1F", "delete:3~", "pageUp:5~", "pageDown:6~"];
    if let Some(code) = functional.iter().find_map(|row| row.strip_prefix(&format!("{name}:"))) {
        let (number, end) = code.split_at(1);
        return vec![format!("\x1b[{number};{modifier}{end}"), format!("\x1b[{number};{modifier}:3{end}")];
    }
    let code = match name {
        "enter" => 13,
        "tab" => 9,
        "escape" => 27,
        "backspace" => 127,
        _ if name.len() == 1 => name.as_bytes()[0],
        _ => panic!("the manual has a key that this test does not know: {key}"),
    };
    let legacy = char::from(if bits & 4 != 0 { code & 0x1f } else { code });
    vec![
        if bits & 2 != 0 { format!("\x1b{legacy}") } else { legacy.to_string() },
        format!("\x1b[27;{modifier};{code}~"),
        format!("\x1b[{code};{modifier}u"),
        format!("\x1b[{code};{modifier}:3u"),
    ]
}

#[test]
fn every_documented_key_reaches_pi_in_every_encoding() {
    let world = recording_world();
    // In regular mode pi's own scrolling takes no key before the recorder sees it.
    let tui = world.kitty_tui(&["--tui-mode", "regular"]);
    tui.ready();
    let keys = documented_keys();
    assert!(keys.len() > 50, "{keys:?}");
    for sequence in keys.iter().flat_map(|key| encodings(key)) {
        arrives(&world, &tui, &sequence);
    }
    for sequence in ["\x1b[1089::99;5u", "ж", "語", "\x1b[Z", "\x1b[I", "\x1b[O"] {
        arrives(&world, &tui, sequence);
    }
}

#[test]
fn the_leader_opens_the_menu_in_every_encoding_and_twice_sends_itself() {
    let world = recording_world();
    let tui = world.open(&[]);
    // The last is Ctrl with the backslash's key on a Russian layout.
    for leader in ["\x1c", "\x1b[92;5u", "\x1b[27;5;92~", "\x1bOQ", "\x1b[1105::92;5u"] {
        tui.send(leader);
        tui.wait_for("Esc close");
        arrives(&world, &tui, leader);
        tui.wait_gone("Esc close");
    }
    let before = recorded(&world).len();
    tui.send("\x1b[92;5u\x1b[92;5:2u\x1b[92;5:3u\x1b[27u\x1b[27;1:3u");
    arrives(&world, &tui, "end");
    assert_eq!(recorded(&world)[before..].concat(), "end");
}

#[test]
fn shift_enter_makes_a_new_line_even_when_split_across_reads() {
    let world = World::new(echo);
    let tui = world.kitty_tui(&[]);
    tui.ready().send("a\x1b[13;2ub\x1b[27;2;13~zq\x1b[13");
    tui.wait_for("zq");
    tui.send(";2ud\r");
    assert_eq!(world.wait_requests(1)[0].last_user(), "a\nb\nzq\nd");
}

#[test]
fn a_paste_of_several_megabytes_arrives_whole_with_the_leader_inside_it() {
    let world = recording_world();
    let paste = format!("\x1b[200~{}\x1c\x1bOQ end\x1b[201~", "a line of 漢字\n".repeat(200_000));
    arrives(&world, &world.open(&[]), &paste);
}

fn numbered_lines() -> World {
    World::new(|_| Reply::text((1..=150).map(|n| format!("line {n} of the answer\n\n")).collect::<String>()))
}

fn copied(tui: &Tui) -> String {
    let last_copy = || {
        let raw = String::from_utf8_lossy(&tui.raw()).into_owned();
        Some(raw.rsplit_once("\x1b]52;c;")?.1.split_once(['\x07', '\x1b'])?.0.to_owned())
    };
    wait_until("a copy", || last_copy().is_some());
    String::from_utf8(base64::prelude::BASE64_STANDARD.decode(last_copy().unwrap()).unwrap()).unwrap()
}

#[test]
fn the_wheel_scrolls_the_transcript_and_a_drag_copies_only_pis_text_in_both_modes() {
    for mode in ["fullscreen", "regular"] {
        let world = numbered_lines();
        let tui = world.workflow(json!({"start": messages([1])})).open(&["--tui-mode", mode]);
        tui.submit("/workflow");
        tui.wait_for("✓ Succeeded");
        tui.wait_for("line 150 of");
        tui.send("\x1b[<64;10;10M".repeat(15));
        tui.wait_gone("line 150 of");
        assert!(!tui.screen().contains("/workflow"), "the wheel recalled a prompt:\n{}", tui.screen());
        // From inside the pane to far into the panel.
        tui.send("\x1b[<0;1;3M\x1b[<32;60;6M\x1b[<32;150;9M\x1b[<0;150;9m");
        let text = copied(&tui);
        assert!(text.matches("of the answer").count() >= 3 && !text.contains(['│', '✓']), "{mode}: {text}");
    }
}

#[test]
fn the_external_editor_works_in_the_pane() {
    let mut world = World::new(echo);
    world.write_home(
        "edit.sh",
        r#"printf '\033[?1049hyour line: '; read line; printf '\033[?1049l'; echo "$line" > "$1""#,
    );
    let editor = format!("sh {}", world.home.join("edit.sh").display());
    let tui = world.env("EDITOR", editor).open(&[]);
    tui.send("\x07");
    tui.wait_for("your line:");
    tui.send("from outside\r");
    tui.wait_until("pi again", |screen| screen.contains("from outside") && screen.contains("scripted"));
    tui.send("\r");
    assert_eq!(world.wait_requests(1)[0].last_user(), "from outside");
}
