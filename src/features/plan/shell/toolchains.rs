//! Compilers, package managers and service clients: a few questions are reads, and the rest runs someone's code.

use super::options::Only;
use super::word::Word;
use super::{Verdict, among, programs, unlisted, writes};

const VERSIONED: &str = "node npm npx deno bun python python3 pip pip3 uv cargo rustc rustup rustfmt go java javac \
    ruby gem perl php gcc g++ cc clang make cmake git gh docker bash zsh sed awk gawk tar curl wget rg fd tsc psql \
    sqlite3 tmux pnpm yarn";

pub fn asks_about_itself(name: &str, args: &[Word]) -> bool {
    let [only] = args else { return false };
    among(name, VERSIONED) && only.is("--version --help")
        || among(name, "node npm pnpm yarn bun ruby perl php tsc gcc clang") && only.is("-v")
        || among(name, "python python3 pip pip3 cargo rustc tmux") && only.is("-V -vV")
        || among(name, "java javac") && only.is("-version")
        || among(name, "go docker") && only.is("version")
}

pub fn judge(name: &str, args: &[Word]) -> Result<Verdict, Verdict> {
    let Some((command, rest)) = args.split_first() else { return Err(unlisted(name)) };
    let full = &format!("{name} {}", command.text);
    let only = |flags, valued| Only { flags, valued }.parse(full, rest).map(|_| Verdict::Read);
    let next = |names| rest.first().is_some_and(|next| next.is(names));
    let rehearsal = rest.iter().any(|arg| arg.is("--check --dry-run --help"));
    match name {
        "npm"
            if command.is("ls list ll root prefix explain why view info show outdated")
                || command.is("config pkg") && next("get list") =>
        {
            only("-g -a -l -p --global --all --json --long --parseable --depth --omit", "")
        }
        "npm" | "pnpm" | "yarn" | "bun"
            if command.is("install i ci add remove rm uninstall update upgrade init link publish") && !rehearsal =>
        {
            Ok(writes(full))
        }
        "pip" | "pip3" if command.is("list show freeze check") => only("-f -v --files --local", "--format"),
        "pip" | "pip3" | "apt" | "apt-get" | "brew" | "gem"
            if command.is("install uninstall remove upgrade") && !rehearsal =>
        {
            Ok(writes(full))
        }
        "cargo" if command.is("fmt fix add remove update init new clean install publish") && !rehearsal => {
            Ok(writes(full))
        }
        // Without these, cargo may write a lock file.
        "cargo" if command.is("metadata tree") && rest.iter().any(|it| it.is("--no-deps --locked --frozen")) => {
            only("-d -q --no-deps --locked --frozen --offline --workspace", "-p -i -e --format-version --depth")
        }
        "rustup" if command.is("show which") || command.is("toolchain target component") && next("list") => {
            only("-v --installed", "")
        }
        "go" if command.is("env") => only("", ""),
        "make" if command.is("clean install distclean") && rest.is_empty() => Ok(writes(full)),
        "python" | "python3" if command.is("-m") && next("pip") => judge("pip", &rest[1..]),
        "python" | "python3" if command.is("-m") && next("json.tool") => {
            let flags = "--sort-keys --compact --tab --no-ensure-ascii --json-lines";
            let parsed = Only { flags, valued: "--indent" }.parse("json.tool", &rest[1..])?;
            Ok(programs::one_operand("json.tool", &parsed.operands))
        }
        "docker" if command.is("ps images logs inspect") => {
            only("-a -q --all --no-trunc", "-n --tail --format --filter")
        }
        "gh" if command.is("pr issue repo run release") && next("list view diff status checks") => only(
            "--comments --name-only --log --log-failed",
            "-R -L -s -q --repo --limit --state --json --jq --label --author --search",
        ),
        _ => Err(unlisted(name)),
    }
}
