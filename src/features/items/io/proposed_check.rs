//! The check that a project's files suggest.

use std::path::Path;

use serde_json::Value;

use crate::config::file;

/// Each file, and the check that a project with it usually has. The first match is proposed.
const BY_FILE: [(&str, &str); 9] = [
    ("Cargo.toml", "cargo test"),
    ("go.mod", "go test ./..."),
    ("pytest.ini", "pytest"),
    ("pyproject.toml", "pytest"),
    ("deno.json", "deno test"),
    ("mix.exs", "mix test"),
    ("gradlew", "./gradlew test"),
    ("pom.xml", "mvn test"),
    ("Gemfile", "bundle exec rake test"),
];
const BY_LOCK_FILE: [(&str, &str); 3] =
    [("pnpm-lock.yaml", "pnpm test"), ("yarn.lock", "yarn test"), ("bun.lock", "bun run test")];
const BY_RECIPE: [(&str, &str); 2] = [("justfile", "just"), ("Makefile", "make")];

/// The command that the project's files suggest. Nothing is run to find it.
pub fn proposed_for(project: &Path) -> Option<String> {
    let read = |name: &str| file::read(&project.join(name)).ok().flatten().unwrap_or_default();
    let first_present = |table: &[(&str, &'static str)]| {
        table.iter().find(|(name, _)| project.join(name).exists()).map(|(_, command)| *command)
    };
    for (name, program) in BY_RECIPE {
        if read(name).lines().any(|line| line.starts_with("test:")) {
            return Some(format!("{program} test"));
        }
    }
    let package: Value = serde_json::from_str(read("package.json").trim_start_matches('\u{feff}')).unwrap_or_default();
    // `npm init` writes a test script that only complains.
    if package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified")) {
        return Some(first_present(&BY_LOCK_FILE).unwrap_or("npm test").to_owned());
    }
    first_present(&BY_FILE).map(str::to_owned)
}
