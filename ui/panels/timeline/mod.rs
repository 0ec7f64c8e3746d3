//! The timeline: each turn with what it cost and changed, and the diff of a turn, a round or a run.

pub mod rewind;

use std::ops::Range;

use crossterm::event::KeyCode;
use pi_suite::checkpoint::Method;
use pi_suite::engine::Event;
use pi_suite::features::review::{Range as ReviewRange, ReviewAction};
use pi_suite::features::timeline::{self, Origin, RewindAction, SpanKind, SpanOutcome, Turn};
use pi_suite::pi::session::{EntryId, Usage};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{Controls, Panel, Request, View, review};
use crate::theme;
use crate::widgets::{self, KeyTable, ListCursor, Motion};

/// A turn, or the heading of a run or a round with the turns under it.
struct TimelineRow {
    heading: Option<String>,
    turns: Range<usize>,
}

#[derive(Default)]
pub struct TimelinePanel {
    turns: Vec<Turn>,
    rows: Vec<TimelineRow>,
    /// The last entry and the leaf when the turns were listed.
    as_of: (Option<EntryId>, Option<EntryId>),
    selection: ListCursor,
}

#[derive(Clone)]
pub enum TimelineAction {
    ShowDiff,
    Rewind,
    Move(Motion),
    Close,
}

fn rows(turns: &[Turn]) -> Vec<TimelineRow> {
    let mut rows = Vec::new();
    for (index, turn) in turns.iter().enumerate() {
        let mut heading = |text: &str, same: fn(&Origin, &Origin) -> bool| {
            let belongs = |other: &Turn| turn.origin().zip(other.origin()).is_some_and(|(a, b)| same(a, b));
            if belongs(turn) && !turns[..index].iter().rfind(|other| other.origin().is_some()).is_some_and(belongs) {
                let last = index + turns[index..].iter().rposition(belongs).unwrap_or_default();
                rows.push(TimelineRow { heading: Some(text.to_owned()), turns: index..last + 1 });
            }
        };
        if let Some(origin) = turn.origin() {
            heading(&origin.run, |a, b| a.began == b.began);
            heading(&format!("· {}", origin.phase), |a, b| (a.began, &a.phase) == (b.began, &b.phase));
        }
        rows.push(TimelineRow { heading: None, turns: index..index + 1 });
    }
    rows
}

fn counts(added: usize, removed: usize) -> String {
    format!("+{added} -{removed}")
}

fn row_line(row: &TimelineRow, turns: &[Turn], width: u16) -> Line<'static> {
    let turn = &turns[row.turns.start];
    if let Some(heading) = &row.heading {
        return widgets::row(vec![Span::styled(heading.clone(), theme::STRONG)], width);
    }
    let label = match (turn.origin(), turn.kind()) {
        (Some(origin), _) => format!("{} ", origin.step),
        (_, SpanKind::Command(_)) => "cmd ".to_owned(),
        _ if turn.span.as_ref().is_some_and(|span| span.reverted.is_some()) => String::new(),
        (_, SpanKind::Rewind { .. }) => "rewind ".to_owned(),
        (_, SpanKind::Turn) => String::new(),
    };
    let number = format!(
        "{:>3}{}",
        turn.number.map(|number| number.to_string()).unwrap_or_default(),
        if turn.left_behind { "↩" } else { " " }
    );
    let style = if turn.left_behind { theme::DIM } else { theme::PLAIN };
    let tally = turn.span.as_ref().and_then(|span| span.tally.as_ref()).filter(|tally| tally.files > 0);
    let figures = [
        match turn.outcome {
            Some(SpanOutcome::Failed) => Some("✗ failed".to_owned()),
            Some(SpanOutcome::Interrupted) => Some("✗ interrupted".to_owned()),
            Some(SpanOutcome::Done) | None => None,
        },
        tally.map(|tally| format!("{} {}", text::count(tally.files, "file"), counts(tally.added, tally.removed))),
        turn.took.filter(|_| width >= 50).map(text::duration),
        (width >= 70 && turn.usage.tokens > 0).then(|| format!("{} ${:.2}", turn.usage.tokens_text(), turn.usage.cost)),
    ];
    let left = vec![
        Span::styled(number, theme::DIM),
        Span::styled(label, theme::accent()),
        Span::styled(widgets::fit(&turn.about, width.into()), style),
    ];
    let figures_style = if figures[0].is_some() { theme::warning() } else { theme::DIM };
    let figures = figures.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    widgets::ends(left, Span::styled(figures, figures_style), width)
}

impl TimelinePanel {
    pub fn new(view: View) -> Self {
        let mut timeline = Self::default();
        timeline.sync(view);
        timeline
    }

    fn selected(&self) -> Option<(&TimelineRow, &[Turn])> {
        self.rows.get(self.selection.index).map(|row| (row, &self.turns[row.turns.clone()]))
    }

