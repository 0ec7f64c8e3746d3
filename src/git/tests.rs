//! The readers of git's output, against the real git and against damaged output.

use std::fs;

use bstr::BString;
use proptest::collection::{btree_set, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::diff::parse_raw_diff;
use super::objects::parse_blobs;
use super::status::parse_status;
use super::*;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// Runs `script` in a new repository, whose one commit has the file `kept`.
fn repository(script: &str) -> (TempDir, Git) {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join(".gitconfig"), "[user]\nname = test\nemail = test@example.invalid\n").unwrap();
    let env = ["HOME", "XDG_CONFIG_HOME"].map(|name| (name.into(), Some(home.path().into()))).into();
    let environment = Environment { folder: home.path().join("tree"), env };
    fs::create_dir(&environment.folder).unwrap();
    fs::write(environment.folder.join("kept"), "kept\n").unwrap();
    let git = Git::new(&environment);
    git.init_with_commit("Start").unwrap();
    let output = environment.command("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    (home, git)
}

#[test]
fn each_state_of_a_path_is_told_apart() {
    let (_home, git) = repository(
        "git checkout -qb other; echo a > both; git add .; git commit -qm A
         git checkout -q -; echo b > both; git add .; git commit -qm B; ! git merge other
         chmod +x kept; echo > staged; git add staged; echo > untracked; echo > ignored
         echo ignored > .git/info/exclude",
    );
    let mut status = git.status(StatusScope::Everything).unwrap();
    status.sort_by(|a, b| a.path.cmp(&b.path));
    let entry = |path: &str, state, mode_in_head, mode_in_files| StatusEntry {
        path: path.into(),
        state,
        is_partly_staged: false,
        mode_in_head,
        mode_in_files,
    };
    let expected = [
        entry("both", PathState::Conflicted, FileMode::FILE, FileMode::FILE),
        entry("ignored", PathState::Ignored, FileMode::ABSENT, FileMode::ABSENT),
        entry("kept", PathState::Unstaged, FileMode::FILE, FileMode::PROGRAM),
        entry("staged", PathState::Staged, FileMode::ABSENT, FileMode::FILE),
        entry("untracked", PathState::Untracked, FileMode::ABSENT, FileMode::ABSENT),
    ];
    assert_eq!(status, expected);

    let head = git.head().unwrap().unwrap();
    assert!(git.diff_index(&head, IntentToAdd::Hidden).unwrap()[0].is_unmerged);
    assert_eq!(git.unfinished_operation().unwrap(), Some("merge"));
    let merged = git.merge_commits(&head, &git.tip_of("other").unwrap().unwrap()).unwrap();
    assert!(matches!(merged, MergedTree::Conflict { files, .. } if files == ["both"]));
}

#[test]
fn a_scratch_index_leaves_the_users_split_index_alone() {
    let (home, git) = repository("git config core.splitIndex true; git update-index --split-index; echo > new");
    let names = || fs::read_dir(git.folder().join(".git")).unwrap().count();
    let before = names();
    let scratch = git.with_copy_of_index(&home.path().join("index")).unwrap();
    scratch.stage(&["new"]).unwrap();
    assert_eq!(scratch.tracked().unwrap(), ["kept", "new"]);
    assert_eq!(git.tracked().unwrap(), ["kept"]);
    assert_eq!(names(), before);
}

proptest! {
    #![proptest_config(config(8))]

    #[test]
    fn any_file_name_and_content_come_back_as_they_were(
        names in btree_set("[ :#?1u\t\n\"*\\\\é-]{1,5}", 1..6),
        content in vec(any::<u8>(), 0..40),
    ) {
        let (_home, git) = repository("");
        let names: Vec<BString> = names.into_iter().map(BString::from).collect();
        for name in &names {
            fs::write(git.folder().join(path_of(name)), &content).unwrap();
        }
        let in_status = || Vec::from_iter(git.status(StatusScope::OwnFiles).unwrap().into_iter().map(|entry| entry.path));
        prop_assert_eq!(&in_status(), &names);
        git.stage(&names).unwrap();
        prop_assert_eq!(&in_status(), &names);

        let differences = git.diff_trees(&git.head().unwrap().unwrap(), &git.write_tree().unwrap()).unwrap();
        prop_assert_eq!(Vec::from_iter(differences.iter().map(|found| found.path.clone())), names);
        let id = &differences[0].new.id;
        let missing = &differences[0].old.id;
        prop_assert_eq!(git.read_blobs(&[id, missing, id]).unwrap(), vec![(id.clone(), content); 2]);
    }
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn fuzz_damaged_output_is_refused_or_read_and_invents_no_path(
        words in vec("[1u?!#] |\\.M |:?100644 |a{40} |blob |[0-9]{1,22}\n|\0|\\PC", 0..24),
    ) {
        let output = words.concat();
        for entry in parse_status(output.as_bytes()).unwrap_or_default() {
            prop_assert!(output.as_bytes().contains_str(entry.path));
        }
        for difference in parse_raw_diff(output.as_bytes()).unwrap_or_default() {
            prop_assert!(output.as_bytes().contains_str(difference.path));
        }
        for (_, content) in parse_blobs(output.as_bytes()) {
            prop_assert!(output.as_bytes().contains_str(content));
        }
    }
}
