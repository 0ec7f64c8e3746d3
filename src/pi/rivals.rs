//! Installed extensions that have commands of the same names as ours, as the five that pi-suite replaces do.

use std::fmt::{self, Display};

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Rival {
    /// What `pi install` was given, if it is a package.
    pub package: Option<String>,
    pub path: String,
    pub in_project: bool,
    /// As pi has renamed them, such as `plan:2`.
    pub commands: Vec<String>,
}

impl Display for Rival {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.package.as_ref().unwrap_or(&self.path).fmt(f)
    }
}

impl Rival {
    pub fn remedy(&self) -> String {
        let quoted = |word: &str| shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from);
        match &self.package {
            Some(package) => format!("pi remove {}{}", if self.in_project { "-l " } else { "" }, quoted(package)),
            None => format!("switch {} off with pi config", quoted(&self.path)),
        }
    }
}

pub fn notice(rivals: &[Rival]) -> String {
    let lead = "These extensions have commands that pi-suite has too. pi-suite's win, but the extensions still run, and \
                may show or block things twice. Removing them keeps your files and sessions:";
    let each = rivals.iter().map(|rival| {
        let example = rival.commands.first().map(|name| format!("   (until then, its own are like /{name})"));
        format!("\n  {}{}", rival.remedy(), example.unwrap_or_default())
    });
    lead.to_owned() + &each.collect::<String>()
}
