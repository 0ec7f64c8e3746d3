//! Checkpoints of a large tree, beside `git status`.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use pi_suite::checkpoint::snapshot::{Checkpoints, Folders};
use pi_suite::config::settings::CheckpointLimits;
use pi_suite::os::Environment;

use crate::probe::percentile;

const FILES: usize = 50_000;
const ROUNDS: usize = 21;
const FIRST_ROUNDS: usize = 7;

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn large_tree() {
    let (tree, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let environment =
        Environment { folder: tree.path().into(), env: vec![("GIT_CONFIG_GLOBAL".into(), Some("/dev/null".into()))] };
    let git = |args: &str| output(environment.command("git").args(args.split(' ')));
    let name = |n: usize| format!("part{}/module{}/file{n}.rs", n / 1000, n / 25);
    let write = |n: usize, version: usize| {
        let path = tree.path().join(name(n));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let lines = (0..40).map(|line| format!("pub const VALUE_{n}_{line}: usize = {};\n", n * line + version));
        fs::write(path, lines.collect::<String>()).unwrap();
    };
    for n in 0..FILES {
        write(n, 0);
    }
    fs::write(tree.path().join(".gitignore"), "*.log\n").unwrap();
    fs::write(tree.path().join("build.log"), "").unwrap();
    git("init -q");
    git("add .");
    git("-c user.name=bench -c user.email=bench@example.com -c gc.auto=0 -c maintenance.auto=false commit -qm files");

    git("gc -q");
    // A file counts as unchanged only once its times are a moment old.
    thread::sleep(Duration::from_secs(1));
    git("status --porcelain");

    let folders = Folders { data: data.path().into(), home: data.path().join("home"), left_out: Vec::new() };
    let open = || Checkpoints::open(&environment, &folders, CheckpointLimits::default()).unwrap().unwrap();
    let take = |checkpoints: &mut Checkpoints| checkpoints.take(&BTreeSet::new(), &mut |_, _| {}).unwrap();
    let status = |changed: usize| timed(|| assert_eq!(git("status --porcelain").lines().count(), changed));

    compare("first checkpoint", FIRST_ROUNDS, |_| {
        fs::remove_dir_all(data.path()).unwrap();
        [status(0), timed(|| take(&mut open()))]
    });
    // du counts a file with several names once, where it first meets it.
    let sizes = output(Command::new("du").arg("-sk").arg(tree.path().join(".git")).arg(data.path()));
    let sizes: Vec<f64> = sizes.lines().map(|line| line.split('\t').next().unwrap().parse().unwrap()).collect();
    println!("the store adds {:.1} MB to the {:.1} MB of .git", sizes[1] / 1024.0, sizes[0] / 1024.0);

    let mut checkpoints = open();
    let mut last = take(&mut checkpoints);
    let change_ten = |version: usize| {
        for n in 0..10 {
            write(n * 4999, version);
        }
    };
    compare("ten changed", ROUNDS, |round| {
        change_ten(round);
        let before = last.clone();
        let times = [status(10), timed(|| last = take(&mut checkpoints))];
        assert_ne!(before, last);
        times
    });
    compare("ten changed and staged", ROUNDS, |round| {
        change_ten(ROUNDS + round);
        git("add -u");
        [status(10), timed(|| take(&mut checkpoints))]
    });
    compare("ten changed, after a restart", FIRST_ROUNDS, |round| {
        change_ten(2 * ROUNDS + round);
        [status(10), timed(|| last = take(&mut open()))]
    });
    let secure = timed(|| checkpoints.store().unwrap().secure(&last, &[]).unwrap());
    println!("verifying and flushing a checkpoint: {} ms", secure.as_millis());
    println!("prune with nothing to do: {} ms", timed(|| checkpoints.prune().unwrap()).as_millis());
}

/// Each round returns the time of `git status` and then that of the checkpoint, so that other load hits both alike.
fn compare(title: &str, rounds: usize, round: impl FnMut(usize) -> [Duration; 2]) {
    let times: Vec<_> = (1..=rounds).map(round).collect();
    let [status, ours] = [0, 1].map(|side| percentile(&Vec::from_iter(times.iter().map(|pair| pair[side])), 50));
    println!("{title}: {ours:.0} ms, git status {status:.0} ms, ratio {:.2}", ours / status);
}
