//! Checkpoints of a large tree, beside `git status`.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use pi_suite::config::settings::CheckpointLimits;
use pi_suite::host::Place;
use pi_suite::host::checkpoints::{Checkpoints, Folders};

use crate::probe::percentile;

const FILES: usize = 50_000;
const ROUNDS: usize = 21;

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
    let place = Place { folder: tree.path().into(), env: vec![("GIT_CONFIG_GLOBAL".into(), Some("/dev/null".into()))] };
    let git = |args: &str| output(place.command("git").args(args.split(' ')));
    let name = |n: usize| format!("part{}/module{}/file{n}.rs", n / 1000, n / 25);
    let write = |n: usize, version: usize| {
        let path = tree.path().join(name(n));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let lines = (0..40).map(|line| format!("pub const VALUE_{n}_{line}: usize = {};\n", n * line + version));
        fs::write(path, lines.collect::<String>()).unwrap();
    };
    (0..FILES).for_each(|n| write(n, 0));
    fs::write(tree.path().join(".gitignore"), "*.log\n").unwrap();
    fs::write(tree.path().join("build.log"), "").unwrap();
    git("init -q");
    git("add .");
    git("-c user.name=bench -c user.email=bench@example.com -c gc.auto=0 -c maintenance.auto=false commit -qm files");

    let folders = Folders { data: data.path().into(), home: data.path().into(), left_out: Vec::new() };
    let open = || Checkpoints::open(&place, &folders, CheckpointLimits::default()).unwrap().unwrap();
    let take = |checkpoints: &mut Checkpoints| checkpoints.take(&Default::default(), &mut |_, _| {}).unwrap();
    let mut checkpoints = open();
    let first = timed(|| take(&mut checkpoints));
    let size = output(Command::new("du").arg("-sm").arg(data.path()));
    let size = size.split_whitespace().next().unwrap();
    println!("first checkpoint of {FILES} files: {:.1} s, {size} MB on disk", first.as_secs_f64());

    let (mut ours, mut status, mut fresh) = (Vec::new(), Vec::new(), Vec::new());
    let mut before = take(&mut checkpoints);
    for round in 1..=ROUNDS {
        (0..10).for_each(|n| write(n * 4999, round));
        status.push(timed(|| assert_eq!(git("status --porcelain").lines().count(), 10)));
        ours.push(timed(|| take(&mut checkpoints)));
        let after = take(&mut checkpoints);
        assert_eq!(checkpoints.changes(&before, &after).unwrap().len(), 10);
        before = after;
    }
    for round in 1..=5 {
        (0..10).for_each(|n| write(n * 4999, ROUNDS + round));
        fresh.push(timed(|| take(&mut open())));
    }
    let [ours, status, fresh] = [ours, status, fresh].map(|times| percentile(&times, 50));
    println!("ten changed: checkpoint {ours:.0} ms, git status {status:.0} ms, ratio {:.2}", ours / status);
    println!("ten changed, after a restart: {fresh:.0} ms");
    println!("prune with nothing to do: {} ms", timed(|| checkpoints.prune().unwrap()).as_millis());
}
