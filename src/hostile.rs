//! Inputs for the `fuzz_` tests of the library and of the binary: samples, cut up and mixed with awkward pieces.

use proptest::prelude::*;
use proptest::sample::Index;

/// Around the ends of every integer type, and beyond them.
const NUMBERS: &str = ",0,1,2,3,4,5,7,27,38,127,255,256,32768,57399,55296,65535,65536,1114112,4294967295,4294967296,\
    18446744073709551616,000000000000000000001,-1";
/// Line ends, controls, and characters that are wide, join others or have no width.
const CHARACTERS: &str = " ¦\t¦\n¦\r¦\r\n¦\0¦\x1b¦\x7f¦\u{85}¦\u{9b}¦\u{a0}¦\u{ad}¦\u{2028}¦\u{202e}¦\u{feff}¦\u{fffd}¦a¦é¦ß¦\
    漢¦\u{3000}¦\u{301}¦\u{200d}¦\u{fe0f}¦❤¦👩¦🏽¦🇯¦\u{17d8}¦\u{38000}¦\u{10ffff}";

/// One of `samples`, or nothing, after a series of cuts and insertions.
///
/// `¦` separates the `tokens`, and each `§` in one stands for a number.
pub fn bytes(tokens: &'static str, samples: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let [tokens, characters] = [tokens, CHARACTERS].map(|list| list.split('¦').collect::<Vec<_>>());
    let numbers: Vec<_> = NUMBERS.split(',').collect();
    let edits = prop::collection::vec(any::<(u8, u8, Index, Index, [u8; 3])>(), 0..32);
    (any::<Option<Index>>(), edits).prop_map(move |(sample, edits)| {
        let mut input = sample.filter(|_| !samples.is_empty()).map_or(Vec::new(), |at| at.get(&samples).clone());
        for (what, how, which, place, noise) in edits {
            let mut picks = noise.iter().cycle().map(|&pick| numbers[usize::from(pick) % numbers.len()]);
            let piece = match what {
                ..190 => {
                    let mut parts = which.get(&tokens).split('§');
                    let first = parts.next().unwrap_or_default().to_owned();
                    parts.zip(&mut picks).fold(first, |text, (part, number)| text + number + part).into_bytes()
                }
                190..245 => which.get(&characters).as_bytes().to_vec(),
                245.. => noise[which.index(noise.len())..].to_vec(),
            };
            let (end, at) = (input.len(), place.index(input.len() + 1));
            let (range, piece) = match how {
                ..150 => (end..end, piece),
                150..220 => (at..at, piece),
                220..235 => (at..end.min(at + usize::from(noise[0] % 16)), piece),
                235..245 => (end..end, piece[..piece.len() / 2].to_vec()),
                245..253 => (at..at, piece.repeat(usize::from(noise[0] / 2))),
                253.. => (at..end, piece),
            };
            input.splice(range, piece);
        }
        input
    })
}

/// Like [`bytes`], for a parser that is given only valid text.
pub fn text(tokens: &'static str, samples: &[&str]) -> impl Strategy<Value = String> + use<> {
    let samples = samples.iter().map(|&sample| sample.into()).collect();
    bytes(tokens, samples).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
