//! The decoder against each encoding, and the painter against a second emulator.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::input::{Decoder, Input, Kind};
use super::paint::{Cursor, Frame, Painter};
use crate::hostile;
use crate::pane::Pane;
use crate::pane::cell::{Glyph, mend_halves};
use crate::pane::tests::{cells, fed, mixture, output, seeded, words_of_each_script};

const TYPED: &str = "a|é|漢|\x1c|\r|\x1b|\x1b[A|\x1bOQ|\x1b[92;5u|\x1b[27;2;13~|\x1b[<0;3;4M|\x1b[M !!|\x1b[200~|\x1b[201~|\
    \x1b]11;rgb:0/0/0\x1b\\|\x1bP>x\x1b\\|\x1b[?997;2n|\x1b[I|\x1b]|\x1b[[A";

const TOKENS: &str = "\x1b¦\x1b[¦\x1bO¦\x1b[[¦\x1b[M¦\x1b]§;¦\x1bP§¦\x1b_G¦\x1b\\¦\x07¦\x18¦§¦;¦:¦u¦~¦\x1b[§u¦\x1b[§;§u¦\x1b[§:§:§;§:§u¦\
    \x1b[574§u¦\x1b[§;§~¦\x1b[27;§;§~¦\x1b[1;§A¦\x1b[<§;§;§M¦\x1b[<§;§;§m¦\x1b[?§;§$y¦\x1b[200~¦\x1b[201~¦\x1b[201";

/// Decodes reads of `size` bytes, with the parts of each paste joined.
fn decode(bytes: &[u8], size: usize) -> Vec<Input> {
    let mut decoder = Decoder::default();
    let mut inputs: Vec<_> = bytes.chunks(size).flat_map(|chunk| decoder.feed(chunk)).collect();
    inputs.extend(decoder.flush());
    inputs.dedup_by(|next, previous| {
        let is_same_paste = next.kind == Kind::PasteText && previous.kind == Kind::PasteText;
        if is_same_paste {
            previous.raw.append(&mut next.raw);
        }
        is_same_paste
    });
    inputs
}

fn kinds(typed: &str) -> Vec<Kind> {
    decode(typed.as_bytes(), 1).iter().map(|input| input.kind).collect()
}

#[test]
fn each_script_reaches_the_terminal_whole_from_the_pane_and_from_a_panel() {
    let mut painter = Painter::default();
    let mut terminal = Pane::new(40, 1);
    for (word, width) in words_of_each_script() {
        let mut pane = fed(20, 1, word);
        let mut chrome = Buffer::empty(Rect::new(0, 0, 40, 1));
        chrome.set_string(20, 0, format!("│{word} x"), ratatui::style::Style::new());
        chrome.set_string(39, 0, "│", ratatui::style::Style::new());
        let pane_area = Rect::new(0, 0, 20, 1);
        let mut out = Vec::new();
        painter.paint(
            Frame { pane: &mut pane, pane_area, chrome: Some(&chrome), covered: &[], cursor: Cursor::Hidden },
            &mut out,
        );
        terminal.feed(&out);
        let padding = |columns: u16| " ".repeat(usize::from(columns - width));
        assert_eq!(terminal.text(), format!("{word}{}│{word} x{}│", padding(20), padding(16)));
    }
}

#[test]
fn a_letter_and_its_vowel_sign_are_written_together_when_either_changes() {
    let mut painter = Painter::default();
    for syllable in ["কা", "খা", "খি", "খ"] {
        let mut pane = fed(9, 1, syllable);
        let pane_area = Rect::new(0, 0, 9, 1);
        let mut out = Vec::new();
        painter
            .paint(Frame { pane: &mut pane, pane_area, chrome: None, covered: &[], cursor: Cursor::Hidden }, &mut out);
        assert!(String::from_utf8(out).unwrap().contains(syllable), "{syllable}");
    }
}

