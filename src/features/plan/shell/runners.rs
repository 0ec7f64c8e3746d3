//! Programs that run other programs, and the variables that may be set for them.

use super::options::{Only, computed_option};
use super::word::{Trust, Word};
use super::{MAX_DEPTH, Verdict, among, programs, redirect, syntax, unknown, unlisted, writes};

/// A shell costs this many levels, since its script is parsed anew on every walk of the one around it.
const SHELL_LEVELS: usize = MAX_DEPTH / 5;

/// Whether the name is a script's own, which neither the shell nor a listed program reads.
pub fn is_own_variable(name: &str) -> bool {
    let valid = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    let lower = !name.contains(|letter: char| letter.is_ascii_uppercase())
        && !["npm_", "pnpm_", "yarn_"].iter().any(|prefix| name.starts_with(prefix))
        && !name.ends_with("_proxy")
        && !among(name, "histchars auto_resume");
    let usual =
        "FILE FILES DIR DIRS ROOT SRC BASE NAME PATTERN QUERY COUNT TOTAL LINE START END BRANCH REPO TARGET OUT";
    valid && (lower || name.len() == 1 || among(name, usual))
}

/// Whether the setting only changes how output looks.
pub fn is_harmless_setting(name: &str, value: &Word) -> bool {
    name.starts_with("LC_") && !name.contains('[')
        || among(name, "LANG LANGUAGE TZ NO_COLOR FORCE_COLOR CLICOLOR COLUMNS TERM CI NODE_ENV")
        || among(name, "PAGER GIT_PAGER") && matches!(value.known(), Some("cat" | ""))
}

/// A program that runs the rest of its arguments.
pub fn prefix(name: &str, args: &[Word], depth: usize) -> Result<Verdict, Verdict> {
    let (flags, valued) = match name {
        "env" => ("-0", "-C --chdir"),
        "timeout" => ("-v --foreground --preserve-status", "-k -s --kill-after --signal"),
        "time" => ("-p", ""),
        "nice" => ("", "-n"),
        "stdbuf" => ("", "-i -o -e"),
        _ => ("-v -V", ""),
    };
    let parsed = Only { flags, valued }.leading(name, args)?;
    let mut rest = &parsed.operands[..];
    match (name, rest) {
        ("command", _) if parsed.has("-v -V") => return Ok(Verdict::Read),
        ("timeout", [duration, ..]) if duration.many => return Err(computed_option(name)),
        ("timeout", [_, command @ ..]) => rest = command,
        _ => {}
    }
    let mut verdict = Verdict::Read;
    while let ("env", [setting, command @ ..]) = (name, rest)
        && let Some((variable, value)) = setting.text.split_once('=')
    {
        if setting.computed || !is_harmless_setting(variable, &Word::literal(value)) {
            verdict = verdict.and(unknown(format!("setting `{variable}` may change what programs do")));
        }
        rest = command;
    }
    Ok(verdict.and(programs::judge(rest, depth)))
}

pub fn shell(name: &str, args: &[Word], depth: usize) -> Result<Verdict, Verdict> {
    let parsed = Only { flags: "-c -e -u -x -n", valued: "" }.leading(name, args)?;
    match parsed.operands.first().and_then(Word::known) {
        Some(script) if script.starts_with('+') => Err(unlisted(name)),
        Some(_) if parsed.has("-n") => Ok(Verdict::Read),
        // To an `sh` that is not bash, these end a command or redirect where bash does not.
        Some(script) if name == "sh" && ["[[", "((", "&>", "$'", "function"].iter().any(|it| script.contains(it)) => {
            Ok(syntax::script(script, depth + SHELL_LEVELS).and(unknown("`sh` may read bash syntax differently")))
        }
        Some(script) if parsed.has("-c") => Ok(syntax::script(script, depth + SHELL_LEVELS)),
        _ => Err(unknown(format!("`{name}` runs a script that cannot be seen"))),
    }
}

pub fn xargs(args: &[Word], depth: usize) -> Result<Verdict, Verdict> {
    let flags = "-0 -r -t -x --null --no-run-if-empty --verbose";
    let valued = "-n -L -P -I -d -s -a --max-args --max-procs --delimiter --arg-file";
    let parsed = Only { flags, valued }.leading("xargs", args)?;
    let mut command = parsed.operands.clone();
    if command.is_empty() {
        return Ok(Verdict::Read);
    }
    for mark in parsed.values("-I") {
        let mark = mark.known().ok_or_else(|| unlisted("xargs -I"))?;
        command = command.iter().map(|word| word.filled(mark, Trust::Any)).collect();
    }
    // A later -n or -L cancels -I.
    if !parsed.has("-I") || parsed.has("-n -L --max-args") {
        command.push(Word::computed(Trust::Any, true));
    }
    Ok(written_to_each(&command).and(programs::judge(&command, depth)))
}

/// Files that are found or piped in are the project's, although their names are computed.
fn written_to_each(command: &[Word]) -> Verdict {
    match command.first() {
        Some(name) if name.is("rm rmdir unlink mv touch truncate shred") => writes(&name.text),
        _ => Verdict::Read,
    }
}

pub fn find(args: &[Word], depth: usize) -> Verdict {
    let valued = "-name -iname -path -ipath -wholename -regex -iregex -type -newer -newermt -mtime -mmin -size \
        -maxdepth -mindepth -perm -user -group -printf";
    // Found paths begin with a starting point, unless those come from a file.
    let found = if args.iter().any(|arg| arg.is("-files0-from -f")) { Trust::Any } else { Trust::Operand };
    let mut verdict = Verdict::Read;
    let mut at = 0;
    while let Some(arg) = args.get(at) {
        at += 1;
        let rest = &args[at..];
        verdict = verdict.and(if arg.is("-delete") {
            writes("find -delete")
        } else if arg.is("-fprint -fprint0 -fprintf -fls") {
            rest.first().map_or(Verdict::Read, redirect::output)
        } else if arg.is("-exec -execdir -ok -okdir") {
            let ends = |&end: &usize| rest[end].is(";") || rest[end].is("+") && end > 0 && rest[end - 1].is("{}");
            let end = (0..rest.len()).find(ends).unwrap_or(rest.len());
            let mut command: Vec<_> = rest[..end].iter().map(|word| word.filled("{}", found)).collect();
            if let Some(last) = command.last_mut().filter(|_| rest.get(end).is_some_and(|it| it.is("+"))) {
                last.many = true;
            }
            // A computed word may be the `;`, so what follows it is read as an expression too.
            at += rest[..end].iter().position(|word| word.computed).unwrap_or(end);
            written_to_each(&command).and(programs::judge(&command, depth + SHELL_LEVELS))
        } else if arg.is(valued) && rest.first().is_some_and(|value| value.computed && !value.many) {
            // Unless this is itself the value of the word before.
            at += usize::from(at < 2 || !args[at - 2].may_be_option() || args[at - 2].is("-o -a -not -or -and"));
            Verdict::Read
        } else if arg.computed && arg.may_be_option() {
            computed_option("find")
        } else {
            Verdict::Read
        });
        if verdict != Verdict::Read && arg.is("-exec -execdir -ok -okdir") && rest.iter().any(|word| word.computed) {
            break;
        }
    }
    verdict
}
