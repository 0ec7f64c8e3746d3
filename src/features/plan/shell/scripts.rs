//! The little languages of sed and awk, which can write files and run commands by themselves.

use std::iter::Peekable;
use std::str::Chars;

use super::options::{Except, Only};
use super::word::Word;
use super::{Verdict, among, unknown, writes};

type Letters<'a> = Peekable<Chars<'a>>;

pub fn sed(args: &[Word]) -> Result<Verdict, Verdict> {
    let in_place = Except { writing: "-i -I --in-place", valued: "efl", ..Except::default() };
    if let edits @ Verdict::Write(_) = in_place.judge("sed", args) {
        return Ok(edits);
    }
    let flags = "-n -E -r -s -u -z --quiet --silent --regexp-extended --separate --null-data --posix";
    let parsed = Only { flags, valued: "-e --expression" }.parse("sed", args)?;
    let mut scripts: Vec<_> = parsed.values("-e --expression").collect();
    // BSD sed takes a first operand for the script even when -e follows.
    if scripts.is_empty() || args.first().is_some_and(|first| !first.may_be_option()) {
        scripts.extend(parsed.operands.first());
    }
    let scripts: Option<Vec<_>> = scripts.into_iter().map(Word::known).collect();
    let verdict = scripts.and_then(|scripts| sed_script(&mut scripts.join("\n").chars().peekable()));
    verdict.ok_or_else(|| unknown("the `sed` script is not known to only print"))
}

fn sed_script(letters: &mut Letters) -> Option<Verdict> {
    while let Some(letter) = letters.next() {
        match letter {
            '/' => pattern(letters, '/')?,
            '\\' => letters.next().and_then(|end| pattern(letters, end))?,
            's' | 'y' => {
                let end = letters.next().filter(|end| end.is_ascii_punctuation() && !"\\[]".contains(*end))?;
                if letter == 's' { pattern(letters, end) } else { delimited(letters, end) }?;
                delimited(letters, end)?;
                while letters.next_if(|flag| "gpiImM".contains(*flag) || flag.is_ascii_digit()).is_some() {}
            }
            'w' | 'W' => return Some(Verdict::Write("the `w` of `sed` writes a file".into())),
            ':' | 'b' | 't' | 'T' => {
                while letters.next_if_eq(&' ').is_some() {}
                while letters.next_if(char::is_ascii_alphanumeric).is_some() {}
                // Implementations differ on what else ends a label.
                matches!(letters.peek(), None | Some(';' | '\n')).then_some(())?;
            }
            'a' | 'i' | 'c' | '#' => {
                while let Some(text) = letters.next_if(|it| *it != '\n') {
                    (text != '\\').then_some(())?;
                }
            }
            _ if letter.is_ascii_digit() || " \t\n;,$!~+{}=IMpPdDnNgGhHxlqQzF".contains(letter) => {}
            _ => return None,
        }
    }
    Some(Verdict::Read)
}

/// Skips to the closing `end`.
fn delimited(letters: &mut Letters, end: char) -> Option<()> {
    loop {
        match letters.next()? {
            letter if letter == end => return Some(()),
            '\\' => drop(letters.next_if(|escaped| *escaped != '\n')),
            '\n' => return None,
            _ => {}
        }
    }
}

/// Skips a regular expression. Implementations differ on whether `end` closes it inside brackets, so that is `None`,
/// but for `[^/]`, after which the other reading is an unclosed bracket and an error.
fn pattern(letters: &mut Letters, end: char) -> Option<()> {
    loop {
        match letters.next()? {
            letter if letter == end => return Some(()),
            '\\' => drop(letters.next_if(|escaped| *escaped != '\n')),
            '\n' => return None,
            '[' => {
                letters.next_if_eq(&'^');
                letters.next_if_eq(&']');
                loop {
                    match letters.next()? {
                        ']' => break,
                        '[' if letters.next_if_eq(&':').is_some() => {
                            while letters.next_if(char::is_ascii_alphabetic).is_some() {}
                            letters.next_if_eq(&':').and(letters.next_if_eq(&']'))?;
                        }
                        '[' if matches!(letters.peek(), Some('.' | '=')) => return None,
                        '\\' if letters.peek() == Some(&']') => return None,
                        letter if letter == end && letters.peek() != Some(&']') || letter == '\n' => return None,
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

pub fn awk(args: &[Word]) -> Result<Verdict, Verdict> {
    if args.windows(2).any(|pair| pair[0].is("-i") && pair[1].is("inplace")) {
        return Ok(writes("awk -i inplace"));
    }
    let parsed = Only { flags: "", valued: "-F -v" }.leading("awk", args)?;
    let program = parsed.operands.first().and_then(Word::known);
    let network = args.iter().any(|arg| arg.text.contains("/inet"));
    match program.filter(|_| !network).and_then(|program| awk_program(&mut program.chars().peekable())) {
        Some(()) => Ok(Verdict::Read),
        None => Err(unknown("the `awk` program may redirect its output or run a command")),
    }
}

fn awk_program(letters: &mut Letters) -> Option<()> {
    /// What a `/` would be after the last token.
    #[derive(PartialEq)]
    enum Slash {
        Pattern,
        Division,
        Either,
    }
    let (mut slash, mut printing, mut parentheses, mut last) = (Slash::Pattern, false, 0_usize, ' ');
    // The depth at which the condition of an `if`, `while` or `for` closes.
    let mut condition = None;
    while let Some(letter) = letters.next() {
        let mut next = Slash::Pattern;
        match letter {
            ' ' | '\t' => continue,
            '"' => next = delimited(letters, '"').map(|()| Slash::Division)?,
            '/' if slash == Slash::Pattern => next = pattern(letters, '/').map(|()| Slash::Either)?,
            '/' if slash == Slash::Either => return None,
            '#' => {
                while letters.next_if(|it| *it != '\n').is_some() {}
                continue;
            }
            '|' => drop(letters.next_if_eq(&'|')?),
            '>' if printing && parentheses == 0 => return None,
            '@' | '\\' => return None,
            '(' => parentheses += 1,
            ')' => {
                parentheses = parentheses.checked_sub(1)?;
                next = condition.take_if(|depth| *depth == parentheses).map_or(Slash::Division, |_| Slash::Either);
            }
            ']' | '.' => next = Slash::Division,
            '+' | '-' if last == letter => next = Slash::Either,
            ';' | '}' => printing = false,
            '\n' if !",&|?:\n".contains(last) => printing = false,
            _ if letter.is_ascii_alphanumeric() || letter == '_' => {
                let mut name = String::from(letter);
                name.extend(std::iter::from_fn(|| letters.next_if(|it| it.is_ascii_alphanumeric() || *it == '_')));
                // A number may run straight into a name.
                if name.ends_with("system") || letter.is_ascii_digit() && name.contains(|it| "prtl".contains(it)) {
                    return None;
                }
                printing |= among(&name, "print printf");
                if among(&name, "if while for") {
                    condition = Some(parentheses);
                }
                let keyword = among(&name, "print printf return else do in case getline length exit");
                next = if keyword { Slash::Either } else { Slash::Division };
            }
            _ => {}
        }
        slash = next;
        last = letter;
    }
    Some(())
}
