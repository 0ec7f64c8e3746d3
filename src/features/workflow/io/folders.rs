//! Workflow files on disk: those of the project, and the user's own.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::file::{self, FileError};
use crate::config::paths::Paths;
use crate::features::workflow::named::parse::{self, MAX_FILE_BYTES};
use crate::features::workflow::named::{FileEntry, WorkflowFiles};

const IN_PROJECT: &str = ".pi-suite/workflows";
/// The most that the message files of one workflow may hold together.
const MAX_MESSAGE_FILES_BYTES: usize = 4 << 20;

/// Whose folder a workflow file is in.
enum Origin<'a> {
    /// Nothing is read from outside this root.
    Project(&'a Path),
    User,
}

impl WorkflowFiles {
    /// Reads the files from `folder` up to the root of its repository, and then the user's. The nearest of a name wins.
    pub fn read(paths: &Paths, folder: &Path) -> Self {
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let repository = repository_of(&folder);
        let mut files = Self::default();
        let mut nearest = None;
        for level in folder.ancestors() {
            let workflows = level.join(IN_PROJECT);
            if workflows.is_dir() {
                files.read_folder(&workflows, &Origin::Project(repository.unwrap_or(level)), paths);
                nearest.get_or_insert(workflows);
            }
            files.watched.insert(level.join(".pi-suite"));
            if repository == Some(level) || level == paths.home {
                break;
            }
        }
        files.project_folder = nearest.unwrap_or_else(|| repository.unwrap_or(&folder).join(IN_PROJECT));
        files.read_folder(&paths.config.join("workflows"), &Origin::User, paths);
        files
    }

    fn read_folder(&mut self, folder: &Path, origin: &Origin, paths: &Paths) {
        self.watched.insert(folder.to_owned());
        let listing = match fs::read_dir(folder) {
            Ok(listing) => listing,
            Err(error) if error.kind() == ErrorKind::NotFound => return,
            Err(error) => return self.unreadable.push(FileError::new(folder, format_args!("cannot be read: {error}"))),
        };
        let found: BTreeSet<PathBuf> = listing.flatten().map(|entry| entry.path()).collect();
        for path in found {
            let file_name = path.file_name().unwrap_or_default().to_string_lossy();
            // Editors keep their locks and drafts in hidden files.
            let Some(name) = file_name.strip_suffix(".json").filter(|_| !file_name.starts_with('.')) else { continue };
            match self.entries.get_mut(&name.to_lowercase()) {
                Some(twin) if twin.path.parent() == Some(folder) => {
                    twin.workflow = Err(FileError::new(&twin.path, format_args!("{file_name} has the same name")));
                }
                Some(_) => {}
                None => {
                    let entry = self.read_file(name, &path, origin, paths);
                    self.entries.insert(name.to_lowercase(), entry);
                }
            }
        }
    }

    fn read_file(&mut self, name: &str, path: &Path, origin: &Origin, paths: &Paths) -> FileEntry {
        // The user's own file may be a link into their dotfiles, and its messages are then beside its target.
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let beside = real.parent().unwrap_or(&real);
        let (root, root_name) = match origin {
            Origin::Project(root) => (*root, "the project"),
            Origin::User => (beside, "the workflow's folder"),
        };
        let mut sources = Vec::new();
        let mut read_inside = |path: &Path| {
            let unreadable = |error| FileError::new(path, format_args!("cannot be read: {error}"));
            let real = path.canonicalize().map_err(unreadable)?;
            if !real.starts_with(root) {
                return Err(FileError::new(path, format_args!("leads out of {root_name}")));
            }
            sources.push(real.clone());
            self.watched.extend(real.parent().map(Path::to_owned));
            if real.metadata().map_err(unreadable)?.len() > MAX_FILE_BYTES {
                return Err(parse::too_large(path));
            }
            file::read(&real)?.ok_or_else(|| FileError::new(path, "does not exist"))
        };
        let text = read_inside(path);
        let mut total_bytes = 0;
        let mut read_message = |file: &str| {
            let text = read_inside(&beside.join(file))?;
            total_bytes += text.len();
            if total_bytes > MAX_MESSAGE_FILES_BYTES {
                let cause = format!("takes the message files above {} MB in all", MAX_MESSAGE_FILES_BYTES >> 20);
                return Err(FileError::new(Path::new(file), cause));
            }
            Ok(text)
        };
        let workflow =
            text.clone().and_then(|text| parse::parse(path, &text, &mut read_message)).map(|mut workflow| {
                workflow.is_trusted = matches!(origin, Origin::User) || workflow.subject.is_trusted(paths);
                Arc::new(workflow)
            });
        FileEntry { name: name.to_owned(), path: path.to_owned(), text: text.ok().map(Arc::from), sources, workflow }
    }
}

fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|level| level.join(".git").exists())
}

/// Replaces the text `from` with `text`. With no `from`, it makes a new file, and follows no link to do so.
pub fn write(path: &Path, from: Option<&str>, text: &str) -> Result<(), FileError> {
    // These are the file, `workflows` and `.pi-suite`. A cloned repository may have aimed any of them elsewhere.
    if let Some(link) = path.ancestors().take(3).find(|part| from.is_none() && part.is_symlink()) {
        return Err(FileError::new(link, "is a link, so no new file is written through it"));
    }
    file::update(path, |present| match from {
        _ if present.as_deref() == from => Ok(Some(text.to_owned())),
        Some(_) => Err(FileError::new(path, "has just been changed by someone else")),
        None => Err(FileError::new(path, "exists already. Choose another name")),
    })
}
