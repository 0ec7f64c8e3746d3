//! Where programs keep their caches and their keys.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use crate::os::Environment;

pub(super) const SHARED_TEMPORARY: [&str; 2] = ["/tmp", "/var/tmp"];

/// Each program's caches, from the home folder. A name with no slash at its end is a file. The folders above them hold
/// programs and keys.
const CACHES: [(&str, &[&str]); 12] = [
    ("sh", &[".cache/"]),
    ("xcode-select", &["Library/Caches/"]),
    ("cargo", &[".cargo/registry/", ".cargo/git/", ".cargo/.package-cache", ".cargo/.package-cache-mutate"]),
    ("npm", &[".npm/"]),
    ("pnpm", &[".local/share/pnpm/store/", ".local/state/pnpm/"]),
    ("yarn", &[".yarn/berry/"]),
    ("bun", &[".bun/install/cache/"]),
    ("go", &["go/pkg/"]),
    ("java", &[".gradle/", ".m2/repository/", ".m2/wrapper/"]),
    ("dotnet", &[".nuget/packages/"]),
    ("mix", &[".hex/packages/"]),
    ("dart", &[".pub-cache/"]),
];
/// A variable may move one of those folders.
const MOVED: [(&str, &str); 6] = [
    (".cache/", "XDG_CACHE_HOME"),
    (".cargo/", "CARGO_HOME"),
    (".npm/", "npm_config_cache"),
    ("go/", "GOPATH"),
    (".gradle/", "GRADLE_USER_HOME"),
    (".config/", "XDG_CONFIG_HOME"),
];
/// Each of these names a cache or a build's output.
const CACHE_VARIABLES: [&str; 10] = [
    "CARGO_TARGET_DIR",
    "NPM_CONFIG_CACHE",
    "YARN_CACHE_FOLDER",
    "NODE_COMPILE_CACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "GOCACHE",
    "GOMODCACHE",
    "CCACHE_DIR",
    "SCCACHE_DIR",
];
#[rustfmt::skip]
const KEY_STORES: [&str; 24] = [
    ".ssh", ".gnupg", ".password-store", ".local/share/keyrings", ".netrc", ".git-credentials", ".config/git/credentials",
    ".config/gh", ".config/glab-cli", ".config/hub", ".config/github-copilot", ".config/op",
    ".aws", ".azure", ".config/gcloud", ".kube", ".docker/config.json", ".vault-token",
    ".cargo/credentials.toml", ".pypirc", ".gem/credentials", ".cache/huggingface/token",
    ".claude/.credentials.json", ".codex/auth.json",
];
/// Through these, a program could have another one sign or sign in for it.
pub(super) const KEY_AGENT_VARIABLES: [&str; 6] =
    ["SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_ASKPASS", "GIT_ASKPASS", "GPG_AGENT_INFO", "DBUS_SESSION_BUS_ADDRESS"];

fn place(name: &str, home: &Path, environment: &Environment) -> PathBuf {
    let moved = |(folder, variable): &(&str, &str)| {
        let below = name.strip_prefix(folder)?;
        Some(named_by(variable, environment)?.join(below))
    };
    MOVED.iter().find_map(moved).unwrap_or_else(|| home.join(name))
}

pub(super) fn named_by(variable: &str, environment: &Environment) -> Option<PathBuf> {
    // GOPATH is a list, of which the first holds the cache.
    std::env::split_paths(&environment.variable(variable)?).next().filter(|path| path.is_absolute())
}

/// A cache that a program of this machine has yet to make is made here, since it could not be made from inside.
pub(super) fn caches(home: &Path, environment: &Environment) -> Vec<PathBuf> {
    let mut caches = Vec::new();
    for (program, names) in CACHES {
        let is_installed = which::which_in(program, environment.variable("PATH"), home).is_ok();
        for name in names {
            let path = place(name, home, environment);
            if is_installed {
                make(&path, name.ends_with('/'));
            }
            caches.push(path);
        }
    }
    for path in CACHE_VARIABLES.iter().filter_map(|variable| named_by(variable, environment)) {
        make(&path, true);
        caches.push(path);
    }
    caches
}

/// What cannot be made gets no rule, and a program that needs it says so.
pub(super) fn make(path: &Path, is_folder: bool) {
    if !path.exists() {
        let _ = fs::create_dir_all(if is_folder { path.to_owned() } else { path.with_file_name("") });
        if !is_folder {
            let _ = File::create_new(path);
        }
    }
}

pub(super) fn key_stores(home: &Path, environment: &Environment) -> Vec<PathBuf> {
    let usual = KEY_STORES.iter().flat_map(|name| [home.join(name), place(name, home, environment)]);
    let named = ["SSH_AUTH_SOCK", "GNUPGHOME", "GH_CONFIG_DIR", "GOOGLE_APPLICATION_CREDENTIALS"];
    usual.chain(named.iter().filter_map(|variable| named_by(variable, environment))).collect()
}
