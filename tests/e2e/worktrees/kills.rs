//! A merge is killed before each of its writes.

use std::process::Stdio;

use super::*;
use crate::harness::wait_until;

const COMMITTED_PLAN: &str = "- [ ] One\n\nSome\nmore\nwords.\n";

/// The worktree has ticked a committed plan that the user has edited since, and one that was never committed.
fn project() -> World {
    let world = World::new(agent);
    world.write("A.md", COMMITTED_PLAN);
    world.write("old", "old\n");
    world.commit_all();
    world.write("B.md", "- [ ] Two\n");
    world.write("A.md", format!("{COMMITTED_PLAN}Mine.\n"));
    let folder = start(&world, &["a", "@A.md", "@B.md"]);
    let work = "git show HEAD:A.md | sed '1s/ ]/x]/' > A.md; git commit -qam Tick; echo Mine. >> A.md
                echo '- [x] Two' > B.md; rm old; mkdir dir; echo new > dir/new; echo more >> README.md";
    shell(&world, &folder, work);
    world.write("staged", "staged\n");
    world.git(&["add", "staged"]);
    world
}

fn is_killed_at(world: &World, write: usize, method: &[&str]) -> bool {
    let mut merge = world.command(&[&["worktree", "merge", "a", "--yes", "--check", "true"], method].concat());
    let output = merge.env("PI_SUITE_KILL_AT_WRITE", write.to_string()).stdin(Stdio::null()).output().unwrap();
    assert!(output.status.code().is_none_or(|code| code == 0), "{}", String::from_utf8_lossy(&output.stderr));
    !output.status.success()
}

fn files(world: &World) -> String {
    ["README.md", "old", "dir/new", "A.md"].map(|name| world.read(name)).join("|")
}

#[test]
fn a_merge_that_is_killed_at_any_write_is_whole_or_absent_at_the_next_start() {
    for method in [&[][..], &["--squash"]] {
        for write in 1.. {
            let world = project();
            let before = files(&world);
            let after = "# A project\nmore\n||new\n|- [x] One\n\nSome\nmore\nwords.\nMine.\n";
            let is_killed = is_killed_at(&world, write, method);
            assert!(world.read("A.md").ends_with("Mine.\n") && world.read("B.md").contains("Two"), "write {write}");
            wait_until("the workspace to go", || workspaces(&world) == 0);

            assert_eq!(world.run(&["ls"]).code, 0);
            let has_landed = world.git(&["log", "-1", "--format=%s"]) != "More\n";
            assert_eq!(files(&world), if has_landed { after } else { &before }, "write {write}");
            assert_eq!(world.git(&["status", "--porcelain"]), " M A.md\nA  staged\n?? B.md\n", "write {write}");
            assert_eq!(world.project.join("dir").exists(), has_landed);

            assert!(!is_killed_at(&world, 0, method));
            assert_eq!((&*files(&world), &*world.read("B.md")), (after, "- [x] Two\n"), "write {write}");
            assert_eq!(world.git(&["rev-list", "--count", "main"]), if method.is_empty() { "4\n" } else { "3\n" });
            worktree(&world, "remove a", 0, &["and its branch"]);
            if !is_killed {
                assert!(write > 9, "a merge has more than {write} writes");
                break;
            }
        }
    }
}

#[test]
fn what_the_user_edits_after_such_a_kill_stays() {
    for write in 1.. {
        let world = project();
        assert!(is_killed_at(&world, write, &[]));
        if world.project.join("dir/new").exists() {
            world.write("dir/new", "mine\n");
            world.write("old", "mine too\n");
            world.run(&["ls"]);
            assert_eq!(
                world.read("README.md") + &world.read("dir/new") + &world.read("old"),
                "# A project\nmine\nmine too\n"
            );
            return;
        }
    }
}
