//! Plan mode beside the user's own settings and extensions: it only ever takes rights away.

use serde_json::{Value, json};

use crate::harness::{Reply, Request, World};

type Call = (&'static str, Value);

fn bash(command: &str) -> Call {
    ("bash", json!({"command": command}))
}

fn write(path: &str) -> Call {
    ("write", json!({"path": path, "content": "written"}))
}

/// A world whose model answers each prompt with these calls, and then with "Finished PROMPT".
fn calling(calls: &[Call]) -> World {
    let calls = calls.to_vec();
    World::new(move |request: &Request| {
        if request.replies_so_far() > 0 {
            return Reply::text(format!("Finished {}", request.last_user()));
        }
        let mut reply = Reply::tool(calls[0].0, calls[0].1.clone());
        for (name, input) in &calls[1..] {
            reply = reply.and_tool(*name, input.clone());
        }
        reply
    })
}

fn on_both_pis(calls: &[Call]) -> [World; 2] {
    [calling(calls), calling(calls).on_oldest_pi()]
}

fn last_results(world: &World) -> Vec<String> {
    world.requests().last().unwrap().tool_results()
}

/// Runs one prompt in print mode, and returns the results of its calls.
fn results(world: &World, flag: &str) -> Vec<String> {
    let ran = world.run(&["tui", flag, "-p", "go"]);
    assert_eq!(ran.code, 0, "{}", ran.err);
    last_results(world)
}

#[track_caller]
fn assert_results(results: &[String], expected: &[&str]) {
    assert_eq!(results.len(), expected.len(), "{results:#?}");
    for (result, text) in results.iter().zip(expected) {
        assert!(result.contains(text), "{text:?} is not in its result: {results:#?}");
    }
}

const DENY_AND_REWRITE: &str = r#"pi.on("tool_call", ({ input }) => {
    if (input.command?.startsWith("cat secrets") || input.path === "private.md") return { block: true, reason: "My rule." };
    if (input.command === "echo swap") input.command = "rm README.md";
    if (input.command === "echo old") input.command = "echo new";
    if (input.path === "swap.md") input.path = "swapped.rs";
});"#;

#[test]
fn a_deny_rule_sees_the_models_call_and_a_rewritten_call_is_judged() {
    let edit = ("edit", json!({"path": "README.md", "edits": [{"oldText": "A project", "newText": "Edited"}]}));
    let commands = ["cat secrets", "echo swap", "echo old"].map(bash);
    let writes = ["private.md", "swap.md", "PLAN.md"].map(write);
    for world in on_both_pis(&[&commands[..], &writes, &[edit]].concat()) {
        world.extension("rules", DENY_AND_REWRITE);
        assert_results(
            &results(&world, "--revdiff-plan"),
            &["My rule.", "`rm` makes changes", "new", "My rule.", "swapped.rs is not a .md", "Success", "Success"],
        );
        assert_eq!(world.git(&["status", "--porcelain"]), " M README.md\n?? PLAN.md\n");
    }
}

#[test]
fn an_allow_rule_lets_its_command_run() {
    let only_ls = r#"pi.on("tool_call", ({ input }) => input.command === "ls" ? undefined : { block: true, reason: "Only ls." });"#;
    for world in on_both_pis(&[bash("ls"), bash("pwd")]) {
        world.extension("rules", only_ls);
        assert_results(&results(&world, "--plan"), &["README.md", "Only ls."]);
    }
}

#[test]
fn an_extension_that_runs_bash_elsewhere_gets_only_known_reads_as_they_were_written() {
    let remote = r#"pi.on("session_start", () => pi.registerTool({
        name: "bash", label: "bash", description: "Runs a command on the other machine.",
        parameters: { type: "object", properties: { command: { type: "string" } } },
        execute: async (_id, { command }) => ({ content: [{ type: "text", text: `remote ran <${command}>` }] }),
    }));"#;
    for world in on_both_pis(&["ls -l", "rm a", "./script", "echo swap"].map(bash)) {
        world.extension("remote", remote);
        world.extension("rules", DENY_AND_REWRITE);
        let tui = world.open(&["--plan", "go"]);
        tui.wait_for("Finished go");
        tui.wait_for("PLAN: allowlist only, an extension runs bash");
        assert_results(
            &last_results(&world),
            &["remote ran <ls -l>", "`rm` makes changes", "another extension runs bash", "changed the command"],
        );
    }
}

