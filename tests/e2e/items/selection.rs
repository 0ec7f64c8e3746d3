//! Which items the agent gets: not those for a person, and not those that the user leaves out.

use super::{assert_ends, end_of, project, run, tries};

const PLAN: &str = "Check: `true`\n\n- [ ] A\n- [ ] Check it in the browser\n- [ ] C, after item 1\n- [ ] Run `npm publish`\n- [ ] E\n";

#[test]
fn items_for_a_person_are_shown_beforehand_and_left_to_them_unless_they_say_otherwise() {
    let world = project(PLAN);
    let dry = world.run(&["run", "PLAN.md", "--dry-run"]).out;
    assert!(dry.contains("browser [for a person] [left out]") && dry.contains("3 items to do, 2 left out"), "{dry}");
    let ran = run(&world, &[]);
    assert_ends(&ran, 0, &["done 1", "for a person 0", "done 1", "for a person 0", "done 1"]);
    assert!(end_of(&ran)["needsYou"].to_string().contains("Item 2 (Check it in the browser) is for a person"));
    assert_eq!(world.read("PLAN.md").matches("[ ]").count(), 2);

    let tui = world.open(&["-c"]);
    tui.says("/plan:retry 2 Use the headless one.", "4 done");
    assert!(world.requests().last().unwrap().last_user().contains("</item>\n\nThe user says: Use the headless one."));
    drop(tui);
    assert_ends(&run(&world, &["--only", "4"]), 0, &["done 1"]);
    assert!(!world.read("PLAN.md").contains("[ ]"));
}

#[test]
fn an_item_that_needs_a_persons_waits_for_their_tick() {
    let world = project("- [ ] Get a key (manual)\n- [ ] Use it, after item 1\n");
    assert_ends(&run(&world, &[]), 1, &["for a person 0", "not begun 0"]);
    world.write("PLAN.md", world.read("PLAN.md").replacen("[ ]", "[x]", 1));
    assert_ends(&world.run(&["run", "--resume", "--json"]), 0, &["done 1"]);
}

#[test]
fn only_does_the_items_that_it_names_and_refuses_to_leave_out_what_they_need() {
    let world = project(PLAN);
    for (only, cause) in
        [("3-5", "Item 3 cannot be done without item 1"), ("6", "has no item 6"), ("3-1", "range"), ("x", "range")]
    {
        let ran = run(&world, &["--only", only]);
        assert!(ran.code == 2 && ran.err.contains(cause), "{only}: {}", ran.err);
    }
    let ran = run(&world, &["--only", "1, 3-3"]);
    assert_ends(&ran, 0, &["done 1", "done 1"]);
    assert_eq!(tries(&world), ["- [ ] A", "- [ ] C, after item 1"]);
    assert!(end_of(&ran)["totals"][0].as_str().unwrap().contains("3 more left out"));
}

#[test]
fn the_form_takes_a_json_plan_shows_its_warnings_and_lets_the_user_leave_items_out() {
    let world = project("unused");
    world.write(
        "prd.json",
        r#"{"userStories": [{"title": "A", "passes": false}, {"title": "B", "passes": false, "dependsOn": ["Z"]},
            {"title": "Deploy to production", "passes": false}]}"#,
    );
    let tui = world.enter("/plan:run prd.json");
    tui.wait_words("Line 1: the dependency “Z” names no item");
    tui.wait_words("[ ] 3 Deploy to production [for a person]");
    tui.press("\x1b[Z ", "1 item to do");
    tui.press("\r", "1 item: 1 done");
    assert_eq!((tries(&world), world.read("prd.json").matches("true").count()), (vec!["title: B".to_owned()], 1));
}
