//! What a checkpoint covers, and what it records of each repository.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::time::SystemTime;

use super::listing::{Node, Skip};
use super::testing::{LIMITS, Project, contents};
use super::{CheckpointLimits, Checkpoints, Folders, Staged};
use crate::diff::CheckpointId;
use crate::git::{FileMode, Git, ObjectId, WorkTree};

impl Project {
    fn reopen_with(&mut self, folder: &str, folders: &Folders) {
        self.store = Checkpoints::open(&self.environment.at(&self.path(folder)), folders, LIMITS).unwrap().unwrap();
    }

    fn write_each(&self, names: &[&str]) {
        for name in names {
            self.write(name, name);
        }
    }

    fn add_submodule(&self, name: &str) {
        self.git("init -q ../library");
        self.write("../library/code", "library");
        self.write("../library/.gitignore", "*.o\n");
        self.git("-C ../library add .");
        self.git("-C ../library commit -qm library");
        self.git(&format!("-c protocol.file.allow=always submodule -q add ../library {name}"));
        self.git("commit -qm submodule");
    }

    fn head_in(&self, folder: &str) -> Option<ObjectId> {
        Some(ObjectId::parse(self.git(&format!("-C {folder} rev-parse HEAD")).as_bytes()).unwrap())
    }
}

#[test]
fn covers_the_whole_work_tree_and_nothing_outside_git() {
    let mut project = Project::new();
    project.write_each(&["sub/a", "top"]);
    project.commit_and_pack();
    let id = project.take();
    project.store = project.open("sub").unwrap();
    assert_eq!(project.take(), id);
    assert_eq!(fs::metadata(&project.store.store).unwrap().mode() & 0o777, 0o700);

    project.git("worktree add -q ../linked");
    project.write("../linked/new", "");
    project.store = project.open("../linked/sub").unwrap();
    assert_ne!(project.store.store, project.open("").unwrap().store);
    assert_eq!(project.take_paths(), ["new", "sub/a", "top"]);

    project.git("init -q ../line\nbreak");
    project.write("../line\nbreak/file", "");
    project.store = project.open("../line\nbreak").unwrap();
    assert_eq!(project.take_paths(), ["file"]);

    assert!(project.open("../data").is_none());
    assert!(project.open(".git").is_none());
}

#[test]
fn leaves_out_our_folders_and_files_even_if_they_come_later_or_through_a_link() {
    let mut project = Project::new();
    project.write("real/kept", "");
    symlink(project.path("real"), project.path("../link")).unwrap();
    symlink(project.path("later"), project.path("../dangling")).unwrap();
    let left_out = ["../link/sessions", "../dangling", "session.jsonl", "", ".."].map(|name| project.path(name));
    project
        .reopen_with("", &Folders { data: project.path("real/data"), left_out: left_out.into(), ..project.folders() });
    let id = project.take();
    project.write_each(&["real/sessions/a", "real/data/log", "session.jsonl", "later/a"]);
    assert_eq!(project.take(), id);
    assert_eq!(Vec::from_iter(project.nodes(&id).into_keys()), ["real", "real/kept"]);
    assert!(project.store.covers(b"real/sessions2") && !project.store.covers(b"real/sessions/a"));
}

#[test]
fn in_a_repository_of_dotfiles_only_the_working_folder_is_covered() {
    let mut project = Project::new();
    project.write_each(&[".profile", ".ssh/key", "work/notes/a", "work/notes/b.log", "work/other"]);
    project.write(".gitignore", "*.log\n");
    project.git("add .profile");
    let folders = Folders { home: project.path(""), ..project.folders() };
    project.reopen_with("work/notes", &folders);
    let id = project.take();
    assert_eq!(
        Vec::from_iter(project.nodes(&id).into_keys()),
        ["work", "work/notes", "work/notes/a", "work/notes/b.log"]
    );
    assert_eq!(project.take_paths(), ["work/notes/a"]);
    assert!(project.checkpoint(&id).repositories[0].staged.is_empty());
    assert!(!project.store.covers(b".profile"));

    project.reopen_with("", &folders);
    assert_eq!(project.take_paths(), [".profile"]);
}

#[test]
fn holds_ignored_files_that_are_tracked_or_kept() {
    let mut project = Project::new();
    project.write(".gitignore", "out/\n");
    project.write_each(&["out/tracked", "out/deep/kept", "out/deep/junk"]);
    project.git("add -f out/tracked");
    let keep = BTreeSet::from([b"out/deep/kept".to_vec(), b"missing".to_vec()]);
    let id = project.store.take(&keep, &mut |_, _| {}).unwrap();
    assert_eq!(Vec::from_iter(project.held(&id).into_keys()), [".gitignore", "out/deep/kept", "out/tracked"]);
    assert_eq!(project.take_paths(), [".gitignore", "out/tracked"]);
}

