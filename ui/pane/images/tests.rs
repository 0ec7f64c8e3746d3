//! Recorded and hand-written image streams, against what must reach the terminal.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pi_suite::pi::terminal::ImageProtocol;
use proptest::prelude::*;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::{ImageSupport, MAX_BYTES, MAX_COUNT};
use crate::pane::Pane;
use crate::pane::tests::{fed, mixture, seeded};
use crate::tty::paint::{Cursor, Frame, Painter};

/// The head of a PNG of 120 by 60 pixels.
const HEAD: &str = "iVBORw0KGgoAAAANSUhEUgAAAHgAAAA8";
const PIECES: &str = "text|\r\n|\r\n|\x1b[H|\x1b[3;5H|\x1b[2A|\x1b[2K|\x1b[2J|\x1b[3J|\x1b[?1049h|\x1b[?1049l|\x1bc|\
    \x1b_Ga=T,C=1,c=6,r=3,i=1;iVBORw0KGgoAAAANSUhEUgAAAHgAAAA8\x1b\\|\x1b_Ga=T,c=30,r=20;iVBORw0KGgoAAAANSUhEUgAAAHgAAAA8AAAA\x1b\\|\
    \x1b_Ga=T,i=2,m=1;iVBORw0KGgoAAAAN\x1b\\|\x1b_Gm=0;SUhEUgAAAHgAAAA8BBBB\x1b\\|\x1b_Ga=p,i=1,c=4,r=2,y=99,h=4294967295\x1b\\|\
    \x1b_Ga=d,d=a\x1b\\|\x1b_Ga=d,d=I,i=1\x1b\\|\x1b]1337;File=inline=1;width=5;height=auto:/9j/\x07";

fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/streams/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A painter, and a second emulator as its terminal.
struct Window {
    painter: Painter,
    terminal: Pane,
    covered: Vec<Rect>,
}

impl Window {
    fn new(pane: &Pane, support: ImageSupport) -> Self {
        let (cols, rows) = pane.size();
        let mut painter = Painter::default();
        painter.images.support = support;
        Self { painter, terminal: fed(cols + 10, rows + 1, "\x1b[?1049h\x1b[?7l"), covered: Vec::new() }
    }

    fn paint(&mut self, pane: &mut Pane) -> String {
        let ((cols, rows), mut out) = (pane.size(), Vec::new());
        let chrome = Buffer::empty(Rect::new(0, 0, cols + 10, rows + 1));
        let pane_area = Rect::new(0, 0, cols, rows);
        let frame = Frame { pane, pane_area, chrome: Some(&chrome), covered: &self.covered, cursor: Cursor::Pane };
        self.painter.paint(frame, &mut out);
        self.terminal.feed(&out);
        String::from_utf8(out).unwrap()
    }
}

/// The image commands without their content and the numbers that name an image, and all of the content.
fn commands(out: &str) -> (Vec<String>, Vec<u8>) {
    let (mut commands, mut content) = (Vec::new(), String::new());
    for sequence in out.split(['\x1b', '\x07']) {
        let (keys, payload) = match (sequence.strip_prefix("_G"), sequence.strip_prefix("]1337;File=")) {
            (Some(command), _) => command.split_once(';').unwrap_or((command, "")),
            (_, Some(command)) => command.split_once(':').unwrap(),
            _ => continue,
        };
        content.push_str(payload);
        let keys: Vec<_> = keys.split(',').filter(|key| !key.starts_with("i=") && !key.starts_with("p=")).collect();
        commands.extend(Some(keys.join(",")).filter(|keys| !keys.starts_with("m=")));
    }
    (commands, BASE64_STANDARD.decode(content).unwrap())
}

fn areas(pane: &Pane) -> Vec<Rect> {
    pane.images_in_view().map(|(top, at, _)| Rect::new(at.column, top as u16, at.cols, at.rows())).collect()
}

fn row_of(pane: &Pane, text: &str) -> u16 {
    pane.text().lines().position(|line| line.contains(text)).unwrap() as u16
}

