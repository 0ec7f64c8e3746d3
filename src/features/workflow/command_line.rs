//! Splits a stored command into a program and its arguments. No shell is involved.

use std::iter::Peekable;
use std::str::CharIndices;

use crate::text;

/// Why a command cannot be split into words.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SplitError {
    #[error("it names no program")]
    Empty,
    #[error("it has an unterminated {0} quote")]
    Unterminated(char),
    #[error("it holds a NUL character")]
    Nul,
    #[error("{syntax} needs a shell, and commands run without one. Quote it, or write: {}", text::preview(.wrapped, 300))]
    NeedsShell { syntax: &'static str, wrapped: String },
}

/// A shell would act on these, so handing them to the program would be silently wrong. `||` is tried before `|`.
const SHELL_SYNTAX: &[&str] = &["&&", "||", "|", ">", "<", "$(", "`"];

/// These commands exist only inside a shell, or behave differently there.
const SHELL_BUILTINS: &str = ". : alias bind builtin caller cd command compgen declare dirs enable eval exec exit \
                              export hash help history jobs let local popd pushd read readonly set shopt source time \
                              times trap type typeset ulimit umask unset wait";

/// Words are separated by whitespace. Quotes group them, and `\"` and `\\` are escapes inside double quotes.
pub fn split(line: &str) -> Result<Vec<String>, SplitError> {
    if line.contains('\0') {
        return Err(SplitError::Nul);
    }
    let line = line.trim();
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut chars = line.char_indices().peekable();
    while let Some((at, character)) = chars.next() {
        let ends_word = chars.peek().is_none_or(|(_, next)| next.is_whitespace());
        let syntax = match character {
            '\n' => Some("a second line"),
            ';' if ends_word => Some(";"),
            '&' if ends_word => Some("&"),
            _ => SHELL_SYNTAX.iter().copied().find(|syntax| line[at..].starts_with(syntax)),
        };
        if let Some(syntax) = syntax {
            return Err(SplitError::NeedsShell { syntax, wrapped: for_shell("sh", line) });
        }
        if character == '\'' || character == '"' {
            read_quoted(character, &mut chars, word.get_or_insert_default())?;
        } else if !character.is_whitespace() {
            word.get_or_insert_default().push(character);
        } else if let Some(finished) = word.take() {
            words.push(finished);
        }
    }
    if let Some(last) = word {
        words.push(last);
    }
    match words.first() {
        Some(program) if !program.is_empty() => Ok(words),
        _ => Err(SplitError::Empty),
    }
}

/// Adds the characters up to the closing `quote` to `word`.
pub(super) fn read_quoted(quote: char, chars: &mut Peekable<CharIndices>, word: &mut String) -> Result<(), SplitError> {
    while let Some((_, character)) = chars.next() {
        if character == quote {
            return Ok(());
        }
        if character == '\\'
            && quote == '"'
            && let Some((_, escaped)) = chars.next_if(|(_, next)| matches!(next, '"' | '\\'))
        {
            word.push(escaped);
        } else {
            word.push(character);
        }
    }
    Err(SplitError::Unterminated(quote))
}

