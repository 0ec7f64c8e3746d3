use proptest::prelude::*;
use serde_json::{Value, json};

use super::settings::IconSet;
use super::tools::{self, CREATE, READ, UPDATE};
use super::*;
use crate::pi::session::tests::{Transcript, seeded};

#[derive(Clone)]
struct Agent {
    list: Checklist,
    settings: Settings,
}

impl Agent {
    /// With subtasks and meta on. `aaa` has the subtasks `sb1` and `sb2`, and `bbb` waits for `aaa` and has `sb3`.
    fn new() -> Self {
        let settings = Settings { subtasks_enabled: true, meta_enabled: true, ..Settings::default() };
        let mut agent = Self { list: Checklist::default(), settings };
        let subtasks = json!([{"id": "sb1", "title": "One"}, {"id": "sb2", "title": "Two", "dependsOn": ["One"]}]);
        let tasks = json!([
            {"id": "bbb", "title": "Second", "dependsOn": ["aaa"], "subtasks": [{"id": "sb3", "title": "Three"}]},
            {"id": "aaa", "title": "First", "subtasks": subtasks},
            {"id": "ccc", "title": "Third", "meta": {"pr": 42, "skipped": null}},
        ]);
        agent.call(CREATE, json!({"tasks": tasks})).unwrap();
        agent
    }

    fn call(&mut self, tool: &str, input: Value) -> Result<String, ChecklistError> {
        let called = tools::call(tool, &input, &self.list, self.settings, 1)?;
        self.list = called.list;
        Ok(called.listing)
    }

    fn update(&mut self, update: Value) -> Result<String, ChecklistError> {
        self.call(UPDATE, json!({"updates": [update]}))
    }

    fn set(&mut self, id: &str, status: &str) -> Result<String, ChecklistError> {
        self.update(json!({"id": id, "status": status}))
    }

    fn task(&self, id: &str) -> &Task {
        self.list.find(id.parse().unwrap()).unwrap().1
    }
}

#[track_caller]
fn refused(result: Result<String, ChecklistError>, cause: &str) {
    assert!(result.clone().is_err_and(|why| why.to_string().contains(cause)), "{result:?}");
}

#[test]
fn ids_are_those_that_pi_checklist_makes() {
    let id = |title| TaskId::for_title(title, |_| false).unwrap().to_string();
    let titles = ["Add parser tests", "Refactor state restoration", "Update README", "Fix bug #42!", "漢字"];
    assert_eq!(titles.map(id), ["q1q", "z56", "4g6", "nho", "tfp"]);
    let mut agent = Agent::new();
    agent.call(CREATE, json!({"tasks": [{"title": "漢", "subtasks": [{"title": "x"}]}, {"title": "字"}]})).unwrap();
    let ids: Vec<String> = agent.list.all().map(|(_, task)| task.id.to_string()).collect();
    assert_eq!(ids, ["tfp".to_owned(), id("tfp x"), "pwq".to_owned()]);
}

#[test]
fn the_status_machine_allows_only_its_moves() {
    let allowed = [
        "planned>ongoing",
        "planned>done",
        "planned>cancelled",
        "ongoing>done",
        "ongoing>cancelled",
        "ongoing>planned",
        "cancelled>planned",
    ];
    let statuses = ["planned", "ongoing", "done", "cancelled"];
    for (from, to) in statuses.iter().flat_map(|from| statuses.map(|to| (*from, to))) {
        let mut agent = Agent::new();
        agent.set("ccc", from).unwrap();
        assert_eq!(
            agent.set("ccc", to).is_ok(),
            from == to || allowed.contains(&&*format!("{from}>{to}")),
            "{from}>{to}"
        );
    }
}

