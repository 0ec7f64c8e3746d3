//! The question before a rewind: each file with its diff, to include or to leave out.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::checkpoint::{FileAction, Included, Method, RewindFile, Scope};
use pi_suite::diff::Comparison;
use pi_suite::engine::Event;
use pi_suite::features::review::{Range, ReviewAction};
use pi_suite::features::timeline::{OfferedFiles, RewindAction, RewindOffer};
use pi_suite::pi::protocol::Level;
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::keymap::Key;
use crate::panels::{Hint, Panel, Request, View, review};
use crate::theme;
use crate::widgets::{self, ListCursor, Page};

/// A click this near the left edge is on a row's box.
const BOX_COLUMNS: u16 = 3;

#[derive(Default)]
pub struct RewindQuestion {
    offer: Option<Arc<RewindOffer>>,
    included: Included,
    selection: ListCursor,
    /// The row below the heading at which the list was last drawn.
    list_top: u16,
    /// The diff of the file at this place in the list.
    diff: Option<(usize, Page)>,
}

fn files(offer: Option<&RewindOffer>) -> &[RewindFile] {
    match offer {
        Some(RewindOffer::New { files: OfferedFiles::Listed(preview), .. }) => &preview.files,
        _ => &[],
    }
}

fn leave_with(action: RewindAction) -> Vec<Request> {
    vec![Request::Leave, Request::Tell(Event::Rewind(action))]
}

impl RewindQuestion {
    pub fn new(view: View) -> Self {
        let mut question = Self::default();
        question.sync(view);
        question
    }

    fn files(&self) -> &[RewindFile] {
        files(self.offer.as_deref())
    }

    fn toggle_selected(&mut self) -> Vec<Request> {
        let Some(file) = files(self.offer.as_deref()).get(self.selection.index) else { return Vec::new() };
        if let (None, Some(reason)) = (&file.action, &file.reason) {
            return vec![Request::Notice(Level::Warning, format!("{} cannot go back: {reason}.", file.path))];
        }
        if self.included.remove(&file.path).is_none() {
            self.included.insert(file.path.clone(), file.version);
        }
        Vec::new()
    }

    fn heading(&self, offer: &RewindOffer, width: u16) -> Vec<Line<'static>> {
        let mut lines = Vec::new();
        for (place, sentence) in offer.heading().iter().enumerate() {
            lines.extend(widgets::wrap(sentence, width, "", if place == 0 { theme::PLAIN } else { theme::warning() }));
        }
        if let RewindOffer::New { files: OfferedFiles::Listed(_), .. } = offer {
            let mut summary = match self.included.len() {
                0 => "No file will change.".to_owned(),
                files => format!("{} will change. /rewind undo takes that back.", text::count(files, "file")),
            };
            if matches!(offer, RewindOffer::New { method: Method::Reverse, .. }) {
                summary += " Space picks files, and x gives the files exactly as they were.";
            }
            lines.extend(widgets::wrap(&summary, width, "", theme::DIM));
        }
        lines
    }

    fn row(&self, file: &RewindFile, width: u16) -> Line<'static> {
        let is_included = self.included.contains_key(&file.path);
        let tick = if is_included { "[x] " } else { "[ ] " };
        let style = if is_included { theme::PLAIN } else { theme::warning() };
        let spans = vec![Span::styled(tick, theme::accent()), Span::styled(file.describe(is_included), style)];
        widgets::ends(spans, Span::default(), width)
    }

    fn selected_diff(&mut self) -> Option<&mut Page> {
        let place = self.selection.index;
        if self.diff.as_ref().is_none_or(|(shown, _)| *shown != place) {
            let file = self.files().get(place)?;
            let lead = match (&file.reason, &file.action) {
                (Some(reason), Some(_)) => format!("{}: {reason}. Space takes it back anyway, like this:", file.path),
                (Some(reason), None) => format!("{} cannot go back: {reason}.", file.path),
                (None, Some(FileAction::Unstage)) => {
                    "The file stays as it is. Only what is staged goes back.".to_owned()
                }
                (None, _) => String::new(),
            };
            let page = match &file.action {
                Some(FileAction::Write(diff)) => Page::diff(diff).after(&lead),
                _ => Page::plain(&lead),
            };
            self.diff = Some((place, page));
        }
        self.diff.as_mut().map(|(_, page)| page)
    }

    /// Shows the selected file, followed by the others that are included.
    fn open_whole_diff(&self) -> Vec<Request> {
        let Some(selected) = self.files().get(self.selection.index) else { return Vec::new() };
        let others =
            self.files().iter().filter(|file| file.path != selected.path && self.included.contains_key(&file.path));
        let mut comparison = Comparison::default();
        for file in [selected].into_iter().chain(others) {
            if let Some(FileAction::Write(diff)) = &file.action {
                comparison.files.push(diff.clone());
            }
        }
        vec![review::tell(ReviewAction::Open(Range::Rewind(Arc::new(comparison))))]
    }

    fn answer(&mut self, offer: &RewindOffer, letter: char) -> Option<Vec<Request>> {
        let confirm = |scope| leave_with(RewindAction::Confirm(scope, self.included.clone()));
        Some(match (offer, letter) {
            (RewindOffer::CutOff(_), 'y') => leave_with(RewindAction::FinishCutOff),
            (RewindOffer::CutOff(_), 'u') => leave_with(RewindAction::UndoCutOff),
            (RewindOffer::New { files: OfferedFiles::None(_), .. }, 'y') | (RewindOffer::New { .. }, 'c') => {
                confirm(Scope::Conversation)
            }
            (RewindOffer::New { files: OfferedFiles::Listed(_), .. }, 'y') => confirm(Scope::Both),
            (RewindOffer::New { files: OfferedFiles::Listed(_), .. }, 'f') => confirm(Scope::Files),
            (RewindOffer::New { files: OfferedFiles::Listed(_), turn, method }, 'x') => {
                let other = if *method == Method::Reverse { Method::Snapshot } else { Method::Reverse };
                vec![Request::Tell(Event::Rewind(RewindAction::Offer(turn.key.clone(), other)))]
            }
            (_, ' ') => self.toggle_selected(),
            _ => return None,
        })
    }
}