#[test]
fn a_recorded_image_reaches_the_terminal_whole_and_once_between_the_lines_around_it() {
    let kitty = ["a=t,f=100,q=2,m=1", "a=p,x=0,y=0,w=120,h=60,c=60,r=15,C=1,q=2"];
    let iterm2 = ["inline=1;size=15710;width=60;height=15"];
    for (name, support, expected) in [
        ("kitty", ImageSupport::AsPiSends, &kitty[..]),
        ("kitty-regular", ImageSupport::AsPiSends, &kitty),
        ("iterm2-regular", ImageSupport::AsPiSends, &iterm2),
        ("kitty", ImageSupport::Only(ImageProtocol::Iterm2), &iterm2),
        ("iterm2-regular", ImageSupport::Only(ImageProtocol::Kitty), &kitty),
    ] {
        let mut pane = fed(80, 36, recorded(&format!("{name}.stream")));
        let mut window = Window::new(&pane, support);
        let (sent, content) = commands(&window.paint(&mut pane));
        assert_eq!(sent, expected, "{name}");
        assert!(content == recorded("picture.png"), "{name}");
        let [area] = areas(&window.terminal)[..] else { panic!("{name}: {:?}", areas(&window.terminal)) };
        assert!(row_of(&pane, "picture.png") < area.top(), "{name}");
        assert_eq!(row_of(&window.terminal, "Finished"), area.bottom() + 1, "{name}");
        assert_eq!(window.paint(&mut pane), "", "{name}");

        window.painter.invalidate();
        assert!(commands(&window.paint(&mut pane)).1 == content, "{name}");
        assert_eq!(areas(&window.terminal), [area], "{name}");
    }
}

#[test]
fn a_terminal_without_images_gets_the_placeholder_on_screen_and_at_the_end() {
    for name in ["kitty-regular", "iterm2-regular"] {
        let mut pane = fed(80, 36, recorded(&format!("{name}.stream")));
        let mut window = Window::new(&pane, ImageSupport::None);
        assert_eq!(commands(&window.paint(&mut pane)), (vec![], vec![]));
        assert_eq!(row_of(&window.terminal, "[Image: [image/png] 120x60]"), areas(&pane)[0].y);
        assert_eq!(fed(80, 36, pane.transcript(ImageSupport::None)).text(), window.terminal.text());
    }
}

#[test]
fn the_transcript_leaves_an_image_where_pi_had_it() {
    for name in ["kitty-regular", "iterm2-regular"] {
        let pane = fed(80, 36, recorded(&format!("{name}.stream")));
        let transcript = String::from_utf8(pane.transcript(ImageSupport::AsPiSends)).unwrap();
        let left = fed(80, 37, &transcript);
        assert_eq!((left.text(), areas(&left)), (pane.text(), areas(&pane)), "{name}");
        assert!(commands(&transcript).1 == recorded("picture.png"));
    }
}

#[test]
fn an_image_scrolls_with_the_text_and_comes_back_without_being_sent_again() {
    let mut pane = fed(20, 6, format!("\x1b_Ga=T,C=1,c=10,r=4,i=7;{HEAD}\x1b\\\x1b[6H"));
    let mut window = Window::new(&pane, ImageSupport::AsPiSends);
    window.paint(&mut pane);
    pane.feed(b"\n");
    assert_eq!(commands(&window.paint(&mut pane)).0, ["a=d,d=i,q=2", "a=p,x=0,y=15,w=120,h=45,c=10,r=3,C=1,q=2"]);
    pane.feed(&[b'\n'; 9]);
    assert_eq!(commands(&window.paint(&mut pane)).0, ["a=d,d=i,q=2"]);
    pane.scroll(99);
    assert_eq!(commands(&window.paint(&mut pane)).0, ["a=p,x=0,y=0,w=120,h=60,c=10,r=4,C=1,q=2"]);
    pane.feed(b"\x1b[3J");
    assert_eq!(commands(&window.paint(&mut pane)).0, ["a=d,d=i,q=2"]);
}

#[test]
fn a_menu_cuts_a_hole_into_kittys_image_and_makes_iterm2s_smaller() {
    let mut pane = fed(20, 8, format!("\x1b_Ga=T,C=1,c=12,r=6,i=7,y=30,h=30;{HEAD}\x1b\\"));
    let paint = |pane: &mut Pane, support| {
        let mut window = Window { covered: vec![Rect::new(8, 2, 12, 3)], ..Window::new(pane, support) };
        commands(&window.paint(pane)).0
    };
    let around = ["x=0,y=30,w=120,h=10,c=12,r=2", "x=0,y=55,w=120,h=5,c=12,r=1", "x=0,y=40,w=80,h=15,c=8,r=3"];
    assert_eq!(paint(&mut pane, ImageSupport::AsPiSends)[1..], around.map(|part| format!("a=p,{part},C=1,q=2")));
    assert_eq!(paint(&mut pane, ImageSupport::Only(ImageProtocol::Iterm2)), ["inline=1;size=24;width=7;height=3"]);
}

#[test]
fn an_image_of_iterm2s_is_deleted_by_its_place_before_it_moves() {
    let mut pane = fed(20, 8, format!("\x1b[3;5H\x1b_Ga=T,C=1,c=12,r=3;{HEAD}\x1b\\"));
    let mut window = Window::new(&pane, ImageSupport::Only(ImageProtocol::Iterm2));
    window.paint(&mut pane);
    pane.feed(b"\x1b[8H\n");
    assert_eq!(commands(&window.paint(&mut pane)).0, ["a=d,d=p,x=5,y=3,q=2", "inline=1;size=24;width=12;height=3"]);
}

