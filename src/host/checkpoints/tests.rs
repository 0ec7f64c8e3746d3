//! Checkpoints of real work trees. Every take and restore also checks that the user's `.git` is as it was.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::thread;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::*;
use crate::timeline::Fate;

type Contents = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// Modes and bytes, leaving out `.git` below `folder`.
fn contents(folder: &Path) -> Contents {
    let mut all = Contents::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git") {
        let (path, metadata) = (entry.path(), entry.metadata().unwrap());
        let bytes = match fs::read_link(&path) {
            Ok(target) => target.as_os_str().as_bytes().to_vec(),
            Err(_) if metadata.is_file() => fs::read(&path).unwrap(),
            Err(_) => Vec::new(),
        };
        if metadata.is_dir() {
            all.extend(contents(&path));
        }
        all.insert(path, (metadata.mode(), bytes));
    }
    all
}

fn mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn noise(seed: usize, length: usize) -> Vec<u8> {
    use sha2::Digest;
    (0..length / 32).flat_map(|n| sha2::Sha256::digest(format!("{seed} {n}"))).collect()
}

fn left(restoration: &Restoration) -> Vec<String> {
    restoration.left_alone.iter().map(|(path, why)| format!("{path}: {why}")).collect()
}

struct Project {
    home: TempDir,
    place: Place,
    store: Checkpoints,
}

const LIMITS: CheckpointLimits =
    CheckpointLimits { enabled: true, max_days: 14, max_megabytes: 2, max_file_megabytes: 1 };

impl Project {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let env = [("HOME", home.path()), ("XDG_CONFIG_HOME", home.path()), ("GIT_CEILING_DIRECTORIES", home.path())];
        let env = env.map(|(name, value)| (name.into(), Some(value.into()))).into();
        let place = Place { folder: home.path().join("tree"), env };
        assert!(place.at(home.path()).command("git").args(["init", "-q", "tree"]).status().unwrap().success());
        let store = Checkpoints::open(&place, &home.path().join("data"), LIMITS).unwrap().unwrap();
        Self { home, place, store }
    }

    fn open(&self, folder: &str) -> Option<Checkpoints> {
        Checkpoints::open(&self.place.at(&self.path(folder)), &self.home.path().join("data"), LIMITS).unwrap()
    }

    fn git(&self, args: &str) {
        let mut git = self.place.command("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"]);
        let output = git.args(args.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    fn path(&self, name: &str) -> PathBuf {
        self.place.folder.join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn contents(&self) -> Contents {
        contents(&self.place.folder)
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Checkpoints) -> Result<T, String>) -> T {
        let before = contents(&self.path(".git"));
        let result = work(&mut self.store).unwrap();
        assert!(before == contents(&self.path(".git")), "the user's .git was written");
        result
    }

    fn take(&mut self) -> CheckpointId {
        self.guarded(|store| store.take(&mut |_, _| {}))
    }

    fn restore(&mut self, now: &CheckpointId, target: &CheckpointId) -> Restoration {
        self.guarded(|store| store.restore(now, target))
    }

    fn rewind(&mut self, target: &CheckpointId) -> Restoration {
        let now = self.take();
        let preview = self.store.preview(&now, target).unwrap();
        assert_eq!(self.restore(&now, target), preview);
        preview
    }

    fn changed(&self, from: &CheckpointId, to: &CheckpointId) -> Vec<String> {
        self.store.changes(from, to).unwrap().into_iter().map(|change| change.path).collect()
    }

    fn wait_until_settled(&self, name: &str) {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        while scan::stamp(&fs::metadata(self.path(name)).unwrap(), now()) == scan::UNSETTLED {
            thread::sleep(Duration::from_millis(10));
        }
    }
}

fn age(store: &Checkpoints, id: &CheckpointId) {
    let mark = File::open(store.store.join(store::TAKEN).join(&id.0)).unwrap();
    mark.set_modified(SystemTime::now() - Duration::from_hours(24 * 15)).unwrap();
}

