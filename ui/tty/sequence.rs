//! Finds where an escape sequence ends, for both the child's output and the user's input.

pub const ESC: u8 = 0x1b;
pub const BEL: u8 = 0x07;
/// The longest string (a copy, or an image in iTerm2's protocol) that is held while its end is awaited.
pub const MAX_STRING: usize = 8 << 20;
const MAX_CONTROL: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequence {
    /// ESC, any intermediates and a final byte.
    Escape,
    Csi,
    /// OSC, DCS, APC, PM or SOS, with its terminator.
    String,
    /// Cut short by a byte that cannot be part of it.
    Broken,
}

/// The kind and length of the sequence that opens `bytes`, or `None` while it is unfinished.
///
/// `seen` is the length at which an earlier call gave `None`, so that a long string is read only once.
pub fn scan(bytes: &[u8], seen: usize) -> Option<(Sequence, usize)> {
    match *bytes.get(1)? {
        b'[' => scan_control(bytes, 2, 0x3f, Sequence::Csi),
        b']' | b'P' | b'_' | b'^' | b'X' => scan_string(bytes, seen.saturating_sub(1).max(2)),
        _ => scan_control(bytes, 1, 0x2f, Sequence::Escape),
    }
}

fn scan_control(bytes: &[u8], from: usize, last_inner: u8, kind: Sequence) -> Option<(Sequence, usize)> {
    let at = (from..bytes.len()).find(|&at| at == MAX_CONTROL || !(0x20..=last_inner).contains(&bytes[at]))?;
    Some(if (last_inner + 1..0x7f).contains(&bytes[at]) { (kind, at + 1) } else { (Sequence::Broken, at) })
}

fn scan_string(bytes: &[u8], from: usize) -> Option<(Sequence, usize)> {
    let at = from + bytes[from..].iter().position(|byte| matches!(*byte, BEL | ESC | 0x18 | 0x1a))?;
    Some(match bytes[at] {
        BEL => (Sequence::String, at + 1),
        ESC if *bytes.get(at + 1)? == b'\\' => (Sequence::String, at + 2),
        _ => (Sequence::Broken, at),
    })
}

/// What lies between a whole string's introducer and its terminator.
pub fn string_body(raw: &[u8]) -> &[u8] {
    &raw[2..raw.len() - if raw.ends_with(&[BEL]) { 1 } else { 2 }]
}

/// The parts of a whole control sequence.
#[derive(Clone, Copy)]
pub struct Csi<'a> {
    pub prefix: Option<u8>,
    pub params: &'a [u8],
    pub intermediate: Option<u8>,
    pub action: u8,
}

impl<'a> Csi<'a> {
    pub fn parse(raw: &'a [u8]) -> Self {
        let mut params = &raw[2..raw.len() - 1];
        let prefix = params.first().copied().filter(|byte| *byte >= b'<');
        params = &params[usize::from(prefix.is_some())..];
        let intermediate = params.last().copied().filter(|byte| *byte < b'0');
        params = &params[..params.len() - usize::from(intermediate.is_some())];
        Self { prefix, params, intermediate, action: raw[raw.len() - 1] }
    }

    pub fn fields(self) -> impl Iterator<Item = &'a [u8]> {
        self.params.split(|byte| *byte == b';')
    }

    /// A parameter, which is 0 when omitted.
    pub fn param(self, index: usize) -> u32 {
        self.subparam(index, 0)
    }

    pub fn subparam(self, index: usize, part: usize) -> u32 {
        self.fields().nth(index).and_then(|field| numbers(field).nth(part)).unwrap_or(0)
    }
}

/// The colon-separated numbers of one parameter.
pub fn numbers(field: &[u8]) -> impl Iterator<Item = u32> {
    field.split(|byte| *byte == b':').map(number)
}

/// The number that opens `digits`, or 0.
pub fn number(digits: &[u8]) -> u32 {
    let digits = digits.iter().take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |sum: u32, digit| sum.saturating_mul(10).saturating_add(u32::from(digit - b'0')))
}

/// Appends a decimal number; `write!` is several times slower, and this runs for every colour and move.
pub fn push_number(out: &mut Vec<u8>, value: u32) {
    if value >= 10 {
        push_number(out, value / 10);
    }
    out.push(b'0' + (value % 10) as u8);
}

/// Appends `CSI params action`.
pub fn push_csi(out: &mut Vec<u8>, params: &[u32], action: u8) {
    out.extend_from_slice(b"\x1b[");
    for (index, param) in params.iter().enumerate() {
        if index > 0 {
            out.push(b';');
        }
        push_number(out, *param);
    }
    out.push(action);
}

/// Where `marker`, which starts with ESC, first occurs.
pub fn find(bytes: &[u8], marker: &[u8]) -> Option<usize> {
    (0..bytes.len()).find(|&at| bytes[at] == ESC && bytes[at..].starts_with(marker))
}

/// How many bytes at the end are the start of a character that the next read will finish.
pub fn unfinished_utf8(bytes: &[u8]) -> usize {
    let unfinished = |tail: &[u8]| str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
    (1..=bytes.len().min(3)).find(|len| unfinished(&bytes[bytes.len() - len..])).unwrap_or(0)
}