#[test]
fn sees_an_edit_that_keeps_size_and_mtime() {
    let mut project = Project::new();
    project.write("a", "0");
    let mtime = fs::metadata(project.path("a")).unwrap().modified().unwrap();
    project.wait_until_settled();
    project.take();
    for version in ["1", "2", "3"] {
        project.write("a", version);
        File::open(project.path("a")).unwrap().set_modified(mtime).unwrap();
        if version == "1" {
            project.wait_until_settled();
        }
        let id = project.take();
        assert_eq!(project.held(&id)["a"], version.as_bytes());
    }
}

#[test]
fn sees_a_change_to_an_oversized_file() {
    let mut project = Project::new();
    project.write("big", vec![0; (1 << 20) + 1]);
    let before = project.take();
    assert!(matches!(project.nodes(&before)["big"], Node::Oversized(_)));
    assert_eq!(project.take(), before);
    File::open(project.path("big")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_ne!(project.take(), before);
}

#[test]
fn scans_submodules_and_nested_repositories_by_their_own_rules() {
    let mut project = Project::new();
    project.add_submodule("lib");
    project.write(".git/info/exclude", "lib\n*.txt\n");
    project.git("init -q lib/inner");
    project.write_each(&["lib/new.txt", "lib/a.o", "lib/inner/b.o", "broken/file", "broken/.git", "outer.txt"]);
    project.git("-C lib/inner add b.o");
    let expected = [".gitmodules", "lib/.gitignore", "lib/code", "lib/inner/b.o", "lib/new.txt"];
    assert_eq!(project.take_paths(), expected);

    let id = project.take();
    for path in ["lib/.git", "lib/inner/.git", "broken"] {
        assert_eq!(project.nodes(&id)[path], Node::Skipped(Skip::Repository));
    }
    let states = project.checkpoint(&id).repositories;
    assert_eq!(Vec::from_iter(states.iter().map(|state| &state.folder[..])), [&b""[..], b"lib", b"lib/inner"]);
    assert_eq!([&states[0].head, &states[1].head], [&project.head_in("."), &project.head_in("lib")]);
    assert_eq!(Vec::from_iter(states[2].staged.keys()), [b"b.o"]);

    for (name, value) in [("GIT_DIR", ".git"), ("GIT_WORK_TREE", "."), ("GIT_INDEX_FILE", ".git/index")] {
        project.environment.env.push((name.into(), Some(value.into())));
    }
    project.store = project.open("").unwrap();
    assert_eq!(project.take(), id);
    assert_eq!(project.store.git_at(b"lib/inner").tracked().unwrap(), ["b.o"]);
}

#[test]
fn records_how_the_index_differs_from_head() {
    let mut project = Project::new();
    project.write_each(&["same", "edited", "removed", "conflict"]);
    project.commit_and_pack();
    for branch in ["theirs", "ours"] {
        project.git(&format!("checkout -qb {branch}"));
        project.write("conflict", branch);
        project.git("commit -qam conflict");
        project.git("checkout -q HEAD~");
    }
    project.git("checkout -q ours");
    project.git("read-tree -m HEAD~ ours theirs");
    project.write("edited", "staged");
    project.write("empty", "");
    project.write("intended", "later");
    project.write("big", vec![0; (1 << 20) + 1]);
    project.git("add edited empty big");
    project.git("add -N intended");
    project.git("rm -q --cached removed");
    project.write("edited", "not staged");

    let id = project.take();
    let entry = |path: &str, has_copy: bool| {
        let id = project.git(&format!("rev-parse :{path}")).trim().to_owned();
        Staged::Entry { mode: FileMode::FILE, copy: id.parse().ok().filter(|_| has_copy), id: id.try_into().unwrap() }
    };
    let expected = [
        ("big", entry("big", false)),
        ("conflict", Staged::Unmerged),
        ("edited", entry("edited", true)),
        ("empty", entry("empty", true)),
        ("intended", Staged::IntentToAdd),
        ("removed", Staged::Removed),
    ];
    let state = project.checkpoint(&id).repositories.remove(0);
    assert_eq!(state.staged, BTreeMap::from(expected.map(|(path, staged)| (path.into(), staged))));
    let store = project.store.store().unwrap();
    assert_eq!(Vec::from_iter(state.copies().map(|copy| store.read(copy).unwrap())), [&b"staged"[..], b""]);
}

#[test]
fn a_repository_that_has_lost_its_objects_still_gets_checkpoints() {
    for lost in [":staged", "HEAD^{tree}"] {
        let mut project = Project::new();
        project.write_each(&["committed", "staged"]);
        project.git("add committed");
        project.git("commit -qm one");
        project.git("add staged");
        project.write("staged", "changed");
        let id = project.git(&format!("rev-parse {lost}"));
        fs::remove_file(project.path(&format!(".git/objects/{}/{}", &id[..2], id[2..].trim()))).unwrap();
        assert_eq!(project.take_paths(), ["committed", "staged"]);
    }
}

#[test]
fn carries_on_without_git_and_notices_a_new_repository() {
    let mut project = Project::new();
    project.write(".gitignore", "*.log\n");
    project.write(".git/info/exclude", "secret");
    project.write("../rules", "private\n");
    project.git("config core.excludesFile ../rules");
    project.write_each(&["sub/a", "a.log", "tracked.log", "secret", "private"]);
    project.git("add -f tracked.log");
    let before = project.take();
    project.delete_git();
    project.write_each(&["new", "new.log"]);
    let expected = [".gitignore", "new", "sub/a", "tracked.log"];
    assert_eq!(project.take_paths(), expected);

    let environment = project.environment.at(&project.path("sub"));
    let holding = |id: &CheckpointId| Checkpoints::open_holding(&environment, &project.folders(), LIMITS, id).unwrap();
    assert!(holding(&CheckpointId("1".repeat(40))).is_none());
    project.store = holding(&before).unwrap();
    assert_eq!(project.take_paths(), expected);
    let id = project.take();
    assert_eq!(project.checkpoint(&id).repositories, []);

    project.git("init -q");
    project.git("commit -q --allow-empty -m again");
    let id = project.take();
    assert_eq!(project.checkpoint(&id).repositories[0].head, project.head_in("."));
}

#[test]
fn switched_off_it_sees_changes_and_keeps_no_content() {
    let mut project = Project::new();
    project.write_many(0);
    project.commit_and_pack();
    project.write("staged", "staged");
    project.git("add staged");
    let limits = CheckpointLimits { enabled: false, ..LIMITS };
    project.store = Checkpoints::open(&project.environment, &project.folders(), limits).unwrap().unwrap();
    let before = project.take();
    project.write("0/0", "changed");
    let after = project.take();
    assert_ne!(project.nodes(&before)["0/0"], project.nodes(&after)["0/0"]);
    let store = project.store.store().unwrap();
    assert!(project.nodes(&after).values().filter_map(|node| node.content()).all(|id| store.read(id).is_err()));
    assert!(project.packs().is_empty());
    assert_eq!(fs::metadata(&project.store.store).unwrap().mode() & 0o777, 0o700);
    drop(project.store);
    assert_eq!(contents(&project.home.path().join("data/checkpoints")).len(), 0);
}

#[test]
fn runs_git_only_when_its_answers_may_have_changed() {
    let mut project = Project::new();
    let trace = project.path("../trace");
    project.environment.env.push(("GIT_TRACE".into(), Some(trace.clone().into())));
    project.store = project.open("").unwrap();
    project.write_each(&["tracked", "sub/.gitignore", "sub/a", "b", "c", "d", "e", "f"]);
    project.write("../.gitconfig", "[include]\npath = included\n");
    project.git("add tracked");
    project.git("commit -qm one");
    project.git("add f");
    project.wait_until_settled();
    project.take();
    fs::remove_file(&trace).unwrap();
    project.write_each(&["tracked", "sub/a"]);
    project.take();
    assert!(!trace.exists(), "{}", project.read("../trace"));

    let changes: [&dyn Fn(&Project); 9] = [
        &|project| project.write("sub/.gitignore", "a\n"),
        &|project| project.write(".git/info/exclude", "b\ne/\n"),
        &|project| project.write("../git/ignore", "c\n"),
        &|project| project.write("../included", "[core]\nexcludesFile = ~/rules\n"),
        &|project| project.write("../rules", "d\n"),
        &|project| fs::remove_file(project.path("e")).map(|()| project.write("e/file", "")).unwrap(),
        &|project| drop(project.git("add -f b")),
        &|project| drop(project.git("commit -qm two")),
        &|project| drop(project.git("reset -q --soft HEAD~")),
    ];
    for (number, change) in changes.iter().enumerate() {
        let before = project.take();
        change(&project);
        project.wait_until_settled();
        let after = project.take();
        assert_ne!(after, before, "change {number}");
        assert_eq!(after, project.open("").unwrap().take(&BTreeSet::new(), &mut |_, _| {}).unwrap(), "change {number}");
    }
}

#[test]
fn uncommitted_changes_are_seen_whatever_git_is_set_to_show() {
    let project = Project::new();
    project.add_submodule("lib");
    project
        .write("../.gitconfig", "[status]\nshowUntrackedFiles = no\nbranch = true\n[diff]\nignoreSubmodules = all\n");
    project.git("config submodule.lib.ignore all");
    for name in ["new", "lib/new"] {
        assert!(matches!(Git::new(&project.environment).work_tree(), Ok(WorkTree::Clean)));
        project.write(name, "");
        assert_eq!(project.git("status --porcelain"), "");
        assert!(matches!(Git::new(&project.environment).work_tree(), Ok(WorkTree::Changed)), "{name}");
        fs::remove_file(project.path(name)).unwrap();
    }
    assert!(matches!(Git::new(&project.environment).at(project.home.path()).work_tree(), Ok(WorkTree::NotGit)));
}
