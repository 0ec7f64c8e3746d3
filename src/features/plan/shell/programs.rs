//! The allowlist: which programs read, which write, and which do either by their options.

use super::options::{Except, Only, computed_option};
use super::word::Word;
use super::{MAX_DEPTH, Verdict, among, git, redirect, runners, scripts, toolchains, unknown, unlisted, writes};

/// No argument makes these write or run anything.
const READERS: &str = ": true false echo pwd cd pushd popd dirs exit return break continue shift type which whereis \
    sleep seq expr ls dir cat tac head tail nl wc cut tr paste join comm cmp diff rev fold fmt expand unexpand column \
    colrm pr od hexdump strings grep egrep fgrep zcat gzcat bzcat xzcat stat du df realpath readlink basename dirname \
    cksum sum md5 md5sum shasum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum jq id whoami groups uname arch \
    nproc uptime free ps pgrep pidof printenv locale getconf getent tty who w cal numfmt factor tsort bc lsattr \
    lscpu lsblk sw_vers zipinfo readelf objdump dpkg-query";
/// These exist to change files or processes.
const FILE_WRITERS: &str = "rm rmdir unlink mv cp ln link touch mkdir mkfifo install truncate shred patch rsync";
const WRITERS: &str = "chmod chown chgrp chattr setfacl sudo su doas reboot shutdown vi vim nvim nano emacs";
const SYSTEM_FOLDERS: [&str; 2] = ["/bin/", "/usr/bin/"];

pub fn judge(words: &[Word], depth: usize) -> Verdict {
    let Some((name, args)) = words.split_first() else { return Verdict::Read };
    let Some(name) = name.known() else { return unknown("the program's name is computed") };
    if depth >= MAX_DEPTH {
        return unknown(format!("the command is nested more than {MAX_DEPTH} levels deep"));
    }
    let name = SYSTEM_FOLDERS.iter().find_map(|folder| name.strip_prefix(folder)).unwrap_or(name);
    if toolchains::asks_about_itself(name, args) {
        return Verdict::Read;
    }
    by_name(name, args, depth + 1).unwrap_or_else(|verdict| verdict)
}

fn by_name(name: &str, args: &[Word], depth: usize) -> Result<Verdict, Verdict> {
    let except = |writing, running, valued, flags| Except { writing, running, valued, flags }.judge(name, args);
    let read_if = |reads: bool| if reads { Verdict::Read } else { unlisted(name) };
    Ok(match name {
        _ if among(name, READERS) => Verdict::Read,
        _ if among(name, WRITERS) => writes(name),
        // The target may be the private folder, and the sandbox will know.
        _ if among(name, FILE_WRITERS) && args.iter().any(may_be_private) => unlisted(name),
        _ if among(name, FILE_WRITERS) => writes(name),
        "test" | "[" => test(args),
        "printf" if args.iter().any(|it| it.text.contains("%n")) => unlisted("printf %n"),
        "printf" => read_if(args.first().is_none_or(|it| !it.may_be_option() || it.text.starts_with("--"))),
        "set" => read_if(args.iter().all(|it| it.is("-e -u -x -o -eu -eo -ex -eux -euo -euxo +e +x pipefail errexit"))),
        "shopt" => read_if(args.iter().all(|it| it.is("-s -u globstar nullglob dotglob nocaseglob"))),
        "wait" => read_if(args.is_empty()),
        "hostname" => read_if(args.iter().all(|it| it.is("-s -f -d -i -I"))),
        "sort" => except("-o --output", "-T --temporary-directory --compress-program", "ktS", "-n -r -u -h -rn -nr"),
        "rg" => except("", "--pre --hostname-bin", "", "-n -i -l -F -w --files"),
        "tree" => except("-o -R", "", "", ""),
        "file" => except("-C --compile", "-p --preserve-date", "emfFP", "-b -i"),
        "base64" | "base32" | "iconv" => except("-o --output", "", "ft", "-d"),
        "fd" | "fdfind" => except("", "-x -X --exec --exec-batch", "etdES", ""),
        "yq" => except("-i --inplace --in-place", "-s --split-exp --split-exp-file", "opI", ""),
        "zgrep" => except("", "", "", ""),
        "less" | "more" => read_if(args.iter().all(|it| it.is("-N -S -R") || it.known().is_some_and(is_plain_path))),
        "date" => {
            let flags = "-u -R -I --utc --iso-8601 --rfc-3339 --rfc-email";
            let shown: Vec<_> = args.iter().filter(|it| !it.is("-Iseconds -Iminutes -Idate")).cloned().collect();
            let parsed = Only { flags, valued: "-d -r -v --date --reference" }.parse(name, &shown)?;
            read_if(parsed.operands.iter().all(|it| it.text.starts_with('+')))
        }
        "uniq" => {
            let flags = "-c -d -D -u -i -z --count --repeated --unique --ignore-case";
            one_operand(name, &Only { flags, valued: "-f -s -w" }.parse(name, args)?.operands)
        }
        "xxd" => {
            let mut rest = args;
            loop {
                rest = match rest {
                    [flag, rest @ ..] if flag.is("-a -b -e -i -p -ps -r -u -d") => rest,
                    [option, value, rest @ ..] if option.is("-l -s -c -g -o -len") && !value.many => rest,
                    [option, rest @ ..] if option.known().is_some_and(is_xxd_count) => rest,
                    [first, ..] if first.may_be_option() => return Err(unlisted(name)),
                    _ => break one_operand(name, rest),
                }
            }
        }
        "tee" => {
            let files = Only { flags: "-a -i --append", valued: "" }.parse(name, args)?.operands;
            files.iter().map(redirect::output).fold(Verdict::Read, Verdict::and)
        }
        "mktemp" if args.iter().any(|it| it.is(".")) => writes(name),
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" => {
            let flags = "-c -d -l -t -k -f -q -v -n -1 -9 --stdout --decompress --list --test";
            let parsed = Only { flags, valued: "" }.parse(name, args)?;
            let prints = args.first().is_some_and(Word::may_be_option) && parsed.has("-c -l -t --stdout --list --test");
            if prints || parsed.operands.is_empty() { Verdict::Read } else { changes(name, args) }
        }
        "tar" => tar(args)?,
        "unzip" => match args {
            [mode, rest @ ..] if mode.is("-l -p -t -v -Z -Z1 -c -ql -lq -tq") => {
                read_if(!rest.iter().any(Word::may_be_option))
            }
            _ if args.iter().any(Word::may_be_option) => unlisted(name),
            _ => changes(name, args),
        },
        "curl" => {
            let flags = "-s -S -L -f -I -i -v -k --silent --show-error --location --fail --head --compressed";
            let parsed = Only { flags, valued: "-m --max-time --connect-timeout" }.parse(name, args)?;
            let web = |url: &Word| !url.splits && (url.text.starts_with("https://") || url.text.starts_with("http://"));
            read_if(parsed.operands.iter().all(web))
        }
        "sed" | "gsed" => scripts::sed(args)?,
        "awk" | "gawk" | "mawk" | "nawk" => scripts::awk(args)?,
        "perl" if args.first().is_some_and(|it| it.is("-i -pi -ni -pi.bak -i.bak")) => writes("perl -i"),
        "git" => git::judge(args)?,
        "find" => runners::find(args, depth),
        "xargs" => runners::xargs(args, depth)?,
        "sh" | "bash" => runners::shell(name, args, depth)?,
        "env" | "timeout" | "time" | "nice" | "command" | "stdbuf" => runners::prefix(name, args, depth)?,
        _ => toolchains::judge(name, args)?,
    })
}

