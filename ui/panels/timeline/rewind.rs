//! The question before a rewind: each file with its diff, to include or to leave out.

use std::sync::Arc;

use crossterm::event::KeyCode;
use pi_suite::checkpoint::{FileAction, Included, Method, RewindFile, Scope};
use pi_suite::diff::Comparison;
use pi_suite::engine::Event;
use pi_suite::features::review::{Range, ReviewAction};
use pi_suite::features::timeline::{OfferedFiles, RewindAction, RewindOffer};
use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use crate::panels::{Controls, Panel, Request, View, review};
use crate::theme;
use crate::widgets::{self, Confirmation, KeyTable, ListCursor, Motion, Page};

/// A click this near the left edge is on a row's box.
const BOX_COLUMNS: u16 = 3;
const METHOD_KEY: char = 'e';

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

#[derive(Clone)]
pub enum RewindChoice {
    Confirm(Scope),
    FinishCutOff,
    UndoCutOff,
    Cancel,
    IncludeOrLeaveOut,
    ShowWholeDiff,
    /// Ask again, for this way of putting the files back.
    SwitchTo(Method),
    Move(Motion),
}

fn file_line(file: &RewindFile, included: &Included, width: u16) -> Line<'static> {
    let is_included = included.contains_key(&file.path);
    let tick = Span::styled(format!("{} ", widgets::tick_mark(is_included)), theme::accent());
    let style = if is_included { theme::PLAIN } else { theme::warning() };
    widgets::row(vec![tick, Span::styled(file.describe(is_included), style)], width)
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
            return Request::warning(&format!("{} cannot go back: {reason}.", file.path));
        }
        if self.included.remove(&file.path).is_none() {
            self.included.insert(file.path.clone(), file.version);
        }
        Vec::new()
    }

    fn confirmation(&self) -> Confirmation<RewindChoice> {
        use RewindChoice::*;
        let Some(offer) = self.offer.as_deref() else { return Confirmation::brief("") };
        let mut lines = Vec::new();
        for (place, sentence) in offer.heading().into_iter().enumerate() {
            lines.push((sentence, if place == 0 { theme::PLAIN } else { theme::warning() }));
        }
        match offer {
            RewindOffer::New { files: OfferedFiles::Listed(_), method, .. } => {
                lines.push((self.summary(*method), theme::DIM));
                Confirmation::new(Page::of(lines))
                    .answer('y', Confirm(Scope::Both), "both, files and conversation")
                    .answer('f', Confirm(Scope::Files), "files only")
                    .answer('c', Confirm(Scope::Conversation), "conversation only")
            }
            RewindOffer::New { .. } => {
                Confirmation::new(Page::of(lines)).answer('y', Confirm(Scope::Conversation), "rewind")
            }
            RewindOffer::CutOff(_) => {
                Confirmation::new(Page::of(lines)).answer('y', FinishCutOff, "finish").answer('u', UndoCutOff, "undo")
            }
        }
    }

    fn summary(&self, method: Method) -> String {
        let mut summary = match self.included.len() {
            0 => "No file will change.".to_owned(),
            files => format!("{} will change. /rewind undo takes that back.", text::count(files, "file")),
        };
        if method == Method::Reverse {
            summary += &format!(" Space picks files, and {METHOD_KEY} gives the files exactly as they were.");
        }
        summary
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
}

impl Controls for RewindQuestion {
    type Action = RewindChoice;

    fn keys(&self, _view: View) -> KeyTable<RewindChoice> {
        use RewindChoice::*;
        let keys = self.confirmation().keys(Cancel, "cancel");
        let (other_method, label) = match self.offer.as_deref() {
            Some(RewindOffer::New { files: OfferedFiles::Listed(_), method, .. }) => match method {
                Method::Reverse => (Method::Snapshot, "exact, as the files were then"),
                Method::Snapshot => (Method::Reverse, "keep my edits"),
            },
            Some(RewindOffer::New { .. }) => return keys.unlisted('c', Confirm(Scope::Conversation)),
            Some(RewindOffer::CutOff(_)) | None => return keys,
        };
        keys.on(' ', IncludeOrLeaveOut, "include, or leave out")
            .on(KeyCode::Enter, ShowWholeDiff, "whole diff")
            .on(METHOD_KEY, SwitchTo(other_method), label)
            .moves(Move, "move")
    }

    fn act(&mut self, _view: View, choice: RewindChoice) -> Vec<Request> {
        match choice {
            RewindChoice::Confirm(scope) => leave_with(RewindAction::Confirm(scope, self.included.clone())),
            RewindChoice::FinishCutOff => leave_with(RewindAction::FinishCutOff),
            RewindChoice::UndoCutOff => leave_with(RewindAction::UndoCutOff),
            RewindChoice::Cancel => leave_with(RewindAction::Cancel),
            RewindChoice::IncludeOrLeaveOut => self.toggle_selected(),
            RewindChoice::ShowWholeDiff => self.open_whole_diff(),
            RewindChoice::SwitchTo(method) => {
                let Some(RewindOffer::New { turn, .. }) = self.offer.as_deref() else { return Vec::new() };
                vec![Request::Tell(Event::Rewind(RewindAction::Offer(turn.key.clone(), method)))]
            }
            RewindChoice::Move(motion) => {
                self.selection.go(motion, self.files().len());
                Vec::new()
            }
        }
    }
}

impl Panel for RewindQuestion {
    fn title(&self, _view: View) -> String {
        "Rewind?".to_owned()
    }

    fn draw(&mut self, _view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let heading = self.confirmation().lines(area.width);
        let files = files(self.offer.as_deref());
        let count = files.len();
        let most = if files.is_empty() { area.height } else { area.height.div_ceil(2) };
        let (top, rest) = widgets::split_top(area, heading.len().min(most.into()));
        self.list_top = top.height;
        widgets::draw_lines(heading, top, buffer);

        let most_rows = if rest.height >= 8 { rest.height / 2 } else { rest.height };
        let (list, detail) = widgets::split_top(rest, count.min(most_rows.into()));
        self.selection.draw(count, focused, list, buffer, |place| file_line(&files[place], &self.included, list.width));
        if detail.height >= 2 && count > 0 {
            let position = format!("─ {} of {count} ", self.selection.index + 1);
            let rule = format!("{position:─<0$}", usize::from(detail.width));
            widgets::draw_lines([Line::styled(rule, theme::DIM)], detail, buffer);
            self.selected_diff()?.draw(widgets::split_top(detail, 1).1, buffer);
        }
        None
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
