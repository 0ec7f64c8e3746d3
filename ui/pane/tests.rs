//! The pane against recordings of pi, hand-written streams and generated ones.

use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cell::Cell;
use super::images::ImageSupport;
use super::style::{Color, Style};
use super::{MouseOutcome, Pane};

/// Separated by `|`.
const PIECES: &str = "a|hello world |b     |\x1b[?1049h\x1b[2Kc      |      |\r\x1b[2K|\r\x1b[2Kab       |漢|字字字|👍|🏽|👩|\u{200d}|❤|\u{fe0f}|🇯|কা|\u{9be}|\u{301}|\u{fffd}|\u{100000}|\r\n|\n|\x08|\t|\
    \x1b[H|\x1b[2;4H|\x1b[99C|\x1b[D|\x1b[A|\x1b[K|\x1b[1K|\x1b[J|\x1b[2@|\x1b[P|\x1b[3X|\x1b[L|\x1b[M|\x1b[S|\x1b[T|\
    \x1b[3b|\x1b[2;3r|\x1bM|\x1b7|\x1b8|\x1bc|\x1b[4h|\x1b[4l|\x1b[3J|\x1b[m|\x1b[1;2m|\x1b[9;44m|\x1b[4:3m|\
    \x1b[38;2;1;2;3m|\x1b[7m|\x1b]8;;http://a\x07|\x1b]8;;\x1b\\|\x1b]0;title\x07|\x1b[?7l|\x1b[?7h|\x1b[?25l|\
    \x1b[?1049h|\x1b[?1049l|\x1b[?2026h|\x1b[?2026l|\x1b[>7u|\x1b[<u|\x1b[6n|\x1b[18t|\x1b[?6h";

pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Runs of the `|`-separated pieces, with stray bytes among them.
pub fn mixture(pieces: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let piece = prop::sample::select(pieces.split('|').map(Vec::from).collect::<Vec<_>>());
    let stray = prop::collection::vec(prop_oneof![any::<u8>(), Just(0x1b), Just(b'[')], 1..4);
    prop::collection::vec(prop_oneof![12 => piece, 1 => stray], 0..50).prop_map(|pieces| pieces.concat())
}

pub fn output() -> impl Strategy<Value = Vec<u8>> {
    mixture(PIECES)
}

pub fn fed(cols: u16, rows: u16, bytes: impl AsRef<[u8]>) -> Pane {
    let mut pane = Pane::new(cols, rows);
    pane.feed(bytes.as_ref());
    pane
}

pub fn cells(pane: &Pane) -> Vec<Vec<Cell>> {
    let (cols, rows) = pane.size();
    let mut grid = vec![vec![Cell::default(); cols.into()]; rows.into()];
    for (row, cells) in (0..).zip(&mut grid) {
        pane.read_row(row, cells);
    }
    grid
}

fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap()
}

fn at(kind: MouseEventKind, column: u16, row: u16) -> MouseEvent {
    MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }
}