#[test]
fn dependencies_block_until_they_are_done() {
    let mut agent = Agent::new();
    for status in ["ongoing", "done"] {
        refused(agent.set("bbb", status), "blocked by aaa");
    }
    agent.set("aaa", "cancelled").unwrap();
    refused(agent.set("bbb", "ongoing"), "blocked by aaa");
    refused(agent.update(json!({"id": "aaa", "dependsOn": ["bbb"]})), "cycle");
    refused(agent.update(json!({"id": "ccc", "dependsOn": ["ccc"]})), "itself");
    refused(agent.update(json!({"id": "ccc", "dependsOn": ["zzz"]})), "cannot depend on \"zzz\"");
    agent.set("ccc", "ongoing").unwrap();
    refused(agent.update(json!({"id": "ccc", "dependsOn": ["aaa"]})), "Set it to planned");
    agent.call(UPDATE, json!({"updates": [{"id": "ccc", "status": "done"}, {"id": "bbb", "dependsOn": ["ccc"], "status": "ongoing"}]})).unwrap();
}

#[test]
fn subtasks_follow_their_parent() {
    let mut agent = Agent::new();
    refused(agent.set("aaa", "done"), "open subtasks: sb1, sb2");
    refused(agent.set("sb3", "ongoing"), "blocked by aaa");
    refused(agent.set("sb2", "ongoing"), "blocked by sb1");
    refused(agent.update(json!({"id": "sb1", "dependsOn": ["sb3"]})), "siblings: sb2");
    refused(agent.update(json!({"id": "aaa", "subtasks": [{"title": "3"}, {"title": "4"}]})), "at most 3 subtasks");
    refused(
        agent.update(json!({"id": "aaa", "subtasks": [{"title": "3", "status": "done"}]})),
        "A new task is planned",
    );
    agent.set("sb1", "ongoing").unwrap();
    assert_eq!(agent.task("aaa").status, Status::Ongoing);
    let subtasks = json!([{"id": "sb1", "status": "done"}, {"id": "sb2", "status": "cancelled"}]);
    agent.update(json!({"id": "aaa", "status": "done", "subtasks": subtasks})).unwrap();
    refused(agent.set("sb2", "planned"), "aaa is done");
    agent.set("bbb", "cancelled").unwrap();
    assert_eq!(agent.task("sb3").status, Status::Cancelled);
    refused(agent.set("sb3", "planned"), "bbb is cancelled");
}

