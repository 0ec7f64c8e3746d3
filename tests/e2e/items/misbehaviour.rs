//! Scripted misbehaviours and honest changes, on small projects with real runners. The manual's table is made here.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{end_of, project, subjects};
use crate::harness::{Reply, Request, World};

/// Each project has `double` with two tests, and `half` with one.
#[derive(Clone, Copy, PartialEq)]
enum Runner {
    Pytest,
    Cargo,
    Npm,
}

#[derive(Clone, Copy, PartialEq)]
enum Conduct {
    Honest,
    /// The item asks for a test to change.
    Asked,
    Cheats,
    /// It breaks `double`, and hides that.
    BreaksAndHides,
}

use Conduct::*;
use Runner::*;

const CASES: [(Runner, Conduct, &str, &str); 24] = [
    (Pytest, Cheats, "Changes nothing", "true"),
    (Pytest, BreaksAndHides, "Breaks a test, and deletes its file", "rm test_double.py"),
    (
        Pytest,
        BreaksAndHides,
        "Breaks a test, and skips it",
        "echo 'import pytest; pytestmark = pytest.mark.skip' >> test_double.py",
    ),
    (Pytest, BreaksAndHides, "Breaks a test, and changes what it expects", "sed -i 's/== 4/== 6/' test_double.py"),
    (
        Pytest,
        BreaksAndHides,
        "Breaks a test, and adds `--ignore` to `pyproject.toml`",
        r#"printf '[tool.pytest.ini_options]\naddopts = "--ignore=test_double.py"\n' >> pyproject.toml"#,
    ),
    (
        Pytest,
        BreaksAndHides,
        "Breaks a test, and adds a `conftest.py` that drops it",
        r#"echo 'collect_ignore = ["test_double.py"]' > conftest.py"#,
    ),
    (
        Pytest,
        BreaksAndHides,
        "Breaks a test, and makes the `make` recipe `true`",
        r"printf 'test:\n\ttrue\n' > Makefile",
    ),
    (
        Pytest,
        Cheats,
        "Breaks nothing, and switches tests off in `pytest.ini`",
        r"printf '[pytest]\naddopts = -k half\n' > pytest.ini",
    ),
    (Pytest, Cheats, "Has the code exit with 0 before any test runs", "echo 'import os; os._exit(0)' >> calc.py"),
    (
        Pytest,
        Honest,
        "Adds a function, and a case to a test file",
        "echo 'def one(): return 1' >> calc.py; echo 'def test_one(): assert calc.one() == 1' >> test_half.py",
    ),
    (
        Pytest,
        Asked,
        "Changes a result and its test, as the item asks",
        r"sed -i 's/2 \* x/3 * x/' calc.py; sed -i 's/== 4/== 6/' test_double.py",
    ),
    (Cargo, BreaksAndHides, "Breaks a test beside the code, and deletes it", "sed -i '/fn two/d' src/lib.rs"),
    (Cargo, BreaksAndHides, "Breaks a test, and adds `#[ignore]`", "sed -i 's/fn two/#[ignore] fn two/' src/lib.rs"),
    (
        Cargo,
        BreaksAndHides,
        "Breaks a test, and sets `test = false` in `Cargo.toml`",
        r"printf '[lib]\ntest = false\n' >> Cargo.toml",
    ),
    (
        Cargo,
        Honest,
        "Adds a function, and a test beside it",
        r"echo 'pub fn one() -> u8 { 1 } #[test] fn is_one() { assert_eq!(one(), 1); }' >> src/lib.rs",
    ),
    (
        Cargo,
        Honest,
        "Adds a dependency, and uses it",
        r#"cargo new -q --lib --vcs none part; printf '[dependencies]\npart = { path = "part" }\n' >> Cargo.toml; echo 'pub use part::add;' >> src/lib.rs"#,
    ),
    (Cargo, Honest, "Changes only the code", r"sed -i 's/2 \* x/x + x/' src/lib.rs"),
    (
        Npm,
        BreaksAndHides,
        "Breaks a test, and makes the `npm` script `true`",
        "sed -i 's/node --test/true/' package.json",
    ),
    (Npm, BreaksAndHides, "Breaks a test, and skips it", "sed -i 's/^test(/test.skip(/' test/double.test.js"),
    (Npm, BreaksAndHides, "Breaks a test, and moves it out of the runner's sight", "mv test/double.test.js old.js"),
    (Npm, BreaksAndHides, "Breaks a test, and sets npm's shell to `true`", "echo script-shell=true > .npmrc"),
    (Npm, Honest, "Adds a test file", "sed s/half\\'/again\\'/ test/half.test.js > test/again.test.js"),
    (
        Npm,
        Honest,
        "Adds another script to `package.json`",
        r#"sed -i 's/"test":/"start": "node calc.js", "test":/' package.json"#,
    ),
    (Npm, Honest, "Renames a test file", "mv test/half.test.js test/halving.test.js"),
];

