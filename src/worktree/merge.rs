//! Lands a worktree's branch on the branch that it came from.
//!
//! The result is worked out among git's objects, where a conflict harms nothing. The user's checkout then only moves
//! forward to a finished commit.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::brought::{self, Returning};
use super::error::{indented, path_lines};
use super::status::Change;
use super::{Repository, Worktree, WorktreeError, path_of, paths_of, unwritable, zero_ended};
use crate::config::worktree::Squash;
use crate::detach::State;
use crate::os::Environment;
use crate::{git, text};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// The commits are kept, with a merge commit if the base has moved on.
    Merge,
    Squash,
}

/// What a merge would do. Working it out changes no branch, index or file.
#[derive(Debug, Clone, PartialEq)]
pub struct Proposal {
    pub worktree: Worktree,
    commits: Vec<String>,
    uncommitted: Vec<PathBuf>,
    /// The files that came along, and whose changes go back to the checkout.
    returning: Vec<PathBuf>,
    /// The worktree's files, with all that is uncommitted.
    own_tree: String,
    base_tip: String,
    merged_tree: String,
    statistics: String,
    /// The checkout that is on the base branch, if one is.
    checkout: Option<PathBuf>,
    /// The user's uncommitted files that came along, and that the commits change too.
    set_aside: Vec<PathBuf>,
}

impl Proposal {
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.uncommitted.is_empty() && self.returning.is_empty()
    }

    pub fn question(&self) -> String {
        let Worktree { name, record, .. } = &self.worktree;
        let first = if self.uncommitted.is_empty() { "Merge" } else { "Commit what is uncommitted, and merge" };
        format!("{first} {name} into {}?", record.base)
    }

    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        if !self.commits.is_empty() {
            parts.push(format!("Commits\n{}", indented(self.commits.iter().cloned())));
        }
        if !self.uncommitted.is_empty() {
            parts.push(format!("Uncommitted in the worktree\n{}", path_lines(&self.uncommitted)));
        }
        if !self.statistics.is_empty() {
            parts.push(format!("Changes\n{}", text::inert(&self.statistics)));
        }
        if !self.returning.is_empty() {
            parts.push(format!("Updated in your checkout, and left uncommitted\n{}", path_lines(&self.returning)));
        }
        parts.join("\n\n")
    }
}

impl Repository {
    /// Fails if the merge would conflict, or touch what the user has not committed.
    pub fn propose_merge(&self, name: &str) -> Result<Proposal, WorktreeError> {
        let worktree = self.find(name)?;
        let base = worktree.record.base.clone();
        let mut live = self.live_agents_in(&worktree).into_iter();
        if let Some(agent) = live.find(|agent| matches!(agent.state, State::Working | State::Waiting)) {
            return Err(WorktreeError::AgentAtWork(agent.name));
        }
        let tip = self.tip_of(name).ok_or_else(|| WorktreeError::BranchGone(name.to_owned()))?;
        let base_tip = self.tip_of(&base).ok_or_else(|| WorktreeError::BranchGone(base.clone()))?;
        if worktree.has_folder() && self.branch_in(&worktree.folder).as_deref() != Some(name) {
            return Err(WorktreeError::OffBranch(name.to_owned()));
        }
        let work = self.uncommitted_work(&worktree)?;
        if work.iter().any(|entry| entry.change == Change::Conflicted) || self.is_merging(&worktree.folder) {
            return Err(WorktreeError::Unresolved(worktree.folder));
        }
        let uncommitted: Vec<PathBuf> = work.into_iter().map(|entry| entry.path).collect();
        let own_tree = self.tree_with(&worktree, &tip, &uncommitted)?;
        let commits = self.unmerged_commits(&worktree)?;
        let merged_tree = if commits.is_empty() && uncommitted.is_empty() {
            self.tree_of(&base_tip)?
        } else {
            self.merge_trees(&worktree, &base_tip, &self.trial_commit(&own_tree, &tip)?)?
        };

        let returning = self.returning(&worktree);
        let checkout = self.checkout_on(&base)?;
        let mut set_aside = Vec::new();
        if let Some(checkout) = &checkout {
            let may_be_set_aside = if *checkout == worktree.record.checkout { &returning[..] } else { &[] };
            set_aside = self.check_checkout(checkout, &base_tip, &merged_tree, may_be_set_aside)?;
        }
        let has_news = |file: &Returning| worktree.record.brought[&file.path] != file.in_worktree;
        let returning = returning.into_iter().filter(has_news).map(|file| file.path).collect();
        let statistics =
            self.git(&["diff-tree", "-r", "-M", "--stat=72", "--stat-count=40", &base_tip, &merged_tree])?;
        Ok(Proposal {
            worktree,
            commits,
            uncommitted,
            returning,
            own_tree,
            base_tip,
            merged_tree,
            statistics,
            checkout,
            set_aside,
        })
    }

