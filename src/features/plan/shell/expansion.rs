//! Reads words: their quotes, variables, substitutions, arithmetic and patterns.

use tree_sitter::Node;

use super::syntax::{Walk, children};
use super::word::{Trust, Word};
use super::{MAX_DEPTH, among, runners, unknown};

fn in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

impl Walk<'_> {
    pub fn word(&mut self, node: Node) -> Word {
        let mut word = Word::default();
        let text = self.text(node);
        let braces = text.contains(',') || text.contains("..");
        self.extend(&mut word, node, false, braces);
        word
    }

    fn extend(&mut self, word: &mut Word, node: Node, quoted: bool, braces: bool) {
        let text = self.text(node);
        match node.kind() {
            "command_name" | "concatenation" => {
                let mut end = node.start_byte();
                for part in children(node) {
                    // Braces are expanded first, and could spell another variable or a substitution.
                    let respelled = braces && self.text(part).starts_with('{') && {
                        let before = self.between(node.start_byte(), end);
                        before.trim_end_matches(in_name).ends_with('$')
                    };
                    if part.start_byte() != end || respelled {
                        self.puzzled(node);
                    }
                    end = part.end_byte();
                    self.extend(word, part, false, braces);
                }
            }
            "word" | "number" | "extglob_pattern" | "regex" | "variable_name" | "==" | "=~" => {
                self.bare(word, node, braces);
            }
            "raw_string" => {
                for letter in text[1..].strip_suffix('\'').unwrap_or_default().chars() {
                    word.push(letter);
                }
            }
            "ansi_c_string" => {
                // The grammar takes `\\'` for an escaped quote.
                if text.matches('\'').count() != 2 {
                    self.puzzled(node);
                }
                let blank = among(text, r"$'\t' $'\n' $'\r'");
                word.push_value(if blank { Trust::Operand } else { Trust::Any }, true);
            }
            "string" => self.interpolated(word, node, node.start_byte() + 1, node.end_byte() - 1),
            "brace_expression" => word.push_value(if text.contains('-') { Trust::Any } else { Trust::Number }, false),
            "simple_expansion" | "expansion" => {
                // Inside quotes, the grammar counts the blanks before a `$` as part of it.
                let trust = self.parameter(text.trim_start()).unwrap_or_else(|| {
                    self.puzzled(node);
                    Trust::Any
                });
                word.push_value(trust, quoted && !text.contains('@'));
            }
            "arithmetic_expansion" => {
                self.arithmetic(text.trim_start().trim_start_matches('$'));
                word.push_value(Trust::Number, quoted);
            }
            "command_substitution" => {
                let text = text.trim_start();
                let odd_ticks = !text.starts_with("$(") && (text.contains('\\') || text.matches('`').count() != 2);
                if odd_ticks || text.starts_with("$((") {
                    self.puzzled(node);
                }
                self.statement(node, Vec::new());
                word.push_value(self.printed(node), quoted);
            }
            "process_substitution" => {
                self.statement(node, Vec::new());
                word.push('/');
                word.push_value(Trust::Plain, true);
            }
            "array" if self.depth < MAX_DEPTH => {
                self.depth += 1;
                for part in children(node).into_iter().filter(Node::is_named) {
                    if self.text(part).starts_with('[') {
                        self.puzzled(part);
                    }
                    let trust = self.word(part).trust;
                    word.push_value(trust, true);
                }
                self.depth -= 1;
            }
            _ => {
                self.puzzled(node);
                word.push_value(Trust::Any, false);
            }
        }
    }

    fn bare(&mut self, word: &mut Word, node: Node, braces: bool) {
        let mut letters = self.text(node).chars();
        while let Some(letter) = letters.next() {
            match letter {
                '\\' => match letters.next() {
                    Some('\n') => {}
                    Some(escaped) => word.push(escaped),
                    None => self.puzzled(node),
                },
                '*' | '?' | '[' => word.push_pattern(),
                '{' if braces => word.push_pattern(),
                '~' if word.text.is_empty() => word.push_value(Trust::Operand, true),
                '$' | '`' | '\'' | '"' | ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | '(' | ')' => {
                    self.puzzled(node);
                }
                _ => word.push(letter),
            }
        }
    }

    /// The inside of double quotes, or of a here-document.
    pub fn interpolated(&mut self, word: &mut Word, node: Node, mut at: usize, end: usize) {
        for part in children(node).into_iter().filter(|part| part.is_named() && !part.kind().ends_with("_content")) {
            let blanks = self.text(part).len() - self.text(part).trim_start().len();
            self.quoted_text(word, node, self.between(at, part.start_byte() + blanks));
            self.extend(word, part, true, false);
            at = part.end_byte();
        }
        self.quoted_text(word, node, self.between(at, end));
    }

    fn quoted_text(&mut self, word: &mut Word, node: Node, text: &str) {
        let mut letters = text.chars().peekable();
        while let Some(letter) = letters.next() {
            match (letter, letters.peek().copied()) {
                ('\\', Some('\n')) => drop(letters.next()),
                ('\\', Some(escaped @ ('$' | '`' | '"' | '\\'))) => {
                    letters.next();
                    word.push(escaped);
                }
                ('$', Some(next)) if in_name(next) || "({[@*#?-$!".contains(next) => self.puzzled(node),
                ('$', Some('\\')) if letters.clone().nth(1) == Some('\n') => self.puzzled(node),
                ('`', _) | ('\\', None) => self.puzzled(node),
                _ => word.push(letter),
            }
        }
    }

    pub fn check_inert(&mut self, node: Node, text: &str) {
        if ["`", "$(", "${", "$[", "\\\n"].iter().any(|start| text.contains(start)) {
            self.puzzled(node);
        }
    }

    fn variable(&self, name: &str) -> Trust {
        match name {
            "?" | "#" | "$" | "RANDOM" => Trust::Number,
            "PWD" | "OLDPWD" => Trust::Operand,
            "HOME" | "TMPDIR" | "USER" => Trust::Plain,
            // A nested script inherits whatever the one around it exported.
            _ if runners::is_own_variable(name) && self.outermost => self.assigned(name),
            _ => Trust::Any,
        }
    }

    fn assigned(&self, name: &str) -> Trust {
        self.variables.get(name).copied().unwrap_or_default()
    }

    /// `None` for the forms that evaluate or assign: subscripts, offsets, `!`, `@` and `=`.
    fn parameter(&self, text: &str) -> Option<Trust> {
        let Some(inside) = text.strip_prefix("${") else {
            let name = text.strip_prefix('$')?;
            return (name.len() == 1 || name.chars().all(in_name)).then(|| self.variable(name));
        };
        let inside = inside.strip_suffix('}')?;
        let (length, inside) = inside.strip_prefix('#').map_or((false, inside), |rest| (true, rest));
        let special = inside.starts_with(['@', '*', '?']).then_some(1);
        let (name, mut rest) = inside.split_at(special.or(inside.find(|it| !in_name(it))).unwrap_or(inside.len()));
        if let Some((index, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (among(index, "@ *") || index.parse::<u32>().is_ok()).then_some(())?;
            rest = after;
        }
        if rest.contains(['`', '(', '{', '}', '\'', '"', '\n']) || rest.contains("$[") {
            return None;
        }
        match rest.strip_prefix(':').unwrap_or(rest).chars().next() {
            None if length => Some(Trust::Number),
            None => Some(self.variable(name)),
            _ if rest.starts_with('%') => Some(self.variable(name)),
            _ if rest.starts_with(['#', '/', '^', ',']) => Some(Trust::Any),
            Some('-' | '+' | '?') => Some(Trust::Any),
            _ => rest.chars().all(|it| it.is_ascii_digit() || ": -".contains(it)).then_some(Trust::Any),
        }
    }

    /// What a command substitution can print.
    fn printed(&self, node: Node) -> Trust {
        let Some(mut last) = node.named_child(0).filter(|_| node.named_child_count() == 1) else { return Trust::Any };
        if last.kind() == "pipeline" {
            last = children(last).pop().unwrap_or(last);
        }
        let text = self.text(last);
        let simple = |word: &&str| word.chars().all(|it| in_name(it) || "/.~^".contains(it));
        match &text.split(' ').collect::<Vec<_>>()[..] {
            ["wc", "-l" | "-c" | "-w"] | ["wc", "-l" | "-c" | "-w", "<", _] if !text.contains(['>', '\t']) => {
                Trust::Number
            }
            ["seq", bounds @ ..] if bounds.iter().all(|bound| bound.parse::<u32>().is_ok()) => Trust::Number,
            ["git", "merge-base", commits @ ..] if commits.iter().all(simple) => Trust::Plain,
            ["git", "rev-parse", "HEAD"] => Trust::Plain,
            ["pwd"] | ["git", "rev-parse", "--show-toplevel"] => Trust::Operand,
            _ => Trust::Any,
        }
    }

    /// Bash evaluates a variable's text as an expression, and a subscript in that runs its substitutions.
    pub fn arithmetic(&mut self, text: &str) {
        let operators = text.chars().all(|it| in_name(it) || " \t+-*/%<>=!&|^~?:,;()$".contains(it));
        let whole_names = text.match_indices('$').all(|(at, _)| {
            !text[..at].ends_with(in_name) && text[at + 1..].starts_with(|it: char| it.is_ascii_alphabetic())
        });
        let mut names = text.split(|it| !in_name(it)).filter(|it| it.starts_with(|first: char| !first.is_numeric()));
        if !(operators && whole_names && names.all(|name| self.variable(name) == Trust::Number)) {
            self.note(unknown("arithmetic on text can run commands"));
        }
    }
}