#[test]
fn a_key_is_the_same_in_every_encoding() {
    use KeyCode::*;
    let (none, control, alt) = (KeyModifiers::NONE, KeyModifiers::CONTROL, KeyModifiers::ALT);
    for (code, modifiers, encodings) in [
        (Char('\\'), control, "\x1c \x1b[92;5u \x1b[27;5;92~ \x1b[92;197:1u \x1b[1105::92;5u"),
        (Char('p'), control | alt, "\x1b\x10 \x1b[112;7u \x1b[27;7;112~ \x1b[1079::112;7u \x1b[112::114;7u"),
        (Char('G'), none, "G \x1b[103:71;2u \x1b[103;2u \x1b[27;2;71~"),
        (Char('?'), none, "? \x1b[47:63;2u \x1b[27;2;63~"),
        (Char('з'), none, "з \x1b[1079::112u"),
        (Char(']'), alt, "\x1b] \x1b[93;3u"),
        (BackTab, none, "\x1b[Z \x1b[9;2u \x1b[27;2;9~"),
        (Enter, KeyModifiers::SHIFT, "\x1b[13;2u \x1b[27;2;13~"),
        (Enter, none, "\r \x1bOM \x1b[57414u"),
        (Backspace, none, "\x7f \x1b[127u"),
        (Esc, none, "\x1b \x1b[27u"),
        (F(2), none, "\x1bOQ \x1b[Q \x1b[12~ \x1b[1;129Q \x1b[[B"),
        (Up, none, "\x1b[A \x1bOA \x1b[1;1:1A \x1b[57419u"),
    ] {
        for typed in encodings.split(' ') {
            let [Kind::Key(key)] = kinds(typed)[..] else { panic!("{typed:?} is not one key") };
            assert_eq!((key.code, key.modifiers, key.kind), (code, modifiers, KeyEventKind::Press), "{typed:?}");
        }
    }
    assert_eq!(kinds("\x1b[92;5:3u"), [Kind::Key(KeyEvent::new_with_kind(Char('\\'), control, KeyEventKind::Release))]);
}

#[test]
fn reports_are_not_keys_and_swallow_nothing() {
    for report in ["\x1b[?997;2n", "\x1b[?7u", "\x1b[?62;4c", "\x1b]11;rgb:0/0/0\x07", "\x1b[1;2R", "\x1b[O"] {
        assert_eq!(kinds(&format!("{report}a")), [Kind::Report, Kind::Key(KeyCode::Char('a').into())]);
    }
}

#[test]
fn the_mouse_counts_from_zero() {
    let kind = MouseEventKind::Drag(MouseButton::Left);
    let drag = Kind::Mouse(MouseEvent { kind, column: 2, row: 3, modifiers: KeyModifiers::CONTROL });
    assert_eq!(kinds("\x1b[<48;3;4M\x1b[MP#$"), [drag, drag]);
}

#[test]
fn a_paste_streams_and_hides_the_leader() {
    let mut decoder = Decoder::default();
    let inputs = decoder.feed(b"\x1b[200~\x1c\x1b[92;5u\xe6\xbc");
    assert_eq!(inputs[1..], [Input { raw: b"\x1c\x1b[92;5u".to_vec(), kind: Kind::PasteText }]);
    assert!(decoder.in_paste());
    assert_eq!(decoder.feed(b"\xa2\x1b[20")[0].raw, "漢".as_bytes());
    assert_eq!(decoder.feed(b"1~")[0].kind, Kind::PasteEnd);
    assert_eq!(decoder.pending(), None);
}

#[test]
fn a_lone_escape_is_barely_waited_for() {
    let mut decoder = Decoder::default();
    assert_eq!(decoder.feed(b"\x1b"), []);
    assert!(decoder.pending().unwrap().as_millis() <= 10);
    assert_eq!(decoder.feed(b"[1;"), []);
    assert!(decoder.pending().unwrap().as_millis() > 100);
}