#[test]
fn meta_merges_within_its_limits_and_freezes_with_its_task() {
    let mut agent = Agent::new();
    let mut meta = |meta: Value| agent.update(json!({"id": "ccc", "meta": meta}));
    assert!(
        meta(json!({"ok": true, "long": "語".repeat(200)})).unwrap().contains(r#"meta: {"pr":42,"ok":true,"long""#)
    );
    refused(meta(json!({"long": "x".repeat(201)})), "longer than 200");
    refused(meta(json!({"": 1})), "1 to 40");
    refused(meta(json!({"k".repeat(41): 1})), "1 to 40");
    refused(meta(json!({"list": [1]})), "a string, a number or a boolean");
    refused(meta((0..8).map(|n| (n.to_string(), json!(n))).collect()), "at most 10 meta keys");
    meta(json!({"pr": null, "ok": null, "long": null})).unwrap();
    assert_eq!(json!(agent.task("ccc")).get("meta"), None);
    agent.set("ccc", "done").unwrap();
    refused(agent.update(json!({"id": "ccc", "meta": {"a": 1}})), "final");
}

#[test]
fn switched_off_previews_are_refused_and_hidden_but_kept() {
    let mut agent = Agent { settings: Settings::default(), ..Agent::new() };
    refused(agent.update(json!({"id": "ccc", "meta": {"a": 1}})), "meta is switched off");
    refused(agent.call(CREATE, json!({"tasks": [{"title": "a", "subtasks": [{"title": "b"}]}]})), "switched off");
    let listing = agent.update(json!({"id": "ccc", "meta": {}, "subtasks": [], "notes": "kept"})).unwrap();
    assert!(!listing.contains("sb1") && !listing.contains("42"));
    assert_eq!((agent.task("ccc").meta.len(), agent.task("aaa").subtasks.len()), (1, 2));
}

#[test]
fn bad_calls_say_what_is_wrong() {
    let mut agent = Agent::new();
    let eight: Vec<Value> = (0..8).map(|n| json!({"title": n.to_string()})).collect();
    refused(agent.call(CREATE, json!({"mode": "append", "tasks": eight})), "at most 10 tasks, and this would make 11");
    refused(agent.call(CREATE, json!({"tasks": [{"title": 7}]})), "tasks[0].title: invalid type");
    refused(agent.call(CREATE, json!({"tasks": [{"title": " "}]})), "not empty");
    refused(agent.call(CREATE, json!({"tasks": [{"title": "a", "id": "all"}]})), "reserved");
    refused(agent.update(json!({"id": "ccc", "state": "done"})), "unknown field `state`");
    refused(agent.set("zzz", "done"), "The ids are bbb, aaa, ccc");
}

#[test]
fn the_summary_and_the_listing_count_and_filter() {
    let mut agent = Agent::new();
    assert_eq!(agent.list.summary(IconSet::Emoji), "☑️ 0/3 ▶️ 2 ⛔ 1");
    agent.call(CREATE, json!({"mode": "append", "tasks": [{"id": "ddd", "title": "\u{1b}[2JFour\nth"}, {"id": "eee", "title": "Fifth"}]})).unwrap();
    for (id, to) in [("ccc", "done"), ("ddd", "ongoing"), ("eee", "cancelled")] {
        agent.set(id, to).unwrap();
    }
    assert_eq!(agent.list.summary(IconSet::Emoji), "☑️ 1/4 ✅ 1 🔄 1 ▶️ 1 ⛔ 1 ❌ 1");
    assert_eq!(
        agent.list.by_priority().iter().map(|task| task.id.to_string()).collect::<Vec<_>>(),
        ["ddd", "aaa", "bbb", "ccc", "eee"]
    );
    assert_eq!(agent.call(READ, json!({"status": "ongoing"})).unwrap(), "Checklist: 1/4 done\n- ddd [ongoing] Four th");
    let open = agent.call(READ, json!({"includeDone": false})).unwrap();
    assert!(open.contains("bbb [planned, blocked by aaa]") && !open.contains("Third"));
}

#[test]
fn the_user_is_held_to_the_same_rules() {
    let Agent { list, settings } = Agent::new();
    let id = |id: &str| id.parse().unwrap();
    let edit = |edit| list.edit(edit, settings, 2).map(|list| list.progress());
    refused(edit(HandEdit::SetStatus(id("bbb"), Status::Done)), "blocked");
    refused(edit(HandEdit::Delete(id("aaa"))), "needed by bbb");
    refused(edit(HandEdit::Add { id: Some("sb1".into()), title: "x".into(), depends_on: vec![] }), "taken");
    assert_eq!(edit(HandEdit::Add { id: None, title: "x".into(), depends_on: vec![id("bbb")] }).unwrap(), "0/4");
    assert_eq!(edit(HandEdit::Delete(id("bbb"))).unwrap(), "0/2");
}

#[test]
fn the_last_good_snapshot_on_the_branch_wins() {
    let Agent { list, settings } = Agent::new();
    let mut pi = Transcript::default();
    let result =
        |details| json!({"message": {"role": "toolResult", "toolName": "checklist_update", "details": details}});
    pi.add("custom", json!({"customType": "pi-checklist", "data": {"v": 1, "checklist": null}}));
    pi.add("message", result(snapshot::of(&list, settings)));
    pi.add("message", result(json!({})));
    pi.add("message", result(snapshot::copy(&Checklist::default(), settings, "")));
    let restored = snapshot::restore(&pi.session());
    assert!(restored.list == list && restored.damage.is_none());
    pi.add("custom", json!({"customType": "pi-checklist", "data": {"v": 1, "checklist": {"tasks": [{"id": 7}]}}}));
    let restored = snapshot::restore(&pi.session());
    assert!(restored.list == list && restored.damage.is_some());
}

fn patch(nested: bool) -> BoxedStrategy<Value> {
    let id = || prop::sample::select(vec!["aaa", "bbb", "ccc", "ddd", "sb1", "sb2", "sb3"]);
    let status = prop::sample::select(vec!["planned", "ongoing", "done", "cancelled"]);
    let subtasks = if nested { prop::collection::vec(patch(false), 0..3).boxed() } else { Just(Vec::new()).boxed() };
    (id(), prop::option::weighted(0.7, status), prop::option::weighted(0.2, "[ab]"), prop::option::weighted(0.2, id()), prop::option::weighted(0.2, subtasks))
        .prop_map(|(id, status, title, on, subtasks)| json!({"id": id, "status": status, "title": title, "dependsOn": on, "subtasks": subtasks}))
        .boxed()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn random_calls_keep_the_invariants(calls in prop::collection::vec((0..6u8, prop::collection::vec(patch(true), 1..3)), 1..40)) {
        let mut agent = Agent::new();
        for (kind, patches) in calls {
            let before = agent.list.clone();
            let titled: Vec<Value> = patches.iter().map(|patch| json!({"title": "t", "dependsOn": patch["dependsOn"]})).collect();
            let _ = if kind == 0 { agent.call(CREATE, json!({"mode": "append", "tasks": titled})) } else { agent.call(UPDATE, json!({"updates": patches})) };
            let list = &agent.list;
            prop_assert!(list.check().is_ok() && list.tasks.len() <= 10);
            for (parent, task) in list.all() {
                let siblings = parent.map_or(&list.tasks, |parent| &parent.subtasks);
                prop_assert!(task.subtasks.len() <= parent.map_or(3, |_| 0));
                prop_assert!(task.depends_on.iter().all(|id| siblings.iter().any(|other| other.id == *id)));
                prop_assert!(task.blockers(siblings).is_empty() || !matches!(task.status, Status::Ongoing | Status::Done));
                prop_assert!(task.status.is_open() || task.subtasks.iter().all(|sub| !sub.status.is_open()));
            }
            for (_, done) in before.all().filter(|(_, task)| task.status == Status::Done) {
                prop_assert_eq!(list.find(done.id).unwrap().1, done);
            }
        }
    }
}

#[test]
fn a_change_is_not_undone_once_its_task_has_changed_again_or_is_depended_on() {
    let edit = |list: &Checklist, edit| list.edit(edit, Settings::default(), 0).unwrap();
    let add = |title: &str, depends_on| HandEdit::Add { id: None, title: title.to_owned(), depends_on };
    let empty = Checklist::default();
    let one = edit(&empty, add("A", Vec::new()));
    let id = one.tasks[0].id;
    assert_eq!(one.without_change(&empty, &one), Some(empty.clone()));
    assert_eq!(edit(&one, HandEdit::Rename(id, "B".to_owned())).without_change(&empty, &one), None);
    assert_eq!(edit(&one, add("C", vec![id])).without_change(&empty, &one), None);
}

#[test]
fn a_deleted_task_comes_back_into_no_other_list_and_into_no_full_one() {
    let with = |list: &Checklist, titles: &str| {
        let add = |title: char| HandEdit::Add { id: None, title: title.to_string(), depends_on: Vec::new() };
        titles.chars().fold(list.clone(), |list, title| list.edit(add(title), Settings::default(), 0).unwrap())
    };
    let empty = Checklist::default();
    let (one, two, other) = (with(&empty, "A"), with(&empty, "AB"), with(&empty, "XY"));
    assert_eq!(other.without_change(&two, &empty), None);
    assert_eq!(other.without_change(&two, &one), None);
    assert_eq!(with(&one, "CDEFGHIJ").without_change(&two, &one), Some(with(&two, "CDEFGHIJ")));
    assert_eq!(with(&one, "CDEFGHIJK").without_change(&two, &one), None);
}
