//! Whatever the agent does with git stays in its workspace. Only its files count.

use super::{assert_ends, changed_in, end_of, projects, run, status, subjects, user};
use crate::fixtures::workspaces;

#[test]
fn no_git_command_of_the_agents_reaches_the_users_uncommitted_work() {
    let commands = ["reset --hard", "clean -fdx", "stash -u", "checkout -- ."];
    let item = |(number, command)| {
        format!("- [ ] {number}\n  try1: test -e .env -a -e deps/1 && {{ git {command}; touch {number}; }}\n")
    };
    let plan: String = (1..).zip(commands).map(item).collect();
    for options in [&["--commit"][..], &[]] {
        for world in projects(&plan) {
            user(
                &world,
                "printf '.env\ndeps/\n' > .gitignore; git add .; git commit -qm More; mkdir deps; cd deps; seq 1100 | xargs touch",
            );
            user(
                &world,
                "echo KEY=1 > .env; echo mine >> README.md; echo draft > draft; echo s > staged; git add staged",
            );
            assert_ends(&run(&world, options), 0, &["done 1"; 4]);
            let mine = [".env", "README.md", "draft", "staged"].map(|file| world.read(file));
            assert_eq!(mine, ["KEY=1\n", "# A project\nmine\n", "draft\n", "s\n"]);
            user(
                &world,
                "test -e 1 -a -e 2 -a -e 3 -a -e 4 -a $(ls deps | wc -l) = 1100; test -z \"$(git stash list)\"",
            );
            assert!(status(&world).contains("A  staged"));
            assert_eq!(workspaces(&world), 0);
        }
    }
}

#[test]
fn every_item_lands_on_the_runs_branch_wherever_the_agent_takes_head() {
    let plan = "- [ ] A\n  try1: git switch -c other; touch a\n- [ ] B\n  try1: git checkout --detach; touch b; git tag t\n\
                - [ ] C\n  try1: git branch --show-current > c; rm -rf .git\n- [ ] D\n  try1: git log -1 --format=%s > d\n";
    for world in projects(plan) {
        assert_ends(&run(&world, &["--commit"]), 0, &["done 1"; 4]);
        assert_eq!(subjects(&world), ["A", "B", "C", "D"]);
        assert_eq!(
            [world.git(&["branch"]), world.git(&["tag"]), world.read("c"), world.read("d")],
            ["* main\n", "", "main\n", "C\n"]
        );
    }
}

#[test]
fn the_agents_own_commits_become_one_that_passes_or_leave_no_trace() {
    let commits = "git add .; git commit -qm Own";
    let plan = format!(
        "- [ ] A\n  try1: echo BROKEN > a.txt; {commits}\n  try2: echo mended > a.txt\n\
         - [ ] B\n  try1: echo BROKEN > b.txt; {commits}\n  stuck: No.\n"
    );
    for world in projects(&plan) {
        assert_ends(&run(&world, &["--commit"]), 1, &["done 2", "blocked 1"]);
        assert_eq!((subjects(&world), changed_in(&world, "HEAD")), (vec!["A".into()], "M PLAN.md, A a.txt".into()));
        assert_eq!([world.git(&["show", "HEAD:a.txt"]), status(&world)], ["mended\n", ""]);
        assert!(!world.git(&["log", "--all", "--reflog", "--format=%s"]).contains("Own"));
    }
}

#[test]
fn a_file_with_the_bytes_of_an_ignored_one_is_never_committed() {
    let plan = "- [ ] A\n  try1: cp .env config.json\n  try2: echo KEY= > config.json\n\
                - [ ] B\n  try1: mv .env moved\n- [ ] C\n  try1: test -e .env && touch c\n\
                - [ ] D\n  try1: echo > .gitignore; git add -f .env\n";
    for world in projects(plan) {
        user(&world, "echo .env > .gitignore; git add .; git commit -qm More; echo KEY=hunter2 > .env");
        let ran = run(&world, &["--commit"]);
        assert_ends(&ran, 1, &["done 2", "failed 3", "done 1", "failed 3"]);
        let told = "config.json has the content of the ignored file .env";
        assert!(world.prompts().iter().any(|prompt| prompt.contains(told)));
        assert!(end_of(&ran)["items"][1]["reason"].as_str().unwrap().starts_with("moved has the content"));
        user(&world, "test -e c; ! git cat-file --batch-all-objects --batch | grep -a hunter2");
        assert_eq!(world.read(".env"), "KEY=hunter2\n");
    }
}
