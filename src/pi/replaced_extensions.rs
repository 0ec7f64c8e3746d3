//! Installed extensions that have commands of the same names as ours, as the five that pi-suite replaces do.

use std::fmt::{self, Display};

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ReplacedExtension {
    /// If the extension is a package, this is what `pi install` was given.
    pub package: Option<String>,
    pub path: String,
    pub in_project: bool,
    /// These are its commands as pi has renamed them, such as `plan:2`.
    pub commands: Vec<String>,
}

impl Display for ReplacedExtension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.package.as_ref().unwrap_or(&self.path).fmt(f)
    }
}

impl ReplacedExtension {
    pub fn remedy(&self) -> String {
        let quoted = |word: &str| shlex::try_quote(word).map_or_else(|_| word.to_owned(), String::from);
        match &self.package {
            Some(package) => format!("pi remove {}{}", if self.in_project { "-l " } else { "" }, quoted(package)),
            None => format!("switch {} off with pi config", quoted(&self.path)),
        }
    }
}

pub fn notice(extensions: &[ReplacedExtension]) -> String {
    let mut text =
        "These extensions have commands that pi-suite has too. pi-suite's win, but the extensions still run, \
                    and may show or block things twice. Removing them keeps your files and sessions:"
            .to_owned();
    for extension in extensions {
        text += &format!("\n  {}", extension.remedy());
        if let Some(name) = extension.commands.first() {
            text += &format!("   (until then, its own are like /{name})");
        }
    }
    text
}