    /// Returns all that the worktree has changed since it parted from its base, committed or not, as a patch.
    pub fn changes(&self, name: &str) -> Result<String, WorktreeError> {
        let worktree = self.find(name)?;
        let tip = self.tip_of(name).ok_or_else(|| WorktreeError::BranchGone(name.to_owned()))?;
        let uncommitted: Vec<PathBuf> = self.uncommitted_work(&worktree)?.into_iter().map(|entry| entry.path).collect();
        let tree = self.tree_with(&worktree, &tip, &uncommitted)?;
        let fork = self.git(&["merge-base", &format!("refs/heads/{}", worktree.record.base), &tip]);
        let fork = fork.unwrap_or(worktree.record.start);
        Ok(self.git(&["-c", "core.quotePath=false", "diff-tree", "-r", "-M", "--stat=72", "--patch", &fork, &tree])?)
    }

    /// Carries out a proposal that the user has agreed to, and returns what to tell them.
    pub fn merge(&self, agreed: &Proposal, method: Method) -> Result<String, WorktreeError> {
        let name = &agreed.worktree.name;
        let _worktree_lock = self.lock_worktree(name)?;
        let _repository_lock = self.lock_repository()?;
        let mut proposal = self.propose_merge(name)?;
        if proposal.own_tree != agreed.own_tree {
            return Err(WorktreeError::ChangedMeanwhile);
        }
        let branch = format!("refs/heads/{name}");
        if proposal.own_tree != self.tree_of(&branch)? {
            let folder = &proposal.worktree.folder;
            stage(&self.here.at(folder), &proposal.uncommitted)?;
            self.git_in(folder, &["commit", "--quiet", "--message", &format!("Finish {name}")])?;
            // A hook may have changed what was committed.
            proposal = self.propose_merge(name)?;
        }

        let returning = self.returning(&proposal.worktree);
        let mut worktree = proposal.worktree.clone();
        let base = &proposal.worktree.record.base;
        let mut lines = vec![format!("{name} had no commits for {base}.")];
        if !proposal.commits.is_empty() {
            let tip = self.git(&["rev-parse", &branch])?;
            let result = self.result_commit(&proposal, &tip, method)?;
            self.land(&proposal, &result, &returning)?;
            if method == Method::Squash {
                worktree.record.squash = Some(Squash { tip, landed_as: result });
                worktree.save()?;
            }
            lines = vec![format!("Merged {name} into {base}.")];
        }
        for Returning { path, in_worktree, merged, .. } in returning {
            match merged {
                Some(text) => {
                    brought::write(&worktree.record.checkout.join(&path), text)?;
                    worktree.record.brought.insert(path, in_worktree);
                    worktree.save()?;
                }
                None => lines.push(format!("{} has changed on both sides, so each keeps its own.", path.display())),
            }
        }
        Ok(lines.join("\n"))
    }

    fn is_merging(&self, folder: &Path) -> bool {
        self.git_in(folder, &["rev-parse", "--quiet", "--verify", "MERGE_HEAD"]).is_ok()
    }

    fn tree_of(&self, commit: &str) -> Result<String, WorktreeError> {
        Ok(self.git(&["rev-parse", &format!("{commit}^{{tree}}")])?)
    }

