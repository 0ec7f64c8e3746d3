//! The policies for a plan's items. A worker's pi gets a wider one than the commands that it starts, since it has to
//! sign in to its provider and to write its session.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::secrets::PIS_CREDENTIALS;
use super::{Access, Mechanism, Policy, Secrets, places};
use crate::config::paths::Paths;
use crate::config::sandbox::Allowances;
use crate::os::Environment;
use crate::pi::folders::expand_tilde;

/// A confined command finds the state folder here that it is kept out of.
pub const STATE_VARIABLE: &str = "PI_SUITE_SANDBOX";
/// These providers sign in with the keys of a cloud's own tools.
const PROVIDERS_WITH_KEY_STORES: [&str; 3] = ["amazon-bedrock", "google-vertex", "azure"];
/// Some programs give up if they may not read one of these files, so its variable names another.
pub(super) const STAND_INS: [(&str, &str); 2] = [("npm_config_userconfig", ".npmrc"), ("NETRC", ".netrc")];
/// git is to ask nobody for a password or a signature. An item's commit is signed outside.
const GIT_SETTINGS: [(&str, &str); 4] =
    [("credential.helper", ""), ("core.askPass", ""), ("commit.gpgSign", "false"), ("tag.gpgSign", "false")];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ItemSandbox {
    /// macOS allows no sandbox inside another, so pi itself has none there.
    pub for_pi: Option<Policy>,
    /// This holds for the check, a hook, and whatever a tool starts.
    pub for_commands: Policy,
}

/// All that the policies depend on.
pub struct ItemSurroundings<'a> {
    pub mechanism: Mechanism,
    pub environment: &'a Environment,
    pub paths: &'a Paths,
    pub agent_dir: &'a Path,
    /// A private folder of pi-suite's.
    pub scratch: &'a Path,
    pub secrets: &'a Secrets,
    /// The user's own files, and the paths by which the item's programs know the item's. Those may be the same.
    pub checkouts: Vec<PathBuf>,
    pub workspace: Vec<PathBuf>,
    pub sessions: PathBuf,
    /// The worker's models, each after its provider's name.
    pub models: Vec<&'a str>,
    pub allowed: Vec<Allowances>,
}