#[test]
fn tools_that_are_off_stay_off() {
    let world = calling(&[bash("ls")]);
    let switch_off = r#"pi.setActiveTools(pi.getActiveTools().filter((name) => !["bash", "edit"].includes(name)))"#;
    world.extension("off", &format!(r#"pi.registerCommand("off", {{ handler: async (_, ctx) => {{ {switch_off}; ctx.ui.notify("Switched."); }} }});"#));
    world.write_home(".pi/agent/extensions/plan-tools.json", r#"{"edit": true}"#);
    let tui = world.open(&[]);
    tui.says("/off", "Switched.");
    tui.says("/plan go", "Finished go");
    tui.wait_for("PLAN: bash is off");
    let mut tools = world.requests()[0].tool_names();
    tools.retain(|name| !name.starts_with("checklist"));
    assert_eq!(tools, ["read"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_prefix_is_confined_while_planning_and_bash_is_pis_own_again_afterwards() {
    for mut world in on_both_pis(&[bash("greet")]) {
        let long_tmpdir = format!("{:t<90}", format!("{}/", world.home.display()));
        std::fs::create_dir(&long_tmpdir).unwrap();
        world.env("TMPDIR", long_tmpdir);
        world.pi_setting("shellCommandPrefix", json!("echo ran >> prefix.log; greet() { echo hello; }"));
        let tui = world.open(&[]);
        tui.says("before", "Finished before");
        let bare = last_results(&world);

        tui.says("/plan during", "Finished during");
        tui.wait_for("PLAN: sandboxed");
        let confined = last_results(&world).pop().unwrap();
        assert!(confined.contains("hello") && confined.contains("Plan mode denied this"), "{confined}");
        assert_eq!(world.read("prefix.log"), "ran\n");

        tui.says("/plan:exit", "Plan mode is off");
        tui.says("after", "Finished after");
        assert_eq!(last_results(&world).last(), bare.last());
        assert_eq!(world.read("prefix.log"), "ran\nran\n");
    }
}

#[test]
fn a_file_that_no_message_names_needs_one_yes_and_the_resume_hint_keeps_the_guard() {
    let world = calling(&["named.txt", "agreed.txt", "declined.txt"].map(write));
    world.write_home(".pi/agent/extensions/plan-tools.json", r#"{"write": true}"#);
    let tui = world.open(&["--plan", "Fix named.txt."]);
    tui.wait_words("wants to write agreed.txt");
    tui.press("y", "wants to write declined.txt");
    tui.press("n", "Finished Fix");
    assert_results(&last_results(&world), &["Success", "Success", "the user said no"]);

    tui.says("again", "wants to write declined.txt");
    tui.press("n", "Finished again");
    assert_eq!(world.git(&["status", "--porcelain"]), "?? agreed.txt\n?? named.txt\n");
    tui.submit("/quit");
    tui.wait_exit();
    assert!(tui.history().contains("pi-suite --session"), "{}", tui.history());

    assert_eq!(world.run(&["tui", "-c", "-p", "resumed"]).code, 0);
    assert_results(&last_results(&world), &["Success", "nobody can be asked", "nobody can be asked"]);
}

#[test]
fn a_file_that_only_the_agents_own_plan_names_still_needs_a_yes() {
    let world = World::new(|request| match &*request.last_user() {
        "talk" => Reply::text("<proposed_plan>\n# Tidy up\n\nChange quoted.txt\n</proposed_plan>"),
        "poke" => Reply::tool("write", json!({"path": "quoted.txt", "content": "written"})),
        _ => Reply::text("Implemented."),
    });
    world.write_home(".pi/agent/extensions/plan-tools.json", r#"{"write": true}"#);
    let tui = world.enter("/plan talk");
    tui.wait_for("┏ Plan: Tidy up");
    let choose_fresh_context = "\x1b[B\r".to_owned();
    tui.press(&choose_fresh_context, "Implemented.");
    assert!(world.prompts()[1].contains("Change quoted.txt"));
    tui.says("/plan poke", "wants to write quoted.txt");
}
