//! Finds the scripts behind a check. A check may also run the code under test, so being run is not enough.

use super::file_name;

/// A check such as `make test` runs what these files say.
pub const RECIPES: [&str; 6] = ["Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", ".justfile"];
/// The program that counts comes after these.
const LAUNCHERS: &str = "sh bash dash zsh source . exec env time if then do ! python python3 node ruby perl php deno bun tsx npx uv poetry run";
const SCRIPT_FOLDERS: [&str; 6] = ["scripts", "script", "ci", ".ci", "hack", "tools"];
const CHECKING_WORDS: [&str; 8] = ["check", "checks", "verify", "validate", "lint", "ci", "test", "runtests"];

pub struct CheckScripts {
    /// The run's check is this program and no other.
    only_program: Option<String>,
    programs: Vec<String>,
}

/// Whether a file's name says that it is for checking. Only then are the recipes worth reading.
pub fn may_be_script(path: &str) -> bool {
    let lowered = path.to_lowercase();
    let mut words = file_name(&lowered).split(|c: char| !c.is_alphanumeric());
    words.any(|word| CHECKING_WORDS.contains(&word))
        || lowered.split('/').rev().skip(1).any(|folder| SCRIPT_FOLDERS.contains(&folder))
}

impl CheckScripts {
    pub fn of_check(line: &str) -> Self {
        let programs = programs_in(line);
        Self { only_program: programs.first().filter(|_| programs.len() == 1).cloned(), programs }
    }

    /// Takes in the programs that an item's own check, a recipe or a script runs.
    pub fn add(&mut self, script: &str) {
        self.programs.extend(programs_in(script));
    }

    pub fn has(&self, path: &str) -> bool {
        let is_path = |program: &String| format!("/{path}").ends_with(&format!("/{program}"));
        self.only_program.iter().any(is_path) || (may_be_script(path) && self.programs.iter().any(is_path))
    }
}

/// The first word of each command, or the script that it hands to an interpreter.
fn programs_in(script: &str) -> Vec<String> {
    let mut programs = Vec::new();
    // In `package.json`, a command follows its name and a colon.
    for command in script.split("\":").flat_map(|part| part.split([';', '&', '|', '(', ')', '\n'])) {
        let words = command.split(|c: char| c.is_whitespace() || "'\"@,".contains(c)).filter(|word| !word.is_empty());
        // With these options, an interpreter only looks at the file's syntax.
        let mut words = words.take_while(|word| !matches!(*word, "--check" | "-n"));
        let is_launcher = |word: &str| {
            word.starts_with('-') || word.contains('=') || LAUNCHERS.split(' ').any(|name| name == file_name(word))
        };
        let program = words.find(|word| !is_launcher(word));
        programs.extend(program.map(|word| word.trim_start_matches("../").trim_start_matches("./").to_owned()));
    }
    programs
}
