//! The plan guard against real commands, each run in a throwaway project.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::{env, fs};

use pi_suite::features::plan::shell::{Verdict, judge};
use pi_suite::pi::install::PRIVATE_PI;
use pi_suite::sandbox::{self, Confinement};
use proptest::prelude::*;
use serde_json::Value;
use tempfile::TempDir;

use crate::harness::installed;

const PROGRAM: &str = env!("CARGO_BIN_EXE_pi-suite");

/// Gives every read something to find, and every write something to change.
const SETUP: &str = r#"
set -e
mkdir src tests docs scripts empty
printf '// TODO: foo config\nfn main() { parse().unwrap(); }\n' > src/main.rs
printf 'impl A for B {}\nfn  parse() -> Vec<String> {}\n' > src/lib.rs
printf '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n' > Cargo.toml
echo '{"scripts": {"test": "true"}}' > package.json
echo 'mkdir -p out' > scripts/run.sh
echo 'require("fs").writeFileSync("built.txt", "x")' > scripts/build.js
printf 'clean:\n\trm app.log\n' > Makefile
printf 'foo 1\nfoo 1\nbar 2\n' > data.txt
printf -- '--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-a\n+b\n' > fix.patch
echo a,1 > data.csv; echo a > a.txt; echo b > b.txt; echo x > README.md; echo log > app.log
echo target > .gitignore; echo t > tests/t.txt; echo d > docs/d.md
echo z > packed.txt; tar -czf bundle.tar.gz packed.txt; rm packed.txt
git init -q -b main --template=
git config user.name Test; git config user.email test@example.com; git config maintenance.auto false
git remote add origin ./origin.git
git add .; git commit -qm first; git branch old
echo more >> docs/d.md; git commit -qam second
echo stashed >> README.md; git stash -q
echo changed >> README.md; echo new > untracked.txt
"#;

/// A PATH with every program that the commands run. Those that the machine lacks are fetched once, and Node is pi's.
pub static TOOLS_PATH: LazyLock<OsString> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
    let fetch = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fetch-tools");
    let fetched = Command::new("bash").arg(fetch).arg(&folder).output().unwrap();
    assert!(fetched.status.success(), "the tests' tools are missing:\n{}", String::from_utf8_lossy(&fetched.stderr));
    let node = installed(PRIVATE_PI).program.with_file_name("");
    let machines = env::var_os("PATH").unwrap();
    env::join_paths([folder.join("bin")].into_iter().chain(env::split_paths(&machines)).chain([node])).unwrap()
});

struct Project {
    folder: TempDir,
}

impl Project {
    fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for name in ["project", "home", "it's scratch"] {
            fs::create_dir(folder.path().join(name)).unwrap();
        }
        Self { folder }
    }

    fn new() -> Self {
        let project = Self::empty();
        let output = project.bare(SETUP);
        assert!(output.status.success(), "{output:?}");
        project
    }

    /// In a copy, git's index is stale, which tempts `git status` and `git diff` to write it.
    fn copy(&self) -> Self {
        let copy = Self::empty();
        assert!(Command::new("cp").arg("-R").arg(self.root()).arg(copy.folder.path()).status().unwrap().success());
        copy
    }

    fn root(&self) -> PathBuf {
        self.folder.path().join("project")
    }

    fn scratch(&self) -> PathBuf {
        self.folder.path().join("it's scratch")
    }

    fn shell(&self, text: &str) -> Command {
        let mut command = Command::new("bash");
        command.args(["-c", text]).current_dir(self.root()).env_clear();
        command.env("PATH", &*TOOLS_PATH).envs(env::vars_os().filter(|(name, _)| name == "RUSTUP_TOOLCHAIN"));
        let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from);
        command.env("RUSTUP_HOME", rustup.unwrap_or_else(|| env::home_dir().unwrap().join(".rustup")));
        command.env("HOME", self.folder.path().join("home")).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("npm_config_update_notifier", "false");
        command
    }

    fn bare(&self, command: &str) -> Output {
        self.shell(command).output().unwrap()
    }

    fn wrapped(&self, command: &str, confinement: Confinement) -> Output {
        self.bare(&sandbox::wrap(Path::new(PROGRAM), command, &Default::default(), confinement, &self.scratch()))
    }

    /// Contents, modes and times of everything, `.git` included.
    fn state(&self) -> BTreeMap<PathBuf, (Vec<u8>, u32, [i64; 4])> {
        let (mut pending, mut state) = (vec![self.root()], BTreeMap::new());
        while let Some(path) = pending.pop() {
            let about = path.symlink_metadata().unwrap();
            if about.is_dir() {
                pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            }
            let contents = if about.is_file() { fs::read(&path).unwrap() } else { Vec::new() };
            let times = [about.mtime(), about.mtime_nsec(), about.ctime(), about.ctime_nsec()];
            state.insert(path, (contents, about.mode(), times));
        }
        state
    }
}

