//! How checkpoints are stored: shared packs, packs of our own, and the repair of damage.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::Instant;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::cache::Cache;
use super::inspecting::noise;
use super::listing::{self, Node, Skip};
use super::loose::{self, id_of};
use super::pack::Pack;
use super::testing::Project;
use super::{Checkpoint, RepositoryState, Staged};
use crate::checkpoint::CheckpointError;
use crate::git::{FileMode, ObjectId};

fn cut_short(path: &Path) {
    let bytes = fs::read(path).unwrap();
    // A new file leaves the other names of a hard link as they are.
    fs::remove_file(path).unwrap();
    fs::write(path, &bytes[..bytes.len() / 2]).unwrap();
}

fn empty(path: &Path) {
    fs::remove_file(path).unwrap();
    fs::write(path, "").unwrap();
}

fn remove(path: &Path) {
    fs::remove_file(path).unwrap();
}

fn overwrite_the_middle(path: &Path) {
    let file = File::options().write(true).open(path).unwrap();
    file.write_all_at(b"damage", file.metadata().unwrap().len() / 2).unwrap();
}

#[test]
fn the_first_checkpoint_links_the_users_pack_and_outlives_it() {
    let mut project = Project::new();
    project.git("commit -q --allow-empty -m first");
    project.git("checkout -qb work");
    let files = project.write_many(0);
    project.commit_and_pack();
    let id = project.take();
    assert!(matches!(&project.packs()[..], [pack] if pack.is_shared()));
    assert!(project.store_size() < 20_000);
    // Writing an object that the pack has must not touch the pack.
    project.guarded(|checkpoints| checkpoints.store()?.write(&files["0/0"]));

    project.git("checkout -q --detach HEAD~");
    project.git("branch -qD work");
    project.git("reflog expire --expire=now --all");
    project.git("gc -q --prune=now");
    assert!(!project.packs()[0].is_shared());
    assert_eq!(project.held(&id), files);
    project.delete_git();
    assert_eq!(project.held(&id), files);
}

#[test]
fn a_pack_with_nothing_that_we_need_is_not_linked() {
    let mut project = Project::new();
    project.write_many(0);
    project.commit_and_pack();
    project.write_many(1);
    project.take();
    assert_eq!(fs::read_dir(project.store.store.join("packs")).unwrap().count(), 1);
    assert!(!project.packs()[0].is_linked());
}

#[test]
#[cfg(target_os = "linux")]
fn where_a_pack_cannot_be_linked_the_files_are_copied() {
    use std::os::unix::ffi::OsStrExt;

    let other_disk = tempfile::tempdir_in("/dev/shm").unwrap();
    let same_disk = tempfile::tempdir().unwrap();
    for data in [other_disk.path().to_owned(), same_disk.path().join(std::ffi::OsStr::from_bytes(b"not UTF-8 \xff"))] {
        let mut project = Project::new();
        let files = project.write_many(0);
        project.commit_and_pack();
        let folders = super::Folders { data, ..project.folders() };
        project.store =
            super::Checkpoints::open(&project.environment, &folders, super::testing::LIMITS).unwrap().unwrap();
        let id = project.take();
        assert!(!project.packs().iter().any(Pack::is_linked));
        project.delete_git();
        assert_eq!(project.held(&id), files);
    }
}

#[test]
fn loose_objects_that_pile_up_are_gathered_in_a_pack() {
    let mut project = Project::new();
    for round in 0..12 {
        assert!(project.packs().is_empty());
        for n in 0..90 {
            project.write(&format!("{round}/{n}"), format!("{round} {n}"));
        }
        project.take();
    }
    assert_eq!(project.take_paths().len(), 12 * 90);
    assert_eq!(project.packs().len(), 1);
    assert!(project.store.cache.as_ref().unwrap().holders.loose.is_empty());
}

#[test]
fn holds_raw_bytes_where_git_calls_a_different_file_clean() {
    let mut project = Project::new();
    let mut files = project.write_many(0);
    project.git("config core.autocrlf true");
    project.write("../.gitconfig", "[filter \"shout\"]\nclean = tr a-z A-Z\nsmudge = tr A-Z a-z\n");
    for (name, text) in [(".gitattributes", "quiet filter=shout"), ("crlf", "a\r\n"), ("quiet", "hush"), ("lie", "1")] {
        project.write(name, text);
        files.insert(name.into(), text.into());
    }
    project.wait_until_settled();
    project.commit_and_pack();
    project.git("update-index --assume-unchanged lie");
    project.write("lie", "2");
    files.insert("lie".into(), "2".into());
    assert_eq!(project.git("status --porcelain"), "");
    assert_eq!(project.git("show :crlf :quiet :lie"), "a\nHUSH1");
    let id = project.take();
    assert!(project.packs()[0].is_shared());
    assert_eq!(project.held(&id), files);
}

