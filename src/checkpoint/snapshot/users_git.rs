//! What the user's git says of a work tree. These commands run no filter or hook, and refresh no index.

use std::collections::HashSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::git::{GitError, ask, ask_allowing_none};
use crate::os::Environment;

/// Splits output in which a zero byte closes each field.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|field| !field.is_empty())
}

/// The value that git gets for an environment variable.
pub fn variable(environment: &Environment, name: &str) -> Option<OsString> {
    let value = match environment.env.iter().rfind(|(set, _)| set == name) {
        Some((_, value)) => value.clone(),
        None => env::var_os(name),
    };
    value.filter(|value| !value.is_empty())
}

/// A path on a line of git's output, which is relative to where git ran.
fn path_from(environment: &Environment, line: &[u8]) -> PathBuf {
    environment.folder.join(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)))
}

/// Asks `git rev-parse` for a path with each of `questions`.
fn paths<const N: usize>(environment: &Environment, questions: [&[&str]; N]) -> Result<[PathBuf; N], GitError> {
    let rev_parse = |question: &[&str]| ask(environment, &[&["rev-parse"], question].concat(), b"");
    let output = rev_parse(&questions.concat())?;
    let lines: Vec<_> =
        output.split_inclusive(|&byte| byte == b'\n').map(|line| path_from(environment, line)).collect();
    if let Ok(paths) = lines.try_into() {
        return Ok(paths);
    }
    // One of the paths has a line break in it.
    let mut paths = [const { PathBuf::new() }; N];
    for (path, question) in paths.iter_mut().zip(questions) {
        *path = path_from(environment, &rev_parse(question)?);
    }
    Ok(paths)
}

/// The top of the work tree, and its repository.
pub fn locate(environment: &Environment) -> Result<Option<[PathBuf; 2]>, GitError> {
    match ask(environment, &["rev-parse", "--is-inside-work-tree"], b"") {
        Ok(answer) if answer == b"true\n" => {
            paths(environment, [&["--show-toplevel"], &["--absolute-git-dir"]]).map(Some)
        }
        Ok(_) | Err(GitError::NotARepository) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Names both outright, since the user's own variables may be relative to the folder that they started in.
pub fn at_top(environment: &Environment, top: &Path, repository: &Path) -> Environment {
    let mut environment = environment.at(top);
    environment.env.extend([("GIT_WORK_TREE".into(), Some(top.into())), ("GIT_DIR".into(), Some(repository.into()))]);
    environment
}

/// Like [`at_top`], for a repository that the user's variables are not about.
pub fn at_other(environment: &Environment, top: &Path, repository: &Path) -> Environment {
    let mut environment = at_top(environment, top, repository);
    for name in ["GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"] {
        environment.env.push((name.into(), None));
    }
    environment
}

/// Where a repository keeps the files that git's answers depend on. Not all of them exist.
pub struct Layout {
    pub git_folder: PathBuf,
    /// This differs from `git_folder` in a linked work tree.
    common_folder: PathBuf,
    pub index: PathBuf,
    pub objects: PathBuf,
    /// The ignore rules that are not in the work tree, the weaker first.
    pub excludes: [PathBuf; 2],
    /// While these files are unchanged, so is this layout.
    pub settings: Vec<PathBuf>,
}

impl Layout {
    pub fn of(environment: &Environment) -> Result<Self, GitError> {
        let [git_folder, common_folder, index, objects] = paths(
            environment,
            [&["--absolute-git-dir"], &["--git-common-dir"], &["--git-path", "index"], &["--git-path", "objects"]],
        )?;
        let home = PathBuf::from(variable(environment, "HOME").unwrap_or_default());
        let personal = variable(environment, "XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from).join("git");

        // The settings may depend on the branch, and a `.git` file says where the repository is.
        let mut settings = vec![git_folder.join("HEAD"), environment.folder.join(".git")];
        settings.extend([common_folder.join("config"), git_folder.join("config.worktree")]);
        settings.extend([home.join(".gitconfig"), personal.join("config"), "/etc/gitconfig".into()]);
        for name in ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"] {
            settings.extend(variable(environment, name).map(|path| environment.folder.join(path)));
        }
        let mut personal_excludes = personal.join("ignore");
        let pattern = r"^(core\.excludesfile|include\.path|includeif\..*\.path)$";
        let found = ["config", "-z", "--show-origin", "--type=path", "--get-regexp", pattern];
        let found = ask_allowing_none(environment, &found, b"")?;
        for [origin, setting] in fields(&found).collect::<Vec<_>>().as_chunks().0 {
            let origin = path_from(environment, origin.strip_prefix(b"file:").unwrap_or(origin));
            let mut parts = setting.splitn(2, |&byte| byte == b'\n');
            match (parts.next(), parts.next().map(OsStr::from_bytes)) {
                (Some(b"core.excludesfile"), Some(path)) => personal_excludes = environment.folder.join(path),
                (_, Some(included)) => settings.push(origin.with_file_name("").join(included)),
                _ => {}
            }
            settings.push(origin);
        }
        let excludes = [personal_excludes, common_folder.join("info/exclude")];
        Ok(Self { git_folder, common_folder, index, objects, excludes, settings })
    }

    /// While these files are unchanged, HEAD is the same commit.
    pub fn head_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.common_folder.join("packed-refs")];
        files.extend([&self.git_folder, &self.common_folder].map(|folder| folder.join("reftable/tables.list")));
        let mut file = self.git_folder.join("HEAD");
        while !files.contains(&file) {
            files.push(file.clone());
            if let Some(branch) = std::fs::read(&file).unwrap_or_default().strip_prefix(b"ref:") {
                file = self.common_folder.join(OsStr::from_bytes(branch.trim_ascii()));
            }
        }
        files
    }
}

/// Returns `None` before the first commit.
pub fn head(environment: &Environment) -> Result<Option<String>, GitError> {
    let id = ask_allowing_none(environment, &["rev-parse", "--quiet", "--verify", "HEAD"], b"")?;
    Ok(super::record::head(&id))
}

/// Sorted paths, each closed by a zero byte.
pub fn tracked(environment: &Environment) -> Result<Vec<u8>, GitError> {
    ask(environment, &["ls-files", "-z"], b"")
}

/// Those of `paths` that an ignore rule matches.
pub fn ignored(environment: &Environment, paths: &[&[u8]]) -> Result<HashSet<Vec<u8>>, GitError> {
    if paths.is_empty() {
        return Ok(HashSet::new());
    }
    // Without "./", a name that starts with a colon would be read as an instruction.
    let input: Vec<u8> = paths.iter().flat_map(|path| [b"./", *path, b"\0"].concat()).collect();
    let output = ask_allowing_none(environment, &["check-ignore", "--no-index", "-z", "--stdin"], &input)?;
    Ok(fields(&output).filter_map(|path| path.strip_prefix(b"./")).map(Vec::from).collect())
}