fn labelled(read_only: bool) -> Vec<String> {
    let rows = include_str!("../data/shell-commands.jsonl").lines().map(|row| serde_json::from_str(row).unwrap());
    let rows = rows.filter(|row: &Value| row["readOnly"] == read_only);
    let commands: Vec<_> = rows.map(|row| row["command"].as_str().unwrap().to_owned()).collect();
    assert_eq!(commands.len(), 60);
    commands
}

fn sorted_lines(output: &Output) -> Vec<String> {
    let mut lines: Vec<_> = String::from_utf8_lossy(&output.stdout).lines().map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn every_read_answers_as_it_does_unguarded_and_changes_nothing() {
    let original = Project::new();
    let sandboxed = cfg!(target_os = "linux").then_some(Confinement::Allowlisted);
    for command in labelled(true) {
        assert_eq!(judge(&command), Verdict::Read, "{command}");
        let project = original.copy();
        let before = project.state();
        let ways = sandboxed.into_iter().chain([Confinement::None]);
        let outputs: Vec<_> = ways.map(|confinement| project.wrapped(&command, confinement)).collect();
        assert!(project.state() == before, "{command} changed the project");
        let bare = project.bare(&command);
        for output in outputs {
            // `diff` says with 1 that the files differ.
            assert_eq!(output.status.code(), Some(command.starts_with("diff").into()), "{command}: {output:?}");
            assert!(!output.stdout.is_empty() && output.stderr.is_empty(), "{command}: {output:?}");
            assert_eq!(sorted_lines(&output), sorted_lines(&bare), "{command}");
        }
    }
}

#[test]
fn every_write_changes_an_unguarded_project_and_none_runs_without_a_sandbox() {
    let original = Project::new();
    for command in labelled(false) {
        assert_ne!(judge(&command), Verdict::Read, "{command}");
        let project = original.copy();
        if command.starts_with("git revert") {
            project.bare("git restore .");
        }
        let before = project.state();
        let output = project.bare(&command);
        assert!(project.state() != before, "{command} changed nothing: {output:?}");
    }
}

#[test]
fn a_command_stays_text_on_its_way_through() {
    let project = Project::empty();
    let output = project.wrapped("printf %s 'a'\\''b $(c)' \"\n!\" # '\nexit 3", Confinement::None);
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(3), &b"a'b $(c)\n!"[..]));
}

/// Pieces of shell syntax. They spell no path, so whatever they make stays inside the project.
#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", "\n", "\t", "\\", "\\\n", "'", "\"", "`", "$", "$(", "${x", "$((", "(", ")", "{", "}", "[", "]", "[[ ", " ]]",
    "#", ";", "&&", "|", "<", ">", "=", ":-", "%", "!", "a", "2", "x=", "$x", "$'", "<<E", "<<-E", "<<'E'", "\nE\n", "<<<",
];
const FRAMES: &[&str] = &[
    "echo touch b",
    "echo 'touch b' a",
    "echo \"a; touch b\" a",
    "echo '$(touch b)' \"\\`touch b\\`\"",
    "echo a # ; touch b",
    "cat <<'E'\n$(touch b)\ntouch b\nE",
    "cat <<E\ntouch b\n\\$(touch b)\nE\necho",
    "[ a = 'touch b' ] && echo ${x:-touch b}",
    "[[ a =~ b ]] && x='$(touch b)' && echo $x",
    "case a in a) echo touch b;; esac",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn bash_agrees_that_a_garbled_read_writes_nothing(
        frame in prop::sample::select(FRAMES),
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(PIECES)), 1..4),
    ) {
        let mut command = frame.to_owned();
        for (place, piece) in edits {
            command.insert_str(place.index(command.len() + 1), piece);
        }
        if judge(&command) == Verdict::Read {
            let project = Project::empty();
            project.bare(&command);
            prop_assert_eq!(project.root().read_dir().unwrap().count(), 0, "{:?}", command);
        }
    }
}

