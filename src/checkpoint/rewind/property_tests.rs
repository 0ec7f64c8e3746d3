//! Random changes by the agent and by the user, followed by a rewind.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::testing::Agent;
use crate::checkpoint::Method;
use crate::checkpoint::snapshot::testing::{Project, mode};

#[derive(Debug, Clone)]
enum Reshape {
    Write(Vec<u8>, u32),
    Link(&'static str),
    Folder(u32),
    Remove,
    Stage,
}

fn reshapes() -> impl Strategy<Value = Vec<(Vec<&'static [u8]>, Reshape)>> {
    use prop::collection::vec;
    use prop::sample::select;
    // APFS refuses names that are not UTF-8.
    let odd: &[u8] = if cfg!(target_os = "linux") { b"\xff\n*" } else { b"\n*" };
    let reshape = prop_oneof![
        5 => (vec(select(&b"a\r\n\0\xff"[..]), 0..6), select(&[0o644, 0o600, 0o755, 0o444, 0o4750][..]))
            .prop_map(|(bytes, mode)| Reshape::Write(bytes, mode)),
        2 => select(&["a", "..", "missing"][..]).prop_map(Reshape::Link),
        2 => select(&[0o755, 0o700][..]).prop_map(Reshape::Folder),
        2 => Just(Reshape::Remove),
        1 => Just(Reshape::Stage),
    ];
    vec((vec(select(vec![&b"a"[..], b"a.b", b":!c d", odd]), 1..4), reshape), 0..14)
}

fn reshape(project: &Project, reshapes: Vec<(Vec<&[u8]>, Reshape)>) {
    for (names, reshape) in reshapes {
        let mut path = project.environment.folder.clone();
        for name in names {
            if !path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
                drop(fs::remove_file(&path));
                fs::create_dir(&path).unwrap();
            }
            path.push(OsStr::from_bytes(name));
        }
        drop(fs::remove_file(&path));
        if !matches!(reshape, Reshape::Folder(_)) {
            drop(fs::remove_dir_all(&path));
        }
        match reshape {
            Reshape::Write(bytes, bits) => fs::write(&path, bytes).map(|()| mode(&path, bits)).unwrap(),
            Reshape::Link(target) => symlink(target, path).unwrap(),
            Reshape::Folder(bits) => fs::create_dir_all(&path).map(|()| mode(&path, bits)).unwrap(),
            Reshape::Remove => {}
            Reshape::Stage => drop(project.git("add -A")),
        }
    }
}

/// The first three are held by checkpoints. The others are ignored, as files or with their folder.
const FILES: [&str; 6] = ["a", "b", "src/c", "d.secret", "private/e", "private/f"];
const HELD: usize = 3;

#[derive(Debug, Clone)]
enum Edit {
    /// Adds a line before the line at this place, and makes the file if there is none.
    Insert(usize, usize),
    /// A move never replaces a file.
    Move(usize, usize),
    /// Only the agent deletes, and only what a checkpoint holds.
    Delete(usize),
}

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    let file = || 0..FILES.len();
    let edit = prop_oneof![
        4 => (file(), 0..30usize).prop_map(|(file, place)| Edit::Insert(file, place)),
        2 => (file(), file()).prop_map(|(from, to)| Edit::Move(from, to)),
        1 => (0..HELD).prop_map(Edit::Delete),
    ];
    prop::collection::vec(edit, 0..4)
}

fn lines_of(project: &Project, file: &str) -> Vec<String> {
    fs::read_to_string(project.path(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn users_lines(project: &Project) -> BTreeSet<String> {
    FILES.iter().flat_map(|file| lines_of(project, file)).filter(|line| line.starts_with("user")).collect()
}

/// Each line that is added is unique, and starts with `author`.
fn edit(project: &Project, author: &str, edits: &[Edit]) {
    for (number, edit) in edits.iter().enumerate() {
        match *edit {
            Edit::Insert(file, place) => {
                let mut lines = lines_of(project, FILES[file]);
                lines.insert(place.min(lines.len()), format!("{author} {number}"));
                project.write(FILES[file], lines.join("\n") + "\n");
            }
            Edit::Move(from, to) if !project.path(FILES[to]).exists() => {
                drop(fs::rename(project.path(FILES[from]), project.path(FILES[to])));
            }
            Edit::Move(..) => {}
            Edit::Delete(file) if author.starts_with("agent") => drop(fs::remove_file(project.path(FILES[file]))),
            Edit::Delete(_) => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_changes_go_back_and_forth_exactly(first in reshapes(), second in reshapes(), exact: bool) {
        let mut agent = Agent::new();
        reshape(&agent, first);
        let state = |agent: &Agent| (agent.contents(), agent.git("ls-files --stage"));
        let old = state(&agent);
        agent.turn_with(|agent| reshape(agent, second));
        let new = state(&agent);
        prop_assert_eq!(agent.rewind_by(0, if exact { Method::Snapshot } else { Method::Reverse }), [""; 0]);
        prop_assert_eq!(state(&agent), old);
        prop_assert_eq!(agent.undo(), [""; 0]);
        prop_assert_eq!(state(&agent), new);
    }

    #[test]
    fn the_users_lines_stay_and_the_agents_go(rounds in prop::collection::vec((edits(), edits()), 1..4)) {
        let mut agent = Agent::new();
        agent.write(".gitignore", "*.secret\nprivate/\n");
        fs::create_dir(agent.path("src")).unwrap();
        for file in ["a", "d.secret", "private/e"] {
            agent.write(file, (0..20).map(|line| format!("user {file} {line}\n")).collect::<String>());
        }
        let at_start = users_lines(&agent);
        for (round, (agents, users)) in rounds.iter().enumerate() {
            agent.turn_with(|agent| edit(agent, &format!("agent {round}"), agents));
            edit(&agent, &format!("user {round}"), users);
        }
        let (users, files) = (users_lines(&agent), agent.contents());
        let left_alone = agent.rewind(0);

        let lost: Vec<_> = users.difference(&users_lines(&agent)).cloned().collect();
        prop_assert!(lost.is_empty(), "{lost:?} were lost, and {left_alone:?} left alone");
        // A line that has been moved, or that was written where no checkpoint sees it, is not known as the agent's.
        let moves = rounds.iter().flat_map(|(agents, users)| agents.iter().chain(users));
        let moved: Vec<usize> = moves.flat_map(|edit| match *edit { Edit::Move(from, to) => vec![from, to], _ => vec![] }).collect();
        for (place, file) in FILES.iter().enumerate().take(HELD) {
            if !moved.contains(&place) && !left_alone.iter().any(|line| line.starts_with(&format!("{file}:"))) {
                let lines = lines_of(&agent, file);
                prop_assert!(!lines.iter().any(|line| line.starts_with("agent")), "{file} still has {lines:?}");
            }
        }
        // What the agent deleted is back, unless the file was listed.
        if moved.is_empty() && left_alone.is_empty() {
            prop_assert!(at_start.is_subset(&users_lines(&agent)));
        }
        prop_assert_eq!(agent.undo(), [""; 0]);
        prop_assert_eq!(agent.contents(), files);
    }
}
