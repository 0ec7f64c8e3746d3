//! `--commit`: each commit has its item's changes, and nothing of the user's.

use super::{end_of, hook, project, run, statuses, subjects};

#[test]
fn the_users_staged_and_unstaged_edits_are_in_no_commit_and_stay_as_they_are() {
    let world = project(
        "- [ ] A\n  try1: sed -i s/^10$/ten/ lines; git mv old moved; ln -s lines link; chmod +x tool; mkdir d; echo n > 'd/new file'\n\
         - [ ] B\n  try1: sed -i s/^20$/twenty/ lines; echo BROKEN > b.txt; git add lines\n\
         - [ ] C\n  try1: echo agent >> mine; echo c > c.txt\n",
    );
    let numbers: String = (1..=30).map(|number| format!("{number}\n")).collect();
    world.write("lines", &numbers);
    world.write("old", "moves\n");
    world.write("tool", "");
    world.write(".gitignore", "ignored\n");
    world.commit_all();
    let staged = numbers.replacen("1\n", "staged\n", 1);
    world.write("lines", &staged);
    world.write("added", "staged too\n");
    world.git(&["add", "."]);
    world.write("lines", staged.replace("30\n", "unstaged\n"));
    world.write("mine", "untracked\n");
    world.write("ignored", "secret\n");
    world.write("PLAN.md", format!("A note of mine.\n\n{}", world.read("PLAN.md")));

    let ran = run(&world, &["--commit"]);
    assert_eq!(statuses(&ran), ["done 1", "failed 3", "done 1"]);
    assert_eq!(subjects(&world), ["A", "C"]);
    let first = world.git(&["show", "--format=", "--name-status", "HEAD~"]);
    assert_eq!(first.trim(), "M\tPLAN.md\nA\td/new file\nM\tlines\nA\tlink\nR100\told\tmoved\nM\ttool");
    assert_eq!(world.git(&["show", "HEAD:lines"]).trim(), numbers.replace("10\n", "ten\n").trim());
    assert_eq!(world.git(&["show", ":lines"]).trim(), staged.replace("10\n", "ten\n").trim());
    assert_eq!(world.read("lines"), staged.replace("10\n", "ten\n").replace("30\n", "unstaged\n"));
    assert!(world.git(&["show", "HEAD:PLAN.md"]).starts_with("- [x] A"));
    let status = world.git(&["status", "--porcelain"]);
    assert_eq!(status.trim(), "M PLAN.md\nA  added\nMM lines\n?? mine");
    assert!(end_of(&ran)["items"][2]["cautions"][0].as_str().unwrap().starts_with("mine is not in its commit"));
}

#[test]
fn an_agents_own_commit_gets_no_second_one_and_a_failing_hook_is_a_failed_check() {
    let world = project(
        "- [ ] A\n  try1: echo a > a.txt; git add a.txt; git commit -qm Own\n\
         - [ ] B\n  try1: echo ugly > b.txt\n  try2: echo fine > b.txt\n\
         - [ ] C\n  try1: echo ugly > c.txt\n",
    );
    hook(&world, "pre-commit", "if git diff --cached | grep -qx +ugly; then echo 'Too ugly.'; exit 1; fi");
    let ran = run(&world, &["--commit"]);
    assert_eq!(statuses(&ran), ["done 1", "done 2", "failed 3"]);
    assert_eq!(subjects(&world), ["Own", "B"]);
    assert!(world.prompts().iter().any(|prompt| prompt.contains("Too ugly.")));
    assert_eq!(
        (world.read("PLAN.md").matches("[x]").count(), world.git(&["status", "--porcelain"])),
        (2, String::new())
    );
}

#[test]
fn nothing_is_committed_in_the_middle_of_a_merge_and_the_first_commit_can_be_an_items() {
    let world = project("- [ ] A\n  try1: printf 'a\\r\\n' > a.txt\n");
    world.write(".git/MERGE_HEAD", world.git(&["rev-parse", "HEAD"]));
    let ran = run(&world, &["--commit"]);
    assert!(
        ran.code == 1 && ran.out.contains("in the middle of a merge") && subjects(&world).is_empty(),
        "{}",
        ran.out
    );

    std::fs::remove_file(world.project.join(".git/MERGE_HEAD")).unwrap();
    world.git(&["config", "core.autocrlf", "true"]);
    world.git(&["checkout", "--quiet", "--orphan", "fresh"]);
    assert_eq!(world.run(&["run", "--resume"]).code, 0);
    assert_eq!(world.git(&["ls-tree", "--format=%(path) %(objectsize)", "HEAD"]).trim(), "a.txt 2");
}