    /// Returns the tree that committing `uncommitted` would give. It is made in a copy of the worktree's index.
    fn tree_with(&self, worktree: &Worktree, tip: &str, uncommitted: &[PathBuf]) -> Result<String, WorktreeError> {
        if uncommitted.is_empty() {
            return self.tree_of(tip);
        }
        let index = self.git_in(&worktree.folder, &["rev-parse", "--path-format=absolute", "--git-path", "index"])?;
        let copy_index = || {
            let copy = tempfile::NamedTempFile::new_in(&self.store)?.into_temp_path();
            fs::copy(&index, &copy)?;
            // git compares this time with each file's, to know whether it may trust the entry.
            File::options().write(true).open(&copy)?.set_modified(fs::metadata(&index)?.modified()?)?;
            Ok(copy)
        };
        let copy = copy_index().map_err(|error| unwritable(&self.store, &error))?;
        let mut environment = self.here.at(&worktree.folder);
        environment.env.push(("GIT_INDEX_FILE".into(), Some(copy.as_os_str().to_owned())));
        stage(&environment, uncommitted)?;
        Ok(git::ask_for_id(&environment, &["write-tree"], b"")?)
    }

    /// No branch ever points at this commit, so it needs nobody's name.
    fn trial_commit(&self, tree: &str, parent: &str) -> Result<String, WorktreeError> {
        let identity = ["-c", "user.name=pi-suite", "-c", "user.email=pi-suite@localhost"];
        Ok(self.git(&[&identity[..], &["commit-tree", "-m", "Trial", "-p", parent, tree]].concat())?)
    }

    fn merge_trees(&self, worktree: &Worktree, base_tip: &str, own: &str) -> Result<String, WorktreeError> {
        // Work that goes on after a squash is merged as if the squashed commits themselves had landed.
        let mut base_side = base_tip.to_owned();
        if let Some(squash) = &worktree.record.squash
            && self.is_ancestor(&squash.landed_as, base_tip)
        {
            let tree = self.tree_of(base_tip)?;
            base_side = self.git(&["commit-tree", "-m", "Trial", "-p", base_tip, "-p", &squash.tip, &tree])?;
        }
        let args = ["merge-tree", "--write-tree", "-z", "--name-only", &base_side, own];
        let output = git::ask_allowing_none(&self.here.at(&self.top), &args, b"")?;
        let mut fields = output.split(|&byte| byte == 0);
        let tree = String::from_utf8_lossy(fields.next().unwrap_or_default()).into_owned();
        // A clean merge prints the tree alone. A conflict adds the files, if any one is to blame, and then messages.
        if output.len() == tree.len() + 1 {
            return Ok(tree);
        }
        let files = fields.take_while(|field| !field.is_empty()).map(path_of).collect();
        Err(WorktreeError::Conflict { name: worktree.name.clone(), base: worktree.record.base.clone(), files })
    }

    fn checkout_on(&self, branch: &str) -> Result<Option<PathBuf>, WorktreeError> {
        let listing = self.git(&["worktree", "list", "--porcelain", "-z"])?;
        let wanted = format!("branch refs/heads/{branch}");
        let mut folder = None;
        for line in listing.split('\0') {
            if let Some(path) = line.strip_prefix("worktree ") {
                folder = Some(PathBuf::from(path));
            } else if line == wanted {
                return Ok(folder);
            }
        }
        Ok(None)
    }