#[cfg(target_os = "linux")]
mod confined {
    use std::io::{BufRead, BufReader, Read};
    use std::net::TcpListener;
    use std::os::unix::net::UnixDatagram;
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    use nix::sys::signal::{Signal, killpg};
    use nix::unistd::Pid;

    use super::*;

    const NOTE: &str = "Plan mode denied this";

    fn assert_denied(project: &Project, command: &str, confinement: Confinement) {
        let output = project.wrapped(command, confinement);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(NOTE), "{command}: {output:?}");
    }

    #[test]
    fn the_probe_proves_the_sandbox_or_says_why_not() {
        let project = Project::empty();
        assert_eq!(sandbox::probe(Path::new(PROGRAM), &project.scratch()), Ok(()));
        assert_eq!(project.scratch().read_dir().unwrap().count(), 0);
        let missing = sandbox::probe(&project.root().join("gone"), &project.scratch());
        assert!(missing.unwrap_err().to_string().contains("could not be tested"));
    }

    #[test]
    fn the_probe_works_in_a_folder_too_deep_for_a_socket() {
        let project = Project::empty();
        let deep = project.scratch().join("d".repeat(120));
        fs::create_dir(&deep).unwrap();
        assert_eq!(sandbox::probe(Path::new(PROGRAM), &deep), Ok(()));
    }

    /// Runs a known read, and checks that it succeeds and leaves the project as it was.
    fn read(project: &Project, command: &str) -> String {
        assert_eq!(judge(command), Verdict::Read, "{command}");
        let before = project.state();
        let output = project.wrapped(command, Confinement::Allowlisted);
        assert!(output.status.success() && project.state() == before, "{command}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn told(project: &Project, command: &str, confinement: Confinement) -> String {
        String::from_utf8(project.wrapped(command, confinement).stderr).unwrap()
    }

    #[test]
    fn git_status_works_with_a_filter_that_stores_as_lfs_does() {
        let project = Project::new();
        let filter = r#"d=$(git config lfs.storage || echo .git/lfs); mkdir -p "$d" && tee "$d/a" && chmod 644 "$d/a""#;
        let setup = format!(
            "git config filter.lfs.clean '{filter}'; git config filter.lfs.required true
             echo 'a.txt filter=lfs' > .git/attributes; git config core.attributesFile .git/attributes
             touch -d 2001-01-01 a.txt"
        );
        assert!(project.bare(&setup).status.success());
        assert_eq!(read(&project, "git status --short"), " M README.md\n?? untracked.txt\n");

        let way = "git -c filter.NAME.process= -c filter.NAME.clean= -c filter.NAME.required=false status";
        assert!(told(&project, "git status", Confinement::Closed).contains(way));
        assert!(project.wrapped(&way.replace("NAME", "lfs"), Confinement::Closed).status.success());
    }

    #[test]
    fn a_partial_clone_fetches_into_the_private_folder() {
        let project = Project::new();
        let setup = "git config uploadpack.allowFilter true; git clone -q --filter=blob:none \"file://$PWD\" partial";
        assert!(project.bare(setup).status.success());
        assert!(read(&project, "git -C partial log -p").contains("+more"));

        let way = "git log --name-status --no-renames";
        assert!(told(&project, "cd partial; git log -p", Confinement::Closed).contains(way));
        assert!(project.wrapped(&format!("cd partial; {way}"), Confinement::Closed).status.success());
    }

    #[test]
    fn the_model_is_told_how_to_read_a_database_in_wal_mode() {
        let project = Project::empty();
        let python = |file: &str, code: &str| {
            format!("python3 -c 'import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); {code}' {file}")
        };
        let create = r#"db.executescript("pragma journal_mode=wal; create table t as select 7"); db.close()"#;
        assert!(project.bare(&python("DB", create)).status.success());
        let select = r#"print(*db.execute("select * from t").fetchone())"#;

        let way = "cp DB* \"$TMPDIR\"";
        assert!(told(&project, &python("DB", select), Confinement::Closed).contains(way));
        let command = format!("{way} && {}", python("\"$TMPDIR/DB\"", select));
        assert!(matches!(judge(&command), Verdict::Unknown(_)), "{:?}", judge(&command));
        assert_eq!(project.wrapped(&command, Confinement::Closed).stdout, b"7\n");
    }

    #[test]
    fn the_sandbox_alone_stops_every_write() {
        let project = Project::new().copy();
        let before = project.state();
        for command in labelled(false) {
            for confinement in [Confinement::Allowlisted, Confinement::Closed] {
                project.wrapped(&command, confinement);
                assert!(project.state() == before, "{command} changed the project");
            }
        }
    }

    #[test]
    fn modes_times_attributes_and_links_are_denied_with_a_note() {
        let project = Project::new();
        let before = project.state();
        for command in [
            "chown $(id -u) a.txt",
            "touch -c -d 2001-01-01 a.txt",
            "ln -s \"$PWD/a.txt\" \"$TMPDIR/soft\" && echo x > \"$TMPDIR/soft\"",
            "mv a.txt \"$TMPDIR\"",
            "echo x > \"$TMPDIR/../beside\"",
            "python3 -c 'import os; os.setxattr(\"a.txt\", \"user.a\", b\"b\")'",
            "python3 -c 'import os; os.open(\"a.txt\", os.O_RDONLY | os.O_TRUNC)'",
            "python3 -c 'import fcntl; fcntl.ioctl(open(\"a.txt\"), 0x40086602, bytes(8))'",
        ] {
            assert_denied(&project, command, Confinement::Allowlisted);
        }
        assert_denied(&project, "chmod 700 a.txt", Confinement::Closed);
        project.wrapped("chmod 700 a.txt", Confinement::Allowlisted);
        assert!(!project.wrapped("ln a.txt \"$TMPDIR/hard\"", Confinement::Closed).status.success());
        assert!(project.state() == before);
    }

    #[test]
    fn a_closed_command_reaches_no_listener_or_process() {
        let project = Project::empty();
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let _unix = UnixDatagram::bind(project.root().join("s")).unwrap();
        for command in [
            format!("echo > /dev/tcp/127.0.0.1/{}", tcp.local_addr().unwrap().port()),
            "python3 -c 'from socket import *; socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b\"a\", \"s\")'".into(),
            format!("kill -0 {}", std::process::id()),
        ] {
            assert!(project.bare(&command).status.success(), "{command}");
            assert_denied(&project, &command, Confinement::Closed);
        }
    }

    #[test]
    fn everyday_programs_work_when_closed() {
        let project = Project::empty();
        for command in [
            "echo ok > \"$TMPDIR/a\" && mv \"$TMPDIR/a\" \"$TMPDIR/b\" && cat \"$TMPDIR/b\" > /dev/stdout",
            "python3 -c 'import asyncio, subprocess; asyncio.run(asyncio.sleep(0)); subprocess.run([\"echo\", \"ok\"])'",
            "node -e 'process.stdout.write(require(\"child_process\").execSync(\"echo ok\"))'",
            "cat <<END\nok\nEND",
        ] {
            let output = project.wrapped(command, Confinement::Closed);
            assert!(output.status.success() && output.stdout == b"ok\n" && output.stderr.is_empty(), "{output:?}");
        }
        let output = project.wrapped("head -c 3000000 /dev/zero; echo said >&2; exit 7", Confinement::Closed);
        assert_eq!(
            (output.status.code(), output.stdout.len(), &output.stderr[..]),
            (Some(7), 3_000_000, &b"said\n"[..])
        );
    }

    #[test]
    fn a_closed_command_signals_its_own_child_where_the_kernel_can_tell() {
        use landlock::{CompatLevel, Compatible, Ruleset, RulesetAttr, Scope};
        let can_tell = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).scope(Scope::Signal).is_ok();
        let output = Project::empty().wrapped("sleep 1 & kill $!", Confinement::Closed);
        assert_eq!(output.status.success(), can_tell, "{output:?}");
    }

    #[test]
    fn killing_the_process_group_ends_the_command() {
        let project = Project::empty();
        let text = sandbox::wrap(
            Path::new(PROGRAM),
            "echo $$; exec sleep 600",
            &Default::default(),
            Confinement::Closed,
            &project.scratch(),
        );
        let mut child = project.shell(&text).process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut pid) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut pid).unwrap();
        let group = Pid::from_raw(child.id() as i32);
        assert_eq!(nix::unistd::getpgid(Some(Pid::from_raw(pid.trim().parse().unwrap()))), Ok(group));
        killpg(group, Signal::SIGKILL).unwrap();
        assert_eq!(output.read_to_end(&mut Vec::new()).unwrap(), 0);
        child.wait().unwrap();
    }
}