    fn detail(&self, view: View) -> Option<String> {
        let (row, turns) = self.selected()?;
        let mut usage = Usage::default();
        for turn in turns {
            usage += turn.usage;
        }
        let mut lines = vec![format!("{} · {usage}", text::duration(turns.iter().filter_map(|turn| turn.took).sum()))];
        match (&row.heading, turns[0].span.as_ref().and_then(|span| span.tally.as_ref())) {
            (_, None) => lines.push(self.why_no_diff(view).to_owned()),
            (Some(_), _) => lines.push("Enter shows all that it changed.".to_owned()),
            (None, Some(tally)) if tally.files == 0 => lines.push("It changed no file.".to_owned()),
            (None, Some(tally)) => lines.extend(
                tally.named.iter().map(|file| format!("{:<12} {}", counts(file.added, file.removed), file.path)),
            ),
        }
        Some(lines.join("\n"))
    }

    fn why_no_diff(&self, view: View) -> String {
        let general = "It has no diff. Checkpoints are taken only under pi-suite, in a git work tree, around a turn that has ended.";
        view.features.timeline.checkpoint_absence().map_or(general.to_owned(), ToString::to_string)
    }

    fn open_diff(&self, view: View) -> Vec<Request> {
        let Some((row, turns)) = self.selected() else { return Vec::new() };
        if timeline::changes(turns).is_empty() {
            return Request::warning(&self.why_no_diff(view));
        }
        let subject = row.heading.as_deref().unwrap_or(&turns[0].about).trim_start_matches("· ").to_owned();
        let keys = turns.iter().map(|turn| turn.key.clone()).collect();
        vec![review::tell(ReviewAction::Open(ReviewRange::Rows { subject, keys }))]
    }
}

impl Controls for TimelinePanel {
    type Action = TimelineAction;

    fn keys(&self, _view: View) -> KeyTable<TimelineAction> {
        use TimelineAction::*;
        KeyTable::new()
            .on(KeyCode::Enter, ShowDiff, "diff")
            .on('r', Rewind, "rewind, to before it")
            .close(Close, "close")
            .moves(Move, "move")
            .caption("↩", "left behind")
    }

    fn act(&mut self, view: View, action: TimelineAction) -> Vec<Request> {
        match action {
            TimelineAction::ShowDiff => return self.open_diff(view),
            TimelineAction::Rewind => {
                if let Some((_, turns)) = self.selected() {
                    let offer = RewindAction::Offer(turns[0].key.clone(), Method::Reverse);
                    return vec![Request::Tell(Event::Rewind(offer))];
                }
            }
            TimelineAction::Move(motion) => self.selection.go(motion, self.rows.len()),
            TimelineAction::Close => return vec![Request::Leave],
        }
        Vec::new()
    }
}

impl Panel for TimelinePanel {
    fn title(&self, _view: View) -> String {
        "Timeline".to_owned()
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        if self.rows.is_empty() {
            let text = "No turns yet. Each one that you start in pi shows here, with what it changed.";
            widgets::draw_advice(text, area, buffer);
            return None;
        }
        let (list, detail) = widgets::with_detail(area, self.rows.len());
        let line = |index| row_line(&self.rows[index], &self.turns, list.width);
        self.selection.draw(self.rows.len(), focused, list, buffer, line);
        widgets::draw_detail(&self.detail(view)?, detail, buffer);
        None
    }

    fn click(&mut self, _view: View, at: Position) {
        self.selection.click(at.y, self.rows.len());
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        let position = view.engine.session().position();
        if std::mem::replace(&mut self.as_of, (position.last, position.leaf)) != self.as_of {
            let at_end = self.selection.index + 1 >= self.rows.len();
            self.turns = timeline::turns(view.engine.session());
            self.rows = rows(&self.turns);
            self.selection.select(if at_end { usize::MAX } else { self.selection.index }, self.rows.len());
        }
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use pi_suite::engine::{Event, Panel};

    use crate::panels::tests::Desk;

    #[test]
    fn the_timeline_and_the_rewinds_question() {
        let (mut desk, mut column) = Desk::with_column();
        desk.tell(Event::Command("workflow".into()));
        desk.answer();
        desk.end_command(1);
        for (name, panel, keys) in [("timeline", Panel::Timeline, "k"), ("rewind", Panel::Rewind, "")] {
            if panel == Panel::Rewind {
                desk.tell(Event::Command("rewind".into()));
            }
            column.open(panel, desk.view());
            desk.press(&mut column, keys);
            insta::assert_snapshot!(name, desk.picture(&mut column));
        }
        desk.press(&mut column, "y");
        assert!(
            format!("{:?}", desk.effects.last())
                .contains("Error, text: \"The rewind failed. 1 file could not be written")
        );
    }
}