/// Returns a stored command that has `shell` run `script`, such as `sh -c 'a && b'`.
pub fn for_shell(shell: &str, script: &str) -> String {
    format!("{shell} -c '{}'", script.replace('\'', r#"'"'"'"#))
}

/// Returns the stored command that does what `script` does in a shell.
pub fn meaning_of(script: &str) -> String {
    if is_plain(script) { script.to_owned() } else { for_shell("bash", script) }
}

/// Whether the script is one program with its arguments, such as `pytest -k 'a or b'`, and so needs no shell.
fn is_plain(script: &str) -> bool {
    let program = script.split(' ').next().unwrap_or_default();
    let mut unquoted = script.split('\'').step_by(2).flat_map(str::chars);
    let has_plain_characters = unquoted.all(|c| c.is_alphanumeric() || " _-+./:,@%=".contains(c));
    let is_builtin = SHELL_BUILTINS.split_whitespace().any(|builtin| builtin == program);
    has_plain_characters
        && !program.is_empty()
        && !program.contains(['=', '\''])
        && !is_builtin
        && split(script).is_ok()
}

/// Returns one stored command that passes only if each of these scripts does, whatever operators they have.
pub fn all_of(scripts: &[String]) -> Option<String> {
    let set_apart = |script: &String| match script {
        _ if is_plain(script) => script.clone(),
        // A comment would swallow the closing parenthesis, and two opening ones would mean arithmetic.
        _ if script.contains('#') || script.starts_with('(') => for_shell("bash", script),
        _ => format!("({script})"),
    };
    match scripts {
        [] => None,
        [only] => Some(meaning_of(only)),
        _ => Some(for_shell("bash", &scripts.iter().map(set_apart).collect::<Vec<_>>().join(" && "))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pi::session::tests::seeded;

    const TOKENS: &str = "git¦ -m¦ ¦ a ¦'¦\"¦''¦\"\"¦'a b'¦\"a|b\"¦\\¦\\\"¦\\\\¦;¦&¦ | ¦$¦(¦#¦=¦§";

    #[test]
    fn quotes_group_and_escape() {
        assert_eq!(
            split(r#" git  commit -m "a \"b\" \\ \n" '' 'c "d'e"#).unwrap(),
            ["git", "commit", "-m", r#"a "b" \ \n"#, "", "c \"de"]
        );
        assert_eq!(split("curl x?a=1&b=2 '|' \";\"\r\n").unwrap(), ["curl", "x?a=1&b=2", "|", ";"]);
    }

    #[test]
    fn broken_commands_are_refused() {
        assert_eq!(split("echo \"a"), Err(SplitError::Unterminated('"')));
        assert_eq!(split(" '' "), Err(SplitError::Empty));
        for line in ["a|b", "a > f", "a 2>&1", "a; b", "a &", "a\nb", "a $(b)", "a `b`", "a < f", "a || b"] {
            assert!(matches!(split(line), Err(SplitError::NeedsShell { .. })), "{line}");
        }
        assert!(split("npm test && git add .").unwrap_err().to_string().ends_with("sh -c 'npm test && git add .'"));
    }

    #[test]
    fn several_scripts_pass_only_if_each_does() {
        let passes = |scripts: [&str; 2]| {
            let argv = split(&all_of(&scripts.map(str::to_owned)).unwrap()).unwrap();
            std::process::Command::new(&argv[0]).args(&argv[1..]).status().unwrap().success()
        };
        for passing in ["false || true", "false; true", "exit 0", "true # it's fine", "(true)", "test 'a b' != ''"] {
            assert!(passes([passing, passing]), "{passing}");
            assert!(!passes(["false", passing]) && !passes([passing, "false"]), "{passing}");
        }
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn the_suggested_form_hands_the_shell_the_exact_script(script in "[a-c '\"\\\\|&;$(\n語]{0,20}") {
            let _ = split(&script);
            prop_assert_eq!(split(&for_shell("sh", &script)).unwrap(), ["sh", "-c", &script]);
        }

        #[test]
        fn fuzz_command_line(line in crate::hostile::text(TOKENS, &["git commit -m \"a \\\"b\\\"\" 'c d'"])) {
            let line = line.replace('\0', "");
            match split(&line) {
                Ok(words) => {
                    let quote = |word: &String| format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\""));
                    prop_assert_eq!(split(&words.iter().map(quote).collect::<Vec<_>>().join(" ")), Ok(words.clone()));
                    // Where the two grammars are meant to agree.
                    if !line.contains(|c: char| "\\#".contains(c) || c.is_whitespace() && c != ' ') {
                        prop_assert_eq!(shlex::split(&line), Some(words));
                    }
                }
                Err(SplitError::NeedsShell { wrapped, .. }) => {
                    prop_assert_eq!(split(&wrapped).unwrap(), ["sh", "-c", line.trim()]);
                }
                Err(_) => {}
            }
            prop_assert!(split(&meaning_of(&line)).is_ok());
        }
    }
}
