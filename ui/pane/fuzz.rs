//! The pane under damaged recordings and hostile sequences, resized between them.

use proptest::prelude::*;

use super::Pane;
use super::images::ImageSupport;
use super::tests::{cells, seeded};
use crate::hostile;
use crate::tty::sequence::{BEL, ESC, Sequence, scan};

const TOKENS: &str = "word ¦     ¦\r\x1b[2K¦漢字¦👩\u{200d}👧¦❤\u{fe0f}¦🇯🇵¦\r\n¦\x08¦\x1b[¦\x1b]¦\x1bP¦\x1b\\¦\x07¦§;¦\x1b[§;§H¦\x1b[§A¦\x1b[§B¦\x1b[§C¦\
    \x1b[§D¦\x1b[§E¦\x1b[§F¦\x1b[§G¦\x1b[§I¦\x1b[§J¦\x1b[§K¦\x1b[§L¦\x1b[§M¦\x1b[§P¦\x1b[§S¦\x1b[§T¦\x1b[§X¦\x1b[§Z¦\x1b[§@¦\
    \x1b[§a¦\x1b[§b¦\x1b[§d¦\x1b[§e¦\x1b[§;§r¦\x1b[§;§;§m¦\x1b[38;5;§m¦\x1b[48:2:§:§:§m¦\x1b[4:§m¦\x1b[§h¦\x1b[4h¦\x1b[4l¦\
    \x1b[?§h¦\x1b[?6h¦\x1b[?7l¦\x1b[?7h¦\x1b[?1049h¦\x1b[?1049l¦\x1b[?2026h¦\x1b[?2026l¦\x1b[?§$p¦\x1b[!p¦\x1b[>§u¦\x1b[<§u¦\
    \x1b[=§;§u¦\x1b[6n¦\x1b[18t¦\x1b7¦\x1b8¦\x1bM¦\x1bE¦\x1bc¦\x1b(0¦\x1b]8;;a§\x07¦\x1b]8;;\x07¦\x1b]§;?\x07¦\x1b]9;4;§\x07";

fn output() -> impl Strategy<Value = Vec<u8>> {
    let read = |name| std::fs::read(format!("{}/tests/streams/{name}.stream", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let recordings = ["markdown", "regular", "cjk", "emoji", "diff", "dialog"].map(read);
    hostile::bytes(TOKENS, recordings.iter().flat_map(|bytes| bytes.chunks(400).map(Vec::from)).collect())
}

/// Whether the real terminal would draw none of it, and would not be left inside a sequence.
fn is_whole_sequences(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match (bytes.first(), scan(bytes, 0)) {
            (None, _) => return true,
            (Some(&BEL), _) => &bytes[1..],
            (Some(&ESC), Some((kind, len))) if kind != Sequence::Broken => &bytes[len..],
            _ => return false,
        };
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..seeded() })]

    #[test]
    fn fuzz_pane(steps in prop::collection::vec((0..14u16, 0..6u16, output(), 1..20usize, -3..4), 1..5)) {
        let (mut whole, mut split) = (Pane::new(9, 4), Pane::new(9, 4));
        for (cols, rows, output, size, lines) in steps {
            whole.resize(cols, rows);
            split.resize(cols, rows);
            whole.feed(&output);
            for chunk in output.chunks(size) { split.feed(chunk); }
            let state = |pane: &mut Pane| {
                pane.abandon_frame();
                pane.scroll_to_end();
                pane.scroll(lines);
                (cells(pane), pane.cursor(), pane.take_passthrough(), pane.take_replies(), pane.transcript(ImageSupport::AsPiSends))
            };
            let shown = state(&mut whole);
            prop_assert_eq!(&state(&mut split), &shown);

            let (grid, (cursor, _), passed, replies, _) = shown;
            prop_assert!(cursor.x < whole.size().0 && cursor.y < whole.size().1);
            prop_assert!([passed, replies, whole.modes_on(), whole.modes_off()].iter().all(|it| is_whole_sequences(it)));
            for row in grid {
                prop_assert_eq!(row.iter().map(|cell| usize::from(cell.width)).sum::<usize>(), row.len());
                prop_assert!(row.iter().all(|cell| !cell.glyph.as_str(&mut [0; 4]).contains(char::is_control)));
            }
            prop_assert!(!whole.take_needs_redraw(), "vt100 panicked");
        }
    }
}
