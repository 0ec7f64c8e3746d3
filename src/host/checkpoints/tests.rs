//! Checkpoints of real work trees. Every take and restore also checks that the user's `.git` is as it was.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::testing::{Project, contents, mode};
use super::*;
use crate::timeline::Fate;

fn left(restoration: &Restoration) -> Vec<String> {
    restoration.left_alone.iter().map(|(path, why)| format!("{path}: {why}")).collect()
}

impl Project {
    fn restore(&mut self, now: &CheckpointId, target: &CheckpointId) -> Restoration {
        self.guarded(|store| store.restore(now, target))
    }

    fn rewind(&mut self, target: &CheckpointId) -> Restoration {
        let now = self.take();
        let preview = self.store.preview(&now, target).unwrap();
        assert_eq!(self.restore(&now, target), preview);
        preview
    }
}

#[derive(Debug, Clone)]
enum Edit {
    Write(Vec<u8>, u32),
    Link(&'static str),
    Folder(u32),
    Remove,
    Stage,
}

fn edits() -> impl Strategy<Value = Vec<(Vec<&'static [u8]>, Edit)>> {
    use prop::{collection::vec, sample::select};
    // APFS refuses names that are not UTF-8.
    let odd: &[u8] = if cfg!(target_os = "linux") { b"\xff\n*" } else { b"\n*" };
    let edit = prop_oneof![
        5 => (vec(select(&b"a\r\n\0\xff"[..]), 0..6), select(&[0o644, 0o600, 0o755, 0o444, 0o4750][..]))
            .prop_map(|(bytes, mode)| Edit::Write(bytes, mode)),
        2 => select(&["a", "..", "missing"][..]).prop_map(Edit::Link),
        2 => select(&[0o755, 0o700][..]).prop_map(Edit::Folder),
        2 => Just(Edit::Remove),
        1 => Just(Edit::Stage),
    ];
    vec((vec(select(vec![&b"a"[..], b"a.b", b":!c d", odd]), 1..4), edit), 0..14)
}

fn apply(project: &Project, edits: Vec<(Vec<&[u8]>, Edit)>) {
    for (names, edit) in edits {
        let mut path = project.place.folder.clone();
        for name in names {
            if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                drop(fs::remove_file(&path));
                fs::create_dir(&path).unwrap();
            }
            path.push(OsStr::from_bytes(name));
        }
        drop(fs::remove_file(&path));
        if !matches!(edit, Edit::Folder(_)) {
            drop(fs::remove_dir_all(&path));
        }
        match edit {
            Edit::Write(bytes, bits) => fs::write(&path, bytes).map(|()| mode(&path, bits)).unwrap(),
            Edit::Link(target) => symlink(target, path).unwrap(),
            Edit::Folder(bits) => fs::create_dir_all(&path).map(|()| mode(&path, bits)).unwrap(),
            Edit::Remove => {}
            Edit::Stage => drop(project.git("add -A")),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_changes_go_back_and_forth_exactly(first in edits(), second in edits()) {
        let mut project = Project::new();
        apply(&project, first);
        let (old, before) = (project.contents(), project.take());
        apply(&project, second);
        let (new, after) = (project.contents(), project.take());
        prop_assert_eq!(project.rewind(&before).left_alone, []);
        prop_assert_eq!(project.contents(), old);
        prop_assert_eq!(project.take(), before);
        prop_assert_eq!(project.rewind(&after).left_alone, []);
        prop_assert_eq!(project.contents(), new);
    }
}

#[test]
fn holds_raw_bytes_and_tracked_files_that_match_an_ignore_rule() {
    let mut project = Project::new();
    project.write(".gitignore", "out/\n");
    project.write("out/kept", "a\r\nb\n");
    project.write("out/junk", "1");
    project.git("add -f out/kept");
    project.write(".gitattributes", "* text eol=lf filter=spy\n");
    project.git("config filter.spy.clean false");
    project.git("config filter.spy.required true");
    let before = project.take();
    project.write("out/kept", "c");
    project.write("out/junk", "2");
    assert_eq!(left(&project.rewind(&before)), ["out/junk: it is ignored"]);
    assert_eq!([project.read("out/kept"), project.read("out/junk")], ["a\r\nb\n", "2"]);
}

#[test]
fn counts_lines_and_writes_a_bounded_diff() {
    let mut project = Project::new();
    project.write("edited", "a\nb\n");
    project.write("gone", "x\n");
    let before = project.take();
    project.write("edited", "a\nc\nd");
    project.write("image", "\0\x01");
    mode(project.path("image"), 0o600);
    fs::remove_file(project.path("gone")).unwrap();
    let after = project.take();
    let changes = project.store.changes(&before, &after).unwrap();
    assert_eq!(
        changes.iter().map(|change| (&*change.path, change.fate, change.added, change.removed)).collect::<Vec<_>>(),
        [("edited", Fate::Changed, 2, 1), ("gone", Fate::Deleted, 0, 1), ("image", Fate::Created, 0, 0)]
    );
    let diff = project.store.diff(&before, &after).unwrap();
    for part in [
        "diff --git a/edited b/edited\n--- a/edited\n+++ b/edited\n@@ -1,2 +1,3 @@\n a\n-b\n+c\n+d\n\\ No newline",
        "--- a/gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n",
        "diff --git a/image b/image\nnew file mode 100600\nBinary files differ\n",
    ] {
        assert!(diff.contains(part), "{diff}");
    }

    (0..3).for_each(|n| project.write(&format!("long{n}"), "ééééééééé\n".repeat(50_000)));
    let long = project.take();
    let diff = project.store.diff(&after, &long).unwrap();
    assert!(diff.len() < (2 << 20) + 100 && diff.ends_with("é\nThe diff is cut here, at its limit of 2 MB.\n"));
}

#[test]
fn never_touches_what_no_checkpoint_holds() {
    let mut project = Project::new();
    for name in ["big", "hidden", "nested/file", "pipe", "swap"] {
        project.write(name, "old");
    }
    let before = project.take();
    project.write(".git/info/exclude", "hidden\n*.log\n");
    project.write("big", vec![b'x'; (1 << 20) + 1]);
    project.write("hidden", "new");
    project.write("nested/file", "new");
    project.git("init -q nested");
    fs::remove_file(project.path("pipe")).unwrap();
    nix::unistd::mkfifo(&project.path("pipe"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::remove_file(project.path("swap")).unwrap();
    project.write("swap/a.log", "new");
    project.write("made/b.log", "new");
    let expected = project.contents();
    project.write("made/deep/source", "new");
    let done = project.rewind(&before);
    assert!(project.contents() == expected);
    assert_eq!(
        left(&done),
        [
            "big: it is too large",
            "hidden: it is ignored",
            "made/b.log: it is ignored",
            "nested: it is a nested repository",
            "pipe: it is a special file",
            "swap: it is now a folder, with something in it that no checkpoint holds",
            "swap/a.log: it is ignored"
        ]
    );
}

#[test]
fn an_unreadable_file_is_never_lost() {
    let mut project = Project::new();
    let before = project.take();
    project.write("locked", "secret");
    mode(project.path("locked"), 0);
    // Root reads it all the same, and then the checkpoint holds it.
    let readable = File::open(project.path("locked")).is_ok();
    let now = project.take();
    let done = project.restore(&now, &before);
    assert_eq!(left(&done), if readable { vec![] } else { vec!["locked: it is unreadable"] });
    project.rewind(&now);
    mode(project.path("locked"), 0o600);
    assert_eq!(project.read("locked"), "secret");
}

#[test]
fn keeps_what_only_became_visible() {
    let mut project = Project::new();
    project.write(".gitignore", ".env\nbuild/\n*.o\n");
    for name in [".env", "build/deep/a", "src/a.o"] {
        project.write(name, "mine");
    }
    project.write("big", vec![b'x'; 2 << 20]);
    let before = project.take();
    project.write(".gitignore", "");
    project.write("big", "small");
    project.write("src/new.c", "");
    let done = project.rewind(&before);
    assert_eq!(
        left(&done),
        [
            ".env: it was ignored then",
            "big: it was too large then",
            "build: it was ignored then",
            "src/a.o: it was ignored then"
        ]
    );
    assert_eq!([".env", "build/deep/a", "big"].map(|name| project.read(name)), ["mine", "mine", "small"]);
    assert_eq!(done.changes.iter().map(|change| &change.path).collect::<Vec<_>>(), [".gitignore", "src/new.c"]);
}

#[test]
fn keeps_what_changed_after_the_last_checkpoint_and_restores_the_rest() {
    let mut project = Project::new();
    ["deleted", "edited", "fine"].iter().for_each(|name| project.write(name, "old"));
    let before = project.take();
    fs::remove_file(project.path("deleted")).unwrap();
    ["created", "edited", "fine", "folder/held"].iter().for_each(|name| project.write(name, "new"));
    let now = project.take();
    let late = ["created", "deleted", "edited", "folder/late"];
    late.iter().for_each(|name| project.write(name, "own"));
    let done = project.restore(&now, &before);
    assert_eq!(late.map(|name| project.read(name)), ["own"; 4]);
    assert_eq!(project.read("fine"), "old");
    let named: Vec<_> = done.left_alone.iter().map(|(path, _)| path).collect();
    assert_eq!(named, ["created", "deleted", "edited", "folder"]);
    assert_eq!((done.changes.len(), project.contents().len()), (2, 6));
}

#[test]
fn never_writes_through_a_link() {
    for linked_after_the_checkpoint in [false, true] {
        let mut project = Project::new();
        ["folder/a", "folder/b", "file"].iter().for_each(|name| project.write(name, "old"));
        let before = project.take();
        ["folder/a", "../outside/a"].iter().for_each(|name| project.write(name, "new"));
        ["folder/b", "file"].iter().for_each(|name| fs::remove_file(project.path(name)).unwrap());
        let (early, outside) = (project.take(), contents(&project.path("../outside")));
        fs::remove_dir_all(project.path("folder")).unwrap();
        symlink("../outside", project.path("folder")).unwrap();
        symlink("../outside/a", project.path("file")).unwrap();
        let now = if linked_after_the_checkpoint { early } else { project.take() };
        let done = project.restore(&now, &before);
        assert_eq!(contents(&project.path("../outside")), outside);
        assert_eq!(done.left_alone.len(), if linked_after_the_checkpoint { 3 } else { 0 });
    }
}

#[test]
fn says_when_head_moved() {
    let mut project = Project::new();
    let before = project.take();
    assert!(!project.rewind(&before).head_moved);
    project.git("commit -q --allow-empty -m one");
    assert!(project.rewind(&before).head_moved);
}
