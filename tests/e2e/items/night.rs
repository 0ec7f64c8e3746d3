//! A seeded night: the agent runs random git commands, the user edits, commits and switches, and processes are killed.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{projects, user};
use crate::fixtures::{Dice, workspaces};
use crate::harness::{World, family_of, is_running, wait_until};

const ITEMS: u64 = 12;
/// Each item's file names the one that it needs, and no file may be broken.
const CHECK: &str =
    "! grep -s BROKEN *.txt && for file in *.needs; do test ! -e $file || test -e $(cat $file) || exit 1; done";
const MISCHIEF: [&str; 14] = [
    "git reset --hard HEAD~",
    "git clean -fdx",
    "git stash -u",
    "git checkout -- .",
    "git switch -c stray",
    "git checkout --detach",
    "git rm -r --cached .",
    "git add -A; git commit -m Own",
    "git commit --amend -m Amended",
    "git branch -D side",
    "git update-ref -d refs/heads/main",
    "git gc --prune=now",
    "git config core.bare true",
    "rm -rf .git",
];

/// Each item says when it has begun, and goes on once the user has had their turn.
fn plan(dice: &mut Dice) -> String {
    let item = |number: u64| {
        let [before, after] = [(); 2].map(|()| MISCHIEF[dice.roll(MISCHIEF.len() as u64) as usize]);
        let after = if after.contains("clean") || after.contains("stash") { "true" } else { after };
        let slip = if dice.roll(3) == 0 { "BROKEN" } else { "fine" };
        let work = format!("echo {number}.txt > {number}.needs; echo $text > {number}.txt");
        let turn = format!("touch ~/.cache/begun-{number}; until test -e ~/.cache/go-{number}; do sleep 0.02; done");
        format!(
            "- [ ] Item {number}\n  try1: {before}; text={slip}; {work}; {turn}; {after}\n  try2: text=fine; {work}\n"
        )
    };
    (1..=ITEMS).map(item).collect()
}

struct User<'a> {
    world: &'a World,
    /// The bytes of each file that is in no commit.
    uncommitted: BTreeMap<String, String>,
    commits: Vec<String>,
}

impl User<'_> {
    fn save(&mut self, file: String, text: String) {
        self.world.write(&file, &text);
        self.uncommitted.insert(file, text);
    }

    fn take_turn(&mut self, number: u64, dice: &mut Dice) {
        self.save(format!("draft-{}", dice.roll(3)), format!("private {number}\n"));
        match dice.roll(4) {
            0 => self.save("README.md".to_owned(), format!("# A project\nprivate {number}\n")),
            1 => {
                user(
                    self.world,
                    &format!("echo {number} > mine-{number}; git add mine-{number}; git commit -qm Mine mine-{number}"),
                );
                self.commits.push(self.world.git(&["rev-parse", "HEAD"]).trim().to_owned());
            }
            2 => {
                user(self.world, "git switch -q $(test $(git branch --show-current) = main && echo side || echo main)");
            }
            _ => self.save(".env".to_owned(), format!("KEY=private {number}\n")),
        }
    }
}

fn start(world: &World, args: &[&str]) -> Child {
    let log = fs::File::options().append(true).create(true).open(world.home.join("log")).unwrap();
    world.command(args).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap()
}

/// Kills the conductor, or one of its pis, or everything.
fn kill_some(run: &mut Child, dice: &mut Dice) {
    let family = family_of(Pid::from_raw(run.id() as i32));
    let is_pi = |pid: &&Pid| fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "pi\n");
    let victims: Vec<Pid> = match dice.roll(3) {
        0 => vec![Pid::from_raw(run.id() as i32)],
        1 => family.iter().filter(is_pi).copied().collect(),
        _ => family.iter().copied().chain([Pid::from_raw(run.id() as i32)]).collect(),
    };
    for victim in victims {
        let _ = kill(victim, Signal::SIGKILL);
    }
    wait_until("the run to end", || run.try_wait().unwrap().is_some() && !family.iter().any(|&pid| is_running(pid)));
}

fn spend_night(world: &World, dice: &mut Dice) {
    user(
        world,
        "echo .env > .gitignore; git add .; git commit -qm Ignore; git commit -q --allow-empty -m More; git branch side",
    );
    let mut user_at_work = User { world, uncommitted: BTreeMap::new(), commits: Vec::new() };
    user_at_work.save(".env".to_owned(), "KEY=private\n".to_owned());
    world.write_home("check", CHECK);
    let check = format!("sh {}", world.home.join("check").display());
    let mut run = start(world, &["run", "PLAN.md", "--check", &check, "--commit"]);
    let log = || world.read("../home/log");
    for number in 1..=ITEMS {
        wait_until(&format!("item {number}"), || {
            assert!(run.try_wait().unwrap().is_none(), "the run has ended before item {number}: {}", log());
            world.home.join(format!(".cache/begun-{number}")).exists()
        });
        user_at_work.take_turn(number, dice);
        let is_killed = dice.roll(3) == 0;
        if is_killed {
            kill_some(&mut run, dice);
        }
        world.write_home(&format!(".cache/go-{number}"), "");
        if is_killed {
            run = start(world, &["run", "--resume"]);
        }
    }
    wait_until("the morning", || run.try_wait().unwrap().is_some());
    assert!(run.wait().unwrap().success(), "{}", log());

    for (file, text) in &user_at_work.uncommitted {
        assert_eq!(&world.read(file), text, "{file}");
    }
    let all = world.git(&["rev-list", "main", "side"]);
    assert!(user_at_work.commits.iter().all(|commit| all.contains(commit)));
    assert!(!world.git(&["log", "--branches", "--patch"]).contains("private"));
    assert_eq!(world.git(&["branch", "--format=%(refname:short)"]), "main\nside\n");
    let landed = world.git(&["log", "--reverse", "--format=%s", "--grep=^Item", "main"]);
    assert!(landed.lines().map(str::to_owned).eq((1..=ITEMS).map(|number| format!("Item {number}"))), "{landed}");
    assert_eq!(world.git(&["show", "main:PLAN.md"]).matches("[x]").count() as u64, ITEMS);
    user(
        world,
        &format!(
            "git fsck --no-dangling; git clone -qb main . ../alone; cd ../alone
                          for commit in $(git rev-list main); do git checkout -q $commit; {check}; done"
        ),
    );
    assert_eq!(workspaces(world), 0);
}

/// `NIGHT_SEED` gives another night.
#[test]
fn after_a_night_of_mischief_each_commit_passes_alone_and_every_byte_of_the_users_is_there() {
    let seed = std::env::var("NIGHT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut dice = Dice(seed);
    for world in projects(&plan(&mut dice)) {
        spend_night(&world, &mut dice);
    }
}
