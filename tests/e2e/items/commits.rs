//! `--commit`: each commit is exactly what was checked, and has nothing of the user's.

use serde_json::json;

use super::{
    CHECK, WAIT, agent, assert_ends, changed_in, end_of, hook, meanwhile, project, projects, run, status, statuses,
    subjects, user,
};
use crate::fixtures::both_kinds;
use crate::harness::{Reply, World};

#[test]
fn the_users_staged_and_unstaged_edits_are_in_no_commit_and_stay_as_they_are() {
    let world = project(
        "- [ ] A\n  try1: sed -i s/^10$/ten/ lines; git mv old moved; ln -s lines link; chmod +x tool; mkdir d; echo n > 'd/new file'\n\
         - [ ] B\n  try1: sed -i s/^20$/twenty/ lines; echo BROKEN > b.txt; git add lines\n\
         - [ ] C\n  try1: echo c > c.txt\n",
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
}

#[test]
fn the_first_commit_of_a_branch_can_be_an_items() {
    for world in projects("- [ ] A\n  try1: printf 'a\\r\\n' > a.txt\n- [ ] B\n  try1: touch b\n") {
        user(&world, "git config core.autocrlf true; git checkout -q --orphan fresh; git rm -qr --cached .");
        assert_ends(&run(&world, &["--commit"]), 0, &["done 1", "done 1"]);
        assert_eq!(world.git(&["ls-tree", "--format=%(path) %(objectsize)", "HEAD"]), "a.txt 2\nb 0\n");
        assert_eq!(subjects(&world), ["A", "B"]);
    }
}

#[test]
fn work_that_needs_an_untracked_file_of_the_users_does_not_pass() {
    for world in projects("- [ ] A\n  try1: echo '. ./helper' > main.sh\n") {
        user(&world, "touch main.sh; git add .; git commit -qm More; touch helper");
        let ran = world.run(&["run", "PLAN.md", "--check", "sh main.sh", "--commit", "--json"]);
        assert_ends(&ran, 1, &["failed 3"]);
        assert!(subjects(&world).is_empty());
    }
}

#[test]
fn a_commit_has_the_checks_lock_file_a_file_that_git_was_told_to_forget_a_submodules_commit_and_a_large_file() {
    let plan = "- [ ] Lock\n  try1: echo 2 > needs\n- [ ] Forget\n  try1: git rm -q --cached README.md; echo kept > README.md\n\
                - [ ] Bump\n  try1: cd inner; touch new; git add .; git commit -qm Inner\n\
                - [ ] Large\n  try1: head -c 30000000 /dev/zero > large\n";
    for world in projects(plan) {
        user(&world, "echo 1 > needs; cp needs Cargo.lock");
        world.add_submodule("inner");
        let check = "sh -c 'cp needs Cargo.lock; touch check.log'";
        assert_ends(&world.run(&["run", "PLAN.md", "--check", check, "--commit", "--json"]), 0, &["done 1"; 4]);
        let changes = ["HEAD~3", "HEAD~2", "HEAD~", "HEAD"].map(|commit| changed_in(&world, commit));
        assert_eq!(
            changes,
            ["M Cargo.lock, M PLAN.md, M needs", "M PLAN.md, M README.md", "M PLAN.md, M inner", "M PLAN.md, A large"]
        );
        assert_eq!(world.git(&["cat-file", "-s", "HEAD:large"]), "30000000\n");
        user(&world, "git submodule -q update; test -e inner/new");
        assert_eq!(status(&world), "");
    }
}

#[test]
fn an_item_whose_commit_a_hook_refuses_is_not_done_although_the_user_commits_meanwhile() {
    let plan = format!(
        "- [ ] A\n  try1: echo ugly > a.txt\n  try2: echo fine > a.txt\n- [ ] B\n  try1: echo ugly > b.txt; {WAIT}\n"
    );
    for world in projects(&plan) {
        hook(&world, "pre-commit", "if git diff --cached | grep -qx +ugly; then echo 'Too ugly.'; exit 1; fi");
        let ran = meanwhile(&world, &["--commit"], "touch mine; git add mine; git commit -qm Mine");
        assert_ends(&ran, 1, &["done 2", "failed 3"]);
        assert!(end_of(&ran)["items"][1]["commit"].is_null());
        assert_eq!(subjects(&world), ["A", "Mine"]);
        assert!(world.prompts().iter().any(|prompt| prompt.contains("Too ugly.")));
        assert_eq!((world.read("PLAN.md").matches("[x]").count(), status(&world)), (1, String::new()));
    }
}

#[test]
fn what_a_hook_formats_and_adds_is_only_the_items_and_is_checked() {
    let plan = "- [ ] A\n  try1: sed -i s/^9$/nine/ lines.txt\n- [ ] B\n  try1: echo broken > b.txt\n";
    for world in projects(plan) {
        user(&world, "seq 9 > lines.txt; git add .; git commit -qm More; sed -i s/^1$/mine/ lines.txt");
        hook(&world, "pre-commit", r"sed -i 's/.*/\U&/' *.txt; git add *.txt");
        hook(&world, "commit-msg", "printf '\\nTicket: 7\\n' >> \"$1\"");
        hook(&world, "post-commit", "git log -1 --format=%s >> ~/.cache/committed");
        assert_ends(&run(&world, &["--commit"]), 1, &["done 1", "failed 3"]);
        let middle = "\n2\n3\n4\n5\n6\n7\n8\nNINE\n";
        assert_eq!(world.git(&["show", "HEAD:lines.txt"]), format!("1{middle}"));
        assert_eq!(world.read("lines.txt"), format!("mine{middle}"));
        assert_eq!(world.git(&["log", "-1", "--format=%B"]).matches("Ticket: 7").count(), 1);
        assert_eq!(world.read("../home/.cache/committed"), "A\n");
    }
}

#[test]
fn a_commit_has_the_users_identity_and_signature() {
    for world in projects("- [ ] A\n  try1: git config user.name Agent; git config commit.gpgSign false; touch a\n") {
        let signature = "-----BEGIN PGP SIGNATURE-----\\nsigned\\n-----END PGP SIGNATURE-----\\n";
        world.stand_in(
            "gpg",
            &format!("cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '{signature}'"),
        );
        world.git(&["config", "commit.gpgSign", "true"]);
        assert_ends(&run(&world, &["--commit"]), 0, &["done 1"]);
        let commit = world.git(&["cat-file", "commit", "HEAD"]);
        assert!(commit.contains("author Tester <") && commit.contains("gpgsig -----BEGIN"), "{commit}");
    }
}

#[test]
fn a_review_that_stages_everything_leaves_the_users_index_and_its_fixes_are_one_checked_commit() {
    for (option, expected) in [("--review-each", &["A"][..]), ("--review", &["A", "Review the whole plan"])] {
        for world in both_kinds(|| {
            World::new(|request| match (request.last_user().as_str(), request.replies_so_far()) {
                ("one", 0) => Reply::tool("bash", json!({"command": "echo fixed > a.txt"})),
                ("one", _) => Reply::text("Reviewed."),
                _ => agent(request),
            })
        }) {
            world.write("PLAN.md", "- [ ] A\n  try1: echo a > a.txt\n");
            world.commit_all();
            world
                .workflow(json!({"rounds": 1, "loop": [{"tree": 2}, {"msg": 1}, {"cmd": 1}]}))
                .commands(&["git add ."]);
            user(&world, "echo mine >> README.md; touch draft");
            let check = CHECK.replace("echo ran", "cat a.txt");
            let ran = world.run(&["run", "PLAN.md", "--check", &check, "--commit", option, "1"]);
            assert_eq!(
                (ran.code, subjects(&world)),
                (0, expected.iter().map(ToString::to_string).collect()),
                "{}",
                ran.err
            );
            assert_eq!([world.git(&["show", "HEAD:a.txt"]), status(&world)], ["fixed\n", " M README.md\n?? draft\n"]);
            assert_eq!(world.read("../home/.cache/checks"), "a\nfixed\nfixed\n");
        }
    }
}

#[test]
fn a_commit_is_what_git_add_would_have_made_whatever_the_repositorys_settings() {
    // Like Git LFS, this filter keeps the content in the git folder, and commits a pointer to it.
    let filter = r#"git config filter.big.clean 'd=$(git rev-parse --git-common-dir)/big; mkdir -p $d; cat > $d/one; echo pointer'
                    git config filter.big.smudge 'cat > /dev/null; cat $(git rev-parse --git-common-dir)/big/one'
                    echo 'new filter=big' > .gitattributes"#;
    let work = "test -e inside/kept && echo new > new && echo more >> inside/kept && chmod +x new inside/kept";
    for (init, setting) in [
        ("", filter),
        ("", "git add .; git commit -qm Full; git sparse-checkout set inside"),
        ("", "git add .; git commit -qm Full; git sparse-checkout set --sparse-index inside"),
        ("--object-format=sha256", "true"),
        ("", "git config core.fileMode false"),
    ] {
        for world in projects(&format!("- [ ] A\n  try1: {work}\n")) {
            user(
                &world,
                &format!("rm -rf .git; git init -qb main {init}; mkdir inside outside; touch inside/kept outside/kept"),
            );
            user(&world, &format!("{setting}; git add .; git commit -q --allow-empty -m More; cp -a . ../by-hand"));
            assert_ends(&run(&world, &["--commit"]), 0, &["done 1"]);
            user(&world, &format!("cp PLAN.md ../by-hand; cd ../by-hand; {work}; git add ."));
            assert_eq!(
                world.git(&["rev-parse", "HEAD^{tree}"]),
                world.git(&["-C", "../by-hand", "write-tree"]),
                "{setting}"
            );
            assert_eq!([world.read("new"), status(&world)], ["new\n", ""], "{setting}");
            assert_eq!(world.project.join("outside").exists(), !setting.contains("sparse"));
        }
    }
}
