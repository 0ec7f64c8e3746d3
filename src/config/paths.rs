//! The folders that pi-suite reads and writes.

use std::path::{Path, PathBuf};

use etcetera::{BaseStrategy, HomeDirError};

/// Every folder outside the project. None is created until something is written to it.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Paths {
    pub home: PathBuf,
    /// `workflow.json`, `messages.json` and `commands.json`.
    pub stores: PathBuf,
    /// pi-suite's own settings.
    pub config: PathBuf,
    /// The private pi and Node.
    pub data: PathBuf,
    /// What can be made again.
    pub cache: PathBuf,
    /// What is remembered from one start to the next.
    pub state: PathBuf,
}

impl Paths {
    /// The user's folders.
    pub fn of_user() -> Result<Self, HomeDirError> {
        let base = etcetera::choose_base_strategy()?;
        let defaults = Self::under(base.home_dir());
        Ok(Self {
            home: defaults.home,
            // pi-msg-workflow ignores XDG_CONFIG_HOME, and its files stay where they are.
            stores: defaults.stores,
            config: base.config_dir().join("pi-suite"),
            data: base.data_dir().join("pi-suite"),
            cache: base.cache_dir().join("pi-suite"),
            state: base.state_dir().map_or(defaults.state, |dir| dir.join("pi-suite")),
        })
    }

    /// The same layout below another home folder, whatever the environment says.
    pub fn under(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
            stores: home.join(".config/pi-msg-workflow"),
            config: home.join(".config/pi-suite"),
            data: home.join(".local/share/pi-suite"),
            cache: home.join(".cache/pi-suite"),
            state: home.join(".local/state/pi-suite"),
        }
    }
}
