//! The demo: a throwaway home, a small git project, and a scripted model that works on it.

pub mod model;
mod script;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use model::Model;
use script::Script;
use tempfile::TempDir;

use crate::config::paths::Paths;
use crate::features::items::commands::CHOICES_FILE;
use crate::git::{Git, GitError};
use crate::os::Environment;

const PROJECT: [(&str, &str); 4] = [
    ("README.md", include_str!("../../assets/demo/project/README.md")),
    ("expenses.csv", include_str!("../../assets/demo/project/expenses.csv")),
    ("tally.sh", include_str!("../../assets/demo/project/tally.sh")),
    ("test.sh", include_str!("../../assets/demo/project/test.sh")),
];
const GIT_CONFIG: &str = "[user]\nname = pi-suite demo\nemail = demo@example.invalid\n[init]\ndefaultBranch = main\n";

/// Why the demo could not be set up.
#[derive(Debug, thiserror::Error)]
pub enum DemoError {
    #[error("Can't set up the demo in {}: {}", env::temp_dir().display(), .0)]
    Io(#[from] io::Error),
    #[error("The demo needs git, and {0}")]
    Git(#[from] GitError),
}

/// Everything the demo runs in. Dropping it stops the model and removes the files.
#[derive(Debug)]
pub struct Demo {
    home: PathBuf,
    project: PathBuf,
    model: Model,
    /// These folders of the user's are made only for the demo. The innermost comes first.
    new_folders: Vec<PathBuf>,
    _folder: TempDir,
}

impl Demo {
    /// The model types at a readable speed, or at once when `PI_SUITE_DEMO_PACE` is 0.
    pub fn create() -> Result<Self, DemoError> {
        Self::with_pace(env::var_os("PI_SUITE_DEMO_PACE").is_none_or(|pace| pace != "0"))
    }

    /// The same, whatever the environment says about pace.
    pub fn with_pace(paced: bool) -> Result<Self, DemoError> {
        let folder = tempfile::Builder::new().prefix("pi-suite-demo-").tempdir()?;
        let home = folder.path().canonicalize()?;
        let project = home.join("tally");
        let script = Script::new(project.clone(), paced);
        let model = Model::serve(move |request| script.answer(request))?;
        let demo = Self { home, project, model, new_folders: Vec::new(), _folder: folder };

        demo.model.write_config(&demo.agent_dir())?;
        fs::write(demo.home.join(".gitconfig"), GIT_CONFIG)?;
        // The form for a plan then proposes a commit for each item.
        let choices = serde_json::json!({demo.project.to_string_lossy(): {"commit": true}});
        fs::write(demo.agent_dir().join(CHOICES_FILE), choices.to_string())?;
        fs::create_dir(demo.temporary_folder())?;
        fs::create_dir(&demo.project)?;
        for (name, text) in PROJECT {
            fs::write(demo.project.join(name), text)?;
        }
        let environment = Environment { folder: demo.project.clone(), env: demo.env() };
        Git::new(&environment).init_with_commit("Add tally")?;
        Ok(demo)
    }

    /// Notes which of `folder` and its parents do not exist yet. Those are removed with the demo, if they are empty.
    pub fn remove_later_if_new(&mut self, folder: &Path) {
        let missing = folder.ancestors().take_while(|folder| !folder.exists());
        self.new_folders.extend(missing.map(Path::to_owned));
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// pi-suite's folders inside the demo. pi itself is found with the user's own [`Paths`].
    pub fn paths(&self) -> Paths {
        Paths::under(&self.home)
    }

    /// Variables to set, or with `None` to remove, so that pi and commands see nothing of the user's.
    pub fn env(&self) -> Vec<(OsString, Option<OsString>)> {
        let set: [(&str, OsString); 9] = [
            ("HOME", self.home.clone().into()),
            ("PWD", self.project.clone().into()),
            ("PI_CODING_AGENT_DIR", self.agent_dir().into()),
            // pi keeps a compiled copy of the bridge there.
            ("TMPDIR", self.temporary_folder().into()),
            ("PI_OFFLINE", "1".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("XDG_CONFIG_HOME", self.home.join(".config").into()),
            // A proxy can't reach the model on this machine's loopback.
            ("NO_PROXY", "127.0.0.1".into()),
            ("no_proxy", "127.0.0.1".into()),
        ];
        let removed = env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| name.to_str().is_some_and(is_personal) && set.iter().all(|(kept, _)| name != kept));
        let mut changes: Vec<_> = removed.map(|name| (name, None)).collect();
        changes.extend(set.map(|(name, value)| (name.into(), Some(value))));
        changes
    }

    fn agent_dir(&self) -> PathBuf {
        self.home.join(".pi/agent")
    }

    fn temporary_folder(&self) -> PathBuf {
        self.home.join("tmp")
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        for folder in &self.new_folders {
            // A folder that something else has begun to use is not empty, and stays.
            let _ = fs::remove_dir(folder);
        }
    }
}

/// Whether a variable can lead to the user's files, repositories or paid models.
fn is_personal(name: &str) -> bool {
    ["GIT_", "PI_CODING_AGENT_", "AWS_", "GOOGLE_"].iter().any(|start| name.starts_with(start))
        || ["_API_KEY", "_TOKEN"].iter().any(|end| name.ends_with(end))
        || (name.starts_with("XDG_") && name.ends_with("_HOME"))
        || ["BASH_ENV", "ENV", "ZDOTDIR"].contains(&name)
}
