//! Stores and scripts that many tests share.

use serde_json::{Value, json};

use crate::harness::{Gate, Reply, Request, Tui, World};

/// Answers "one" with "Answer to one."
pub fn echo(request: &Request) -> Reply {
    Reply::text(format!("Answer to {}.", request.last_user().chars().take(20).collect::<String>()))
}

/// A world whose model holds its answer to `prompt` until the gate opens.
pub fn held_at(prompt: &'static str) -> (World, Gate) {
    let gate = Gate::new();
    let held = gate.clone();
    let world = World::new(move |request| {
        if request.last_user() == prompt {
            held.wait();
        }
        echo(request)
    });
    (world, gate)
}

impl World {
    /// Stores `workflow` as workflow 1, with the messages "one" to "five".
    pub fn workflow(&self, workflow: Value) -> &Self {
        self.write_store("workflow.json", json!({"1": workflow}).to_string());
        self.numbered("messages.json", &["one", "two", "three", "four", "five"])
    }

    pub fn commands(&self, commands: &[&str]) -> &Self {
        self.numbered("commands.json", commands)
    }

    pub fn numbered(&self, file: &str, texts: &[&str]) -> &Self {
        let entries = texts.iter().zip(1..).map(|(text, number): (_, u32)| (number.to_string(), json!(text)));
        self.write_store(file, Value::Object(entries.collect()).to_string());
        self
    }

    /// A pi-suite that is ready for input.
    pub fn open(&self, args: &[&str]) -> Tui {
        let tui = self.tui(args);
        tui.ready();
        tui
    }

    /// The same, with `line` submitted.
    pub fn enter(&self, line: &str) -> Tui {
        let tui = self.open(&[]);
        tui.submit(line);
        tui
    }

    /// Runs `pi-suite ARGS` with no terminal, to its end.
    pub fn run(&self, args: &[&str]) -> Ran {
        let [out, err] = ["out", "err"].map(|name| self.home.with_file_name(name));
        let create = |path| std::fs::File::create(path).unwrap();
        let mut child = self
            .command(args)
            .stdin(std::process::Stdio::null())
            .stdout(create(&out))
            .stderr(create(&err))
            .spawn()
            .unwrap();
        let ended = crate::harness::comes_true(|| child.try_wait().unwrap().is_some());
        child.kill().unwrap();
        let [out, err] = [out, err].map(|path| std::fs::read_to_string(path).unwrap());
        let status = child.wait().unwrap();
        assert!(ended, "{args:?} did not end: {err}");
        Ran { code: status.code().unwrap(), out, err }
    }

    /// The last user message of each request.
    pub fn prompts(&self) -> Vec<String> {
        self.requests().iter().map(Request::last_user).collect()
    }

