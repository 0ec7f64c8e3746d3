//! A short diff as lines of text, for a preview within a panel.

use pi_suite::checkpoint::ChangedFile;
use pi_suite::diff::{Body, FileDiff, FileKind, LineKind};
use ratatui::style::Style;

use crate::theme;

pub fn file_lines(file: &FileDiff) -> Vec<(String, Style)> {
    let mut title = ChangedFile::from(file).path;
    if let Some(remark) = file_remark(file) {
        title += &format!(" ({remark})");
    }
    [vec![(title, theme::STRONG)], body_lines(&file.body)].concat()
}

/// What the lines do not show.
pub fn file_remark(file: &FileDiff) -> Option<String> {
    let name = |kind| match kind {
        FileKind::File(_) => "file",
        FileKind::Folder(_) => "folder",
        FileKind::Link => "link",
        FileKind::Oversized => "large file",
    };
    match (file.old, file.new) {
        (None, Some(new)) => Some(format!("new {}", name(new))),
        (Some(old), None) => Some(format!("deleted {}", name(old))),
        (old, new) if old == new => None,
        (Some(FileKind::File(old)), Some(FileKind::File(new)))
        | (Some(FileKind::Folder(old)), Some(FileKind::Folder(new))) => Some(format!("mode {old:o} → {new:o}")),
        (old, new) => Some(format!("{} → {}", name(old?), name(new?))),
    }
}

pub fn body_lines(body: &Body) -> Vec<(String, Style)> {
    let hunks = match body {
        Body::Lines(hunks) => hunks,
        Body::Counted { added, removed } => {
            return vec![(format!("+{added} -{removed}: too long to show"), theme::DIM)];
        }
        Body::Binary => return vec![("A binary file".to_owned(), theme::DIM)],
        Body::Unknown => return vec![("No checkpoint has its content".to_owned(), theme::DIM)],
    };
    let mut lines = Vec::new();
    for hunk in hunks {
        lines.push((format!("@@ line {}", hunk.new_start.max(1)), theme::accent()));
        for line in &hunk.lines {
            let (sign, style) = match line.kind {
                LineKind::Unchanged => (' ', theme::PLAIN),
                LineKind::Added => ('+', theme::success()),
                LineKind::Removed => ('-', theme::error()),
            };
            let text = String::from_utf8_lossy(&line.bytes);
            lines.push((format!("{sign}{}", text.trim_end_matches(['\r', '\n'])), style));
        }
    }
    lines
}
