//! Which files say what is checked, and what each would hold if an item had left its tests alone.
//!
//! The code under test must never be among them. If that were put back too, the old tests would pass on the old code.

mod inline;
mod scripts;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::scripts::{CheckScripts, RECIPES, may_be_script};

const TEST_FOLDERS: [&str; 11] = [
    "test",
    "tests",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "testdata",
    "snapshots",
    "__snapshots__",
    "__mocks__",
    "cypress",
];
/// A name has one of these as its first or last word, as `test_dates.py`, `dates_test.go` and `dates.spec.ts` have.
const TEST_WORDS: [&str; 2] = ["test", "tests"];
const TEST_ENDINGS: [&str; 4] = ["snap", "golden", "ambr", "bats"];
/// These configure a runner or a linter. A name that ends with a dot may have any ending.
const SETTINGS: &str = "conftest.py sitecustomize.py pytest.py pytest.ini .pytest.ini pytest.toml tox.ini setup.cfg \
    noxfile.py .coveragerc mypy.ini .flake8 ruff.toml .ruff.toml jest.config. jest.setup. vitest.config. vitest.setup. \
    vitest.workspace. vite.config. playwright.config. karma.conf. ava.config. .mocharc. .nycrc .nycrc. .taprc .npmrc \
    eslint.config. .eslintrc .eslintrc. .eslintignore biome.json tsconfig. nextest.toml clippy.toml .clippy.toml \
    .golangci. .rspec Rakefile phpunit.xml phpunit.xml. Taskfile.";
/// These files also declare what the code needs, so only the listed keys are put back.
const MANIFESTS: [(&str, &[&str]); 3] = [
    (
        "package.json",
        &["scripts", "config", "jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "eslintIgnore"],
    ),
    ("pyproject.toml", &["tool.pytest", "tool.tox", "tool.coverage", "tool.mypy", "tool.ruff", "tool.pyright"]),
    (
        "Cargo.toml",
        &[
            "package.autotests",
            "lib.test",
            "lib.doctest",
            "lib.harness",
            "test",
            "lints",
            "profile",
            "workspace.default-members",
            "workspace.lints",
        ],
    ),
];

/// The part of a file that says what is checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestPart {
    Whole,
    Keys(&'static [&'static str]),
    /// Rust keeps tests beside the code.
    InlineTests,
}

/// `path` is from the top of the project. A script behind the check is known by [`CheckScripts`].
pub fn test_part(path: &str, is_new: bool) -> Option<TestPart> {
    let name = file_name(path);
    let is_in_test_folder = is_in_test_folder(path);
    if let Some((_, keys)) = MANIFESTS.iter().find(|(manifest, _)| *manifest == name && !is_in_test_folder) {
        return Some(TestPart::Keys(keys));
    }
    // The code may declare a new module whatever that is called, and then cannot be built without it.
    if name.ends_with(".rs") && !is_in_test_folder && (is_new || !is_test_name(name)) {
        return Some(TestPart::InlineTests);
    }
    let is_setting = |setting: &str| name == setting || (setting.ends_with('.') && name.starts_with(setting));
    let is_cargos = [".cargo/config.toml", ".cargo/config"].iter().any(|file| path.ends_with(file));
    let configures = is_cargos || RECIPES.contains(&name) || SETTINGS.split_whitespace().any(is_setting);
    (configures || is_test(path)).then_some(TestPart::Whole)
}

pub fn is_test(path: &str) -> bool {
    is_in_test_folder(path) || is_test_name(file_name(path))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Markdown in a folder such as `specs` is a specification for people.
fn is_in_test_folder(path: &str) -> bool {
    let is_for_tests =
        |folder: &str| TEST_FOLDERS.contains(&folder) && !(folder.starts_with("spec") && path.ends_with(".md"));
    path.to_lowercase().split('/').rev().skip(1).any(is_for_tests)
}

fn is_test_name(name: &str) -> bool {
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    let words: Vec<&str> = stem.split(['.', '_', '-']).collect();
    let (first, last) = (words[0], words[words.len() - 1]);
    let is_worded = TEST_WORDS.contains(&first) || TEST_WORDS.contains(&last) || (last == "spec" && words.len() > 1);
    let is_class = stem.ends_with("Test") || stem.ends_with("Tests");
    ((is_worded || is_class) && ending != "md") || TEST_ENDINGS.contains(&ending)
}

impl TestPart {
    /// The new version of a file with this part as the old version has it. A new file's old version is empty. Returns
    /// `None` if the two cannot be combined, and then the whole file is put back.
    pub fn put_back(self, path: &str, old: &[u8], new: &[u8]) -> Option<Vec<u8>> {
        let (old, new) = (str::from_utf8(old).ok()?, str::from_utf8(new).ok()?);
        let combined = match self {
            Self::Whole => return None,
            Self::Keys(keys) => with_old_keys(path, keys, old, new)?,
            Self::InlineTests => inline::with_old_tests(old, new)?,
        };
        Some(combined.into_bytes())
    }
}

fn with_old_keys(path: &str, keys: &[&str], old: &str, new: &str) -> Option<String> {
    let is_json = path.ends_with(".json");
    let parse = |text: &str| match text.trim_start_matches('\u{feff}') {
        "" => Some(Value::Null),
        json if is_json => serde_json::from_str(json).ok(),
        toml => toml::from_str(toml).ok(),
    };
    let (before, now): (Value, Value) = (parse(old)?, parse(new)?);
    let mut combined = now.clone();
    for key in keys {
        let pointer = format!("/{}", key.replace('.', "/"));
        if before.pointer(&pointer) != now.pointer(&pointer) {
            set_key(&mut combined, key, before.pointer(&pointer))?;
        }
    }
    match combined {
        _ if combined == now => Some(new.to_owned()),
        _ if combined == before => Some(old.to_owned()),
        json if is_json => Some(format!("{json:#}\n")),
        toml => toml::to_string(&toml).ok(),
    }
}

/// Sets or removes a key such as `tool.pytest`.
fn set_key(document: &mut Value, key: &str, value: Option<&Value>) -> Option<()> {
    let table = document.as_object_mut()?;
    match (key.split_once('.'), value) {
        (Some((outer, inner)), _) => {
            set_key(table.entry(outer).or_insert_with(|| serde_json::json!({})), inner, value)?;
        }
        (None, Some(value)) => drop(table.insert(key.to_owned(), value.clone())),
        (None, None) => drop(table.shift_remove(key)),
    }
    Some(())
}
