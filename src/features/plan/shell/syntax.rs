//! Walks the syntax tree and finds every command in it.
//!
//! The grammar is more lenient than bash in places, so the text between and inside its tokens is checked too.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::word::{Trust, Word};
use super::{MAX_BYTES, MAX_DEPTH, Verdict, among, programs, runners, unknown, unlisted};

/// How often the tree is walked while values still flow from one variable to another.
const PASSES: usize = 6;
/// Pipes, redirects and parentheses: parsing a run of them takes quadratic time.
const MAX_OPERATORS: usize = 1000;

pub struct Walk<'a> {
    pub source: &'a str,
    pub depth: usize,
    pub outermost: bool,
    /// The worst value that the script gives each variable anywhere.
    pub variables: BTreeMap<String, Trust>,
    functions: BTreeSet<&'a str>,
    verdict: Verdict,
}

pub fn script(source: &str, depth: usize) -> Verdict {
    if source.len() > MAX_BYTES {
        return unknown(format!("the command is longer than {MAX_BYTES} bytes"));
    }
    if source.matches(['|', '<', '>', '(']).count() > MAX_OPERATORS {
        return unknown(format!("the command has more than {MAX_OPERATORS} of the characters | < > ("));
    }
    let Some(tree) = parse(source) else {
        return unknown("the command could not be parsed");
    };
    let mut variables = BTreeMap::new();
    // A nested script that assigned would be walked again at every level around it.
    for _ in 0..if depth == 0 { PASSES } else { 2 } {
        let mut walk = Walk {
            source,
            depth,
            outermost: depth == 0,
            variables: variables.clone(),
            functions: BTreeSet::new(),
            verdict: Verdict::Read,
        };
        if source.contains(|letter: char| letter.is_control() && !"\n\t".contains(letter)) {
            walk.note(unknown("the command holds control characters"));
        }
        walk.statement(tree.root_node(), Vec::new());
        if walk.variables == variables || walk.verdict != Verdict::Read {
            return walk.verdict;
        }
        variables = walk.variables;
    }
    unknown("the command's variables could not be followed")
}

/// The tree, if it is free of errors.
fn parse(source: &str) -> Option<Tree> {
    // Looking for `{1..9}`, the grammar's scanner gives C's `isdigit` any character. Past U+00FF that can crash.
    let ends_range = |after: &str| after.chars().find(|letter| !letter.is_ascii_digit() && *letter != '.');
    if source.split('{').skip(1).filter_map(ends_range).any(|letter| letter > '\u{ff}') {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    // Recovering from errors takes quadratic time, for a tree that would not be used.
    let mut stop =
        |state: &ParseState| if state.has_error() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read, None, Some(ParseOptions::new().progress_callback(&mut stop)))?;
    (!tree.root_node().has_error()).then_some(tree)
}

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

