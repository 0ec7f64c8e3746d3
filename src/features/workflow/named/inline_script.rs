//! Finds the places in a command where a value would be run as code, and not be passed on as text.

use super::template::Template;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CodeError {
    #[error("a placeholder cannot name the program")]
    Program,
    #[error(
        "a placeholder in the script of {0} would run its value as code. Pass it as an argument, as in: \
         sh -c 'echo \"$1\"' sh {{{{name}}}}"
    )]
    InScript(String),
    #[error("{0} would take a value such as \"-e…\" for more script. Put -- before the placeholder")]
    AmongOptions(String),
}

/// Where a program finds its script.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Script {
    /// It is the first operand, if the script option is given, as in `sh -c -e SCRIPT`.
    OperandAfterOption,
    /// It is the option's value, and what follows is for the script, as in `python -c SCRIPT`.
    LastOption,
    /// It is the option's value, and more options may follow, as in `perl -e SCRIPT -e SCRIPT`.
    AnyOption,
    /// It is the first operand, unless an option gives it, as in `sed SCRIPT`.
    OperandOrOption,
    /// All the arguments are joined and given to a shell, as in `ssh HOST WORDS`.
    AllWords,
}

struct Interpreter {
    names: &'static str,
    script: Script,
    /// The short options that announce a script.
    letters: &'static str,
    /// The other options that take the next word as their value.
    with_value: &'static str,
}

const fn row(names: &'static str, script: Script, letters: &'static str, with_value: &'static str) -> Interpreter {
    Interpreter { names, script, letters, with_value }
}

const INTERPRETERS: &[Interpreter] = &[
    row("sh bash dash ash zsh ksh mksh csh tcsh", Script::OperandAfterOption, "c", "--rcfile --init-file"),
    row("python pypy fish nu", Script::LastOption, "c", "-W -X"),
    row("node nodejs bun tsx", Script::AnyOption, "ep", "-r --require --import --input-type"),
    row("perl ruby lua luajit Rscript julia osascript", Script::AnyOption, "eE", "-I -r -C"),
    row("php", Script::AnyOption, "r", "-d"),
    row("awk gawk mawk", Script::OperandOrOption, "ef", "-v -F"),
    row("sed gsed", Script::OperandOrOption, "ef", ""),
    row("ssh watch su pwsh powershell", Script::AllWords, "", ""),
];
const LONG_SCRIPT_OPTIONS: [&str; 5] = ["--eval", "--print", "--command", "--expression", "--source"];
/// These programs run the command that their arguments spell.
const WRAPPERS: &str = "env sudo doas nice nohup time timeout xargs find stdbuf setsid busybox";

fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|known| known == word)
}

/// Returns "python" for `/usr/bin/python3.12`.
fn program_name(word: &Template) -> String {
    let word = word.to_string();
    let file = word.rsplit('/').next().unwrap_or_default();
    file.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned()
}

/// An interpreter is looked for in every word, since it may follow `env`, `docker run` and their like.
pub fn check(words: &[Template]) -> Result<(), CodeError> {
    let Some(program) = words.first() else { return Ok(()) };
    if program.has_placeholder() {
        return Err(CodeError::Program);
    }
    let is_wrapped = is_among(&program_name(program), WRAPPERS);
    for (index, word) in words.iter().enumerate() {
        let name = program_name(word);
        let Some(interpreter) = INTERPRETERS.iter().find(|known| is_among(&name, known.names)) else { continue };
        // With no option to go by, the name may be a mere argument, as in `grep sed FILE`.
        let needs_no_option = matches!(interpreter.script, Script::OperandOrOption | Script::AllWords);
        if index == 0 || is_wrapped || !needs_no_option {
            interpreter.check(&name, &words[index + 1..])?;
        }
    }
    Ok(())
}

impl Interpreter {
    fn check(&self, name: &str, arguments: &[Template]) -> Result<(), CodeError> {
        let refuse_placeholder = |word: &Template| {
            if word.has_placeholder() { Err(CodeError::InScript(name.to_owned())) } else { Ok(()) }
        };
        if self.script == Script::AllWords {
            return arguments.iter().try_for_each(refuse_placeholder);
        }
        let mut has_script_option = false;
        let mut options_have_ended = false;
        let mut rest = arguments.iter();
        while let Some(word) = rest.next() {
            let text = word.to_string();
            if options_have_ended || !text.starts_with(['-', '+']) {
                return match (self.script, has_script_option) {
                    (Script::OperandAfterOption, true) | (Script::OperandOrOption, false) => refuse_placeholder(word),
                    (Script::AnyOption, true) if !options_have_ended && text.starts_with("{{") => {
                        refuse_placeholder(word).map_err(|_| CodeError::AmongOptions(name.to_owned()))
                    }
                    _ => Ok(()),
                };
            }
            if text == "--" {
                options_have_ended = true;
                continue;
            }
            let is_shell = self.script == Script::OperandAfterOption;
            let is_short = !text.starts_with("--");
            let is_long_script_option = LONG_SCRIPT_OPTIONS.iter().any(|option| text.starts_with(option));
            if is_long_script_option || (is_short && text.contains(|c| self.letters.contains(c))) {
                has_script_option = true;
                refuse_placeholder(word)?;
                let script_follows =
                    if is_short { text.ends_with(|c| self.letters.contains(c)) } else { !text.contains('=') };
                if !is_shell
                    && script_follows
                    && let Some(script) = rest.as_slice().first().filter(|next| !next.to_string().starts_with('-'))
                {
                    refuse_placeholder(script)?;
                    rest.next();
                    if self.script == Script::LastOption {
                        return Ok(());
                    }
                }
            }
            // A shell's `-o` takes a name, also at the end of a cluster, as in `-euo pipefail`.
            if is_among(&text, self.with_value) || (is_shell && is_short && text.ends_with(['o', 'O'])) {
                rest.next();
            }
        }
        Ok(())
    }
}