fn paint(painter: &mut Painter, pane: &mut Pane, width: u16, chrome: Option<&Buffer>, covered: &[Rect]) -> String {
    let pane_area = Rect::new(0, 0, width, pane.size().1);
    let mut out = Vec::new();
    painter.paint(Frame { pane, pane_area, chrome, covered, cursor: Cursor::Pane }, &mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn an_echoed_key_writes_one_cell_and_no_change_writes_nothing() {
    let (mut painter, mut pane) = (Painter::default(), fed(6, 1, "\x1b[?25lab"));
    let chrome = Buffer::with_lines(["      |x"]);
    paint(&mut painter, &mut pane, 6, Some(&chrome), &[]);
    pane.feed(b"\r\x1b[2Kabc");
    assert_eq!(paint(&mut painter, &mut pane, 6, None, &[]), "\x1b[?2026h\x1b[1;3Hc\x1b[1;4H\x1b[?2026l");
    assert_eq!(paint(&mut painter, &mut pane, 6, Some(&chrome), &[]), "");
    let written = paint(&mut painter, &mut pane, 6, Some(&Buffer::with_lines(["      |y"])), &[]);
    assert_eq!(written, "\x1b[?2026h\x1b[1;8Hy\x1b[1;4H\x1b[?2026l");
    painter.invalidate();
    assert_eq!(fed(8, 1, paint(&mut painter, &mut pane, 6, None, &[])).text(), "abc   |y");
}

#[test]
fn a_terminal_that_draws_a_cluster_wider_leaves_the_panels_in_place() {
    let (mut painter, mut pane) = (Painter::default(), Pane::new(4, 1));
    let mut written = paint(&mut painter, &mut pane, 4, Some(&Buffer::with_lines(["    |panel"])), &[]);
    pane.feed("ab👨‍👩‍👧".as_bytes());
    written += &paint(&mut painter, &mut pane, 4, None, &[]);
    assert_eq!(fed(10, 1, written.replace('\u{200d}', "")).text(), "ab👨|panel");
}

#[test]
fn wide_cells_cut_by_an_overlay_or_the_edge_become_spaces() {
    let mut pane = fed(8, 1, "一二三四\r");
    let chrome = Buffer::with_lines(["   ##  |"]);
    let terminal = fed(8, 1, paint(&mut Painter::default(), &mut pane, 7, Some(&chrome), &[Rect::new(3, 0, 2, 1)]));
    assert_eq!((terminal.text().as_str(), terminal.cursor()), ("一 ##  |", (Position::ORIGIN, true)));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn reads_may_split_the_input_anywhere(typed in mixture(TYPED), size in 1..9usize) {
        let inputs = decode(&typed, size);
        prop_assert_eq!(&inputs, &decode(&typed, usize::MAX));
        prop_assert_eq!(inputs.into_iter().flat_map(|input| input.raw).collect::<Vec<_>>(), typed);
    }

    #[test]
    fn the_terminal_ends_up_showing_the_pane(
        steps in prop::collection::vec((output(), prop_oneof![Just(16u16), 0..16u16], -3..2), 1..8),
    ) {
        let (mut painter, mut pane, mut terminal) = (Painter::default(), Pane::new(16, 4), fed(20, 4, "\x1b[?7l"));
        let chrome = Buffer::with_lines(["####################"; 4]);
        for (step, (output, width, lines)) in steps.into_iter().enumerate() {
            pane.feed(&output);
            if lines > 0 {
                pane.scroll(lines);
            }
            let written = paint(&mut painter, &mut pane, width, (step == 0).then_some(&chrome), &[]);
            terminal.feed(written.as_bytes());
            let width = usize::from(width);
            for (mut expected, shown) in cells(&pane).into_iter().zip(cells(&terminal)) {
                // Editing can bring together halves of an emoji that any terminal then joins, so those rows differ.
                if expected.iter().any(|cell| is_loose_part(&cell.glyph)) {
                    return Ok(());
                }
                mend_halves(&mut expected[..width]);
                prop_assert_eq!(&shown[..width], &expected[..width], "{:?}", written);
                prop_assert!(shown[width..].iter().all(|cell| cell.glyph == Glyph::Char('#')), "{:?}", written);
            }
            prop_assert_eq!(terminal.cursor().0, pane.cursor().0);
        }
    }

    #[test]
    fn fuzz_terminal_input(typed in hostile::bytes(TOKENS, vec![TYPED.replace('|', "").into()]), size in 1..20usize) {
        let inputs = decode(&typed, size);
        prop_assert_eq!(&inputs, &decode(&typed, usize::MAX));
        prop_assert_eq!(&inputs.into_iter().flat_map(|input| input.raw).collect::<Vec<_>>(), &typed);

        // A wait that runs out after any read loses nothing, and leaves nothing open.
        let (mut decoder, mut passed) = (Decoder::default(), Vec::new());
        for chunk in typed.chunks(size) {
            passed.extend([decoder.feed(chunk), decoder.flush()].concat().into_iter().flat_map(|input| input.raw));
            prop_assert_eq!(decoder.pending(), None);
        }
        prop_assert_eq!(passed, typed);
    }
}

fn is_loose_part(glyph: &Glyph) -> bool {
    let text = glyph.as_str(&mut [0; 4]).to_owned();
    text.starts_with(['🏽', '🇯']) || text.ends_with('\u{200d}')
}