impl<'a> Walk<'a> {
    pub fn text(&self, node: Node) -> &'a str {
        self.between(node.start_byte(), node.end_byte())
    }

    pub fn between(&self, start: usize, end: usize) -> &'a str {
        self.source.get(start..end).unwrap_or_default()
    }

    pub fn note(&mut self, verdict: Verdict) {
        self.verdict = std::mem::replace(&mut self.verdict, Verdict::Read).and(verdict);
    }

    pub fn puzzled(&mut self, node: Node) {
        let start: String = self.text(node).chars().take(40).collect();
        self.note(unknown(format!("the shell syntax of `{start}` is not followed")));
    }

    /// `trailing` are arguments after a redirect, which the grammar gives to the redirect and bash to the command.
    pub fn statement(&mut self, node: Node, trailing: Vec<Word>) {
        if self.depth >= MAX_DEPTH {
            return self.note(unknown(format!("the command is nested more than {MAX_DEPTH} levels deep")));
        }
        self.depth += 1;
        self.visit(node, trailing);
        self.depth -= 1;
    }

    fn visit(&mut self, node: Node, mut trailing: Vec<Word>) {
        let parts = children(node);
        let kind = node.kind();
        if !trailing.is_empty() && !among(kind, "command list pipeline negated_command redirected_statement") {
            self.puzzled(node);
        }
        let gaps = parts.windows(2).map(|pair| self.between(pair[0].end_byte(), pair[1].start_byte()));
        if gaps.into_iter().any(|gap| !gap.replace("\\\n", "").trim_ascii().is_empty()) {
            self.puzzled(node);
        }
        match kind {
            "command" => self.command(node, trailing),
            "comment" => {
                let before = self.between(0, node.start_byte()).trim_end_matches("\\\n");
                let escaped = before.trim_end_matches([' ', '\t', ';']).ends_with('\\');
                if escaped || !(before.is_empty() || before.ends_with([' ', '\t', '\n', ';'])) {
                    self.puzzled(node);
                }
            }
            "redirected_statement" => {
                let body = node.child_by_field_name("body");
                let mut words = Vec::new();
                self.check_one_line(&parts);
                for part in parts.into_iter().filter(|part| Some(*part) != body) {
                    words.extend(self.redirect(part));
                }
                words.append(&mut trailing);
                match body {
                    Some(body) => self.statement(body, words),
                    None if words.is_empty() => {}
                    None => self.puzzled(node),
                }
            }
            "file_redirect" | "herestring_redirect" | "heredoc_redirect" => {
                if !self.redirect(node).is_empty() {
                    self.puzzled(node);
                }
            }
            "variable_assignment" => self.assignment(node, false),
            "declaration_command" => {
                for part in parts {
                    match part.kind() {
                        "variable_assignment" => self.declaration(part),
                        "export" | "local" | "declare" | "readonly" | "variable_name" => {}
                        _ if among(self.text(part), "-a -r -p -x") => {}
                        _ => self.puzzled(node),
                    }
                }
            }
            "test_command" => self.test(node),
            "function_definition" => self.function(node),
            "compound_statement" if self.text(node).starts_with("((") => self.arithmetic(self.text(node)),
            "c_style_for_statement" => {
                let header = |kind| parts.iter().find(|part| part.kind() == kind);
                match (header("(("), header("))"), node.child_by_field_name("body")) {
                    (Some(open), Some(close), Some(body)) => {
                        self.arithmetic(self.between(open.end_byte(), close.start_byte()));
                        self.statement(body, Vec::new());
                    }
                    _ => self.puzzled(node),
                }
            }
            "for_statement" | "case_statement" | "case_item" => {
                let values: Vec<_> = node.children_by_field_name("value", &mut node.walk()).collect();
                let trust = values.iter().map(|value| self.word(*value).trust).max();
                if let Some(name) = node.child_by_field_name("variable") {
                    self.assign(self.text(name), trust.unwrap_or(Trust::Any));
                }
                for part in parts.into_iter().filter(|it| it.is_named() && it.kind() != "variable_name") {
                    if !values.contains(&part) {
                        self.statement(part, Vec::new());
                    }
                }
            }
            "program"
            | "list"
            | "pipeline"
            | "subshell"
            | "compound_statement"
            | "negated_command"
            | "do_group"
            | "if_statement"
            | "elif_clause"
            | "else_clause"
            | "while_statement"
            | "variable_assignments"
            | "command_substitution"
            | "process_substitution" => {
                let last = parts.last().copied();
                for part in parts.into_iter().filter(Node::is_named) {
                    self.statement(part, if Some(part) == last { std::mem::take(&mut trailing) } else { Vec::new() });
                }
            }
            _ => self.puzzled(node),
        }
    }

    /// The parts of one command are on one line, and its words are set apart.
    pub fn check_one_line(&mut self, parts: &[Node]) {
        for pair in parts.windows(2) {
            let gap = self.between(pair[0].end_byte(), pair[1].start_byte()).replace("\\\n", "");
            let joined = gap.is_empty() && pair[0].is_named() && !pair[1].kind().ends_with("_redirect");
            // `{name}>file` assigns to the variable.
            let last_word = self.text(pair[0]).rsplit([' ', '\t']).next().unwrap_or_default();
            let assigns = gap.is_empty() && last_word.starts_with('{') && last_word.ends_with('}');
            if assigns || joined && pair[1].is_named() || gap.contains(|letter| letter != ' ' && letter != '\t') {
                self.puzzled(pair[1]);
            }
        }
    }

    fn command(&mut self, node: Node, trailing: Vec<Word>) {
        let parts = children(node);
        self.check_one_line(&parts);
        let reads_line = node.child_by_field_name("name").is_some_and(|name| self.text(name) == "read");
        let mut words = Vec::new();
        for part in parts {
            match part.kind() {
                "variable_assignment" => self.assignment(part, reads_line),
                "subshell" => {
                    self.statement(part, Vec::new());
                    if !matches!(&words[..], [word] if Word::is(word, "time")) {
                        self.puzzled(node);
                    }
                }
                kind if kind.ends_with("_redirect") => words.extend(self.redirect(part)),
                _ => words.push(self.word(part)),
            }
        }
        words.extend(trailing);
        match words.first().and_then(Word::known) {
            Some(name) if self.functions.contains(name) => {}
            Some("read") => self.read(&words[1..]),
            _ => self.note(programs::judge(&words, self.depth)),
        }
    }

    /// Given to an array, text that begins with a parenthesis is expanded a second time.
    fn declaration(&mut self, node: Node) {
        let flag = |word: &str| among(word.trim_matches(['\'', '"']), "-a -ra");
        let arrays = self.source.contains("=(") || self.source.split_ascii_whitespace().any(flag);
        let value = node.child_by_field_name("value").filter(|value| value.kind() != "array");
        if arrays && value.is_some_and(|value| value.named_child_count() > 0 || self.text(value).contains('(')) {
            self.puzzled(node);
        }
        self.assignment(node, false);
    }

    fn assignment(&mut self, node: Node, for_read: bool) {
        let name = node.child_by_field_name("name").map_or("", |name| self.text(name));
        let value = node.child_by_field_name("value").map(|value| self.word(value)).unwrap_or_default();
        if !(for_read && name == "IFS" || runners::is_harmless_setting(name, &value)) {
            self.assign(name, value.trust);
        }
    }

    pub fn assign(&mut self, name: &str, trust: Trust) {
        if !runners::is_own_variable(name) {
            self.note(unknown(format!("setting `{name}` may change what programs do")));
        }
        let worst = self.variables.entry(name.into()).or_default();
        *worst = trust.max(*worst);
    }

    fn read(&mut self, args: &[Word]) {
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            match arg.known() {
                Some("-r" | "-s" | "-a" | "-ra") => {}
                Some("-d" | "-rd" | "-n" | "-N" | "-t" | "-u") if args.next().is_some_and(|value| !value.many) => {}
                Some(name) if !name.starts_with('-') => self.assign(name, Trust::Any),
                _ => self.note(unlisted(&format!("read {}", arg.text))),
            }
        }
    }

    fn function(&mut self, node: Node) {
        let name = node.child_by_field_name("name");
        for part in children(node).into_iter().filter(|part| part.is_named() && Some(*part) != name) {
            self.statement(part, Vec::new());
        }
        let name = name.map_or("", |name| self.text(name));
        // Where the definition might not have run, the name would still mean a program.
        let certain = node.parent().is_some_and(|parent| parent.kind() == "program")
            && node.next_sibling().is_none_or(|next| next.kind() != "&");
        let plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let reserved = "pwd git wc seq read command_not_found_handle eval exec source trap time coproc";
        if certain && plain && !among(name, reserved) {
            self.functions.insert(name);
        } else {
            self.puzzled(node);
        }
    }

    fn test(&mut self, node: Node) {
        let double = self.text(node).starts_with("[[");
        let (mut pending, mut words) = (vec![node], Vec::new());
        if !double && self.text(node).replace("\\\n", "").contains('\n') {
            self.puzzled(node);
        }
        while let Some(part) = pending.pop() {
            let text = self.text(part);
            match part.kind() {
                "test_command" | "unary_expression" | "binary_expression" | "parenthesized_expression" => {
                    pending.extend(children(part).into_iter().rev());
                }
                "[" | "]" | "[[" | "]]" => {}
                // Between single brackets these still redirect and separate commands.
                ">" | ">>" if !double => self.note(Verdict::Write("`>` inside `[ ]` writes a file".into())),
                _ if !part.is_named() && !double && !among(text, "= == != !") => self.puzzled(node),
                kind if !part.is_named() || kind == "test_operator" => words.push(Word::literal(text)),
                "regex" if double && !text.contains(['`', '<', '>', ' ', ';', '&']) => {
                    self.check_inert(part, text);
                    words.push(Word::computed(Trust::Any, false));
                }
                _ => words.push(self.word(part)),
            }
        }
        if !double {
            return self.note(programs::test(&words));
        }
        let compares = |three: &[Word]| three[1].is("-eq -ne -lt -le -gt -ge");
        let numbers = |three: &[Word]| three[0].trust.max(three[2].trust) == Trust::Number;
        if words.iter().any(|word| word.is("-v -R")) || words.windows(3).any(|it| compares(it) && !numbers(it)) {
            self.note(unknown("`[[ ]]` would evaluate text as arithmetic, which can run commands"));
        }
    }
}
