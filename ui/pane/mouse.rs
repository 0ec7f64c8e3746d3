//! The mouse over the pane: reports for a child that wants them, else scrolling and selection.

use std::time::{Duration, Instant};

use base64::Engine;
use crossterm::event::{KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use vt100::{MouseProtocolEncoding, MouseProtocolMode};

use super::Pane;
use super::view::{Point, Selection};

const WHEEL_LINES: i32 = 3;
const DOUBLE_CLICK: Duration = Duration::from_millis(400);
/// With these, a double click takes a whole path or address.
const IN_WORDS: &str = "-_./~@#%&?=+:";

/// The latest clicks in quick succession on one cell.
#[derive(Clone, Copy)]
pub(super) struct Clicks {
    point: Point,
    count: u8,
    last: Instant,
}

#[derive(Debug, PartialEq, Eq)]
pub enum MouseOutcome {
    /// Bytes to write to the child.
    Child(Vec<u8>),
    /// A selection was copied; its OSC 52 waits in the passthrough.
    Copied,
    /// Nothing to send, though the view may have changed.
    Handled,
}

impl Pane {
    pub fn mouse(&mut self, mut event: MouseEvent) -> MouseOutcome {
        let (cols, rows) = self.size();
        event.column = event.column.min(cols - 1);
        event.row = event.row.min(rows - 1);
        let screen = self.emulator.grid.screen();
        if screen.mouse_protocol_mode() != MouseProtocolMode::None {
            return report(event, screen).map_or(MouseOutcome::Handled, MouseOutcome::Child);
        }
        let point = (self.top_line() + usize::from(event.row), event.column);
        match event.kind {
            MouseEventKind::ScrollUp | MouseEventKind::ScrollDown if screen.alternate_screen() => {
                let introducer = if screen.application_cursor() { b'O' } else { b'[' };
                let arrow = if event.kind == MouseEventKind::ScrollUp { b'A' } else { b'B' };
                return MouseOutcome::Child([0x1b, introducer, arrow].repeat(WHEEL_LINES as usize));
            }
            MouseEventKind::ScrollUp => self.scroll(WHEEL_LINES),
            MouseEventKind::ScrollDown => self.scroll(-WHEEL_LINES),
            MouseEventKind::Down(MouseButton::Left) => self.click(point),
            MouseEventKind::Drag(MouseButton::Left) => {
                self.select(self.selection.map(|selection| Selection { head: Some(point), ..selection }));
            }
            MouseEventKind::Up(MouseButton::Left) => return self.copy_selection(),
            _ => {}
        }
        MouseOutcome::Handled
    }

    /// A second click selects a word, and a third its line.
    fn click(&mut self, point: Point) {
        let earlier = self.clicks.filter(|clicks| clicks.point == point && clicks.last.elapsed() < DOUBLE_CLICK);
        let count = earlier.map_or(1, |clicks| clicks.count % 3 + 1);
        self.clicks = Some(Clicks { point, count, last: Instant::now() });
        self.select(match count {
            1 => Some(Selection { anchor: point, head: None }),
            2 => self.run_around(point, |text| text.starts_with(|c: char| c.is_alphanumeric() || IN_WORDS.contains(c))),
            _ => self.run_around(point, |_| true),
        });
    }

    fn copy_selection(&mut self) -> MouseOutcome {
        let text = self.selected_text();
        self.select(None);
        if text.is_empty() {
            return MouseOutcome::Handled;
        }
        let encoded = base64::engine::general_purpose::STANDARD.encode(text);
        self.emulator.outer.pass(format!("\x1b]52;c;{encoded}\x07").as_bytes());
        MouseOutcome::Copied
    }
}

/// The event as the child asked to get it, or `None` if it did not ask or its encoding cannot say it.
fn report(event: MouseEvent, screen: &vt100::Screen) -> Option<Vec<u8>> {
    let mode = screen.mouse_protocol_mode();
    let number = |button| match button {
        MouseButton::Left => 0,
        MouseButton::Middle => 1,
        MouseButton::Right => 2,
    };
    let wants_drags = matches!(mode, MouseProtocolMode::ButtonMotion | MouseProtocolMode::AnyMotion);
    let mut code: u32 = match event.kind {
        MouseEventKind::Down(button) => number(button),
        MouseEventKind::Up(button) if mode != MouseProtocolMode::Press => number(button),
        MouseEventKind::Drag(button) if wants_drags => 32 + number(button),
        MouseEventKind::Moved if mode == MouseProtocolMode::AnyMotion => 35,
        MouseEventKind::ScrollUp => 64,
        MouseEventKind::ScrollDown => 65,
        MouseEventKind::ScrollLeft => 66,
        MouseEventKind::ScrollRight => 67,
        _ => return None,
    };
    for (modifier, bit) in [(KeyModifiers::SHIFT, 4), (KeyModifiers::ALT, 8), (KeyModifiers::CONTROL, 16)] {
        if event.modifiers.contains(modifier) {
            code |= bit;
        }
    }
    let is_release = matches!(event.kind, MouseEventKind::Up(_));
    let (col, row) = (u32::from(event.column) + 1, u32::from(event.row) + 1);
    // The older encodings name no button for a release, and add 32 to each value to keep it printable.
    let values = [if is_release { code | 3 } else { code }, col, row].map(|value| value + 32).into_iter();
    let payload: Vec<u8> = match screen.mouse_protocol_encoding() {
        MouseProtocolEncoding::Sgr => {
            return Some(format!("\x1b[<{code};{col};{row}{}", if is_release { 'm' } else { 'M' }).into_bytes());
        }
        MouseProtocolEncoding::Utf8 => values.map(char::from_u32).collect::<Option<String>>()?.into_bytes(),
        MouseProtocolEncoding::Default => values.map(|value| u8::try_from(value).ok()).collect::<Option<_>>()?,
    };
    Some([b"\x1b[M", payload.as_slice()].concat())
}