fn size(store: &Checkpoints) -> usize {
    contents(&store.store).values().map(|(_, bytes)| bytes.len()).sum()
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
            Edit::Stage => project.git("add -A"),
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
fn covers_the_whole_work_tree_and_nothing_outside_git() {
    let mut project = Project::new();
    project.write("sub/a", "a");
    project.write("top", "b");
    project.git("add .");
    project.git("commit -qm one");
    assert_eq!(project.open("sub").unwrap().take(&mut |_, _| {}).unwrap(), project.take());
    assert_eq!(fs::metadata(&project.store.store).unwrap().mode() & 0o777, 0o700);

    project.git("worktree add -q ../linked");
    project.store = project.open("../linked/sub").unwrap();
    assert_ne!(project.store.store, project.open("").unwrap().store);
    let before = project.take();
    project.write("../linked/top", "changed");
    project.rewind(&before);
    assert_eq!(project.read("../linked/top"), "b");

    assert!(project.open("../data").is_none());
    assert!(project.open(".git").is_none());
}

#[test]
fn leaves_out_its_own_data_folder() {
    let mut project = Project::new();
    project.store = Checkpoints::open(&project.place, &project.path(".local/data"), LIMITS).unwrap().unwrap();
    let first = project.take();
    project.write(".local/data/log", "x");
    assert_eq!(project.take(), first);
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
fn sees_an_edit_that_keeps_size_and_mtime() {
    let mut project = Project::new();
    project.write("a", "0");
    let mtime = fs::metadata(project.path("a")).unwrap().modified().unwrap();
    project.wait_until_settled("a");
    let mut before = project.take();
    for version in 1..4 {
        project.write("a", version.to_string());
        File::open(project.path("a")).unwrap().set_modified(mtime).unwrap();
        if version == 1 {
            project.wait_until_settled("a");
        }
        let after = project.take();
        assert_eq!(project.changed(&before, &after), ["a"]);
        before = after;
    }
}

#[test]
fn a_new_process_uses_the_stamps_on_disk_unless_they_are_damaged() {
    let mut project = Project::new();
    (0..2000).for_each(|n| project.write(&format!("{}/{n}", n % 20), n.to_string()));
    project.wait_until_settled("19/1999");
    let (began, mut reports) = (Instant::now(), Vec::new());
    let id = project.store.take(&mut |done, all| reports.push((done, all))).unwrap();
    assert!(reports.len() as u128 <= began.elapsed().as_millis() / 100);
    assert!(reports.is_sorted() && reports.iter().all(|&(done, all)| done < all && all == 2000));

    project.store = project.open("").unwrap();
    project.store.cache = Some(Cache::load(&project.store.store));
    assert_eq!(project.store.cache.as_ref().unwrap().folders.len(), 21);
    assert_eq!(project.store.take(&mut |_, _| panic!("nothing needs storing")).unwrap(), id);
    assert_eq!(project.store.cache.as_ref().unwrap().unsaved_bytes, 0);

    File::options().write(true).open(project.store.store.join("stamps")).unwrap().set_len(999).unwrap();
    project.store = project.open("").unwrap();
    assert_eq!(project.take(), id);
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

#[test]
fn prunes_by_size_and_age_but_never_the_newest() {
    let mut project = Project::new();
    let mut take = |seed| {
        project.write("a", noise(seed, 800_000));
        project.take()
    };
    let ids = [0, 1, 2, 3].map(&mut take);
    project.store.prune().unwrap();
    assert!(size(&project.store) < 2 << 20);
    assert!(project.store.changes(&ids[1], &ids[3]).unwrap_err().contains("pruned"));
    assert_eq!(project.changed(&ids[2], &ids[3]), ["a"]);

    ids[2..].iter().for_each(|id| age(&project.store, id));
    project.store.prune().unwrap();
    assert!(size(&project.store) < 1 << 20);
    assert!(project.store.diff(&ids[2], &ids[3]).unwrap_err().contains("pruned"));
    project.write("a", "");
    project.rewind(&ids[3]);
    assert!(fs::read(project.path("a")).unwrap() == noise(3, 800_000));
}

#[test]
fn drops_an_abandoned_store_whose_owner_can_still_carry_on() {
    let mut project = Project::new();
    project.git("init -q ../other");
    project.write("../other/a", "old");
    project.wait_until_settled("../other/a");
    let mut other = project.open("../other").unwrap();
    let id = other.take(&mut |_, _| {}).unwrap();
    project.store.prune().unwrap();
    assert!(other.store.exists());
    age(&other, &id);
    project.store.prune().unwrap();
    assert_eq!(fs::read_dir(other.store.parent().unwrap()).unwrap().count(), 0);

    project.store = other;
    assert_eq!(project.take(), id);
    project.write("../other/a", "new");
    project.rewind(&id);
    assert_eq!(project.read("../other/a"), "old");
}

#[test]
fn several_users_take_and_prune_at_once() {
    let project = Project::new();
    thread::scope(|scope| {
        for user in 0..3 {
            let project = &project;
            scope.spawn(move || {
                let mut store = project.open("").unwrap();
                store.limits.max_days = 0;
                for round in 0..15 {
                    project.write(&format!("{user}/file"), (round % 3).to_string());
                    store.take(&mut |_, _| {}).unwrap();
                    store.prune().unwrap();
                }
            });
        }
    });
    let folder = &project.store.store;
    let store = Store::share(folder).unwrap();
    let marks: Vec<_> = fs::read_dir(folder.join(store::TAKEN)).unwrap().map(Result::unwrap).collect();
    assert_eq!(marks.len(), 1);
    let top = store.find(&CheckpointId(marks[0].file_name().into_string().unwrap())).unwrap().top;
    let pairs = compare::pairs(&store, store.write(b"").unwrap(), top, compare::Wanted::Differences).unwrap();
    assert_eq!(pairs.iter().filter_map(|pair| pair.change(&store).unwrap()).count(), 3);
}

#[test]
fn a_take_that_fails_or_is_cut_short_leaves_a_usable_store() {
    let mut project = Project::new();
    project.write("a", "old");
    let before = project.take();
    project.write("a", noise(0, 500_000));
    let (taken, aside) = (project.store.store.join(store::TAKEN), project.path("../aside"));
    fs::rename(&taken, &aside).unwrap();
    fs::write(&taken, "").unwrap();
    assert!(project.store.take(&mut |_, _| {}).unwrap_err().starts_with("cannot write"));
    fs::remove_file(&taken).unwrap();
    fs::rename(&aside, &taken).unwrap();

    for leftover in ["sweeping", ".tmp123", "repository/objects/tmp_object_git2_123"] {
        fs::write(project.store.store.join(leftover), [0; 100_000]).unwrap();
    }
    project.store.prune().unwrap();
    assert!(size(&project.store) < 50_000);
    project.rewind(&before);
    assert_eq!(project.read("a"), "old");
}