impl ItemSurroundings<'_> {
    pub fn sandbox(&self) -> ItemSandbox {
        let open = self.open_policy();
        ItemSandbox {
            for_pi: (self.mechanism != Mechanism::Seatbelt).then(|| self.for_pi(open.clone())),
            for_commands: self.for_commands(open),
        }
    }

    /// What may be written, with nothing hidden yet but pi-suite's own state.
    fn open_policy(&self) -> Policy {
        let Self { paths, environment, .. } = self;
        let mut policy = Policy { keeps_signals_in: true, ..Policy::new(self.mechanism) };
        let checkouts = self.checkouts.iter().map(PathBuf::as_path);
        let guarded =
            [&*paths.home, &paths.data, &paths.config, &paths.stores, self.agent_dir].into_iter().chain(checkouts);
        let guarded: Vec<PathBuf> = guarded.filter_map(|path| path.canonicalize().ok()).collect();
        let is_users = |path: &Path| self.checkouts.iter().any(|checkout| path.starts_with(checkout));

        for path in ["/dev", "/proc"].map(PathBuf::from).into_iter().chain(places::caches(&paths.home, environment)) {
            if !is_users(&path) {
                policy.set(path, Access::Write);
            }
        }
        for shared in places::SHARED_TEMPORARY.iter().filter_map(|path| Path::new(path).canonicalize().ok()) {
            policy.set(&shared, Access::Write);
            // Whatever lies beside a project or a home folder down there is no temporary file either.
            for below in guarded.iter().filter_map(|path| path.strip_prefix(&shared).ok()) {
                policy.set(shared.join(below.iter().next().unwrap_or_default()), Access::Read);
            }
        }
        let mut temporary = places::named_by("TMPDIR", environment).unwrap_or_else(|| "/tmp".into());
        let is_fit = |real: PathBuf| !is_users(&real) && !guarded.iter().any(|path| path.starts_with(&real));
        if !temporary.canonicalize().is_ok_and(is_fit) {
            temporary = self.scratch.join("items");
            places::make(&temporary, true);
        }
        policy.set(&temporary, Access::Write);
        policy.added_variables.push(("TMPDIR".to_owned(), temporary.to_string_lossy().into_owned()));

        for path in guarded {
            policy.set(path, Access::Read);
        }
        self.close_off(&mut policy, &paths.cache, Access::Read);
        policy.set(&paths.state, Access::Hidden);
        for path in &self.workspace {
            policy.set(path, Access::Write);
        }
        policy
    }

    /// Under Landlock, a stricter rule inside a cache would keep new entries out of the whole cache.
    fn close_off(&self, policy: &mut Policy, path: &Path, access: Access) {
        let is_open = path.canonicalize().is_ok_and(|real| policy.access_to(&real) == Access::Write);
        if self.mechanism != Mechanism::Landlock || !is_open {
            policy.set(path, access);
        }
    }

    fn hide_key_stores(&self, policy: &mut Policy) {
        for path in places::key_stores(&self.paths.home, self.environment) {
            self.close_off(policy, &path, Access::Hidden);
        }
    }

    fn for_pi(&self, mut policy: Policy) -> Policy {
        let needs_key_store = |model: &&str| PROVIDERS_WITH_KEY_STORES.iter().any(|name| model.starts_with(name));
        if self.secrets.has_key_command || self.models.iter().any(needs_key_store) {
            for path in places::key_stores(&self.paths.home, self.environment) {
                policy.set(path, Access::Write);
            }
        } else {
            self.hide_key_stores(&mut policy);
        }
        // If this folder were missing, it could be made like a lock.
        places::make(&self.agent_dir.join("extensions"), true);
        policy.set(self.agent_dir, Access::Lock);
        for file in ["auth.json", "mcp-auth.json", "models-store.json"].map(|name| self.agent_dir.join(name)) {
            // pi locks a file that is a link beside its target.
            if let (true, Ok(target)) = (file.is_symlink(), file.canonicalize()) {
                policy.set(target.with_file_name(""), Access::Lock);
            }
            policy.set(file, Access::Write);
        }
        places::make(&self.sessions, true);
        policy.set(&self.sessions, Access::Write);
        // pi keeps its compiled extensions here.
        policy.set(std::env::temp_dir().join("jiti"), Access::Write);
        self.widen(&mut policy);
        policy
    }

    fn for_commands(&self, mut policy: Policy) -> Policy {
        self.hide_key_stores(&mut policy);
        for name in PIS_CREDENTIALS {
            policy.set(self.agent_dir.join(name), Access::Hidden);
        }
        let npmrc = self.paths.home.join(".npmrc");
        let npm_settings = self.npm_settings_without_tokens(&npmrc).inspect(|_| policy.set(&npmrc, Access::Hidden));
        let agents = places::KEY_AGENT_VARIABLES.iter().filter(|name| self.environment.variable(name).is_some());
        policy.hidden_variables = agents.map(ToString::to_string).chain(self.secrets.variables.clone()).collect();
        self.widen(&mut policy);

        let is_hidden = |path: PathBuf| path.canonicalize().is_ok_and(|real| policy.access_to(&real) == Access::Hidden);
        let mut added = vec![(STATE_VARIABLE.to_owned(), self.paths.state.to_string_lossy().into_owned())];
        for ((variable, file), stand_in) in STAND_INS.into_iter().zip([npm_settings, Some("/dev/null".into())]) {
            if let Some(stand_in) = stand_in.filter(|_| is_hidden(self.paths.home.join(file))) {
                added.push((variable.to_owned(), stand_in.to_string_lossy().into_owned()));
            }
        }
        let given =
            self.environment.variable("GIT_CONFIG_COUNT").and_then(|count| count.to_str()?.parse().ok()).unwrap_or(0);
        for (number, (key, value)) in (given..).zip(GIT_SETTINGS) {
            added.push((format!("GIT_CONFIG_KEY_{number}"), key.to_owned()));
            added.push((format!("GIT_CONFIG_VALUE_{number}"), value.to_owned()));
        }
        added.push(("GIT_CONFIG_COUNT".to_owned(), (given + GIT_SETTINGS.len()).to_string()));
        policy.added_variables.extend(added);
        policy
    }

    /// The file also names the registry, which a build needs. Returns a copy's path, if the file has a token.
    fn npm_settings_without_tokens(&self, npmrc: &Path) -> Option<PathBuf> {
        let text = fs::read_to_string(npmrc).ok()?;
        let (tokens, rest): (Vec<&str>, Vec<&str>) =
            text.lines().partition(|line| line.contains("_auth") || line.contains("_password"));
        let (copy, kept) = (self.scratch.join("npmrc"), rest.join("\n"));
        // Another worker's npm may be reading the copy.
        let is_written = || fs::read_to_string(&copy).is_ok_and(|text| text == kept) || fs::write(&copy, &kept).is_ok();
        (!tokens.is_empty() && is_written()).then_some(copy)
    }

    fn widen(&self, policy: &mut Policy) {
        for Allowances { write, read, env } in &self.allowed {
            for path in read.iter().filter_map(|path| expand_tilde(&path.0, &self.paths.home).canonicalize().ok()) {
                if policy.access_to(&path) == Access::Hidden {
                    policy.set(path, Access::Read);
                }
            }
            for path in write.iter().map(|path| expand_tilde(&path.0, &self.paths.home)) {
                places::make(&path, path.extension().is_none());
                policy.set(path, Access::Write);
            }
            policy.hidden_variables.retain(|name| !env.contains(name));
        }
    }
}
