//! Checks what a logout does to an agent that goes on without its terminal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Finding;

/// A file in a later folder replaces one of the same name in an earlier folder.
const SYSTEMD_FOLDERS: [&str; 3] = ["usr/lib/systemd", "run/systemd", "etc/systemd"];

pub fn processes() -> Finding {
    if !ends_processes_at_logout(Path::new("/")) {
        return Finding::ok("no setting was found that ends a detached agent");
    }
    Finding::warning(
        "systemd ends a login's processes at logout (KillUserProcesses), so it would end a detached agent",
        "Run `loginctl enable-linger` once, and start agents with `systemd-run --user --scope pi-suite ...`.",
    )
}

/// There is something to say only in an ssh login with a forwarded key agent.
pub fn ssh_agent() -> Option<Finding> {
    env::var_os("SSH_CONNECTION")?;
    let socket = PathBuf::from(env::var_os("SSH_AUTH_SOCK").filter(|path| !path.is_empty())?);
    if socket.is_symlink() {
        return Some(Finding::ok("SSH_AUTH_SOCK is a link, which a later login can point at its own socket"));
    }
    Some(Finding::warning(
        "an agent keeps this login's SSH_AUTH_SOCK, so after the logout its `git push` has no forwarded key",
        "At each login: ln -sf \"$SSH_AUTH_SOCK\" ~/.ssh/agent.sock; export SSH_AUTH_SOCK=~/.ssh/agent.sock",
    ))
}

fn ends_processes_at_logout(root: &Path) -> bool {
    if !root.join("run/systemd/system").is_dir() {
        return false;
    }
    let mut main_file = String::new();
    let mut further_files = BTreeMap::new();
    for folder in SYSTEMD_FOLDERS.map(|folder| root.join(folder)) {
        main_file = fs::read_to_string(folder.join("logind.conf")).unwrap_or(main_file);
        for file in fs::read_dir(folder.join("logind.conf.d")).into_iter().flatten().flatten() {
            if file.path().extension().is_some_and(|extension| extension == "conf") {
                further_files.insert(file.file_name(), fs::read_to_string(file.path()).unwrap_or_default());
            }
        }
    }
    // The main file gives the distribution's default in a comment.
    let mut setting = last_value(&main_file, "#KillUserProcesses");
    for text in [&main_file].into_iter().chain(further_files.values()) {
        setting = last_value(text, "KillUserProcesses").or(setting);
    }
    matches!(setting, Some("yes" | "true" | "on" | "1"))
}

fn last_value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut settings = text.lines().rev().filter_map(|line| line.split_once('='));
    settings.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_is_read_as_systemd_would() {
        let root = tempfile::tempdir().unwrap();
        let after_writing = |file: &str, text: &str| {
            let file = root.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
            ends_processes_at_logout(root.path())
        };
        assert!(!after_writing("usr/lib/systemd/logind.conf", "[Login]\n#KillUserProcesses=yes\n"));
        assert!(after_writing("run/systemd/system/is-running", ""));
        assert!(!after_writing("etc/systemd/logind.conf", "KillUserProcesses=no\n#KillUserProcesses=yes\n"));
        assert!(after_writing("etc/systemd/logind.conf.d/a.conf", "KillUserProcesses = true\n"));
    }
}
