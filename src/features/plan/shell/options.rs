//! Reads a program's options as getopt would: clustered, abbreviated, and after operands too.

use super::word::Word;
use super::{Verdict, among, unknown, unlisted, writes};

pub fn computed_option(program: &str) -> Verdict {
    unknown(format!("a computed argument of `{program}` could be an option: put `--` or `./` before it"))
}

/// Which of `options` the argument may give. A letter in `valued` ends a cluster.
fn gives<'a>(arg: &str, options: &'a str, valued: &str) -> Option<&'a str> {
    let mut options = options.split_ascii_whitespace();
    if arg.starts_with("--") {
        let name = arg.split('=').next().unwrap_or(arg);
        return options.find(|option| name.len() > 2 && option.starts_with(name));
    }
    let cluster = arg.strip_prefix('-')?;
    let cluster = cluster.split_inclusive(|letter| valued.contains(letter)).next()?;
    options.find(|option| option.len() == 2 && cluster.contains(&option[1..]))
}

/// For a program that reads unless it is given certain options.
#[derive(Default)]
pub struct Except<'a> {
    pub writing: &'a str,
    pub running: &'a str,
    /// Letters that take a value.
    pub valued: &'a str,
    /// Whole options that would pass for the abbreviation of a bad one, or that take no value.
    pub flags: &'a str,
}

impl Except<'_> {
    pub fn judge(&self, program: &str, args: &[Word]) -> Verdict {
        let mut verdict = Verdict::Read;
        // `--` ends the options only where it cannot be the value of one.
        let mut may_be_value = false;
        for arg in args {
            if arg.is("--") && !may_be_value {
                break;
            }
            let flag = arg.is(self.flags) || arg.text.starts_with("--") && arg.text.contains('=');
            let count = arg.known().is_some_and(|text| text.parse::<i32>().is_ok());
            may_be_value = arg.may_be_option() && !flag && !count || may_be_value && arg.many;
            if arg.is(self.flags) {
                continue;
            }
            if let Some(option) = gives(&arg.text, self.writing, self.valued) {
                return writes(&format!("{program} {option}"));
            } else if let Some(option) = gives(&arg.text, self.running, self.valued) {
                verdict = verdict.and(unlisted(&format!("{program} {option}")));
            } else if arg.computed && arg.may_be_option() && (arg.splits || !flag) {
                verdict = verdict.and(computed_option(program));
            }
        }
        verdict
    }
}

/// For a program whose every option must be known.
pub struct Only<'a> {
    pub flags: &'a str,
    pub valued: &'a str,
}

#[derive(Default)]
pub struct Parsed {
    pub options: Vec<(String, Word)>,
    pub operands: Vec<Word>,
}

impl Parsed {
    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a Word> {
        self.options.iter().filter(move |(name, _)| among(name, names)).map(|(_, value)| value)
    }

    pub fn has(&self, names: &str) -> bool {
        self.values(names).next().is_some()
    }
}

impl Only<'_> {
    /// Options anywhere.
    pub fn parse(&self, program: &str, args: &[Word]) -> Result<Parsed, Verdict> {
        self.read(program, args, true)
    }

    /// Options up to the first operand.
    pub fn leading(&self, program: &str, args: &[Word]) -> Result<Parsed, Verdict> {
        self.read(program, args, false)
    }

    fn read(&self, program: &str, args: &[Word], permute: bool) -> Result<Parsed, Verdict> {
        let mut parsed = Parsed::default();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            if arg.is("--") {
                break;
            }
            if !arg.may_be_option() {
                parsed.operands.push(arg.clone());
                if permute {
                    continue;
                }
                break;
            }
            let text = arg.known().ok_or_else(|| computed_option(program))?;
            let mut take = |name: &str, attached: Option<&str>| {
                let value = match attached {
                    _ if !among(name, self.valued) => among(name, self.flags).then(Word::default),
                    Some(value) => Some(Word::literal(value)),
                    None => args.next().filter(|value| !value.many).cloned(),
                };
                parsed.options.push((name.into(), value.ok_or_else(|| unlisted(&format!("{program} {name}")))?));
                Ok(among(name, self.valued))
            };
            if text.starts_with("--") {
                let (name, value) = text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
                take(name, value)?;
                continue;
            }
            for (at, letter) in text.char_indices().skip(1) {
                let rest = &text[at + letter.len_utf8()..];
                if take(&format!("-{letter}"), Some(rest).filter(|rest| !rest.is_empty()))? {
                    break;
                }
            }
        }
        parsed.operands.extend(args.cloned());
        Ok(parsed)
    }
}