#[test]
fn unusual_repositories_are_held_in_full() {
    let mut project = Project::new();
    let files = project.write_many(0);
    project.commit_and_pack();
    project.git("config uploadpack.allowFilter true");
    project.git("clone -q --no-local --depth=1 . ../shallow");
    project.git("clone -q --no-local --filter=blob:none . ../partial");
    project.git("clone -q --shared . ../borrowing");
    project.git("worktree add -q ../linked");
    project.git("init -q --object-format=sha256 ../sha256");
    for (name, bytes) in &files {
        project.write(&format!("../sha256/{name}"), bytes);
    }
    for command in ["add .", "commit -qm files", "gc -q"] {
        project.git(&format!("-C ../sha256 {command}"));
    }
    let mut taken = Vec::new();
    for folder in ["../shallow", "../partial", "../borrowing", "../linked", "../sha256"] {
        project.write(&format!("{folder}/0/0"), "staged");
        project.git(&format!("-C {folder} add 0/0"));
        project.write(&format!("{folder}/0/0"), &files["0/0"]);
        project.store = project.open(folder).unwrap();
        taken.push((project.take(), project.open(folder).unwrap()));
    }
    project.delete_git();
    for (id, store) in taken {
        project.store = store;
        assert_eq!(project.held(&id), files);
        let copies = Vec::from_iter(project.checkpoint(&id).repositories[0].copies());
        assert_eq!(copies, [id_of(b"staged")]);
        assert_eq!(project.store.store().unwrap().read(copies[0]).unwrap(), b"staged");
    }
}

#[test]
fn many_new_objects_go_into_one_pack_that_git_accepts() {
    let mut project = Project::new();
    let mut files = project.write_many(0);
    for (name, bytes) in [("empty", Vec::new()), ("large", noise(1, 300_000))] {
        project.write(name, &bytes);
        files.insert(name.into(), bytes);
    }
    let id = project.take();
    assert_eq!(project.held(&id), files);
    let [pack] = &project.packs()[..] else { panic!("there is not exactly one pack") };
    project.git(&format!("verify-pack {}", pack.files()[1].display()));
    assert_eq!(pack.sizes().unwrap().len(), files.len() + 6);
    assert_eq!(Vec::from_iter(loose::sizes(&project.store.store).unwrap().into_keys()), [id.0.parse().unwrap()]);
}

#[test]
fn the_next_checkpoint_repairs_a_loose_file_listing_or_record() {
    let mut project = Project::new();
    project.write("sub/a", "staged");
    project.git("add .");
    project.write("sub/a", noise(0, 6400));
    let id = project.take();
    let nodes = project.nodes(&id);
    let objects =
        [nodes["sub/a"].content().unwrap(), nodes["sub"].listing().unwrap(), id_of(b"staged"), id.0.parse().unwrap()];
    for damage in [cut_short, empty, remove, overwrite_the_middle] {
        project.wait_until_settled();
        project.take();
        for object in objects {
            damage(&project.loose_path(object));
            assert_eq!(project.take(), id);
            project.store.store().unwrap().read(object).unwrap();
        }
    }
}

#[test]
fn the_next_checkpoint_replaces_a_damaged_pack() {
    for linked in [false, true] {
        let mut project = Project::new();
        let files = project.write_many(0);
        if linked {
            project.commit_and_pack();
        }
        let id = project.take();
        assert_eq!(project.packs()[0].is_linked(), linked);
        for damage in [cut_short, empty, remove, overwrite_the_middle] {
            for file in 0..2 {
                project.wait_until_settled();
                project.take();
                let holders = &project.store.cache.as_ref().unwrap().holders.packs;
                damage(&project.packs().iter().find(|pack| holders.contains_key(&pack.name)).unwrap().files()[file]);
                assert_eq!(project.take(), id);
                assert_eq!(project.held(&id), files);
            }
        }
    }
}

