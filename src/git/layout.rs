//! Where a repository and its files are.

use std::fs;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::{Git, GitError, fields, path_of};

/// While one of these is in git's folder, a commit would conclude what the user has begun.
const UNFINISHED_OPERATIONS: [(&str, &str); 4] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("sequencer", "cherry-pick or revert"),
];
/// The same holds for these refs, which are no files in a repository with reftable.
const UNFINISHED_PICKS: [(&str, &str); 2] = [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

pub struct Location {
    /// The top of the work tree.
    pub top: PathBuf,
    pub git_folder: PathBuf,
}

/// Where a repository keeps the files that git's answers depend on. Not all of them exist.
pub struct RepositoryLayout {
    pub git_folder: PathBuf,
    /// This differs from `git_folder` in a linked work tree.
    pub common_folder: PathBuf,
    pub index: PathBuf,
    pub objects: PathBuf,
    /// The ignore rules that are not in the work tree, the weaker first.
    pub excludes: [PathBuf; 2],
    /// While these files are unchanged, so is this layout.
    pub settings: Vec<PathBuf>,
}

impl Git {
    /// Returns `None` outside a work tree. A repository that git refuses is an error.
    pub fn locate(&self) -> Result<Option<Location>, GitError> {
        match self.quick("rev-parse").arg("--is-inside-work-tree").text() {
            Ok(answer) if answer == "true" => {
                let [top, git_folder] = self.paths([&["--show-toplevel"], &["--absolute-git-dir"]])?;
                Ok(Some(Location { top, git_folder }))
            }
            Ok(_) | Err(GitError::NotARepository) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Gives the git folder that all of a repository's work trees share. Returns `None` if a path has a line break in
    /// it, or if git is too old for the question.
    pub fn locate_shared(&self) -> Result<Option<Location>, GitError> {
        let call = self.quick("rev-parse").args(["--path-format=absolute", "--show-toplevel", "--git-common-dir"]);
        Ok(match call.bytes()?.split_str("\n").collect::<Vec<_>>()[..] {
            [top, git_folder, _] => Some(Location { top: path_of(top), git_folder: path_of(git_folder) }),
            _ => None,
        })
    }

    /// Where this work tree has a file of git's, such as `index`. The file need not exist.
    pub fn path_in_git_folder(&self, name: &str) -> Result<PathBuf, GitError> {
        let [path] = self.paths([&["--git-path", name]])?;
        Ok(path)
    }

    /// Names the merge, rebase or the like that is under way, if one is.
    pub fn unfinished_operation(&self) -> Result<Option<&'static str>, GitError> {
        let [git_folder] = self.paths([&["--absolute-git-dir"]])?;
        let has_reftable = git_folder.join("reftable").exists();
        for (name, operation) in UNFINISHED_PICKS {
            if git_folder.join(name).exists() || (has_reftable && self.resolve(name)?.is_some()) {
                return Ok(Some(operation));
            }
        }
        let found = UNFINISHED_OPERATIONS.into_iter().find(|(file, _)| git_folder.join(file).exists());
        Ok(found.map(|(_, operation)| operation))
    }

    /// The folder that `core.hooksPath` names, as it is written there.
    pub fn hooks_setting(&self) -> Result<Option<PathBuf>, GitError> {
        let found = self.quick("config").args(["--type=path", "core.hooksPath"]).answer()?;
        Ok(found.map(|line| path_of(line.trim_ascii_end())))
    }

    /// git must be at the top of the work tree.
    pub fn layout(&self) -> Result<RepositoryLayout, GitError> {
        let [git_folder, common_folder, index, objects] = self.paths([
            &["--absolute-git-dir"],
            &["--git-common-dir"],
            &["--git-path", "index"],
            &["--git-path", "objects"],
        ])?;
        let home = PathBuf::from(self.variable("HOME").unwrap_or_default());
        let personal = self.variable("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from).join("git");

        // The settings may depend on the branch, and a `.git` file says where the repository is.
        let mut settings = vec![git_folder.join("HEAD"), self.folder().join(".git")];
        settings.extend([common_folder.join("config"), git_folder.join("config.worktree")]);
        settings.extend([home.join(".gitconfig"), personal.join("config"), "/etc/gitconfig".into()]);
        for name in ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"] {
            settings.extend(self.variable(name).map(|path| self.folder().join(path)));
        }
        let mut personal_excludes = personal.join("ignore");
        let pattern = r"^(core\.excludesfile|include\.path|includeif\..*\.path)$";
        let found = self.quick("config").args(["-z", "--show-origin", "--type=path", "--get-regexp", pattern]);
        let found = found.answer()?.unwrap_or_default();
        for [origin, setting] in fields(&found).collect::<Vec<_>>().as_chunks().0 {
            let origin = self.path_from(origin.strip_prefix(b"file:").unwrap_or(origin));
            match setting.split_once_str("\n") {
                Some((b"core.excludesfile", path)) => personal_excludes = self.folder().join(path_of(path)),
                Some((_, included)) => settings.push(origin.with_file_name("").join(path_of(included))),
                None => {}
            }
            settings.push(origin);
        }
        let excludes = [personal_excludes, common_folder.join("info/exclude")];
        Ok(RepositoryLayout { git_folder, common_folder, index, objects, excludes, settings })
    }

    /// Asks `git rev-parse` for a path with each of `questions`.
    fn paths<const N: usize>(&self, questions: [&[&str]; N]) -> Result<[PathBuf; N], GitError> {
        let output = self.quick("rev-parse").args(questions.concat()).bytes()?;
        let lines: Vec<_> = output.lines_with_terminator().map(|line| self.path_from(line)).collect();
        if let Ok(paths) = lines.try_into() {
            return Ok(paths);
        }
        // One of the paths has a line break in it.
        let mut paths = [const { PathBuf::new() }; N];
        for (path, question) in paths.iter_mut().zip(questions) {
            *path = self.path_from(&self.quick("rev-parse").args(question).bytes()?);
        }
        Ok(paths)
    }

    /// Reads a path on a line of git's output, which is relative to where git ran.
    fn path_from(&self, line: &[u8]) -> PathBuf {
        self.folder().join(path_of(line.strip_suffix(b"\n").unwrap_or(line)))
    }
}

impl RepositoryLayout {
    /// While these files are unchanged, HEAD is the same commit.
    pub fn head_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.common_folder.join("packed-refs")];
        files.extend([&self.git_folder, &self.common_folder].map(|folder| folder.join("reftable/tables.list")));
        let mut file = self.git_folder.join("HEAD");
        while !files.contains(&file) {
            files.push(file.clone());
            if let Some(branch) = fs::read(&file).unwrap_or_default().strip_prefix(b"ref:") {
                file = self.common_folder.join(path_of(branch.trim_ascii()));
            }
        }
        files
    }
}
