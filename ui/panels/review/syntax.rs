//! Syntax colours, in the terminal's own palette. A thread loads the grammars on first use and colours the lines that
//! come into view, so no key waits for it. Both go when the review is closed.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;

use pi_suite::diff::{FileDiff, LineKind};
use ratatui::style::Style;
use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::section::DiffLine;
use crate::theme::{self, Token};

/// Lines are coloured in blocks of this many. Parsing starts one block earlier, or after the last gap.
const BLOCK: usize = 100;
/// Some grammars take very long over a long line.
const LONGEST_LINE: usize = 1000;

/// The innermost scope that begins like one of these decides.
const TOKENS: [(&str, Token); 12] = [
    ("comment", Token::Comment),
    ("string", Token::String),
    ("constant", Token::Constant),
    ("keyword.operator", Token::Plain),
    ("keyword", Token::Keyword),
    ("storage", Token::Keyword),
    ("entity.name", Token::Name),
    ("support.function", Token::Name),
    ("support.type", Token::Name),
    ("variable.function", Token::Name),
    ("markup.heading", Token::Name),
    ("markup.raw", Token::String),
];

/// The styles of some bytes of a line.
pub type Marks = Vec<(Range<usize>, Style)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BlockId {
    layout: usize,
    file: usize,
    block: usize,
}

struct ColouringJob {
    id: BlockId,
    path: String,
    /// Each line comes with its number in the new version. A removed line is `None`, since it is drawn in one colour.
    lines: Vec<Option<(usize, String)>>,
    /// This many of them only lead up to the block.
    lead: usize,
}

struct ColouringThread {
    jobs: Sender<ColouringJob>,
    results: Receiver<(BlockId, Vec<Marks>)>,
}

#[derive(Default)]
pub struct Colours {
    worker: Option<ColouringThread>,
    /// Counts the layouts, since each numbers the lines anew.
    layout: usize,
    /// A block that has been asked for is empty until its colours come.
    blocks: HashMap<BlockId, Vec<Marks>>,
    awaited: usize,
}

impl Colours {
    pub fn forget(&mut self) {
        self.layout += 1;
        self.blocks.clear();
    }

    pub fn is_awaiting(&self) -> bool {
        self.awaited > 0
    }

    /// Takes in the colours that have come.
    pub fn receive(&mut self) {
        while let Some(worker) = &self.worker {
            match worker.results.try_recv() {
                Ok((id, marks)) => {
                    self.awaited -= 1;
                    self.blocks.entry(id).and_modify(|block| *block = marks);
                }
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => {
                    self.awaited = 0;
                    break;
                }
            }
        }
    }

    /// Asks for the colours of the line at `index`, unless that has been done.
    pub fn request(&mut self, file_index: usize, file: &FileDiff, lines: &[DiffLine], index: usize) {
        let id = BlockId { layout: self.layout, file: file_index, block: index / BLOCK };
        if !theme::has_colours() || self.blocks.contains_key(&id) {
            return;
        }
        self.blocks.insert(id, Vec::new());
        let start = id.block * BLOCK;
        let lead = start.min(BLOCK);
        let text = |line: &DiffLine| {
            let is_coloured = line.kind != LineKind::Removed && line.bytes(file).len() <= LONGEST_LINE;
            is_coloured.then(|| (line.new, line.text(file) + "\n"))
        };
        let lines = lines[start - lead..].iter().take(lead + BLOCK).map(text).collect();
        let job = ColouringJob { id, path: file.path.to_text(), lines, lead };
        if self.worker.get_or_insert_with(ColouringThread::start).jobs.send(job).is_ok() {
            self.awaited += 1;
        }
    }

    pub fn of_line(&self, file: usize, index: usize) -> Marks {
        let block = self.blocks.get(&BlockId { layout: self.layout, file, block: index / BLOCK });
        block.and_then(|block| block.get(index % BLOCK)).cloned().unwrap_or_default()
    }
}

impl ColouringThread {
    fn start() -> Self {
        let (jobs, queue) = mpsc::channel::<ColouringJob>();
        let (done, results) = mpsc::channel();
        thread::spawn(move || {
            let grammars = two_face::syntax::extra_newlines();
            let mut waiting = Vec::new();
            // The newest job is the one whose lines are on the screen.
            while let Some(job) = waiting.pop().or_else(|| queue.recv().ok()) {
                if done.send((job.id, colour(&grammars, &job))).is_err() {
                    return;
                }
                waiting.extend(queue.try_iter());
            }
        });
        Self { jobs, results }
    }
}

fn colour(grammars: &SyntaxSet, job: &ColouringJob) -> Vec<Marks> {
    let path = Path::new(&job.path);
    let mut names = [path.file_name(), path.extension()].into_iter().flatten();
    let Some(grammar) = names.find_map(|name| grammars.find_syntax_by_extension(name.to_str()?)) else {
        return Vec::new();
    };
    let tokens: Vec<_> = TOKENS.iter().filter_map(|(name, token)| Some((Scope::new(name).ok()?, *token))).collect();
    let token_of = |scope: &Scope| tokens.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    let mut parser = ParseState::new(grammar);
    let mut scopes = ScopeStack::new();
    let mut expected = 0;
    let mut coloured = vec![Marks::new(); job.lines.len()];
    for (line, marks) in job.lines.iter().zip(&mut coloured) {
        let Some((number, text)) = line else { continue };
        if *number != expected {
            parser = ParseState::new(grammar);
            scopes = ScopeStack::new();
        }
        expected = number + 1;
        let steps = parser.parse_line(text, grammars).unwrap_or_default();
        for (bytes, step) in ScopeRangeIterator::new(&steps, text) {
            if scopes.apply(step).is_ok()
                && !bytes.is_empty()
                && let Some((_, token)) = scopes.as_slice().iter().rev().find_map(token_of)
            {
                marks.push((bytes, theme::of_token(*token)));
            }
        }
    }
    coloured.split_off(job.lead)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_goes_on_over_lines_but_not_over_a_gap() {
        let lines = [(0, "const a = 1; /* one\n"), (1, "two\n"), (9, "return \"ten\";\n")];
        let lines = lines.map(|(number, text)| Some((number, text.to_owned()))).into();
        let job =
            ColouringJob { id: BlockId { layout: 0, file: 0, block: 0 }, path: "web/app.ts".into(), lines, lead: 1 };
        let marks = colour(&two_face::syntax::extra_newlines(), &job);
        assert_eq!(marks[0], [(0..4, theme::of_token(Token::Comment))]);
        assert_eq!(marks[1][0], (0..6, theme::of_token(Token::Keyword)));
        assert!(marks[1].contains(&(8..11, theme::of_token(Token::String))), "{marks:?}");
    }
}