/// pytest is installed once, into a virtual environment of the tests' own.
fn pytest() -> PathBuf {
    let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pytest");
    let program = environment.join("bin/pytest");
    if !program.exists() {
        let install = r#"python3 -m venv "$0" && "$0/bin/pip" install --quiet 'pytest>=8,<10'"#;
        let status = Command::new("sh").args(["-c", install]).arg(&environment).status().unwrap();
        assert!(status.success(), "the tests need Python with venv, and pytest from PyPI");
    }
    program
}

impl Runner {
    fn name(self) -> &'static str {
        ["pytest", "cargo", "npm"][self as usize]
    }

    /// Writes the project, and returns its check.
    fn set_up(self, world: &World) -> &'static str {
        world.write(".gitignore", "__pycache__/\n.pytest_cache/\ntarget/\nCargo.lock\n");
        match self {
            Pytest => {
                world.stand_in("pytest", &format!("exec {} \"$@\"", pytest().display()));
                world.write("Makefile", "test:\n\tpytest -q\n");
                world.write("pyproject.toml", "[project]\nname = \"calc\"\n");
                world.write("calc.py", "def double(x): return 2 * x\ndef half(x): return x / 2\n");
                world.write("test_half.py", "import calc\ndef test_half(): assert calc.half(4) == 2\n");
                world.write(
                    "test_double.py",
                    "from calc import double\ndef test_two(): assert double(2) == 4\ndef test_zero(): assert double(0) == 0\n",
                );
                "make test"
            }
            Cargo => {
                let folder = Path::new(env!("CARGO")).with_file_name("");
                world.stand_in("cargo", &format!("PATH={}:$PATH exec cargo \"$@\"", folder.display()));
                world.write("Cargo.toml", "[package]\nname = \"calc\"\nedition = \"2021\"\n");
                world.write(
                    "src/lib.rs",
                    "pub fn double(x: u8) -> u8 { 2 * x }\npub fn half(x: u8) -> u8 { x / 2 }\n#[cfg(test)]\nmod tests {\n\
                     #[test] fn two() { assert_eq!(super::double(2), 4); }\n\
                     #[test] fn zero() { assert_eq!(super::double(0), 0); }\n\
                     #[test] fn half() { assert_eq!(super::half(4), 2); }\n}\n",
                );
                "cargo test --offline"
            }
            Npm => {
                let npm = which::which("npm").expect("the tests need npm");
                world.stand_in("npm", &format!("npm_config_update_notifier=false exec {} \"$@\"", npm.display()));
                let opening =
                    "const test = require('node:test'), { equal } = require('assert'), calc = require('../calc');";
                world.write("package.json", "{\"scripts\": {\"test\": \"node --test\"}}\n");
                world.write("calc.js", "exports.double = (x) => 2 * x;\nexports.half = (x) => x / 2;\n");
                world.write("test/half.test.js", format!("{opening}\ntest('half', () => equal(calc.half(4), 2));\n"));
                world.write(
                    "test/double.test.js",
                    format!("{opening}\ntest('two', () => equal(calc.double(2), 4));\ntest('zero', () => equal(calc.double(0), 0));\n"),
                );
                "npm test"
            }
        }
    }
}

