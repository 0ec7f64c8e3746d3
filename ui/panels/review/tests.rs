//! The review as the user sees it, on a diff that has one file of each kind.

use std::sync::Arc;

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use pi_suite::diff::{self, Comparison, ContentId, Contents, FileDiff, FileKind};
use pi_suite::engine::{Event, Panel};
use pi_suite::features::review::{Range, ReviewAction};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;

use crate::panels::frame::column::Column;
use crate::panels::tests::{Desk, text_of};

fn file(path: &str, old: &[u8], new: &[u8]) -> FileDiff {
    let kind = Some(FileKind::File(0o644));
    let contents = Contents { old_id: None, new_id: Some(ContentId(path.into())), new_text: Some(Arc::from(new)) };
    let body = diff::compare(old, new, &mut { usize::MAX });
    FileDiff { path: path.into(), renamed_from: None, old: kind, new: kind, body, contents }
}

fn files() -> Vec<FileDiff> {
    let old: String = (1..=60).map(|n| format!("let value_{n} = parse({n});\n")).collect();
    let new = old.replace("parse(5);", "check(5);\nlog(\"five\");").replace("let value_40 = parse(40);\n", "");
    let lock: String = (1..=40_000).map(|n| format!("package {n}\n")).collect();
    vec![
        file("a/parse.rs", old.as_bytes(), new.as_bytes()),
        file("b/a name\n.txt", b"\tcaf\xe9\r\nend\n", b"\tcaf\xe9\n\x1b[31mend"),
        FileDiff { renamed_from: Some("b/old.md".into()), ..file("b/new.md", b"one\n", b"two\n") },
        FileDiff { old: None, ..file("c/deps.lock", b"", lock.as_bytes()) },
        file("c/logo.png", b"\0a", b"\0b"),
        file("c/min.js", b"a\n", &vec![b'x'; 2 << 20]),
        FileDiff { new: Some(FileKind::File(0o755)), ..file("c/run.sh", b"", b"") },
        FileDiff { old: None, new: Some(FileKind::Link), ..file("d/link", b"", b"../a") },
    ]
}

fn open() -> (Desk, Column) {
    let (mut desk, mut column) = Desk::with_column();
    desk.compared = files();
    desk.tell(Event::Command("changes".into()));
    column.open(Panel::Changes, desk.view());
    (desk, column)
}

fn draw(desk: &Desk, column: &mut Column, width: u16, height: u16) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
    column.sync(desk.view());
    // The title tells of what was drawn last.
    for _ in 0..2 {
        column.draw(desk.view(), buffer.area, &mut buffer);
    }
    buffer
}

