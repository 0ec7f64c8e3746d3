use proptest::prelude::*;

use super::{CheckScripts, TestPart, test_part};
use crate::pi::session::tests::seeded;

fn put_back(path: &str, old: &str, new: &str) -> String {
    let combined = test_part(path, false).unwrap().put_back(path, old.as_bytes(), new.as_bytes());
    String::from_utf8(combined.unwrap()).unwrap()
}

#[test]
fn tests_snapshots_and_settings_say_what_is_checked_and_the_code_does_not() {
    for path in "tests/a.rs app/user.spec.ts src/UserTest.java test_a.py a_test.go test.sh src/tests.rs a/conftest.py \
                 a/__snapshots__/b a.snap jest.config.mjs .cargo/config.toml GNUmakefile tests/data/package.json"
        .split_whitespace()
    {
        assert_eq!(test_part(path, false), Some(TestPart::Whole), "{path}");
    }
    for path in ["latest.py", "src/spec.py", "specs/001/plan.md", "docs/tests.md", "contest/a.js", "my_test_runner.py"]
    {
        assert_eq!(test_part(path, false), None, "{path}");
    }
    assert_eq!(test_part("src/test_support.rs", true), Some(TestPart::InlineTests));
}

#[test]
fn a_script_is_behind_the_check_only_if_it_is_run_and_is_not_the_code_under_test() {
    assert!(CheckScripts::of_check("bash -e ./all.sh data.txt").has("all.sh"));
    let mut scripts = CheckScripts::of_check("sh -c './app.sh --version && X=1 ./verify.sh check.py && make test'");
    scripts.add("test: scripts/deploy.py\n\t@python3 scripts/all.py\n\tnode --check validate.js\n");
    scripts.add(r#"{"main": "index.js", "scripts": {"test": "node tools/go.js"}}"#);
    for path in ["verify.sh", "scripts/all.py", "tools/go.js"] {
        assert!(scripts.has(path), "{path}");
    }
    for path in ["app.sh", "check.py", "validate.js", "index.js", "scripts/deploy.py"] {
        assert!(!scripts.has(path), "{path}");
    }
}

#[test]
fn a_manifest_gets_its_old_recipes_and_keeps_its_new_dependencies() {
    let old = "\u{feff}{\"scripts\": {\"test\": \"jest\"}}";
    let honest = r#"{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}"#;
    assert_eq!(put_back("package.json", old, honest), honest);
    let combined =
        put_back("package.json", old, r#"{"scripts": {"test": "true"}, "dependencies": {"a": "1"}, "jest": {}}"#);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&combined).unwrap(),
        honest.parse::<serde_json::Value>().unwrap()
    );

    let new = "[package]\r\nname = \"a\"\r\nautotests = false\r\n[dependencies]\r\nb = \"1\"\r\n";
    let combined = put_back("Cargo.toml", "[package]\nname = \"a\"\n", new);
    assert_eq!(combined, "[package]\nname = \"a\"\n\n[dependencies]\nb = \"1\"\n");
}

#[test]
fn a_rust_file_gets_its_old_tests_and_keeps_its_new_code() {
    let tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert_eq!(\"}\", one()); }\n}\n";
    let old = format!("fn one() {{}}\n\n{tests}");
    let code = "#[cfg(not(test))]\nfn two() {}\n";
    for new_tests in [
        "",
        "\n#[cfg(test)] mod tests { #[test] #[ignore] fn a() {} }\n",
        "\n#[test]\nfn b() {}\n\n/// C.\n#[tokio::test]\nasync fn c() {}\n",
    ] {
        assert_eq!(put_back("src/lib.rs", &old, &format!("{code}{new_tests}")), format!("{code}\n{tests}"));
    }
    assert_eq!(put_back("src/lib.rs", "", &format!("{code}\n#[cfg(test)]\nmod tests;\n")), code);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn fuzz_a_file_that_has_not_changed_is_put_back_as_it_is(
        text in crate::hostile::text("#[test]¦#[cfg(test)]¦fn a() {}¦mod b;¦{¦}¦\n¦/// é¦[lib]¦test = 1", &["#[test]\nfn a() {}\n"]),
    ) {
        for path in ["a.rs", "Cargo.toml", "package.json"] {
            let part = test_part(path, false).unwrap();
            prop_assert!(part.put_back(path, text.as_bytes(), text.as_bytes()).is_none_or(|same| same == text.as_bytes()));
            part.put_back(path, b"", text.as_bytes());
        }
    }
}