fn may_be_private(path: &Word) -> bool {
    let glob = path.many && !path.splits && path.may_be_option();
    path.computed && path.text.is_empty() && !glob || path.text.starts_with('/') && path.text.contains("/tmp")
}

fn changes(name: &str, args: &[Word]) -> Verdict {
    if args.iter().any(may_be_private) { unlisted(name) } else { writes(name) }
}

fn is_plain_path(text: &str) -> bool {
    !text.starts_with(['-', '+'])
}

fn is_xxd_count(text: &str) -> bool {
    ["-l", "-s", "-c", "-g"].iter().any(|it| text.strip_prefix(it).is_some_and(|count| count.parse::<u32>().is_ok()))
}

/// For a program whose second operand is its output.
pub fn one_operand(name: &str, operands: &[Word]) -> Verdict {
    match operands {
        _ if operands.iter().any(|it| it.many) => unknown(format!("`{name}` would write to a second file")),
        [] | [_] => Verdict::Read,
        [_, output] if output.is("-") => Verdict::Read,
        [_, output] => redirect::output(output),
        _ => unlisted(name),
    }
}

/// `-v` evaluates a subscript in the name after it.
pub fn test(args: &[Word]) -> Verdict {
    let may_ask = |word: &Word| word.is("-v") || word.computed && word.may_be_option();
    let may_subscript = |word: &Word| word.computed || word.text.contains('[');
    let asks = args.windows(2).any(|pair| may_ask(&pair[0]) && may_subscript(&pair[1]));
    if asks || args.iter().any(|word| word.many && may_ask(word)) { computed_option("test") } else { Verdict::Read }
}

fn tar(args: &[Word]) -> Result<Verdict, Verdict> {
    let mut args = args.to_vec();
    if let Some(first) = args.first_mut().filter(|first| !first.computed && !first.may_be_option()) {
        // Without a dash, values follow the whole cluster, which is the same only if `f` is its last letter.
        if first.text.trim_end_matches('f').contains(['f', 'C']) {
            return Err(unlisted("tar"));
        }
        *first = Word::literal(&format!("-{}", first.text));
    }
    let flags = "-t -x -c -r -u -O -z -j -J -v --list --extract --create --to-stdout --gzip --verbose --wildcards";
    let parsed = Only { flags, valued: "-f -C --file --exclude --strip-components" }.parse("tar", &args)?;
    // An archive named `host:path` is fetched through a remote shell.
    let local = parsed.values("-f --file").all(|file| file.known().is_some_and(|file| !file.contains(':')));
    Ok(if parsed.has("-c -r -u --create") {
        if parsed.values("-f --file").all(|file| file.is("-")) { unlisted("tar -c") } else { changes("tar -c", &args) }
    } else if parsed.has("-x --extract") && !parsed.has("-O --to-stdout") {
        changes("tar -x", &args)
    } else if local {
        Verdict::Read
    } else {
        unknown("the archive of `tar` may be on another host")
    })
}