#[test]
fn text_beside_an_image_never_touches_its_cells_and_an_image_that_goes_is_written_over() {
    let mut pane = fed(40, 4, "\x1b[1;31Hright\x1b[2;15H\x1b[1A\x1b]1337;File=inline=1;width=3;height=auto:/9j/\x07");
    let mut window = Window::new(&pane, ImageSupport::AsPiSends);
    window.paint(&mut pane);
    pane.feed(b"\x1b[Hfourteen cells");
    window.paint(&mut pane);
    pane.feed(b"\x1b[H\x1b[14X");
    let out = window.paint(&mut pane);
    assert!(out.contains("\x1b[14X") && !out.contains("1337"), "{out:?}");
    pane.feed(b"\x1b[2H\x1b[2K");
    let out = window.paint(&mut pane);
    assert!(out.contains("\x1b[1;15H   \x1b[2;15H   "), "{out:?}");
}

#[test]
fn memory_is_bounded_and_an_image_that_was_let_go_is_a_placeholder() {
    let mut pane = Pane::new(40, 60);
    let filler = "A".repeat(1 << 20);
    for id in 1..=55 {
        pane.feed(format!("\x1b_Ga=T,C=1,c=30,r=1,i={id};{HEAD}{id:04}{filler}\x1b\\\r\n").as_bytes());
        assert!(pane.emulator.images.bytes() <= MAX_BYTES);
    }
    let mut window = Window::new(&pane, ImageSupport::AsPiSends);
    window.covered = vec![Rect::new(0, 9, 40, 60)];
    window.paint(&mut pane);
    assert_eq!((window.terminal.text().matches("[Image").count(), areas(&window.terminal).len()), (8, 1));

    for _ in 0..2 * MAX_COUNT {
        pane.feed(format!("\x1b_Ga=T,C=1;{HEAD}\x1b\\").as_bytes());
    }
    assert_eq!((pane.emulator.images.stored.len(), pane.emulator.images.placements.len()), (MAX_COUNT, MAX_COUNT));
}

#[test]
fn the_terminal_keeps_only_a_few_images_that_are_out_of_view() {
    let mut pane = Pane::new(20, 2);
    let mut window = Window::new(&pane, ImageSupport::AsPiSends);
    for id in 1..=30 {
        pane.feed(format!("\r\n\r\n\x1b_Ga=T,C=1,c=5,r=1,i={id};{HEAD}{id:04}\x1b\\").as_bytes());
        window.paint(&mut pane);
    }
    assert_eq!(window.terminal.emulator.images.stored.len(), 9);
}

#[test]
fn an_image_that_is_too_large_or_is_no_base64_still_takes_its_rows() {
    for content in ["A".repeat(9 << 20), "\u{9c}rm -rf".to_owned()] {
        let mut pane = Pane::new(20, 5);
        let stream = format!("\r\n\r\n\x1b[2A\x1b]1337;File=inline=1;width=9;height=auto:{content}\x07\r\nafter");
        for chunk in stream.as_bytes().chunks(1 << 16) {
            pane.feed(chunk);
        }
        let mut window = Window::new(&pane, ImageSupport::AsPiSends);
        window.paint(&mut pane);
        assert_eq!(window.terminal.text(), "[Image]\n\n\nafter");
    }
}

fn cover() -> impl Strategy<Value = Rect> {
    (0..14u16, 0..8u16, 0..9u16, 0..5u16).prop_map(|(x, y, width, height)| Rect::new(x, y, width, height))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn fuzz_images_stay_in_the_pane_and_off_what_covers_it(
        steps in prop::collection::vec((mixture(PIECES), prop::collection::vec(cover(), 0..3), -3..4), 1..4),
        support in prop::sample::select(vec![ImageSupport::AsPiSends, ImageSupport::Only(ImageProtocol::Iterm2)]),
    ) {
        let mut pane = Pane::new(12, 6);
        let mut window = Window::new(&pane, support);
        for (output, covered, lines) in steps {
            pane.feed(&output);
            pane.scroll(lines);
            window.covered = covered;
            window.paint(&mut pane);
            // This terminal shows only where each image was put, so it is given each whole picture anew.
            window.painter.invalidate();
            window.paint(&mut pane);
            for area in areas(&window.terminal) {
                prop_assert_eq!(area.intersection(Rect::new(0, 0, 12, 6)), area);
                prop_assert!(window.covered.iter().all(|cover| cover.intersection(area).is_empty()));
            }
        }
    }
}