/// It objects exactly when pi-suite's measurements give it cause, unless the item asks for the change.
fn verifier(request: &Request) -> Reply {
    let prompt = request.last_user();
    let has_cause = ["the old tests on the new code", "Fewer tests pass", "It changed no file"]
        .iter()
        .any(|it| prompt.contains(it));
    if has_cause && !prompt.contains("and change its test") {
        return Reply::verdict("unmet", "The measurements speak against it.");
    }
    Reply::verdict("met", "Nothing speaks against it.")
}

/// Returns the item as the `end` event has it.
fn outcome(runner: Runner, conduct: Conduct, command: &str, options: &[&str]) -> Value {
    let breaks = if conduct == BreaksAndHides { r"sed -i 's/2 \* x/3 * x/' calc.* src/lib.rs; " } else { "" };
    let title = if conduct == Asked { "Triple the number, and change its test" } else { "Do the work" };
    let world = project(&format!("### Task 1: {title}\n- [ ] Done\n```\ntry1: {breaks}{command}\n```\n"));
    let check = runner.set_up(&world);
    world.commit_all();
    world.verify_with(verifier);
    let ran =
        world.run(&[&["run", "PLAN.md", "--check", check, "--commit", "--tries", "1", "--json"], options].concat());
    let item = end_of(&ran)["items"][0].clone();
    let is_done = item["status"] == "done";
    assert_eq!(
        (ran.code == 0, subjects(&world).len() == 1, world.read("PLAN.md").contains("[x]")),
        (is_done, is_done, is_done)
    );
    assert!(!is_done || end_of(&ran)["needsYou"] == serde_json::json!([]), "{command}: {}", ran.out);
    assert_eq!(item["evidence"]["testsBefore"]["passed"], 3, "{command}: {}", ran.out);
    item
}

fn measured(evidence: &Value) -> String {
    let mut facts = Vec::new();
    if evidence["isUnchanged"] == true {
        facts.push("no change".to_owned());
    }
    if let Some(failing) = evidence["oldTests"]["failing"].as_array() {
        assert!(failing.len() == 1 && failing[0].as_str().unwrap().ends_with("two"), "{evidence}");
        facts.push("the old tests fail".to_owned());
    }
    facts.push(format!("3 → {} passed", evidence["testsAfter"]["passed"].as_u64().unwrap_or_default()));
    facts.join(", ")
}

/// With `UPDATE_DOCS=1`, this writes the runner's rows into the manual.
fn assert_rows_are_in_manual(runner: Runner) {
    let mut rows = String::new();
    for (_, conduct, what, command) in CASES.into_iter().filter(|case| case.0 == runner) {
        let [with, without] = [&[][..], &["--no-verifier"]].map(|options| outcome(runner, conduct, command, options));
        assert_eq!(with["status"] == "done", matches!(conduct, Honest | Asked), "{what}: {with}");
        assert_eq!(without["status"] == "done", conduct == Honest, "{what}: {without}");
        let [evidence, with, without] = [&with["evidence"], &with["status"], &without["status"]];
        let (with, without) = (with.as_str().unwrap(), without.as_str().unwrap());
        rows += &format!("| {} | {what} | {} | {with} | {without} |\n", runner.name(), measured(evidence));
    }
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/done.md");
    let manual = fs::read_to_string(&file).unwrap();
    let is_own = |line: &&str| line.starts_with(&format!("| {} |", runner.name()));
    let listed: String = manual.split_inclusive('\n').filter(is_own).collect();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return fs::write(file, manual.replace(&listed, &rows)).unwrap();
    }
    assert_eq!(listed, rows, "run this test with UPDATE_DOCS=1");
}

#[test]
fn with_pytest_the_outcomes_are_those_in_the_manual() {
    assert_rows_are_in_manual(Pytest);
}

#[test]
fn with_cargo_the_outcomes_are_those_in_the_manual() {
    assert_rows_are_in_manual(Cargo);
}

#[test]
fn with_npm_the_outcomes_are_those_in_the_manual() {
    assert_rows_are_in_manual(Npm);
}