    /// The user messages of each request, joined by commas.
    pub fn contexts(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.user_texts().join(",")).collect()
    }

    /// A file of the project, or nothing.
    pub fn read(&self, relative: &str) -> String {
        std::fs::read_to_string(self.project.join(relative)).unwrap_or_default()
    }

    pub fn commit_all(&self) {
        self.git(&["add", "."]);
        self.git(&["commit", "--quiet", "--message", "More"]);
    }

    /// Commits a clone of the project as a submodule at `path`.
    pub fn add_submodule(&self, path: &str) {
        let origin = self.project.to_str().unwrap();
        self.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", origin, path]);
        self.commit_all();
    }

    pub fn store_path(&self, file: &str) -> std::path::PathBuf {
        self.home.join(".config/pi-msg-workflow").join(file)
    }

    pub fn read_store(&self, file: &str) -> String {
        std::fs::read_to_string(self.store_path(file)).unwrap()
    }

    /// Writes a session of one exchange and these custom entries, and returns its path.
    pub fn old_session(&self, custom: impl IntoIterator<Item = (&'static str, Value)>) -> String {
        let usage =
            json!({"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0, "totalTokens": 2, "cost": {"total": 0}});
        let answer = json!({"role": "assistant", "content": [{"type": "text", "text": "Old answer."}], "api": "openai-completions",
                            "provider": "scripted", "model": "scripted", "usage": usage, "stopReason": "stop", "timestamp": 0});
        let messages = [json!({"role": "user", "content": "old prompt", "timestamp": 0}), answer];
        let entries = messages.into_iter().map(|message| json!({"type": "message", "message": message}));
        let entries = entries
            .chain(custom.into_iter().map(|(name, data)| json!({"type": "custom", "customType": name, "data": data})));
        let time = "2026-01-01T00:00:00.000Z";
        let mut text = json!({"type": "session", "version": 3, "id": "old", "timestamp": time, "cwd": self.project})
            .to_string()
            + "\n";
        for (index, mut entry) in entries.enumerate() {
            let parent = index.checked_sub(1).map(|parent| format!("e{parent}"));
            (entry["id"], entry["parentId"], entry["timestamp"]) =
                (json!(format!("e{index}")), json!(parent), json!(time));
            text += &format!("{entry}\n");
        }
        self.write_home("old.jsonl", text);
        self.home.join("old.jsonl").display().to_string()
    }

    /// Installs a pi extension whose body is `code`.
    pub fn extension(&self, name: &str, code: &str) {
        let source = format!("import * as fs from \"node:fs\";\nexport default function (pi) {{\n{code}\n}}\n");
        self.write_home(&format!(".pi/agent/extensions/{name}.ts"), source);
    }
}

/// `{"msg": n}` for each number.
pub fn messages(numbers: impl IntoIterator<Item = u32>) -> Value {
    numbers.into_iter().map(|number| json!({"msg": number.to_string()})).collect()
}

impl Tui {
    /// Waits for `text` in the pane or in a panel, however its lines were wrapped.
    #[track_caller]
    pub fn wait_words(&self, text: &str) {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        self.wait_until(text, |screen| {
            let rows: Vec<Vec<&str>> = screen.lines().map(|row| row.split(['│', '┃']).collect()).collect();
            let from_left = rows.iter().map(|row| row[0]).collect::<String>();
            let from_right = |nth| rows.iter().filter_map(|row| row.iter().nth_back(nth).copied()).collect::<String>();
            (1..5).map(from_right).chain([from_left]).any(|part| squeezed(&part).contains(&squeezed(text)))
        });
    }

    /// Submits `line`, and waits for `text`.
    #[track_caller]
    pub fn says(&self, line: &str, text: &str) {
        self.submit(line);
        self.wait_words(text);
    }

    /// Types `keys`, and waits for `text`.
    #[track_caller]
    pub fn press(&self, keys: &str, text: &str) {
        self.send(keys);
        self.wait_words(text);
    }
    pub fn pi_pid(&self) -> nix::unistd::Pid {
        let is_pi = |pid: &_| std::fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|name| name == "pi\n");
        self.descendants().into_iter().find(is_pi).expect("pi is running")
    }

    /// Takes the offer to restart a crashed pi, and waits until the new one is ready.
    pub fn restart_pi(&self) {
        self.wait_for("Enter: restart");
        let titles = || String::from_utf8_lossy(&self.raw()).matches("\x1b]0;π").count();
        let before = titles();
        self.send("\r");
        self.wait_until("the new pi", |_| titles() > before);
    }
}

/// The process id that something writes into a file of the project.
pub fn pid_in(world: &World, file: &str) -> nix::unistd::Pid {
    crate::harness::wait_until("a process id", || world.read(file).ends_with('\n'));
    nix::unistd::Pid::from_raw(world.read(file).trim().parse().unwrap())
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

#[track_caller]
pub fn shell(world: &World, folder: &std::path::Path, script: &str) {
    let output = world.program("sh", &["-ec", script]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
}

/// A world for each kind of workspace: one that is mounted where the system allows it, and a plain copy.
pub fn both_kinds(make: impl Fn() -> World) -> impl Iterator<Item = World> {
    [false, true].into_iter().map(move |is_plain| {
        let mut world = make();
        if is_plain {
            world.env("PI_SUITE_NO_SANDBOX", "1");
        }
        println!("With {}:", if is_plain { "a plain copy" } else { "a mounted workspace" });
        world
    })
}

/// How many workspaces are on the disk.
pub fn workspaces(world: &World) -> usize {
    std::fs::read_dir(world.home.join(".local/share/pi-suite/workspaces")).map_or(0, Iterator::count)
}

/// This is a linear congruential generator, so a seed always gives the same rolls.
#[derive(Default)]
pub struct Dice(pub u64);

impl Dice {
    pub fn roll(&mut self, sides: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) % sides
    }
}
