//! The two-step subset of WAL, with a block form for text that the plain form would change.

use super::Step;

pub const MAX_STEPS: usize = 10_000;
const HEADER: &str = "\
# A pi conversation as WAL. Replay it with /wal run, or with pi-suite run.
# \"- text\" is a prompt, and \"- ! command\" a shell command.
# After \"- |\" or \"- ! |\", each \"  | \" line is one line of the text, and each \"  = \" line is one as a JSON string.
";

/// A line number, and what is wrong there.
pub type Flaw = (usize, String);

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

/// Whether it survives an editor that trims lines or changes their ends, and shows in a terminal as what it is.
fn is_safe(line: &str) -> bool {
    !line.ends_with(char::is_whitespace) && !line.contains(|c: char| c.is_control() && c != '\t')
}

/// Reads the whole file, so that a flaw anywhere is found before any step runs.
pub fn parse(file: &str) -> Result<Vec<Step>, Flaw> {
    let lines: Vec<(usize, &str)> =
        (1..).zip(file.trim_start_matches('\u{feff}').lines().map(|line| line.trim_end_matches('\r'))).collect();
    let is_filler = |line: &str| line.trim().is_empty() || line.starts_with('#');
    let mut steps = Vec::new();
    for group in lines.chunk_by(|_, (_, next)| !next.starts_with("- ")) {
        // Blank lines and comments before the next step belong to no step.
        let Some(last) = group.iter().rposition(|(_, line)| !is_filler(line)) else { continue };
        let (&(number, first), rest) = (&group[0], &group[1..=last]);
        let Some(body) = first.strip_prefix("- ") else {
            let (number, _) = group.iter().find(|(_, line)| !is_filler(line)).unwrap_or(&group[0]);
            return Err((*number, "this is not a step. A step begins with \"- \"".to_owned()));
        };
        if steps.len() == MAX_STEPS {
            return Err((number, format!("a file holds at most {MAX_STEPS} steps")));
        }
        let (step, body): (fn(_) -> Step, _) =
            body.strip_prefix("! ").map_or((Step::Prompt, body), |command| (Step::Shell, command));
        let text = match body.trim() {
            "|" if !rest.is_empty() => block(rest)?,
            _ => plain(number, body, rest, first.starts_with("- ! "))?,
        };
        if text.trim().is_empty() {
            return Err((number, "the step is empty".to_owned()));
        }
        steps.push(step(text.into()));
    }
    Ok(steps)
}

fn block(lines: &[(usize, &str)]) -> Result<String, Flaw> {
    let line = |&(number, line): &(usize, &str)| match (line.strip_prefix("  |"), line.strip_prefix("  = ")) {
        (Some(text), _) => Ok(text.strip_prefix(' ').unwrap_or(text).to_owned()),
        (_, Some(json)) => {
            serde_json::from_str(json).map_err(|_| (number, "after \"  = \" comes a JSON string".to_owned()))
        }
        _ => Err((number, "in a block, each line begins with \"  | \" or \"  = \"".to_owned())),
    };
    let lines = lines.iter().filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'));
    Ok(lines.map(line).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

/// pi-wal writes a prompt's later lines as they are.
fn plain(number: usize, body: &str, rest: &[(usize, &str)], is_shell: bool) -> Result<String, Flaw> {
    let body = body.trim_start();
    let unsupported = |number, what| {
        Err((
            number,
            format!(
                "{what} is WAL that pi-suite does not support. If it is plain text, write the step as a block after \"- |\""
            ),
        ))
    };
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'));
    match body.split_at(body.ceil_char_boundary(1)) {
        _ if is_shell => {}
        ("!", _) => return Err((number, "a shell step has a space and a command after \"!\"".to_owned())),
        ("(", tail) if tail.split_once(')').is_some_and(|(tag, _)| is_name(tag)) => {
            return unsupported(number, "a (tag)");
        }
        ("@", tail) if tail.split([' ', '[', ':']).next().is_some_and(is_name) => {
            return unsupported(number, "an @ jump");
        }
        ("?", _) => return unsupported(number, "a ? branch"),
        (":", _) => return unsupported(number, "a : variable"),
        (">", _) => return unsupported(number, "a > import"),
        _ => {}
    }
    let lines = [(number, body)].into_iter().chain(rest.iter().copied());
    for (at, line) in lines.clone() {
        if line.split_once("${").is_some_and(|(_, tail)| tail.contains('}')) {
            return unsupported(at, "${…}");
        }
        if at != number && line.starts_with([' ', '\t']) && line.trim_start().starts_with("- ") {
            return unsupported(at, "a nested step");
        }
    }
    Ok(lines.map(|(_, line)| line).collect::<Vec<_>>().join("\n").trim_end().to_owned())
}