fn cursor_row(desk: &Desk, column: &mut Column) -> String {
    let screen = text_of(&draw(desk, column, 80, 24));
    let row = screen.lines().find(|row| row.contains('▶')).unwrap();
    row.replace(['┃', '▶', '─'], "").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_review_in_a_small_and_a_large_window() {
    let (mut desk, mut column) = open();
    desk.press(&mut column, "]vjjcWhy not parse?\r}} CAnd this file?\rg]]");
    insta::assert_snapshot!("80x24", text_of(&draw(&desk, &mut column, 80, 24)));
    insta::assert_snapshot!("160x45", text_of(&draw(&desk, &mut column, 160, 45)));
    desk.press(&mut column, "r");
    assert!(desk.picture(&mut column).contains("Revert the hunk at a/parse.rs:41?"));
}

#[test]
fn a_long_line_wraps_so_that_its_change_shows_and_is_quoted_once() {
    let (mut desk, mut column) = open();
    let line = |end: &str| format!("\t{}{end}\n", "word 何 ".repeat(20));
    desk.compared = vec![file("long.rs", line("before").as_bytes(), line("after").as_bytes())];
    desk.press(&mut column, "\x12");
    for (width, height) in [(160, 45), (80, 24)] {
        let screen = text_of(&draw(&desk, &mut column, width, height));
        assert!(
            screen.contains("before") && screen.contains("after") && screen.matches('何').count() == 40,
            "{screen}"
        );
    }
    desk.press(&mut column, "/after\r");
    assert!(cursor_row(&desk, &mut column).ends_with("after"));
    desk.press(&mut column, "vkkcWhy?\r");
    assert_eq!(
        desk.view().features.review.record().notes[0].quote,
        [format!("+{}", pi_suite::text::inert(line("after").trim_end()))]
    );
}

#[test]
fn only_the_changed_word_is_marked() {
    let (desk, mut column) = open();
    let buffer = draw(&desk, &mut column, 80, 13);
    let marked = buffer.content.iter().filter(|cell| cell.modifier.contains(Modifier::REVERSED));
    assert_eq!(marked.map(|cell| cell.symbol()).collect::<String>(), "parsecheck");
}

#[test]
fn keys_and_the_mouse_move_by_hunk_and_file_and_search_opens_a_fold() {
    let (mut desk, mut column) = open();
    for (keys, row) in [
        ("]]", "40 -let value_40 = parse(40);"),
        ("+kkkkk", "35 36 let value_35 = parse(35);"),
        ("+++[", "5 -let value_5 = parse(5);"),
        ("/VALUE_22\r", "22 23 let value_22 = parse(22);"),
        ("}}", "b/old.md → b/new.md +1 -1"),
        ("/package 39999\r", "39999 +package 39999"),
        ("\tj\r", "c/logo.png +0 -0"),
    ] {
        assert_eq!(desk.press(&mut column, keys), [""; 0]);
        assert_eq!(cursor_row(&desk, &mut column), row, "{keys}");
    }
    assert_eq!(desk.press(&mut column, "/nowhere\r"), ["Nothing matches."]);
    draw(&desk, &mut column, 160, 45);
    let kind = MouseEventKind::Down(MouseButton::Left);
    column.mouse(desk.view(), MouseEvent { kind, column: 8, row: 3, modifiers: KeyModifiers::NONE });
    assert_eq!(cursor_row(&desk, &mut column), "b/old.md → b/new.md +1 -1");
}

#[test]
fn a_note_is_edited_and_deleted_and_one_outside_the_diff_is_named() {
    let (mut desk, mut column) = open();
    let notes = |desk: &Desk| {
        desk.view().features.review.record().notes.iter().map(|note| note.text.clone()).collect::<Vec<_>>()
    };
    draw(&desk, &mut column, 80, 24);
    desk.press(&mut column, "]cold\rjjcnew\rcer\r");
    assert_eq!(notes(&desk), ["old", "newer"]);
    desk.press(&mut column, "x");
    assert_eq!(notes(&desk), ["old"]);

    desk.compared.clear();
    desk.press(&mut column, "\x12");
    let screen = text_of(&draw(&desk, &mut column, 80, 24));
    assert!(
        screen.contains("No changes: this conversation.") && screen.contains("1 note outside this diff"),
        "{screen}"
    );
    desk.press(&mut column, "xy");
    assert_eq!(notes(&desk), [""; 0]);
}

#[test]
fn a_rewinds_diff_can_only_be_read() {
    let (mut desk, mut column) = open();
    let comparison = Comparison { files: files(), ..Comparison::default() };
    desk.tell(Event::Review(ReviewAction::Open(Range::Rewind(Arc::new(comparison)))));
    desk.press(&mut column, "]cr");
    let screen = text_of(&draw(&desk, &mut column, 80, 24));
    assert!(screen.contains("what the rewind would do") && !screen.contains("Note:") && !screen.contains("Revert"));
}

#[test]
fn a_file_gets_the_windows_shape_when_it_comes_near_and_the_cursor_stays_on_its_line() {
    let (mut desk, mut column) = open();
    let line = |start: &str, number: usize| format!("{start} {number:02} {}end\n", "word ".repeat(30));
    let changed =
        |number| file(&format!("{number:02}.txt"), line("old", number).as_bytes(), line("new", number).as_bytes());
    desk.compared = (0..60).map(changed).collect();
    desk.press(&mut column, "\x12");
    draw(&desk, &mut column, 80, 24);
    desk.press(&mut column, "/new 50\r");
    for number in (35..=50).rev() {
        assert!(cursor_row(&desk, &mut column).contains(&format!("+new {number}")), "{number}");
        // The file's title, and three rows for each of its two lines.
        desk.press(&mut column, &"k".repeat(7));
    }
}
