//! What a key or mouse sequence means, alike under the legacy, modifyOtherKeys and kitty encodings.

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::sequence::Csi;

/// kitty's numbers for the keypad start here, in the order of these two tables.
const KEYPAD: u32 = 57399;
const KEYPAD_TEXT: &[u8] = b"0123456789./*-+\r=,";
const KEYPAD_MOVES: [KeyCode; 10] = {
    use KeyCode::*;
    [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete]
};

/// A key that arrives as one character, after ESC when `modifiers` holds Alt.
pub fn from_char(char: char, modifiers: KeyModifiers) -> KeyEvent {
    let with_control = |byte: u8| KeyEvent::new(KeyCode::Char(byte.into()), modifiers | KeyModifiers::CONTROL);
    match char {
        '\t' | '\r' | '\x1b' => KeyEvent::new(named(char), modifiers),
        '\0' => with_control(b' '),
        '\x01'..='\x1a' => with_control(char as u8 + 0x60),
        '\x1c'..='\x1f' => with_control(char as u8 + 0x40),
        _ => KeyEvent::new(named(char), modifiers),
    }
}

/// The key of `ESC O letter`.
pub fn from_ss3(letter: u8) -> Option<KeyEvent> {
    let code = match letter {
        b'M' | b'X' | b'j'..=b'y' => named(if letter == b'X' { '=' } else { char::from(letter - 0x40) }),
        _ => lettered(letter)?,
    };
    Some(code.into())
}

pub fn from_csi(csi: Csi) -> Option<KeyEvent> {
    let mut modifiers = modifiers(csi.param(1));
    let mut code = match (csi.action, csi.param(0)) {
        (b'u', _) => kitty_code(csi, modifiers)?,
        (b'~', 27) => numbered(csi.param(2))?,
        (b'~', number) => tilde(number)?,
        (letter, _) => lettered(letter)?,
    };
    let is_shifted = modifiers.contains(KeyModifiers::SHIFT);
    code = match code {
        KeyCode::Tab if is_shifted => KeyCode::BackTab,
        KeyCode::Char(char) if is_shifted && char.to_uppercase().len() == 1 => {
            KeyCode::Char(char.to_uppercase().next()?)
        }
        _ => code,
    };
    if matches!(code, KeyCode::Char(_) | KeyCode::BackTab) {
        modifiers.remove(KeyModifiers::SHIFT);
    }
    let kind = match csi.subparam(1, 1) {
        2 => KeyEventKind::Repeat,
        3 => KeyEventKind::Release,
        _ => KeyEventKind::Press,
    };
    Some(KeyEvent::new_with_kind(code, modifiers, kind))
}

fn kitty_code(csi: Csi, modifiers: KeyModifiers) -> Option<KeyCode> {
    let [key, shifted, base] = [0, 1, 2].map(|part| csi.subparam(0, part));
    // Latin layouts keep their own letters, or Dvorak's shortcuts would move.
    let is_latin = key < 0x250;
    numbered(if base != 0 && !is_latin && modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
        base
    } else if shifted != 0 && modifiers.contains(KeyModifiers::SHIFT) {
        shifted
    } else {
        key
    })
}

fn modifiers(param: u32) -> KeyModifiers {
    use KeyModifiers as Held;
    let bits = param.saturating_sub(1);
    let all = [Held::SHIFT, Held::ALT, Held::CONTROL, Held::SUPER, Held::HYPER, Held::META];
    (0..).zip(all).filter(|(bit, _)| bits & (1 << bit) != 0).map(|(_, modifier)| modifier).collect()
}

fn named(char: char) -> KeyCode {
    match char {
        '\t' => KeyCode::Tab,
        '\r' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        '\x08' | '\x7f' => KeyCode::Backspace,
        _ => KeyCode::Char(char),
    }
}

fn numbered(number: u32) -> Option<KeyCode> {
    match number {
        57376..KEYPAD => Some(KeyCode::F((number - 57363) as u8)),
        KEYPAD..57417 => Some(named(KEYPAD_TEXT[(number - KEYPAD) as usize].into())),
        57417..57427 => Some(KEYPAD_MOVES[(number - 57417) as usize]),
        // Locks, media keys and modifiers on their own.
        0xe000..=0xf8ff => None,
        _ => char::from_u32(number).map(named).filter(|code| !code.as_char().is_some_and(char::is_control)),
    }
}

fn lettered(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(letter - b'O'),
        b'Z' => KeyCode::BackTab,
        _ => return None,
    })
}

fn tilde(number: u32) -> Option<KeyCode> {
    Some(match number {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        11..=15 => KeyCode::F(number as u8 - 10),
        17..=21 => KeyCode::F(number as u8 - 11),
        23 | 24 => KeyCode::F(number as u8 - 12),
        _ => return None,
    })
}

/// A mouse report from its button code and its column and row, which count from 1.
pub fn mouse([code, column, row]: [u32; 3], is_release: bool) -> Option<MouseEvent> {
    use MouseEventKind::*;
    let button = [MouseButton::Left, MouseButton::Middle, MouseButton::Right].get(code as usize & 3).copied();
    let kind = match (code >> 5, button) {
        (0, Some(button)) if is_release => Up(button),
        (0, Some(button)) => Down(button),
        // The oldest encoding does not say which button went up.
        (0, None) => Up(MouseButton::Left),
        (1, Some(button)) => Drag(button),
        (1, None) => Moved,
        (2, _) => [ScrollUp, ScrollDown, ScrollLeft, ScrollRight][code as usize & 3],
        _ => return None,
    };
    let index = |count: u32| u16::try_from(count.saturating_sub(1)).unwrap_or(u16::MAX);
    Some(MouseEvent { kind, column: index(column), row: index(row), modifiers: modifiers((code >> 2 & 7) + 1) })
}
