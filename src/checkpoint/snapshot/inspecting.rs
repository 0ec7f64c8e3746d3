//! Helpers for the tests that look inside a store.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, SystemTime};

use git2::Oid;

use super::listing::{Node, join};
use super::pack::Pack;
use super::stamp::{Began, UNSETTLED};
use super::testing::{Project, contents};
use super::{Checkpoint, loose};
use crate::diff::CheckpointId;

/// Bytes that do not compress.
pub fn noise(seed: usize, length: usize) -> Vec<u8> {
    use sha2::Digest;
    (0..length / 32).flat_map(|n| sha2::Sha256::digest(format!("{seed} {n}"))).collect()
}

impl Project {
    pub fn checkpoint(&self, id: &CheckpointId) -> Checkpoint {
        self.store.store().unwrap().find(id).unwrap()
    }

    /// Every path of a checkpoint, folders too.
    pub fn nodes(&self, id: &CheckpointId) -> BTreeMap<String, Node> {
        let store = self.store.store().unwrap();
        let mut nodes = BTreeMap::new();
        let mut due = vec![(Vec::new(), store.find(id).unwrap().top)];
        while let Some((folder, listing)) = due.pop() {
            for (name, node) in store.listing(listing).unwrap() {
                let path = join(&folder, &name);
                nodes.insert(String::from_utf8_lossy(&path).into_owned(), node);
                due.extend(node.listing().map(|below| (path, below)));
            }
        }
        nodes
    }

    /// The files of a checkpoint with their bytes, read from the store.
    pub fn held(&self, id: &CheckpointId) -> BTreeMap<String, Vec<u8>> {
        let store = self.store.store().unwrap();
        let read = |(path, node): (String, Node)| Some((path, store.read(node.content()?).unwrap()));
        self.nodes(id).into_iter().filter_map(read).collect()
    }

    /// Takes a checkpoint, and returns the paths of the files that it holds.
    pub fn take_paths(&mut self) -> Vec<String> {
        let id = self.take();
        self.held(&id).into_keys().collect()
    }

    /// Writes enough files for a pack, and returns them.
    pub fn write_many(&self, seed: usize) -> BTreeMap<String, Vec<u8>> {
        let files: BTreeMap<_, _> = (0..150).map(|n| (format!("{}/{n}", n % 5), noise(seed * 1000 + n, 640))).collect();
        for (name, bytes) in &files {
            self.write(name, bytes);
        }
        files
    }

    pub fn commit_and_pack(&self) {
        self.git("add .");
        self.git("commit -qm files");
        self.git("gc -q --prune=now");
    }

    /// Waits until all that was written so far is old enough for its stamp to be trusted.
    pub fn wait_until_settled(&self) {
        let newest = tempfile::tempfile_in(self.home.path()).unwrap().metadata().unwrap();
        while Began::now(Default::default()).stamp(&newest) == UNSETTLED {
            thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn packs(&self) -> Vec<Pack> {
        Pack::all(&self.store.store).unwrap()
    }

    pub fn loose_path(&self, id: Oid) -> PathBuf {
        loose::path(&self.store.store, id)
    }

    /// The bytes in the store, without the packs that it shares with the user's repository.
    pub fn store_size(&self) -> u64 {
        let all = contents(&self.store.store).values().map(|(_, bytes)| bytes.len() as u64).sum::<u64>();
        all - self.packs().iter().filter(|pack| pack.is_shared()).map(Pack::size).sum::<u64>()
    }

    /// Makes a checkpoint older than the limit.
    pub fn age(&self, id: &CheckpointId) {
        let mark = File::open(self.store.store().unwrap().mark(id.0.parse().unwrap())).unwrap();
        mark.set_modified(SystemTime::now() - Duration::from_hours(24 * 15)).unwrap();
    }

    pub fn prune(&mut self) {
        self.guarded(|store| store.prune());
    }

    pub fn delete_git(&self) {
        fs::remove_dir_all(self.path(".git")).unwrap();
    }
}
