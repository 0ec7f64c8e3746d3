//! What pi draws reaches the terminal, and the side column shares the window with it.

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::{Reply, Tui, World, wait_until};

const RICH: &str = "# Title\n\n**bold**, *italic*, `code`, 漢字, é and [a link](https://example.com/a)\n\n\
                    ```rust\nfn main() { let x = 1; }\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\nThe end.";

fn wait_raw(tui: &Tui, bytes: &str) {
    wait_until(&format!("{bytes:?}"), || String::from_utf8_lossy(&tui.raw()).contains(bytes));
}

/// The rows from the prompt to the answer's end, with every colour and attribute, and the cursor's place.
fn styled(tui: &Tui) -> (Vec<String>, (u16, u16)) {
    let text = tui.screen();
    let row_of = |needle| text.lines().position(|line| line.contains(needle)).unwrap_or(0) as u16;
    tui.with_screen(|screen| {
        let cell = |row, col| {
            let cell = screen.cell(row, col).unwrap();
            let ink = (cell.fgcolor(), cell.bold(), cell.dim(), cell.italic());
            let ink = (!cell.contents().trim().is_empty()).then_some((cell.contents(), ink));
            format!("{:?}", (ink, cell.bgcolor(), cell.underline(), cell.inverse()))
        };
        let rows = (row_of("show me")..=row_of("The end.")).map(|row| (0..160).map(|col| cell(row, col)).collect());
        (rows.collect(), screen.cursor_position())
    })
}

#[test]
fn the_pane_shows_what_bare_pi_shows() {
    let mut world = World::new(|_| Reply::text(RICH));
    world.env("PI_HYPERLINKS", "1");
    let (bare, ours) = (world.spawn(world.bin.join("pi"), &[], 160, 44), world.tui(&[]));
    for tui in [&bare, &ours] {
        tui.ready().send("show me\r");
        tui.wait_for("The end.");
        tui.send("draft 語");
        tui.wait_for("draft 語");
    }
    wait_until("the same cells and cursor", || styled(&ours) == styled(&bare));
    assert!(styled(&ours).0.len() > 10);
    assert_eq!(ours.title(), bare.title());
    wait_raw(&ours, ";https://example.com/a");
}

#[test]
fn bells_notifications_and_the_cursor_shape_pass_and_a_theme_change_reaches_pi() {
    let world = World::new(echo);
    let sequences = ["\x1b]777;notify;pi;ready\x07", "\x1b]9;ready\x07", "\x1b[5 q"];
    let write = format!("process.stdout.write({})", json!(sequences.concat() + "\x07"));
    world.extension("ring", &format!(r#"pi.registerCommand("ring", {{ handler: async () => {{ {write}; }} }});"#));
    let tui = world.enter("/ring");
    wait_raw(&tui, &(sequences.concat() + "\x07"));
    let colour_queries = || String::from_utf8_lossy(&tui.raw()).matches("\x1b]11;?").count();
    let before = colour_queries();
    assert!(before > 0);
    wait_raw(&tui, "\x1b[?2031h");
    tui.send("\x1b[?997;2n");
    wait_until("pi to ask for the new colours", || colour_queries() > before);
}

/// Where the side column's top left corner is.
fn column_at(screen: &str) -> Option<usize> {
    screen.lines().next()?.chars().position(|c| matches!(c, '╭' | '┏'))
}

fn wait_column(tui: &Tui, at: Option<usize>) {
    tui.wait_until(&format!("the column at {at:?}"), |screen| column_at(screen) == at);
}

fn after_a_run(world: &World) -> Tui {
    let tui = world.workflow(json!({"start": messages([1])})).enter("/workflow");
    tui.wait_for("✓ Workflow 1 succeeded");
    tui
}

#[test]
fn the_column_is_focused_resized_zoomed_and_hidden_and_the_choice_is_remembered() {
    let world = World::new(echo);
    let tui = after_a_run(&world);
    wait_column(&tui, Some(114));
    tui.send("\x1c\t");
    tui.wait_for("┏ Workflow 1");
    tui.send("\x1c\x1b[D\x1b[27u");
    wait_column(&tui, Some(110));
    tui.send("\x1b[<0;111;9M\x1b[<32;101;9M\x1b[<0;101;9m");
    wait_column(&tui, Some(100));
    tui.wait_until("pi at its new width", |screen| screen.contains(&("─".repeat(100) + "┃")));
    tui.send("\x1c\x1a");
    wait_column(&tui, Some(0));
    tui.send("\x1b[<0;50;1M\x1b[<0;50;1m");
    wait_column(&tui, Some(100));
    tui.send("\x1b[<0;5;5M\x1b[<0;5;5m");
    tui.wait_for("╭ Workflow 1");
    tui.send("\x1c\x14");
    wait_column(&tui, None);
    drop(tui);

    let tui = after_a_run(&world);
    assert_eq!(column_at(&tui.screen()), None);
    tui.send("\x1b[<0;5;45M\x1b[<0;5;45m");
    wait_column(&tui, Some(100));
}

#[test]
fn a_window_shrunk_to_nothing_and_back_leaves_both_programs_alive_and_the_screen_right() {
    for mode in ["fullscreen", "regular"] {
        let world = World::new(|_| Reply::text("漢字の答え ".repeat(12) + "終"));
        let tui = world.workflow(json!({"start": messages([1])})).open(&["--tui-mode", mode]);
        tui.submit("/workflow");
        tui.wait_for("✓ Succeeded");
        for (cols, rows) in [(80, 24), (30, 8), (9, 3), (2, 2), (1, 1), (2, 40), (150, 1)] {
            let before = tui.raw().len();
            tui.resize(cols, rows);
            wait_until("a new drawing", || tui.raw().len() > before);
            // pi has taken the new size by the time that it acts on a key.
            tui.submit(&format!("!touch {cols}x{rows}"));
            wait_until("pi to act", || world.project.join(format!("{cols}x{rows}")).exists());
            wait_until("its end", || {
                let command = format!("touch {cols}x{rows}");
                world.session_entries().iter().any(|entry| entry["message"]["command"] == command)
            });
        }
        tui.resize(160, 70);
        tui.wait_until("the whole answer", |screen| {
            screen.matches('漢').count() == 12 && screen.contains("✓ Succeeded")
        });
    }
}

#[test]
fn keys_are_configurable_and_a_bad_file_is_named() {
    let world = World::new(echo);
    world.write_home(".config/pi-suite/keys.json", "{\n\"menu\": \"f5\", \"/workflow list\": \"alt-l\",\n}");
    let tui = world.open(&[]);
    tui.wait_for("F5: menu");
    tui.send("\x1bl");
    tui.wait_for("Workflow 2: 2 rounds");
    world.write_home(".config/pi-suite/keys.json", r#"{"panels": {"editor": {"a": "Z", "q": "a"}}}"#);
    let tui = world.open(&[]);
    tui.submit("/workflow-edit");
    tui.wait_for("Z add");
    tui.send("a");
    tui.wait_gone("Z add");
    world.write_home(".config/pi-suite/keys.json", "{\n\"menue\": \"f5\"}");
    let tui = world.tui(&[]);
    tui.wait_for("line 2");
    tui.wait_for("F2: menu");
}