#[test]
fn recordings_of_pi_give_the_grid_that_tmux_gives() {
    for name in ["markdown", "regular", "cjk", "emoji", "scripts", "diff", "dialog"] {
        let read = |kind| std::fs::read(format!("{}/tests/streams/{name}.{kind}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let mut pane = fed(80, 36, read("stream"));
        let captured = text(read("grid"));
        let (grid, cursor) = captured.trim_end().rsplit_once('\n').unwrap();

        let plain = strip_ansi_escapes::strip_str(grid);
        assert_eq!(pane.text(), plain.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_end(), "{name}");
        let styled = fed(80, 36, grid.replace('\n', "\r\n"));
        for (row, (ours, theirs)) in cells(&pane).iter().zip(cells(&styled)).enumerate() {
            let difference = ours.iter().zip(&theirs).enumerate().find(|(_, (ours, theirs))| ours != theirs);
            assert_eq!(difference, None, "{name}, row {row}");
        }
        let (col, row) = pane.emulator.grid.cursor();
        let (their_col, their_row) = cursor.split_once(' ').unwrap();
        assert_eq!(
            (col.min(79), row),
            (their_col.parse::<u16>().unwrap().min(79), their_row.parse().unwrap()),
            "{name}"
        );
        assert!(!pane.take_needs_redraw(), "{name}");
    }
}

/// Words of each major script, with the columns that tmux gives them.
pub fn words_of_each_script() -> Vec<(&'static str, u16)> {
    let recorded = include_str!("../../tests/streams/scripts.widths");
    recorded
        .lines()
        .map(|line| line.split_once(' ').unwrap())
        .map(|(word, width)| (word, width.parse().unwrap()))
        .collect()
}

#[test]
fn each_script_takes_the_columns_that_tmux_gives_it_on_screen_and_in_the_history() {
    for (word, width) in words_of_each_script() {
        let mut pane = fed(20, 1, word);
        assert_eq!((pane.text().as_str(), pane.cursor().0.x), (word, width));
        let on_screen = cells(&pane);
        pane.feed(b"\r\n");
        pane.scroll(1);
        assert_eq!(cells(&pane), on_screen, "{word}");
    }
}

#[test]
fn clusters_take_the_columns_that_pi_counts() {
    for (cluster, width) in [("👨‍👩‍👧‍👦", 2), ("👍🏽", 2), ("🇯🇵", 2), ("❤️", 2), ("1️⃣", 2), ("e\u{301}", 1), ("\u{fffd}", 1)]
    {
        let pane = fed(20, 2, format!("{cluster}{cluster}x"));
        assert_eq!((pane.text(), pane.cursor().0.x), (format!("{cluster}{cluster}x"), 2 * width + 1));
    }
}

#[test]
fn what_vt100_loses_is_kept_on_screen_and_in_the_history() {
    let mut pane = fed(9, 1, "\x1b]8;id=1;http://a\x07\x1b[1;2;9;4:3;58:2::1:2:3;31m👍🏽\x1b[m\x1b]8;;\x07");
    let on_screen = cells(&pane);
    let expected = Style {
        fg: Color::Indexed(1),
        underline_color: Color::Rgb(1, 2, 3),
        attributes: Style::BOLD | Style::DIM | Style::STRIKE,
        underline: 3,
        link: Some(String::from("id=1;http://a").into()),
        ..Style::default()
    };
    assert_eq!(on_screen[0][0].style, expected);
    pane.feed(b"\r\n");
    pane.scroll(1);
    assert_eq!(cells(&pane), on_screen);
    assert_eq!(cells(&fed(9, 2, pane.transcript(ImageSupport::AsPiSends)))[0], on_screen[0]);
}

#[test]
fn sequences_that_vt100_ignores_work() {
    for (stream, screen) in [
        ("\x1b[?7labcdefg漢", "abcdg"),
        ("abcdefg", "abcde\nfg"),
        ("a\x1bDb\x1bEc", "a\n b\nc"),
        ("a\x1b[s\r\nb\x1b[uc", "ac\nb"),
        ("ac\x08\x1b[4hb", "abc"),
        ("\x1b(0lq\x1b[2b\x1b(Bq", "┌───q"),
    ] {
        assert_eq!(fed(5, 3, stream).text(), screen, "{stream:?}");
    }
}

#[test]
fn only_whole_frames_show() {
    let mut pane = fed(9, 1, "\x1b[?2026hone\x1b[?2026l\x1b[?2026h\rtw");
    assert_eq!((pane.in_frame(), pane.text().as_str()), (true, "one"));
    pane.abandon_frame();
    assert_eq!((pane.in_frame(), pane.text().as_str()), (false, "twe"));
}

#[test]
fn queries_go_out_in_order_and_sizes_are_answered_here() {
    let asked = "\x1b[?u\x1b]11;?\x07\x1b]4;1;?\x1b\\\x1b[?996n\x1b[c\x1b]0;title\x07\x07\x1b]52;c;YQ==\x07";
    let mut pane = fed(9, 3, format!("{asked}\x1b]11;red\x07\x1b_pi:c\x07ab\x1b[6n\x1b[18t"));
    assert_eq!(text(pane.take_passthrough()), format!("{asked}\x1b7\x1b[1;3H\x1b[6n\x1b8"));
    assert_eq!(text(pane.take_replies()), "\x1b[8;3;9t");
}

#[test]
fn mirrored_modes_can_be_undone_and_set_again() {
    let mut pane = fed(9, 3, "\x1b[<u\x1b[?1003;1006;2031h\x1b[>7u\x1b[>4;2m\x1b[5 q");
    assert_eq!(pane.take_passthrough(), pane.modes_on());
    assert_eq!(text(pane.modes_off()), "\x1b[?1003l\x1b[?1000h\x1b[?1002h\x1b[?2031l\x1b[<1u\x1b[>4;0m\x1b[0 q");
    pane.feed(&pane.modes_off());
    assert_eq!(pane.modes_on(), b"");
}

#[test]
fn the_child_gets_the_mouse_events_that_it_asked_for_inside_its_pane() {
    let mut pane = fed(10, 5, "\x1b[?1002h");
    let release = at(MouseEventKind::Up(MouseButton::Left), 50, 1);
    assert_eq!(pane.mouse(release), MouseOutcome::Child(b"\x1b[M#*\"".to_vec()));
    pane.feed(b"\x1b[?1006h");
    assert_eq!(pane.mouse(release), MouseOutcome::Child(b"\x1b[<0;10;2m".to_vec()));
    assert_eq!(pane.mouse(at(MouseEventKind::Moved, 1, 1)), MouseOutcome::Handled);
}

#[test]
fn without_a_mouse_mode_the_wheel_scrolls_and_a_drag_copies() {
    let mut pane = fed(4, 3, "abcdef\r\ng\r\nh\r\ni");
    pane.mouse(at(MouseEventKind::ScrollUp, 0, 0));
    pane.feed(b"\r\nj");
    assert_eq!((pane.scrolled(), pane.text().as_str()), (3, "abcd\nef\ng"));
    pane.mouse(at(MouseEventKind::Down(MouseButton::Left), 1, 0));
    pane.mouse(at(MouseEventKind::Drag(MouseButton::Left), 70, 2));
    assert_eq!(pane.selected_text(), "bcdef\ng");
    assert_eq!(pane.mouse(at(MouseEventKind::Up(MouseButton::Left), 70, 2)), MouseOutcome::Copied);
    assert_eq!(text(pane.take_passthrough()), "\x1b]52;c;YmNkZWYKZw==\x07");
    pane.feed(b"\x1b[?1049h");
    assert_eq!(pane.scrolled(), 0);
    assert_eq!(pane.mouse(at(MouseEventKind::ScrollUp, 0, 0)), MouseOutcome::Child(b"\x1b[A".repeat(3)));
}

#[test]
fn a_second_click_copies_a_word_and_a_third_the_line() {
    let mut pane = fed(30, 3, "see (src/漢字.rs:12), then");
    let mut click = |column| {
        pane.mouse(at(MouseEventKind::Down(MouseButton::Left), column, 0));
        let selected = pane.selected_text();
        pane.mouse(at(MouseEventKind::Up(MouseButton::Left), column, 0));
        selected
    };
    assert_eq!([10, 10, 10, 3, 3].map(&mut click), ["", "src/漢字.rs:12", "see (src/漢字.rs:12), then", "", ""]);
}

#[test]
fn a_reader_who_has_scrolled_back_keeps_their_place_when_pi_prints_everything_anew() {
    let lines: String = (1..=50).map(|number| format!("{number}\r\n")).collect();
    let mut pane = fed(10, 3, &lines);
    pane.scroll(10);
    assert_eq!(pane.text(), "39\n40\n41");
    pane.resize(8, 3);
    for piece in format!("\x1b[?2026h\x1b[2J\x1b[H\x1b[3J{lines}\x1b[?2026l").as_bytes().chunks(16) {
        pane.feed(piece);
    }
    assert_eq!(pane.text(), "39\n40\n41");
}

#[test]
fn the_transcript_is_the_primary_screen_with_wrapped_rows_joined() {
    let mut pane = fed(4, 3, "abcdef\r\n\r\nabcd漢\r\n\x1b[?1049hfull");
    pane.resize(4, 9);
    assert_eq!(text(pane.transcript(ImageSupport::AsPiSends)), "abcdef\r\n\r\nabcd漢\r\n");
    pane.feed(b"\x1b[?1049l\x1b[2J\x1b[3J");
    assert_eq!(pane.transcript(ImageSupport::AsPiSends), b"");
}

#[test]
fn a_wide_cell_cut_by_a_resize_can_be_overwritten() {
    let mut pane = fed(4, 2, "kept\r\nab漢");
    pane.resize(3, 2);
    pane.feed(b"\x1b[2;3Hx\x1b[2;1Hnew");
    assert_eq!(pane.text(), "kep\nnew");
}

#[test]
fn floods_are_held_within_bounds() {
    let mut pane = fed(9, 2, "\x1b[?2026h\x1b]52;c;");
    for _ in 0..300 {
        pane.feed(&[b'A'; 1 << 16]);
        assert!(pane.stream.held_bytes() <= 17 << 20);
    }
    pane.feed(b"\x07after");
    assert_eq!((pane.text().as_str(), pane.take_passthrough().len()), ("after", 0));

    for link in 0..3000 {
        pane.feed(format!("\x1b]8;;{link:4000}\x07x\r\n").as_bytes());
    }
    assert!(pane.take_needs_redraw());
    assert!((7 << 20..=8 << 20).contains(&pane.transcript(ImageSupport::AsPiSends).len()));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_bytes_and_sizes_leave_a_working_pane(
        steps in prop::collection::vec((0..12u16, 0..6u16, output(), prop::collection::vec(any::<u8>(), 0..40), -4..4), 1..6),
    ) {
        let mut pane = Pane::new(0, 0);
        for (cols, rows, output, noise, lines) in steps {
            pane.resize(cols, rows);
            pane.mouse(at(MouseEventKind::Down(MouseButton::Left), rows, cols));
            pane.feed(&[output, noise].concat());
            pane.scroll(lines);
            pane.mouse(at(MouseEventKind::Drag(MouseButton::Left), cols, rows));
            let _ = (cells(&pane), pane.transcript(ImageSupport::AsPiSends), pane.selected_text());
            prop_assert_eq!(pane.size(), (cols.max(2), rows.max(1)));
        }
        pane.feed(b"\x18\x1b[?2026l\x1bcok");
        pane.scroll_to_end();
        prop_assert_eq!(pane.text(), "ok");
    }

    #[test]
    fn reads_may_split_the_output_anywhere(output in output(), size in 1..9usize) {
        let mut split = Pane::new(9, 4);
        for chunk in output.chunks(size) {
            split.feed(chunk);
        }
        let state = |mut pane: Pane| {
            (cells(&pane), pane.cursor(), pane.in_frame(), pane.transcript(ImageSupport::AsPiSends), pane.take_passthrough(), pane.take_replies())
        };
        prop_assert_eq!(state(split), state(fed(9, 4, &output)));
    }
}
