//! The two-step subset of WAL, with a block form for text that the plain form would change.

use super::Step;

pub const MAX_STEPS: usize = 10_000;
const HEADER: &str = "\
# A pi conversation as WAL. Replay it with /wal run, or with pi-suite run.
# \"- text\" is a prompt, and \"- ! command\" a shell command.
# After \"- |\" or \"- ! |\", each \"  | \" line is one line of the text, and each \"  = \" line is one as a JSON string.
";

/// What is wrong with a WAL file, and on which line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct SyntaxError {
    pub line: usize,
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("this is not a step. A step begins with \"- \"")]
    NotAStep,
    #[error("a file holds at most {MAX_STEPS} steps")]
    TooManySteps,
    #[error("the step is empty")]
    EmptyStep,
    #[error("a shell step has a space and a command after \"!\"")]
    BadShellStep,
    #[error("in a block, each line begins with \"  | \" or \"  = \"")]
    BadBlockLine,
    #[error("after \"  = \" comes a JSON string")]
    BadJsonString,
    #[error("its lines end with CR alone. Save it with LF or CRLF line ends")]
    CarriageReturns,
    /// This holds the name of the construct, such as "a (tag)".
    #[error("{0} is WAL that pi-suite does not support. If it is plain text, write the step as a block after \"- |\"")]
    Unsupported(&'static str),
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl Line<'_> {
    fn is_blank_or_comment(&self) -> bool {
        self.text.trim().is_empty() || self.text.starts_with('#')
    }

    fn error(&self, cause: Cause) -> SyntaxError {
        SyntaxError { line: self.number, cause }
    }
}

pub fn write(steps: &[Step]) -> String {
    let mut file = format!("{HEADER}\n");
    for step in steps {
        let (mark, text) = match step {
            Step::Prompt(text) => ("- ", text),
            Step::Shell(text) => ("- ! ", text),
        };
        let plain = format!("{mark}{text}\n");
        if is_safe(text) && &**text != "|" && parse(&plain).is_ok_and(|read| read == std::slice::from_ref(step)) {
            file += &plain;
            continue;
        }
        file += &format!("{mark}|\n");
        for line in text.split('\n') {
            file += &match line {
                "" => "  |\n".to_owned(),
                _ if is_safe(line) => format!("  | {line}\n"),
                _ => format!("  = {}\n", serde_json::Value::from(line)),
            };
        }
    }
    file
}

/// Whether `line` survives an editor that trims lines or changes their ends, and shows in a terminal as what it is.
fn is_safe(line: &str) -> bool {
    !line.ends_with(char::is_whitespace) && !line.contains(|c: char| c.is_control() && c != '\t')
}

/// Reads the whole file, so that an error anywhere is found before any step runs.
pub fn parse(file: &str) -> Result<Vec<Step>, SyntaxError> {
    if file.contains("\r- ") && !file.contains('\n') {
        return Err(SyntaxError { line: 1, cause: Cause::CarriageReturns });
    }
    let mut lines = Vec::new();
    for (index, text) in file.trim_start_matches('\u{feff}').lines().enumerate() {
        lines.push(Line { number: index + 1, text: text.trim_end_matches('\r') });
    }
    let mut steps = Vec::new();
    for group in lines.chunk_by(|_, next| !next.text.starts_with("- ")) {
        // Blank lines and comments around a step do not belong to it.
        let Some(first) = group.iter().position(|line| !line.is_blank_or_comment()) else { continue };
        let last = group.iter().rposition(|line| !line.is_blank_or_comment()).unwrap_or(first);
        if steps.len() == MAX_STEPS {
            return Err(group[first].error(Cause::TooManySteps));
        }
        steps.push(parse_step(group[first], &group[first + 1..=last])?);
    }
    Ok(steps)
}

fn parse_step(first: Line, rest: &[Line]) -> Result<Step, SyntaxError> {
    let body = first.text.strip_prefix("- ").ok_or(first.error(Cause::NotAStep))?;
    let command = body.strip_prefix("! ");
    let body = Line { text: command.unwrap_or(body).trim_start(), ..first };
    let text = if body.text.trim_end() == "|" && !rest.is_empty() {
        block_text(rest)?
    } else {
        if command.is_none() {
            check_prompt_start(body.text).map_err(|cause| first.error(cause))?;
        }
        plain_text(body, rest)?
    };
    if text.trim().is_empty() {
        return Err(first.error(Cause::EmptyStep));
    }
    Ok(if command.is_some() { Step::Shell(text.into()) } else { Step::Prompt(text.into()) })
}

fn block_text(lines: &[Line]) -> Result<String, SyntaxError> {
    let mut texts: Vec<String> = Vec::new();
    for line in lines.iter().filter(|line| !line.is_blank_or_comment()) {
        if let Some(text) = line.text.strip_prefix("  |") {
            texts.push(text.strip_prefix(' ').unwrap_or(text).to_owned());
        } else if let Some(json) = line.text.strip_prefix("  = ") {
            texts.push(serde_json::from_str(json).map_err(|_| line.error(Cause::BadJsonString))?);
        } else {
            return Err(line.error(Cause::BadBlockLine));
        }
    }
    Ok(texts.join("\n"))
}

/// Refuses a prompt whose first character gives it another meaning in full WAL.
fn check_prompt_start(prompt: &str) -> Result<(), Cause> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    match prompt.split_at(prompt.ceil_char_boundary(1)) {
        ("!", _) => Err(Cause::BadShellStep),
        ("(", tail) if tail.split_once(')').is_some_and(|(tag, _)| is_name(tag)) => Err(Cause::Unsupported("a (tag)")),
        ("@", tail) if tail.split([' ', '[', ':']).next().is_some_and(is_name) => Err(Cause::Unsupported("an @ jump")),
        ("?", _) => Err(Cause::Unsupported("a ? branch")),
        (":", _) => Err(Cause::Unsupported("a : variable")),
        (">", _) => Err(Cause::Unsupported("a > import")),
        _ => Ok(()),
    }
}

/// The text of a step in the plain form, in which pi-wal writes a prompt's later lines as they are.
fn plain_text(first: Line, rest: &[Line]) -> Result<String, SyntaxError> {
    let mut texts = Vec::new();
    for line in std::iter::once(&first).chain(rest) {
        if line.text.split_once("${").is_some_and(|(_, tail)| tail.contains('}')) {
            return Err(line.error(Cause::Unsupported("${…}")));
        }
        if line.text.starts_with([' ', '\t']) && line.text.trim_start().starts_with("- ") {
            return Err(line.error(Cause::Unsupported("a nested step")));
        }
        texts.push(line.text);
    }
    Ok(texts.join("\n").trim_end().to_owned())
}
