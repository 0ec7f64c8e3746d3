//! Pruning by age and size, with damage about and with other processes at work.

use std::collections::BTreeSet;
use std::{fs, thread};

use super::inspecting::noise;
use super::loose::id_of;
use super::pack::Pack;
use super::store::{TAKEN, taken};
use super::testing::Project;
use crate::checkpoint::CheckpointError;
use crate::diff::CheckpointId;

fn is_pruned(project: &Project, id: &CheckpointId) -> bool {
    matches!(project.store.store().unwrap().find(id), Err(CheckpointError::Pruned))
}

#[test]
fn prunes_by_size_and_age_but_never_the_newest() {
    for packed in [false, true] {
        let mut project = Project::new();
        let ids = [0, 1, 2, 3].map(|seed| {
            if packed {
                project.write_many(seed);
            }
            project.write("a", noise(seed, 800_000));
            project.take()
        });
        project.prune();
        assert!(project.store_size() < 2 << 20);
        assert!(is_pruned(&project, &ids[1]));
        assert!(project.held(&ids[2])["a"] == noise(2, 800_000));

        project.age(&ids[2]);
        project.age(&ids[3]);
        project.prune();
        assert!(project.store_size() < 1 << 20);
        assert!(is_pruned(&project, &ids[2]));
        assert!(project.held(&ids[3])["a"] == noise(3, 800_000));
    }
}

#[test]
fn a_linked_pack_counts_only_once_the_user_has_let_go_of_it() {
    for delete_git in [false, true] {
        let mut project = Project::new();
        for seed in 0..3 {
            project.write(&format!("history/{seed}"), noise(seed, 900_000));
        }
        project.commit_and_pack();
        project.git("rm -qr history");
        let files = project.write_many(1);
        project.commit_and_pack();
        let first = project.take();
        project.write("later", "");
        project.take();
        project.prune();
        assert!(matches!(&project.packs()[..], [pack] if pack.is_shared() && pack.size() > 2 << 20));

        if delete_git {
            project.delete_git();
        } else {
            project.commit_and_pack();
        }
        assert!(project.store_size() > 2 << 20);
        project.prune();
        assert!(project.store_size() < if delete_git { 150_000 } else { 30_000 });
        assert_eq!(project.held(&first), files);
        assert_eq!(project.take_paths().len(), files.len() + 1);
    }
}

#[test]
fn many_small_packs_are_merged() {
    let mut project = Project::new();
    let mut ids = Vec::new();
    for round in 0..34 {
        for n in 0..101 {
            project.write(&n.to_string(), format!("{round} {n}"));
        }
        ids.push(project.take());
    }
    project.prune();
    assert_eq!(project.packs().len(), 17);
    assert!(project.packs().iter().all(Pack::is_sound));
    for (round, id) in ids.iter().enumerate() {
        assert_eq!(project.held(id)["7"], format!("{round} 7").as_bytes());
    }
}

#[test]
fn keeps_staged_copies_and_gets_past_damaged_checkpoints() {
    let mut project = Project::new();
    project.write("a", "staged");
    project.git("add a");
    let ids = ["old", "bad record", "bad listing", "new"].map(|text| {
        project.write("a", text);
        project.take()
    });
    project.age(&ids[0]);
    fs::write(project.loose_path(project.checkpoint(&ids[2]).top), "").unwrap();
    fs::write(project.loose_path(ids[1].0.parse().unwrap()), "").unwrap();
    project.prune();
    assert!(is_pruned(&project, &ids[0]) && !project.loose_path(id_of(b"old")).exists());
    assert_eq!(project.held(&ids[3])["a"], b"new");
    assert_eq!(project.store.store().unwrap().read(id_of(b"staged")).unwrap(), b"staged");
}

#[test]
fn drops_an_abandoned_store_whose_owner_can_still_carry_on() {
    let mut project = Project::new();
    project.write("a", "old");
    project.wait_until_settled();
    let id = project.take();
    project.git("init -q ../other");
    let mut other = project.open("../other").unwrap();
    other.prune().unwrap();
    assert!(project.store.store.exists());
    project.age(&id);
    other.prune().unwrap();
    assert_eq!(fs::read_dir(other.store.parent().unwrap()).unwrap().count(), 0);

    assert_eq!(project.take(), id);
    assert_eq!(project.held(&id)["a"], b"old");
}

#[test]
fn several_users_take_and_prune_at_once() {
    let project = Project::new();
    let files = project.write_many(0);
    project.commit_and_pack();
    thread::scope(|scope| {
        for user in 0..3 {
            let project = &project;
            scope.spawn(move || {
                let mut store = project.open("").unwrap();
                store.limits.max_days = 0;
                for round in 0..15 {
                    project.write(&format!("user{user}/file"), (round % 3).to_string());
                    store.take(&BTreeSet::new(), &mut |_, _| {}).unwrap();
                    store.prune().unwrap();
                }
            });
        }
    });
    let [(_, id)] = taken(&project.store.store).unwrap()[..] else { panic!("there is not exactly one checkpoint") };
    assert_eq!(project.held(&CheckpointId(id.to_string())).len(), files.len() + 3);
}

#[test]
fn a_take_that_fails_or_is_cut_short_leaves_a_usable_store() {
    let mut project = Project::new();
    project.write("a", "old");
    let before = project.take();
    project.write("a", noise(0, 500_000));
    let marks = project.store.store.join(TAKEN);
    fs::rename(&marks, project.path("../aside")).unwrap();
    fs::write(&marks, "").unwrap();
    let error = project.store.take(&BTreeSet::new(), &mut |_, _| {}).unwrap_err();
    assert!(matches!(error, CheckpointError::Io { verb: "write", .. }), "{error}");
    fs::remove_file(&marks).unwrap();
    fs::rename(project.path("../aside"), &marks).unwrap();

    fs::create_dir_all(project.store.store.join("packs/.tmp1")).unwrap();
    for leftover in ["sweeping", ".tmp123", "repository/objects/tmp_object_git2_123", "packs/.tmp1/objects.pack"] {
        fs::write(project.store.store.join(leftover), [0; 100_000]).unwrap();
    }
    project.prune();
    assert!(project.store_size() < 50_000);
    assert_eq!(project.held(&before)["a"], b"old");
    let after = project.take();
    assert!(project.held(&after)["a"] == noise(0, 500_000));
}