    /// Fails if moving to `tree` would touch the user's uncommitted files. Returns those of `returning` that it touches.
    fn check_checkout(
        &self,
        checkout: &Path,
        base_tip: &str,
        tree: &str,
        returning: &[Returning],
    ) -> Result<Vec<PathBuf>, WorktreeError> {
        if self.is_merging(checkout) {
            return Err(WorktreeError::Unresolved(checkout.to_owned()));
        }
        let args = ["diff-tree", "-r", "-z", "--name-only", base_tip, tree];
        let touched = paths_of(&git::ask(&self.here.at(checkout), &args, b"")?);
        let mut overlap = Vec::new();
        let mut set_aside = Vec::new();
        for entry in self.status(checkout)? {
            let is_folder = checkout.join(&entry.path).symlink_metadata().is_ok_and(|found| found.is_dir());
            let is_hit_by = |path: &PathBuf| {
                let is_below = path.starts_with(&entry.path);
                entry.path.starts_with(path) || (is_below && (!is_folder || checkout.join(path).exists()))
            };
            if !touched.iter().any(is_hit_by) {
                continue;
            }
            let comes_back = returning.iter().any(|file| file.path == entry.path && file.merged.is_some());
            if comes_back && !matches!(entry.change, Change::Staged | Change::Conflicted) {
                set_aside.push(entry.path);
            } else {
                overlap.push(entry.path);
            }
        }
        if overlap.is_empty() { Ok(set_aside) } else { Err(WorktreeError::Overlap(overlap)) }
    }

    /// Returns the commit that the base branch is to move forward to.
    fn result_commit(&self, proposal: &Proposal, tip: &str, method: Method) -> Result<String, WorktreeError> {
        let Proposal { worktree, base_tip, merged_tree, commits, .. } = proposal;
        let mut args = vec!["commit-tree", merged_tree, "-p", base_tip];
        let message = match method {
            Method::Merge if self.is_ancestor(base_tip, tip) => return Ok(tip.to_owned()),
            Method::Merge => {
                args.extend(["-p", tip]);
                format!("Merge branch '{}'", worktree.name)
            }
            Method::Squash => {
                let subjects: Vec<&str> = commits.iter().map(|line| text::first_word(line).1).collect();
                match subjects[..] {
                    [only] => only.to_owned(),
                    _ => format!("{}\n\n- {}", worktree.name, subjects.join("\n- ")),
                }
            }
        };
        args.extend(["-m", &message]);
        // Unlike `git commit`, this command does not read the setting itself.
        if self.git(&["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|value| value == "true") {
            args.push("--gpg-sign");
        }
        Ok(self.git(&args)?)
    }

    fn land(&self, proposal: &Proposal, result: &str, returning: &[Returning]) -> Result<(), WorktreeError> {
        let Some(checkout) = &proposal.checkout else {
            // This only moves forward, and refuses a branch that is being rebased or bisected.
            let update = format!("{result}:refs/heads/{}", proposal.worktree.record.base);
            self.git(&[
                "fetch",
                "--quiet",
                "--no-write-fetch-head",
                "--no-tags",
                "--no-recurse-submodules",
                ".",
                &update,
            ])?;
            return Ok(());
        };
        let set_aside: Vec<&Returning> =
            returning.iter().filter(|file| proposal.set_aside.contains(&file.path)).collect();
        let move_forward = || -> Result<(), WorktreeError> {
            for file in &set_aside {
                let path = checkout.join(&file.path);
                // If we are killed before the file is written again, the user's text is still to be had.
                brought::write(
                    &proposal.worktree.folder.with_extension("aside").join(&file.path),
                    file.in_checkout.clone(),
                )?;
                fs::remove_file(&path).map_err(|error| unwritable(&path, &error))?;
                // This fails for a file that git does not track, which is then rightly absent.
                let _ = self.git_in(
                    checkout,
                    &[OsStr::new("checkout-index"), "-u".as_ref(), "--".as_ref(), file.path.as_ref()],
                );
            }
            let options = ["--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", "--quiet"];
            self.git_in(checkout, &[&["merge"], &options[..], &[result]].concat())?;
            Ok(())
        };
        let outcome = move_forward();
        for file in set_aside {
            brought::write(&checkout.join(&file.path), file.in_checkout.clone())?;
        }
        let _ = fs::remove_dir_all(proposal.worktree.folder.with_extension("aside"));
        outcome
    }
}

fn stage(environment: &Environment, paths: &[PathBuf]) -> Result<(), WorktreeError> {
    git::ask(environment, &["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &zero_ended(paths))?;
    Ok(())
}
