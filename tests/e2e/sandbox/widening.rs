//! The first check says what the sandbox lacks, and the user or the project allows it.

use serde_json::json;

use super::{at_home, project, projects, report, results, run, succeeds, user};

#[test]
fn the_first_check_names_the_folder_or_the_variable_that_it_lacks_and_the_line_that_allows_it() {
    for (check, line) in [
        ("touch ~/data/new", r#""sandbox": {"write": ["~/data"]}"#),
        ("mkdir -p ~/.tool/logs", r#""sandbox": {"write": ["~/.tool"]}"#),
        ("printenv | grep -q ^MADE_UP_API", r#""sandbox": {"env": ["MADE_UP_API_KEY"]}"#),
        ("grep -qs key ~/.aws/*", r#""sandbox": {"read": ["~/.aws"]}"#),
    ] {
        for (world, _) in projects(&[]) {
            world.write_home("data/old", "");
            let ran = run(&world, &format!("sh -c '{check}'"), &[]);
            assert!(ran.code == 2 && ran.err.contains(line) && world.requests().is_empty(), "{}", ran.err);
            user(&world, "test ! -e ~/data/new -a ! -e ~/.tool");
            world.write_home(".config/pi-suite/settings.json", format!("{{{line}}}"));
            succeeds(&world.run(&["run", "--resume"]));
        }
    }
}

#[test]
fn a_first_check_that_fails_outside_too_is_not_blamed_on_the_sandbox() {
    for (world, _) in projects(&["bash touch a"]) {
        let ran = run(&world, "test -e a", &["--allow-red"]);
        assert!(ran.code == 0 && ran.err.contains("fails already"), "{}", ran.err);
    }
}

#[test]
fn one_file_of_a_key_store_can_be_allowed_and_the_others_stay_hidden() {
    for (world, _) in
        projects(&["bash cat ~/.ssh/known_hosts; cat ~/.ssh/id_ed25519 2> /dev/null | rev; echo $GITHUB_TOKEN"])
    {
        world.write_home(".ssh/known_hosts", "hosts\n");
        let allowed = json!({"sandbox": {"read": ["~/.ssh/known_hosts"], "env": ["GITHUB_TOKEN"]}});
        world.write_home(".config/pi-suite/settings.json", allowed.to_string());
        succeeds(&run(&world, "true", &[]));
        assert_eq!(results(&world)[0].trim(), "hosts\n[secret]");
    }
}

#[test]
fn what_a_project_asks_for_holds_only_once_the_user_has_agreed_to_it() {
    let world = project(&["bash echo written > ~/data/file"]);
    world.write(".pi-suite/settings.json", "\u{feff}{\"sandbox\": {\"write\": [\"~/data\",]}}\r\n");
    let ran = run(&world, "true", &[]);
    assert!(ran.code == 2 && ran.err.contains("[\"~/data\"]") && ran.err.contains("--yes"), "{}", ran.err);
    assert!(world.requests().is_empty() && !world.home.join("data").exists());

    let tui = world.enter("/plan:run PLAN.md");
    tui.wait_words("asks for a wider sandbox");
    tui.press("\r", "Succeeded");
    assert_eq!(at_home(&world, "data/file"), "written\n");
    world.write("PLAN.md", "- [ ] B\n");
    succeeds(&run(&world, "true", &[]));

    world.write("PLAN.md", "- [ ] C\n");
    world.write(".pi-suite/settings.json", json!({"sandbox": {"write": ["~"]}}).to_string());
    assert_eq!(run(&world, "true", &[]).code, 2);
    world.write(".pi-suite/settings.json", json!({"sandbox": {"write": ["data"]}}).to_string());
    assert!(run(&world, "true", &["--yes"]).err.contains("must begin with / or ~/"));
}

#[test]
fn with_no_sandbox_the_agent_has_the_users_rights_and_the_report_says_so() {
    let world = project(&["bash echo more >> ~/.bashrc"]);
    succeeds(&run(&world, "true", &["--no-sandbox"]));
    assert_eq!(at_home(&world, ".bashrc"), "mine\nmore\n");
    assert_eq!(report(&world)["sandbox"], json!({"none": "the run was started with --no-sandbox"}));
    assert!(!world.requests()[0].system().contains("You work in a sandbox"));
}

#[test]
fn where_there_can_be_none_the_form_the_start_and_the_report_say_so() {
    let mut world = project(&[]);
    world.env("PI_SUITE_NO_SANDBOX", "1");
    world.enter("/plan:run PLAN.md").wait_words("There is no sandbox");
    let ran = run(&world, "true", &[]);
    assert!(ran.err.split("Item 1").next().unwrap().contains("There is no sandbox"), "{}", ran.err);
    assert!(world.run(&["report"]).out.contains("There is no sandbox"));
}
