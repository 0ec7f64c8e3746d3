//! Writes blobs into a pack and its index, as gitformat-pack(5) describes them.
//!
//! libgit2 packs only objects that it has stored already, and then inflates and hashes them all again for the index.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use git2::Oid;
use tempfile::TempDir;

use super::pack::{self, DATA, INDEX, INDEX_HEADER, Pack};

/// The last four bytes are the number of objects, which is filled in at the end.
const HEADER: &[u8; 12] = b"PACK\0\0\0\x02\0\0\0\0";
const BLOB: u8 = 3;

pub struct PackWriter {
    draft: TempDir,
    data: BufWriter<File>,
    length: u64,
    encoder: ZlibEncoder<Vec<u8>>,
    entries: BTreeMap<Oid, Entry>,
}

struct Entry {
    offset: u64,
    crc: u32,
}

impl PackWriter {
    pub fn new(store: &Path) -> io::Result<Self> {
        let draft = pack::draft(store)?;
        let mut data = BufWriter::with_capacity(1 << 16, File::create_new(draft.path().join(DATA))?);
        data.write_all(HEADER)?;
        let encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        Ok(Self { draft, data, length: HEADER.len() as u64, encoder, entries: BTreeMap::new() })
    }

    pub fn contains(&self, id: Oid) -> bool {
        self.entries.contains_key(&id)
    }

    pub fn add(&mut self, id: Oid, bytes: &[u8]) -> io::Result<()> {
        if self.contains(id) {
            return Ok(());
        }
        self.encoder.write_all(bytes)?;
        let compressed = self.encoder.reset(Vec::new())?;
        let offset = self.length;
        let mut crc = Crc::new();
        for part in [entry_header(bytes.len()), compressed] {
            crc.update(&part);
            self.data.write_all(&part)?;
            self.length += part.len() as u64;
        }
        self.entries.insert(id, Entry { offset, crc: crc.sum() });
        Ok(())
    }

    /// Makes the pack part of the store.
    pub fn finish(self) -> io::Result<Pack> {
        let mut data = self.data.into_inner()?;
        data.write_all_at(&(self.entries.len() as u32).to_be_bytes(), 8)?;
        data.rewind()?;
        let checksum = pack::checksum(&data)?;
        data.write_all(&checksum)?;
        fs::write(self.draft.path().join(INDEX), index(&self.entries, &checksum)?)?;

        // The name is random, since a damaged pack with the same contents may still be there.
        let name = self.draft.path().file_name().unwrap_or_default().to_string_lossy().replace(".tmp", "own-");
        let folder = self.draft.path().with_file_name(name);
        fs::rename(self.draft.path(), &folder)?;
        Ok(Pack::at(folder))
    }
}

/// The kind and four bits of the size, and then seven bits in each byte. The high bit says that more follows.
fn entry_header(size: usize) -> Vec<u8> {
    let mut header = Vec::new();
    let mut byte = (BLOB << 4) | (size & 0xf) as u8;
    let mut rest = size >> 4;
    while rest > 0 {
        header.push(byte | 0x80);
        byte = (rest & 0x7f) as u8;
        rest >>= 7;
    }
    header.push(byte);
    header
}

fn index(entries: &BTreeMap<Oid, Entry>, pack_checksum: &[u8]) -> io::Result<Vec<u8>> {
    let mut index = INDEX_HEADER.to_vec();
    let ids: Vec<&[u8]> = entries.keys().map(Oid::as_bytes).collect();
    for first_byte in 0..=u8::MAX {
        index.extend((ids.partition_point(|id| id[0] <= first_byte) as u32).to_be_bytes());
    }
    index.extend(ids.concat());
    for entry in entries.values() {
        index.extend(entry.crc.to_be_bytes());
    }
    let mut long_offsets = Vec::new();
    for entry in entries.values() {
        if entry.offset < 1 << 31 {
            index.extend((entry.offset as u32).to_be_bytes());
        } else {
            index.extend(((1 << 31) + long_offsets.len() as u32).to_be_bytes());
            long_offsets.push(entry.offset.to_be_bytes());
        }
    }
    index.extend(long_offsets.concat());
    index.extend(pack_checksum);
    index.extend(pack::checksum(&index[..])?);
    Ok(index)
}
