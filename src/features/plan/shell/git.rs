//! git, whose subcommands often list with some arguments and write with others.

use super::options::{Except, Only};
use super::word::Word;
use super::{Verdict, among, unlisted, writes};

const READERS: &str = "status log show diff blame annotate shortlog whatchanged rev-parse rev-list ls-files ls-tree \
    cat-file merge-base name-rev for-each-ref show-ref show-branch diff-tree diff-index diff-files range-diff cherry \
    check-ignore check-attr check-ref-format count-objects var version describe grep";
const WRITERS: &str = "add am checkout cherry-pick commit fetch filter-branch gc init merge mv prune pull push rebase \
    repack reset restore revert rm switch update-index update-ref";
const FLAGS: &str = "--text --oneline --stat --cached --staged --name-only --name-status --follow --all --short \
    --porcelain --numstat -p -n1 -s";

pub fn judge(args: &[Word]) -> Result<Verdict, Verdict> {
    let flags = "-P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects --version";
    let parsed = Only { flags, valued: "-C -c --git-dir --work-tree" }.leading("git", args)?;
    let cosmetic = |setting: &Word| {
        let text = setting.known().unwrap_or_default().to_ascii_lowercase();
        text == "core.pager=cat" || ["color.", "core.quotepath=", "log.date="].iter().any(|it| text.starts_with(it))
    };
    let settings = if parsed.values("-c").all(cosmetic) { Verdict::Read } else { unlisted("git -c") };
    let Some((command, args)) = parsed.operands.split_first() else { return Ok(settings) };
    let command = command.known().ok_or_else(|| unlisted("git"))?;
    Ok(settings.and(subcommand(command, args).unwrap_or_else(|verdict| verdict)))
}

fn subcommand(command: &str, args: &[Word]) -> Result<Verdict, Verdict> {
    let name = &format!("git {command}");
    let reading = || {
        let running = match command {
            "grep" => "-O --open-files-in-pager",
            // These refresh the index.
            "describe" => "--dirty --broken",
            _ => "--ext-diff --help",
        };
        Except { writing: "--output", running, valued: "efABCm", flags: FLAGS }.judge(name, args)
    };
    let first = |names| args.first().is_some_and(|first| first.is(names));
    let any = |names| args.iter().any(|arg| arg.is(names));
    let read_or_write = |reads| if reads { Verdict::Read } else { writes(name) };
    Ok(match command {
        _ if among(command, READERS) => reading(),
        _ if among(command, WRITERS) => writes(name),
        "branch" | "tag" => {
            if any("-d -D -m -M -c -C -f -u --delete --move --copy --force --set-upstream-to --unset-upstream")
                || command == "tag" && any("-a -s --annotate --sign")
            {
                return Ok(writes(name));
            }
            let filters = "-l --list --contains --no-contains --merged --no-merged --points-at";
            let own = if command == "tag" { "-n -1 -2 -3 -5 -9" } else { "-a -r -v --all --remotes --verbose" };
            let flags = &format!("{filters} {own} -i --show-current --color --no-color --column --no-column");
            let parsed = Only { flags, valued: "--sort --format" }.parse(name, args)?;
            read_or_write(parsed.operands.is_empty() || parsed.has(filters))
        }
        "config" => {
            let getters = "-l --list --get --get-all --get-regexp";
            let flags =
                &format!("{getters} -z --global --local --system --show-origin --show-scope --name-only --bool");
            // After the first operand, even `--get` is a value to store.
            let parsed = Only { flags, valued: "-f --file --type --default" }.leading(name, args)?;
            match &parsed.operands[..] {
                _ if parsed.has(getters) => Verdict::Read,
                [action, ..] if action.is("get list") => Verdict::Read,
                [key] if !key.many && key.text.contains('.') => Verdict::Read,
                _ => writes(name),
            }
        }
        "remote" if args.iter().all(|arg| arg.is("-v --verbose")) || first("get-url show") => Verdict::Read,
        "stash" if first("list show") => reading(),
        "reflog" if any("expire delete drop write") => writes(name),
        "reflog" if args.first().is_none_or(|it| it.is("show list HEAD") || it.text.starts_with('-')) => reading(),
        "worktree" | "notes" | "sparse-checkout" if first("list show") => reading(),
        "submodule" if args.is_empty() || first("status") => reading(),
        "symbolic-ref" => {
            let operands = Only { flags: "-q --quiet --short", valued: "" }.parse(name, args)?.operands;
            read_or_write(matches!(&operands[..], [only] if !only.many))
        }
        "ls-remote" => {
            let flags = "-q -t -h --heads --branches --tags --refs --symref --get-url";
            Only { flags, valued: "--sort" }.parse(name, args).map(|_| Verdict::Read)?
        }
        "clean" => {
            let flags = "-n -d -f -x -X -q --dry-run --force";
            read_or_write(Only { flags, valued: "-e" }.parse(name, args)?.has("-n --dry-run"))
        }
        "apply" => {
            let parsed = Only { flags: "-v -R --check --stat --numstat --summary", valued: "-p" }.parse(name, args)?;
            read_or_write(parsed.has("--check --stat --numstat --summary"))
        }
        "format-patch" if any("--stdout") => unlisted(name),
        "remote" | "stash" | "worktree" | "format-patch" => writes(name),
        _ => unlisted(name),
    })
}
