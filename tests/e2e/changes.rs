//! What counts as a change for `onlyIfChanges` and `stopWhenUnchanged`.

use serde_json::json;

use crate::fixtures::{echo, messages};
use crate::harness::World;

/// Runs a workflow of up to five rounds that stops when nothing changes, and returns how many rounds ran. Each round
/// runs the next of the shell lines in `changes`.
fn rounds_run(world: &World, changes: &[&str]) -> usize {
    world.write_home("changes", changes.join("\n") + "\n");
    world.write_home("round.sh", "echo >> ~/rounds; eval \"$(sed -n \"$(grep -c '' ~/rounds)p\" ~/changes)\"");
    let steps = json!([{"tree": 1}, {"cmd": 1}]);
    world.workflow(json!({"rounds": 5, "start": messages([1]), "loop": steps, "stopWhenUnchanged": true}));
    let ran = world.commands(&["sh -c 'sh ~/round.sh'"]).run(&["run", "1"]);
    assert_eq!(ran.code, 0, "{}", ran.err);
    std::fs::read_to_string(world.home.join("rounds")).unwrap().lines().count()
}

#[test]
fn a_new_file_is_a_change_even_when_git_status_hides_untracked_files() {
    let world = World::new(echo);
    world.git(&["config", "status.showUntrackedFiles", "no"]);
    let start = json!([{"cmd": 1, "onlyIfChanges": true}, {"cmd": 2}, {"cmd": 3, "onlyIfChanges": true}]);
    world.workflow(json!({"start": start})).commands(&["touch early.txt", "touch made.txt", "touch late.txt"]);
    let ran = world.run(&["run", "1"]);
    assert_eq!(ran.code, 0, "{}", ran.err);
    assert_eq!(world.git(&["status", "--porcelain", "--untracked-files"]), "?? late.txt\n?? made.txt\n");
}

#[test]
fn a_mode_an_assume_unchanged_file_and_a_new_file_in_a_submodule_each_keep_the_loop_going() {
    let changes = ["chmod +x script.sh", "echo more >> README.md", "echo new > library/new.txt"];
    for checkpoints in [true, false] {
        let world = World::new(echo);
        world
            .write_home(".config/pi-suite/settings.json", json!({"checkpoints": {"enabled": checkpoints}}).to_string());
        world.add_submodule("library");
        world.write("script.sh", "true\n");
        world.git(&["update-index", "--assume-unchanged", "README.md"]);
        assert_eq!(rounds_run(&world, &changes), 4, "checkpoints: {checkpoints}");
    }
}

#[test]
fn a_nested_repository_is_no_trouble_when_the_environment_names_the_repository() {
    let mut world = World::new(echo);
    world.write("nested/file.txt", "nested\n");
    world.git(&["-C", "nested", "init", "--quiet"]);
    let project = world.project.clone();
    world.env("GIT_DIR", project.join(".git")).env("GIT_WORK_TREE", project);
    assert_eq!(rounds_run(&world, &["echo more >> README.md"]), 2);
}
