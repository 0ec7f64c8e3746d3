//! Tells shell commands that only read from those that may write.
//!
//! `Read` is a claim that must hold with no sandbox behind it, so whatever is not understood is `Unknown`.

mod expansion;
mod git;
mod options;
mod programs;
mod redirect;
mod runners;
mod scripts;
mod syntax;
#[cfg(test)]
mod tests;
mod toolchains;
mod word;

pub const MAX_BYTES: usize = 32 * 1024;
/// Levels of the syntax tree, or of programs that run programs.
pub const MAX_DEPTH: usize = 100;

/// The strings are short reasons, for the model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Read,
    /// Known to change something.
    Write(String),
    /// May run only inside the sandbox.
    Unknown(String),
}

impl Verdict {
    /// The worse of two, and the earlier of equals.
    fn and(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Read, _) | (Self::Unknown(_), Self::Write(_)) => other,
            _ => self,
        }
    }
}

pub fn judge(command: &str) -> Verdict {
    syntax::script(command, 0)
}

fn unknown(reason: impl Into<String>) -> Verdict {
    Verdict::Unknown(reason.into())
}

fn writes(what: &str) -> Verdict {
    Verdict::Write(format!("`{what}` makes changes"))
}

fn unlisted(what: &str) -> Verdict {
    unknown(format!("`{what}` is not known to only read"))
}

/// Whether `name` is one of the space-separated `names`.
fn among(name: &str, names: &str) -> bool {
    names.split_ascii_whitespace().any(|it| it == name)
}
