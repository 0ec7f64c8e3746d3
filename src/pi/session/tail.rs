//! Reads what pi has added to a session file since the last look.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Entry, EntryId};

/// Of a longer line only its place in the tree is read.
const MAX_LINE: u64 = 32 << 20;
/// How much of each end of such a line is searched for it.
const EDGE: usize = 1024;
const PARENT: &str = r#","parentId":"#;
const BATCH: usize = 128;

/// The line with which a session file begins.
#[derive(Deserialize)]
pub struct Header {
    #[serde(rename = "type")]
    kind: String,
    version: Option<u32>,
    /// The folder in which pi ran.
    pub cwd: Option<PathBuf>,
}

impl Header {
    /// Returns `None` if the file cannot be read, or is not a session.
    pub fn of_file(path: &Path) -> Option<Self> {
        let mut lines = BufReader::new(File::open(path).ok()?.take(MAX_LINE)).split(b'\n').map_while(Result::ok);
        Self::parse(trimmed(&lines.find(|line| !trimmed(line).is_empty())?))
    }

    fn parse(line: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Self>(line).ok().filter(|header| header.kind == "session")
    }
}

enum Format {
    /// Neither a header nor an entry has been read yet.
    Unknown,
    /// In version 1, entries have no ids, and each follows the one before it.
    List {
        previous: Option<EntryId>,
    },
    Tree,
}

pub struct Tail {
    path: PathBuf,
    inode: u64,
    offset: u64,
    lines: usize,
    format: Format,
    with_texts: bool,
}

impl Tail {
    pub fn new(path: PathBuf) -> Self {
        Self { path, inode: 0, offset: 0, lines: 0, format: Format::Unknown, with_texts: false }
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
            *self = Self { inode: meta.ino(), with_texts: self.with_texts, ..Self::new(self.path.clone()) };
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut reader = BufReader::new(file.chain(ending));
        let (mut line, mut entries, mut damaged) = (Vec::new(), Vec::<Entry>::new(), Vec::new());
        while let Some(length) = next_line(&mut reader, &mut line)? {
            self.offset += length;
            self.lines += 1;
            let line = trimmed(&line);
            match self.parse(line) {
                Ok(None) => {}
                Ok(Some(entry)) => {
                    // The session keeps only the last answer, so the others need not wait in memory for it.
                    if entry.answer.is_some()
                        && let Some(earlier) = entries.iter_mut().rfind(|earlier| earlier.answer.is_some())
                    {
                        earlier.answer = None;
                    }
                    entries.push(entry);
                }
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

    /// Returns `Ok(None)` for the header.
    fn parse(&mut self, line: &[u8]) -> Result<Option<Entry>, serde_json::Error> {
        match &mut self.format {
            Format::Unknown => {
                if let Some(header) = Header::parse(line) {
                    let has_ids = header.version.is_some_and(|version| version >= 2);
                    self.format = if has_ids { Format::Tree } else { Format::List { previous: None } };
                    return Ok(None);
                }
                let entry = Entry::parse(line, self.with_texts)?;
                self.format = Format::Tree;
                Ok(entry)
            }
            Format::List { previous } => {
                let mut fields: Map<String, Value> = serde_json::from_slice(line)?;
                fields.insert("id".to_owned(), format!("line-{}", self.lines).into());
                fields.insert("parentId".to_owned(), serde_json::to_value(&*previous)?);
                let entry = Entry::parse(&serde_json::to_vec(&fields)?, self.with_texts)?;
                if let Some(entry) = &entry {
                    *previous = Some(entry.id.clone());
                }
                Ok(entry)
            }
            Format::Tree => Entry::parse(line, self.with_texts),
        }
    }
}

/// The line without a byte order mark, and without white space at its ends.
fn trimmed(line: &[u8]) -> &[u8] {
    line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()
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
