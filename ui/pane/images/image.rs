//! One image as pi has sent it, and the sequences that show it in a terminal. It is never decoded.

use std::hash::{DefaultHasher, Hasher};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use pi_suite::pi::terminal::ImageProtocol;

/// The most base64 that one of kitty's commands may carry.
const KITTY_CHUNK: usize = 4096;

/// Which images a terminal can show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ImageSupport {
    #[default]
    None,
    /// It is of the kind that pi was started in, so it takes what pi sends. That honours pi's own settings.
    AsPiSends,
    Only(ImageProtocol),
}

#[derive(Debug)]
pub struct Image {
    /// This is made from the content, so an image that pi sends again is not sent on again.
    pub number: u32,
    /// The width and height, if it is a PNG.
    pub pixels: Option<(u32, u32)>,
    sent_as: ImageProtocol,
    /// This is empty if the image was too large, is damaged, or has made room for newer ones.
    base64: Box<[u8]>,
}

impl PartialEq for Image {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number && self.bytes() == other.bytes()
    }
}

impl Image {
    pub fn new(base64: Vec<u8>, sent_as: ImageProtocol) -> Self {
        let is_sound = base64.iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte));
        let base64 = if is_sound { base64 } else { Vec::new() };
        let mut hasher = DefaultHasher::new();
        hasher.write(&base64);
        let number = (hasher.finish() >> 33).max(1) as u32;
        Self { number, pixels: png_size(&base64), sent_as, base64: base64.into() }
    }

    pub fn bytes(&self) -> usize {
        self.base64.len()
    }

    pub fn without_content(&self) -> Self {
        Self { base64: Box::default(), ..*self }
    }

    /// `None` calls for the placeholder.
    pub fn protocol_for(&self, support: ImageSupport) -> Option<ImageProtocol> {
        let protocol = match support {
            ImageSupport::None => return None,
            ImageSupport::AsPiSends => self.sent_as,
            ImageSupport::Only(protocol) => protocol,
        };
        // Of all files, kitty takes only PNG.
        let is_taken = protocol == ImageProtocol::Iterm2 || self.pixels.is_some();
        (is_taken && self.bytes() > 0).then_some(protocol)
    }

    /// It reads as pi's own.
    pub fn placeholder(&self) -> String {
        match self.pixels {
            Some((width, height)) => format!("[Image: [image/png] {width}x{height}]"),
            None => "[Image]".to_owned(),
        }
    }

    /// Sends the content with a command of kitty's, which `keys` describe.
    pub fn write_kitty(&self, keys: &str, out: &mut Vec<u8>) {
        let mut chunks = self.base64.chunks(KITTY_CHUNK).peekable();
        let mut keys = format!("{keys},f=100,q=2,");
        while let Some(chunk) = chunks.next() {
            let has_more = u8::from(chunks.peek().is_some());
            out.extend(format!("\x1b_G{}m={has_more};", std::mem::take(&mut keys)).bytes());
            out.extend_from_slice(chunk);
            out.extend_from_slice(b"\x1b\\");
        }
    }

    /// Fits the image into so many cells from the cursor on, which ends in the last of those rows.
    pub fn write_iterm2(&self, cols: u16, rows: u16, out: &mut Vec<u8>) {
        let size = self.base64.iter().filter(|byte| **byte != b'=').count() * 3 / 4;
        out.extend(format!("\x1b]1337;File=inline=1;size={size};width={cols};height={rows}:").bytes());
        out.extend_from_slice(&self.base64);
        out.extend_from_slice(b"\x07");
    }
}

/// A PNG begins with its signature and a header, in which the size is at byte 16.
fn png_size(base64: &[u8]) -> Option<(u32, u32)> {
    let header = BASE64_STANDARD.decode(base64.get(..32)?).ok()?;
    let side = |at: usize| Some(u32::from_be_bytes(header.get(at..at + 4)?.try_into().ok()?)).filter(|side| *side > 0);
    header.starts_with(b"\x89PNG").then(|| side(16).zip(side(20)))?
}
