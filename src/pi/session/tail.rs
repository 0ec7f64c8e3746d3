//! Reads what pi has added to a session file since the last look.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Entry;

/// Of a longer line only its place in the tree is read.
const MAX_LINE: u64 = 32 << 20;
/// How much of each end of such a line is searched for it.
const EDGE: usize = 1024;
const PARENT: &str = r#","parentId":"#;
const BATCH: usize = 512;

pub struct Tail {
    path: PathBuf,
    inode: u64,
    offset: u64,
    lines: usize,
    with_texts: bool,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, inode: 0, offset: 0, lines: 0, with_texts: false }
    }

    /// Reads a file once, with the texts of prompts and `!commands`. Its last line needs no line feed.
    pub fn read_whole(path: PathBuf, take: impl FnMut(Vec<Entry>)) -> io::Result<Vec<usize>> {
        Self { with_texts: true, ..Self::new(path) }.read_ended_by(b"\n", take)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Hands over the entries of all new whole lines, and returns the numbers of those that were damaged.
    /// A half-written last line is left for the next call. A file that was replaced is read from its start.
    pub fn read(&mut self, take: impl FnMut(Vec<Entry>)) -> io::Result<Vec<usize>> {
        self.read_ended_by(b"", take)
    }

    fn read_ended_by(&mut self, ending: &[u8], mut take: impl FnMut(Vec<Entry>)) -> io::Result<Vec<usize>> {
        let mut file = File::open(&self.path)?;
        let meta = file.metadata()?;
        if meta.ino() != self.inode || meta.len() < self.offset {
            (self.inode, self.offset, self.lines) = (meta.ino(), 0, 0);
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut reader = BufReader::new(file.chain(ending));
        let (mut line, mut entries, mut damaged) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(length) = next_line(&mut reader, &mut line)? {
            self.offset += length;
            self.lines += 1;
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            match Entry::parse(line, self.with_texts) {
                Ok(entry) => entries.extend(entry),
                Err(_) if line.is_empty() => {}
                Err(_) => damaged.push(self.lines),
            }
            if entries.len() == BATCH {
                take(std::mem::take(&mut entries));
            }
        }
        if !entries.is_empty() {
            take(entries);
        }
        Ok(damaged)
    }
}

/// Fills `line` with the next whole line, and returns its length in the file.
fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<Option<u64>> {
    line.clear();
    let mut length = reader.take(MAX_LINE).read_until(b'\n', line)? as u64;
    if line.ends_with(b"\n") {
        return Ok(Some(length));
    }
    // The file ended here. Reading on could meet what pi has appended since, and take it for the rest of a long line.
    if length < MAX_LINE {
        return Ok(None);
    }

    let mut end = line.split_off(line.len().saturating_sub(EDGE));
    line.truncate(EDGE);
    while !end.ends_with(b"\n") {
        end.drain(..end.len().saturating_sub(EDGE));
        match reader.take(1 << 16).read_until(b'\n', &mut end)? {
            0 => return Ok(None),
            read => length += read as u64,
        }
    }
    *line = place_in_tree(&String::from_utf8_lossy(line), &String::from_utf8_lossy(&end)).unwrap_or("}".into()).into();
    Ok(Some(length))
}

/// A short entry with the id and the parent of a long one. pi writes these two before a message, and after what an
/// extension stores.
fn place_in_tree(start: &str, end: &str) -> Option<String> {
    let (text, parent) = start.find(PARENT).map(|at| (start, at)).or_else(|| Some((end, end.rfind(PARENT)?)))?;
    let (from, to) = (text[..parent].rfind(r#""id":"#)?, parent + 1 + text[parent + 1..].find([',', '}'])?);
    Some(format!(r#"{{"type":"oversized",{}}}"#, &text[from..to]))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each read gets the next piece. An empty one is the end of the file, for the moment.
    struct Growing<'a>(std::slice::Iter<'a, &'a [u8]>);

    impl Read for Growing<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.next().copied().unwrap_or_default().read(buffer)
        }
    }

    #[test]
    fn a_line_that_is_appended_during_a_read_is_left_whole_for_the_next() {
        let line = b"{\"type\":\"message\",\"id\":\"a\",\"timestamp\":1}\n";
        for cut in 0..line.len() {
            let pieces = [&line[..cut], &[], &line[cut..]];
            let mut reader = BufReader::new(Growing(pieces[usize::from(cut == 0)..].iter()));
            assert_eq!(next_line(&mut reader, &mut Vec::new()).unwrap(), None, "{cut}");
        }
    }
}
