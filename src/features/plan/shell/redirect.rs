//! Judges redirects, here-strings and here-documents.

use tree_sitter::Node;

use super::syntax::{Walk, children};
use super::word::Word;
use super::{Verdict, unknown};

/// The verdict on writing to `target`.
pub fn output(target: &Word) -> Verdict {
    match target.known() {
        Some("/dev/null" | "/dev/stdout" | "/dev/stderr") => Verdict::Read,
        Some(path) if !path.starts_with('/') => Verdict::Write(format!("it writes to `{path}`")),
        // The private folder has an absolute path, which the model may have been told.
        Some(path) if !path.contains("/tmp/") || path.starts_with("/tmp/") && path.matches('/').count() == 2 => {
            Verdict::Write(format!("it writes to `{path}`"))
        }
        _ => unknown("it writes to a path that may be outside $TMPDIR"),
    }
}

impl Walk<'_> {
    /// Returns the words after the redirect, which are arguments of the command.
    pub fn redirect(&mut self, node: Node) -> Vec<Word> {
        let parts = children(node);
        match node.kind() {
            "heredoc_redirect" => return self.here_document(node),
            "file_redirect" | "herestring_redirect" => self.check_one_line(&parts),
            _ => self.puzzled(node),
        }
        let operator = parts.iter().find(|part| !part.is_named()).map_or("", |part| part.kind());
        let descriptor = node.child_by_field_name("descriptor");
        let named = parts.iter().filter(|part| part.is_named() && Some(**part) != descriptor);
        let mut words: Vec<Word> = named.map(|part| self.word(*part)).collect();
        if descriptor.is_some_and(|it| self.text(it).parse::<u8>().is_err()) {
            self.puzzled(node);
        }
        if operator.ends_with('-') || words.is_empty() {
            return words;
        }
        let target = words.remove(0);
        let to_output = descriptor.is_some_and(|it| matches!(self.text(it).parse(), Ok(1 | 2)));
        let network = ["/dev/tcp", "/dev/udp"].iter().any(|it| self.source.contains(it) || target.text.contains(it));
        self.note(match operator {
            "<<<" => Verdict::Read,
            "<" | "<&" if network || to_output => unknown("the redirect may open a network connection"),
            "<" | "<&" => Verdict::Read,
            ">&" if target.is("1 2 -") => Verdict::Read,
            ">&" if target.text.parse::<u8>().is_ok() => unknown("it writes to a descriptor of its own"),
            _ => output(&target),
        });
        words
    }

    fn here_document(&mut self, node: Node) -> Vec<Word> {
        let parts = children(node);
        let find = |kind| parts.iter().position(|part| part.kind() == kind);
        let (Some(start), Some(body), Some(end)) = (find("heredoc_start"), find("heredoc_body"), find("heredoc_end"))
        else {
            self.puzzled(node);
            return Vec::new();
        };
        let arguments: Vec<_> = node.children_by_field_name("argument", &mut node.walk()).collect();
        let mut words = Vec::new();
        for &part in parts.iter().take(body).skip(start + 1).filter(|part| part.is_named()) {
            match part.kind() {
                _ if arguments.contains(&part) => words.push(self.word(part)),
                kind if kind.ends_with("_redirect") => words.extend(self.redirect(part)),
                _ => self.statement(part, Vec::new()),
            }
        }

        let opener = self.text(parts[start]);
        let unquoted = |quote| opener.strip_prefix(quote)?.strip_suffix(quote);
        let delimiter = unquoted('\'').or(unquoted('"')).unwrap_or(opener);
        let indented = find("<<-").is_some();
        let closes = |line: &str| (if indented { line.trim_start_matches('\t') } else { line }) == delimiter;
        // Bash ends the text at the first line that is the delimiter, and the grammar must have done the same.
        let whole = self.between(parts[start].end_byte(), parts[end].end_byte());
        let (first, text) = whole.split_once('\n').unwrap_or_default();
        let text_start = parts[start].end_byte() + first.len() + 1;
        let agreed = text.split('\n').position(closes) == Some(text.matches('\n').count())
            && delimiter.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
            && parts[body - 1].end_byte() < text_start
            && self.between(parts[end].end_byte(), self.source.len()).chars().next().is_none_or(|next| next == '\n');
        if !agreed || delimiter == opener && text.contains("\\\n") {
            self.puzzled(node);
        }
        if delimiter == opener {
            self.interpolated(&mut Word::default(), parts[body], text_start, parts[end].start_byte());
        }
        words
    }
}
