//! A project's tools in a workspace: ignored files, installs, builds and servers.

use std::fs;

use serde_json::Value;

use super::{assert_ends, end_of, projects, run, subjects, user};
use crate::fixtures::{Ran, pid_in};
use crate::harness::{World, is_running};

fn run_with(world: &World, check: &str, more: &[&str]) -> Ran {
    world.run(&[&["run", "PLAN.md", "--check", check, "--commit", "--json"], more].concat())
}

fn ignore(world: &World, patterns: &str) {
    world.write(".gitignore", patterns);
    world.commit_all();
}

#[test]
fn a_workspace_has_the_projects_path_where_doctor_says_that_it_is_mounted() {
    for world in projects("- [ ] A\n  try1: pwd -P > place\n") {
        let doctor = world.run(&["doctor"]).out;
        let line = doctor.lines().find(|line| line.contains("workspaces")).expect(&doctor);
        assert_ends(&run(&world, &[]), 0, &["done 1"]);
        assert_eq!(world.read("place").trim() == world.project.to_str().unwrap(), !line.contains("plain"), "{line}");
    }
}

#[test]
fn the_report_says_which_commit_passes_and_names_the_ignored_folders_that_changed() {
    for world in projects("- [ ] A\n  try1: touch a deps/new\n") {
        ignore(&world, "deps/\nother/\n");
        user(&world, "mkdir deps other; touch other/1; cd deps; seq 1100 | xargs touch");
        assert_ends(&run(&world, &["--commit"]), 0, &["done 1"]);
        let report = world.run(&["report"]).out;
        let commit = world.git(&["rev-parse", "--short", "HEAD"]);
        assert!(report.contains(&format!("`{}`, passes", commit.trim())), "{report}");
        assert!(report.contains("deps/") && !report.contains("other/"), "{report}");
        assert!(!world.project.join("deps/new").exists());
    }
}

#[test]
fn the_last_check_fails_if_the_work_needs_an_ignored_file_or_a_package_that_only_its_workspace_has() {
    for (needed, named) in [("local.conf", "local.conf"), ("node_modules/left-pad", "node_modules/")] {
        for world in projects(&format!("- [ ] A\n  try1: touch {needed}; echo 'cat {needed}' > main.sh\n")) {
            user(&world, "touch main.sh; mkdir node_modules; cd node_modules; seq 1100 | xargs touch");
            ignore(&world, "*.conf\nnode_modules/\n");
            let ran = run_with(&world, "sh main.sh", &[]);
            assert_ends(&ran, 1, &["done 1"]);
            let needs = end_of(&ran)["needsYou"].to_string();
            assert!(needs.contains("does not pass in a fresh workspace") && needs.contains(named), "{needs}");
            let report: Value = serde_json::from_str(&world.run(&["report", "--json"]).out).unwrap();
            assert_eq!(report["outcome"], "failed");
        }
    }
}