impl Panel for RewindQuestion {
    fn title(&self, _view: View) -> String {
        "Rewind?".to_owned()
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        match self.offer.as_deref() {
            Some(RewindOffer::New { files: OfferedFiles::Listed(_), method, .. }) => vec![
                ("y", "both, files and conversation"),
                ("f", "files only"),
                ("c", "conversation only"),
                ("n", "cancel"),
                ("Space", "include, or leave out"),
                ("Enter", "whole diff"),
                ("x", if *method == Method::Reverse { "exact, as the files were then" } else { "keep my edits" }),
                ("j k", "move"),
            ],
            Some(RewindOffer::CutOff(_)) => vec![("y", "finish"), ("u", "undo"), ("n", "cancel")],
            _ => vec![("y", "rewind"), ("n", "cancel")],
        }
    }

    fn draw(&mut self, _view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let heading = self.heading(self.offer.as_deref()?, area.width);
        let most = if self.files().is_empty() { area.height } else { area.height.div_ceil(2) };
        self.list_top = most.min(heading.len().try_into().unwrap_or(u16::MAX));
        widgets::draw_lines(heading, Rect { height: self.list_top, ..area }, buffer);

        let rest = Rect { y: area.y + self.list_top, height: area.height - self.list_top, ..area };
        let count = self.files().len();
        let most_rows = if rest.height >= 8 { rest.height / 2 } else { rest.height };
        let list = Rect { height: most_rows.min(count.try_into().unwrap_or(u16::MAX)), ..rest };
        let visible = self.selection.visible(count, list.height);
        let row = |place| {
            widgets::selected_if(place == self.selection.index, focused, self.row(&self.files()[place], list.width))
        };
        widgets::draw_lines(visible.map(row), list, buffer);

        let detail = Rect { y: list.bottom(), height: rest.height - list.height, ..rest };
        if detail.height >= 2 && count > 0 {
            let position = format!("─ {} of {count} ", self.selection.index + 1);
            let rule = format!("{position:─<0$}", usize::from(detail.width));
            widgets::draw_lines([Line::styled(rule, theme::DIM)], detail, buffer);
            self.selected_diff()?.draw(Rect { y: detail.y + 1, height: detail.height - 1, ..detail }, buffer);
        }
        None
    }

    fn key(&mut self, _view: View, key: Key) -> Vec<Request> {
        if let (Key(KeyCode::Char(letter), KeyModifiers::NONE), Some(offer)) = (key, self.offer.clone())
            && let Some(requests) = self.answer(&offer, letter)
        {
            return requests;
        }
        match key.0 {
            KeyCode::Esc | KeyCode::Char('n' | 'q') => return leave_with(RewindAction::Cancel),
            KeyCode::Enter => return self.open_whole_diff(),
            _ => {
                self.selection.key(key, self.files().len());
            }
        }
        Vec::new()
    }

    fn is_asking(&self, _view: View) -> bool {
        true
    }

    fn click(&mut self, _view: View, at: Position) {
        let Some(row) = at.y.checked_sub(self.list_top) else { return };
        let count = self.files().len();
        if self.selection.view.top + usize::from(row) < count {
            self.selection.click(row, count);
            if at.x < BOX_COLUMNS {
                self.toggle_selected();
            }
        }
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        let Some(offer) = view.features.timeline.rewind_offer() else { return vec![Request::Leave] };
        if self.offer.as_ref().is_none_or(|shown| !Arc::ptr_eq(shown, offer)) {
            let included = match &**offer {
                RewindOffer::New { files: OfferedFiles::Listed(preview), .. } => preview.included_by_default(),
                _ => Included::new(),
            };
            *self = Self { offer: Some(Arc::clone(offer)), included, ..Self::default() };
        }
        Vec::new()
    }
}