#[test]
fn damage_inside_a_linked_pack_is_repaired_once_a_read_has_met_it() {
    let mut project = Project::new();
    let files = project.write_many(0);
    project.commit_and_pack();
    project.wait_until_settled();
    let id = project.take();
    let [data, _] = project.packs()[0].files();
    super::testing::mode(&data, 0o600);
    overwrite_the_middle(&data);
    let objects = Vec::from_iter(files.values().map(|bytes| id_of(bytes)));
    assert!(matches!(project.store.store().unwrap().secure(&id, &objects), Err(CheckpointError::Damaged { .. })));
    project.take();
    project.store.store().unwrap().secure(&id, &objects).unwrap();
}

#[test]
fn securing_fails_for_a_damaged_object_or_listing() {
    let mut project = Project::new();
    project.write("sub/a", "a");
    let id = project.take();
    let store = project.store.store().unwrap();
    for object in [id_of(b"a"), project.nodes(&id)["sub"].listing().unwrap()] {
        store.secure(&id, &[id_of(b"a")]).unwrap();
        cut_short(&project.loose_path(object));
        assert!(matches!(store.secure(&id, &[id_of(b"a")]), Err(CheckpointError::Damaged { .. })));
        project.take();
    }
}

#[test]
fn a_new_process_uses_the_stamps_on_disk_unless_they_or_the_store_are_damaged() {
    let mut project = Project::new();
    for n in 0..2500 {
        project.write(&format!("{}/{n}", n % 20), n.to_string());
    }
    project.wait_until_settled();
    let began = Instant::now();
    let mut reports = Vec::new();
    let id = project.store.take(&BTreeSet::new(), &mut |done, all| reports.push((done, all))).unwrap();
    assert!(reports.len() as u128 <= began.elapsed().as_millis() / 100);
    assert!(reports.is_sorted() && reports.iter().all(|&(done, all)| done < all && all == 2500));

    let stamps = project.store.store.join("stamps");
    let saved = super::stamp::of_stored(&stamps);
    project.store = project.open("").unwrap();
    assert_eq!(Cache::load(&project.store.store().unwrap()).folders.len(), 21);
    assert_eq!(project.take(), id);
    assert_eq!(project.store.cache.as_ref().unwrap().unsaved_bytes, 0);
    assert_eq!(super::stamp::of_stored(&stamps), saved);

    let [data, _] = Pack::files(&project.packs()[0]);
    for damaged in [stamps, data] {
        overwrite_the_middle(&damaged);
        project.store = project.open("").unwrap();
        assert_eq!(project.take(), id);
        assert_eq!(project.held(&id).len(), 2500);
    }
}

#[test]
fn reads_the_formats_of_version_1() {
    let top = id_of(b"");
    let commit = "a".repeat(40);
    for (text, head) in [(format!("{commit}\n"), Some(commit.try_into().unwrap())), (String::new(), None)] {
        let repositories = vec![RepositoryState { head, ..RepositoryState::default() }];
        assert_eq!(
            Checkpoint::decode(&[top.as_bytes(), text.as_bytes()].concat()),
            Some(Checkpoint { top, repositories })
        );
    }
    let listing = listing::decode(b"\x03\0\0\0bigs\x01\0\0\0");
    assert_eq!(listing, Some(vec![(b"big".to_vec(), Node::Skipped(Skip::Oversized))]));
}

fn object_id(digits: &'static str) -> impl Strategy<Value = ObjectId> {
    digits.prop_map(|id| id.try_into().unwrap())
}

fn repository_state() -> impl Strategy<Value = RepositoryState> {
    let entry = (any::<u32>().prop_map(FileMode), object_id("[0-9a-f]{40}"), prop::option::of(Just(id_of(b"copy"))))
        .prop_map(|(mode, id, copy)| Staged::Entry { mode, id, copy });
    let staged = prop_oneof![Just(Staged::Removed), Just(Staged::Unmerged), Just(Staged::IntentToAdd), entry];
    (
        any::<Vec<u8>>(),
        prop::option::of(object_id("[0-9a-f]{64}")),
        prop::collection::btree_map(any::<Vec<u8>>(), staged, 0..4),
    )
        .prop_map(|(folder, head, staged)| RepositoryState { folder, head, staged })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_record_reads_back_and_a_part_of_it_never_passes_for_it(
        repositories in prop::collection::vec(repository_state(), 1..3),
        cut in 1..20_usize,
    ) {
        let checkpoint = Checkpoint { top: id_of(b""), repositories };
        let bytes = checkpoint.encode();
        prop_assert_eq!(Checkpoint::decode(&bytes), Some(checkpoint.clone()));
        prop_assert_ne!(Checkpoint::decode(&bytes[..bytes.len() - cut]), Some(checkpoint));
    }
}