#[test]
fn the_last_check_follows_the_install_that_a_changed_lock_file_implies_or_the_set_up_command() {
    let plan =
        "- [ ] A\n  try1: echo left-pad > package-lock.json; npm ci; echo 'cat node_modules/left-pad' > main.sh\n";
    for set_up in [None, Some(r#"{"setup": "touch ~/.cache/set-up; npm ci"}"#)] {
        for world in projects(plan) {
            world.stand_in(
                "npm",
                "test $1 = ci && mkdir -p node_modules && touch node_modules/$(cat package-lock.json)",
            );
            user(&world, "touch main.sh package-lock.json");
            set_up.inspect(|file| world.write(".pi-suite/worktree.json", file));
            ignore(&world, "node_modules/\n");
            assert_ends(&run_with(&world, "sh main.sh", &["--yes"]), 0, &["done 1"]);
            assert_eq!(world.home.join(".cache/set-up").exists(), set_up.is_some());
            assert!(!world.project.join("node_modules").exists());
        }
    }
}

#[test]
fn a_project_that_python_finds_by_its_path_is_checked_with_the_items_code() {
    for options in [&[][..], &["--worktree", "a"]] {
        for world in projects("- [ ] A\n  try1: echo 'price = (' > src/shop.py\n") {
            world.write("pyproject.toml", "");
            world.write("src/shop.py", "price = 1\n");
            ignore(&world, ".venv/\n__pycache__/\n");
            // This is what `pip install -e` leaves.
            let install = r#"for env in .venv ../env; do python3 -m venv --without-pip $env
                             echo "$PWD/src" > "$(echo $env/lib/*/site-packages)/shop.pth"; done"#;
            user(&world, install);
            for env in [".venv", "../env"] {
                let python = fs::canonicalize(world.project.join(env)).unwrap().join("bin/python3");
                let ran = run_with(&world, &format!("{} -c 'import shop'", python.display()), options);
                assert_ends(&ran, 1, &["failed 3"]);
                assert!(world.prompts().pop().unwrap().contains("SyntaxError") && !ran.out.contains("fails already"));
            }
            assert_eq!(world.git(&["log", "--branches", "--format=%s"]), "More\nMore\nStart\n");
        }
    }
}

#[test]
fn what_the_user_has_built_from_an_uncommitted_edit_is_built_again() {
    let build = "test target/program -nt source || cp source target/program; grep -x committed target/program";
    for world in projects("- [ ] A\n  try1: touch a\n") {
        user(&world, "echo committed > source; touch -d 2020-01-01 source");
        ignore(&world, "target/\n");
        user(&world, "echo mine > source; touch -d 2021-01-01 source; mkdir target; cp source target/program");
        user(&world, "cd target; seq 1100 | xargs touch");
        assert_ends(&run_with(&world, &format!("sh -c '{build}'"), &[]), 0, &["done 1"]);
        assert_eq!(world.read("target/program"), "mine\n");
    }
}

#[test]
fn a_server_that_the_agent_or_the_check_leaves_running_ends_with_its_item() {
    // The lock stands for the port.
    let serve =
        "exec 9> ~/.cache/port; flock -n 9 || exit 1; setsid sleep 600 > /dev/null 2>&1 & echo $! > ~/.cache/server";
    for world in projects("- [ ] A\n  try1: sh ~/serve && touch a\n- [ ] B\n  try1: sh ~/serve && touch b\n") {
        world.write_home("serve", serve);
        let check = format!("sh {}", world.home.join("serve").display());
        assert_ends(&run_with(&world, &check, &[]), 0, &["done 1", "done 1"]);
        user(&world, "test -e a -a -e b; flock -n ~/.cache/port true");
        assert!(subjects(&world).len() == 2 && !is_running(pid_in(&world, "../home/.cache/server")));
    }
}

#[test]
fn the_check_gets_back_the_ignored_files_that_the_agent_has_cleaned_away() {
    for world in projects("- [ ] A\n  try1: git clean -fdx; touch a\n") {
        ignore(&world, ".env\nfew/\nmany/\n");
        user(&world, "echo KEY=1 > .env; mkdir few many; touch few/1; cd many; seq 1100 | xargs touch");
        let ran = run_with(&world, "cat .env few/1 many/1100", &[]);
        assert_ends(&ran, 0, &["done 1"]);
        assert!(!end_of(&ran)["changedIgnored"].to_string().contains(".env"));
    }
}

#[test]
fn a_check_whose_program_is_untracked_fails_the_run_before_any_item_with_the_cause() {
    for world in projects("- [ ] A\n") {
        user(&world, "echo '#!/bin/sh' > check; chmod +x check");
        let ran = run_with(&world, "./check", &[]);
        assert!(ran.code == 2 && ran.out.contains("./check, which is neither committed nor ignored"), "{}", ran.out);
        assert!(world.requests().is_empty());
        world.commit_all();
        assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"]);
    }
}
