//! A change as a model reads it.

use std::fmt::Write;
use std::path::Path;

use crate::diff::{Body, FileDiff, LineKind};
use crate::text;

/// A longer diff is listed, and the model reads it from a file.
pub const QUOTED_BYTES: usize = 40_000;
const LISTED_FILES: usize = 200;

/// The usual unified form, with one line above each file.
pub fn unified(diff: &[FileDiff]) -> String {
    let mut patch = String::new();
    for file in diff {
        let _ = writeln!(patch, "=== {}", heading(file));
        let Body::Lines(hunks) = &file.body else { continue };
        for hunk in hunks {
            let _ = writeln!(patch, "@@ -{} +{} @@", hunk.old_start, hunk.new_start);
            for line in &hunk.lines {
                let sign = match line.kind {
                    LineKind::Unchanged => ' ',
                    LineKind::Added => '+',
                    LineKind::Removed => '-',
                };
                // Nothing in a line may hide from the reader, or pass for another line.
                let text = String::from_utf8_lossy(&line.bytes).trim_end_matches(['\r', '\n']).replace('\t', "    ");
                let _ = writeln!(patch, "{sign}{}", text::spelt_out(&text));
            }
        }
    }
    patch
}

pub fn quoted(patch: &str) -> String {
    format!("The diff:\n\n{}", text::fenced("diff", patch.trim_end()))
}

/// `file` has the whole of [`unified`].
pub fn listed(diff: &[FileDiff], file: &Path) -> String {
    let mut lines: Vec<String> = diff.iter().take(LISTED_FILES).map(|file| format!("- {}", heading(file))).collect();
    if diff.len() > LISTED_FILES {
        lines.push(format!("- and {} more", diff.len() - LISTED_FILES));
    }
    format!(
        "The diff is too large to quote. It is in {}, where a line that begins with === opens each of these files:\n{}",
        file.display(),
        lines.join("\n")
    )
}

/// Such as "src/lib.rs (+3 -1)".
fn heading(file: &FileDiff) -> String {
    let mut facts = Vec::new();
    match (&file.renamed_from, file.old, file.new) {
        (Some(old), ..) => facts.push(format!("renamed from {old}")),
        (None, None, _) => facts.push("new".to_owned()),
        (None, _, None) => facts.push("deleted".to_owned()),
        (None, old, new) if old != new => facts.push("its mode changed".to_owned()),
        _ => {}
    }
    let (added, removed) = file.body.counts();
    facts.push(match file.body {
        Body::Lines(_) => format!("+{added} -{removed}"),
        Body::Counted { .. } => format!("+{added} -{removed}, too many to show"),
        Body::Binary | Body::Unknown => "not text".to_owned(),
    });
    format!("{} ({})", file.path, facts.join(", "))
}
