//! One test's machine: a home, a git project, an environment and a model.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fs};

use pi_suite::config::paths::Paths;
use pi_suite::demo::model::{Model, Reply, Request, Wire};
use pi_suite::detach;
use pi_suite::pi::install::{OLDEST_PI, PRIVATE_PI, Pi};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Tui, comes_true, installed};

pub struct World {
    pub home: PathBuf,
    pub project: PathBuf,
    /// The first folder on PATH, which holds `pi` and `node`.
    pub bin: PathBuf,
    /// pi-suite is started behind these words.
    pub launcher: Vec<&'static str>,
    env: BTreeMap<OsString, OsString>,
    requests: Arc<Mutex<Vec<Request>>>,
    verifier: Arc<Mutex<Verifier>>,
    model: Model,
    folder: TempDir,
}

/// The verifier's requests have a script and a list of their own.
struct Verifier {
    script: Arc<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Vec<Request>,
}

impl World {
    /// The project starts clean, with `README.md` in its one commit.
    pub fn new(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self::named("e2e-", script)
    }

    /// The same in a folder whose name starts with `name`, and which holds HOME, TMPDIR and the project.
    pub fn named(name: &str, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let folder = tempfile::Builder::new().prefix(name).tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [home, project, bin, tmp] = ["home", "project", "bin", "tmp"].map(|name| {
            fs::create_dir(root.join(name)).unwrap();
            root.join(name)
        });
        let requests = Arc::<Mutex<Vec<Request>>>::default();
        let log = requests.clone();
        let accepts_all = Arc::new(|_: &Request| Reply::verdict("met", "It is all there."));
        let verifier = Arc::new(Mutex::new(Verifier { script: accepts_all, requests: Vec::new() }));
        let shared = verifier.clone();
        let model = Model::serve(move |request| {
            if request.is_from_verifier() {
                shared.lock().unwrap().requests.push(request.clone());
                let script = shared.lock().unwrap().script.clone();
                return script(request);
            }
            log.lock().unwrap().push(request.clone());
            script(request)
        })
        .unwrap();

        let git = which::which("git").expect("the tests need git");
        let path = [&bin, git.parent().unwrap(), Path::new("/usr/bin"), Path::new("/bin")];
        let env: [(&str, OsString); 9] = [
            ("PATH", env::join_paths(path).unwrap()),
            ("HOME", home.clone().into()),
            ("TMPDIR", tmp.into()),
            ("TERM", "xterm-256color".into()),
            ("COLORTERM", "truecolor".into()),
            ("LANG", "C.UTF-8".into()),
            ("PI_OFFLINE", "1".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            // Shared, so that each test does not compile pi afresh.
            ("NODE_COMPILE_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("node-compile-cache").into()),
        ];
        let env = env.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let world = Self { home, project, bin, launcher: Vec::new(), env, requests, verifier, model, folder };

        world.link(&installed(PRIVATE_PI));
        world.share_compiled_bridge();
        // No test may reach the machine's own power management. Every run also shows that this failure is harmless.
        world.stand_in("systemd-inhibit", "exit 1");
        world.model.write_config(&world.agent_dir()).unwrap();
        world.pi_setting("retry", json!({"baseDelayMs": 10}));
        world.write_home(".gitconfig", "[user]\nname = test\nemail = test@example.invalid\n");
        world.write("README.md", "# A project\n");
        world.git(&["init", "--quiet", "--initial-branch=main"]);
        world.git(&["add", "."]);
        world.git(&["commit", "--quiet", "--message", "Start"]);
        world
    }

    /// Puts the oldest supported pi on PATH instead.
    pub fn on_oldest_pi(self) -> Self {
        self.link(&installed(OLDEST_PI));
        self
    }

    /// pi compiles an extension once for each path, which takes a second. So all worlds link to one copy of the bridge,
    /// and to one folder for what pi makes of it.
    fn share_compiled_bridge(&self) {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled");
        let bridge = pi_suite::agent::bridge::unpack(&shared).unwrap().with_file_name("");
        let cache = pi_suite::config::paths::Paths::under(&self.home).cache;
        fs::create_dir_all(&cache).unwrap();
        fs::create_dir_all(shared.join("jiti")).unwrap();
        symlink(&bridge, cache.join(bridge.file_name().unwrap())).unwrap();
        symlink(shared.join("jiti"), self.home.with_file_name("tmp").join("jiti")).unwrap();
    }

    fn link(&self, pi: &Pi) {
        for (name, target) in [("node", pi.program.as_os_str()), ("pi", &pi.leading_args[0])] {
            fs::remove_file(self.bin.join(name)).ok();
            symlink(target, self.bin.join(name)).unwrap();
        }
    }

    /// Puts a shell script first on PATH, under the name of a program.
    pub fn stand_in(&self, program: &str, script: &str) {
        let file = self.bin.join(program);
        put(&file, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Sets a variable for everything that is started from now on.
    pub fn env(&mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.insert(name.as_ref().into(), value.as_ref().into());
        self
    }

    pub fn agent_dir(&self) -> PathBuf {
        self.home.join(".pi/agent")
    }

    /// Sets one key of pi's `settings.json`.
    pub fn pi_setting(&self, key: &str, value: Value) {
        let file = self.agent_dir().join("settings.json");
        let mut settings: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        settings[key] = value;
        put(&file, &settings.to_string());
    }

    /// Changes the scripted provider in pi's `models.json`.
    pub fn change_provider(&self, change: impl FnOnce(&mut Value)) {
        let file = self.agent_dir().join("models.json");
        let mut models: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        change(&mut models["providers"]["scripted"]);
        put(&file, &models.to_string());
    }

    pub fn speak(&self, wire: Wire) {
        self.change_provider(|provider| provider["api"] = wire.to_string().into());
    }

    /// Writes a file such as `workflow.json` into the stores' folder.
    pub fn write_store(&self, name: &str, text: impl AsRef<str>) {
        put(&Paths::under(&self.home).stores.join(name), text.as_ref());
    }

    pub fn write(&self, relative: &str, text: impl AsRef<str>) {
        put(&self.project.join(relative), text.as_ref());
    }

    pub fn write_home(&self, relative: &str, text: impl AsRef<str>) {
        put(&self.home.join(relative), text.as_ref());
    }

    /// Runs git in the project, and returns what it printed.
    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let output = self.program("git", args).output().unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Until this is called, the verifier accepts every item.
    pub fn verify_with(&self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.verifier.lock().unwrap().script = Arc::new(script);
    }

    pub fn verifier_requests(&self) -> Vec<Request> {
        self.verifier.lock().unwrap().requests.clone()
    }

    /// Every request so far but the verifier's, including one that its script is still holding back.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// Waits until there are at least `count` requests, and returns them all.
    #[track_caller]
    pub fn wait_requests(&self, count: usize) -> Vec<Request> {
        let came = comes_true(|| self.requests.lock().unwrap().len() >= count);
        let requests = self.requests();
        let prompts: Vec<_> = requests.iter().map(Request::last_user).collect();
        assert!(came, "timed out waiting for {count} requests; the model got {prompts:#?}");
        requests
    }

    /// The session file that was written last.
    pub fn session_file(&self) -> Option<PathBuf> {
        let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        list(self.agent_dir().join("sessions"))
            .flat_map(list)
            .filter(|file| file.extension().is_some_and(|ext| ext == "jsonl"))
            .max_by_key(|file| file.metadata().and_then(|meta| meta.modified()).ok())
    }

    /// The finished lines of the newest session, or none before pi has written one.
    pub fn session_entries(&self) -> Vec<Value> {
        let bytes = self.session_file().map(|file| fs::read(file).unwrap()).unwrap_or_default();
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
        lines.map(|line| serde_json::from_slice(line).unwrap()).collect()
    }

    /// Any program, set to run in the project with this world's environment alone.
    pub fn program(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.project).env_clear().envs(&self.env);
        command
    }

    /// `pi-suite ARGS`, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let words = [&self.launcher, &[env!("CARGO_BIN_EXE_pi-suite")][..], args].concat();
        self.program(words[0], &words[1..])
    }

    /// Starts `pi-suite tui ARGS` in a 160×45 terminal.
    pub fn tui(&self, args: &[&str]) -> Tui {
        Tui::start(self.command(&[&["tui"], args].concat()), 160, 45, false)
    }

    /// The same in a terminal that speaks the kitty keyboard protocol.
    pub fn kitty_tui(&self, args: &[&str]) -> Tui {
        Tui::start(self.command(&[&["tui"], args].concat()), 160, 45, true)
    }

    /// Starts any program in a terminal.
    pub fn spawn(&self, program: impl AsRef<OsStr>, args: &[&str], cols: u16, rows: u16) -> Tui {
        Tui::start(self.program(program, args), cols, rows, false)
    }
}

impl Drop for World {
    /// A detached agent is no terminal's descendant, so nothing else would end it.
    fn drop(&mut self) {
        for agent in detach::live(&Paths::under(&self.home)).agents {
            agent.stop().ok();
        }
    }
}

fn put(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}
