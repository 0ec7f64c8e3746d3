//! The side column: the panels that have something to show, one below the other, and which of them has the focus.

use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::{DOCKED, Hint, Kind, Panel, Request, View};
use crate::keymap::Key;
use crate::layout::{self, Demand};
use crate::theme;
use crate::widgets::{self, Viewport};

/// The frame's share of a panel: its borders and padding across, and its borders down.
const FRAME_COLUMNS: u16 = 4;
const FRAME_ROWS: u16 = 2;

/// Below this height, an opened panel has the column to itself.
const SHARED_HEIGHT: u16 = 30;

/// Whether the focused panel asks a question, and whether the user can have seen it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Asking {
    Nothing,
    NotYetDrawn,
    OnScreen,
}

pub struct Column {
    /// The docked panels, then the opened ones. Of those only the last shows.
    panels: Vec<(Kind, Box<dyn Panel>)>,

    focus: Option<usize>,
    /// The focused panel's keys are shown in its place.
    help: Option<Viewport>,
    /// Each panel's box, and the area inside it, as last drawn.
    drawn: Vec<(usize, Rect, Rect)>,
    /// The focused panel has been drawn with the question that it asks now.
    question_drawn: bool,
}

impl Column {
    pub fn new(view: View) -> Self {
        Self {
            panels: DOCKED.map(|kind| (kind, super::create(kind, view))).into(),
            focus: None,
            help: None,
            drawn: Vec::new(),
            question_drawn: false,
        }
    }

    pub fn is_focused(&self) -> bool {
        self.focus.is_some()
    }

    pub fn blur(&mut self) {
        self.set_focus(None);
    }

    fn set_focus(&mut self, focus: Option<usize>) {
        self.focus = focus;
        self.help = None;
        self.question_drawn = false;
    }

    fn focused_panel(&self) -> Option<&dyn Panel> {
        self.panels.get(self.focus?).map(|(_, panel)| panel.as_ref())
    }

    pub fn asking(&self, view: View) -> Asking {
        if !self.focused_panel().is_some_and(|panel| panel.is_asking(view)) {
            Asking::Nothing
        } else if self.question_drawn {
            Asking::OnScreen
        } else {
            Asking::NotYetDrawn
        }
    }

    /// Whether characters go into a text field of the focused panel.
    pub fn takes_text(&self, view: View) -> bool {
        self.focused_panel().is_some_and(|panel| panel.is_typing() && !panel.is_asking(view))
    }

    /// Whether the focused panel's hints name this key, or it is one that works in every list.
    pub fn knows(&self, view: View, letter: char) -> bool {
        let name = if letter == ' ' { "Space".to_owned() } else { letter.to_string() };
        let hints = self.focused_panel().map(|panel| panel.hints(view)).unwrap_or_default();
        let is_hinted = hints.iter().any(|(keys, _)| keys.split(' ').any(|key| key == name));
        is_hinted || "jkgGq?".contains(letter)
    }

    /// Shows a panel, and returns its place. One that is open already keeps its state, and comes to the top.
    pub fn reveal(&mut self, kind: Kind, view: View) -> usize {
        let place = match self.panels.iter().position(|(open, _)| *open == kind) {
            Some(place) if place < DOCKED.len() => place,
            found => {
                let panel = found.map_or_else(|| (kind, super::create(kind, view)), |place| self.panels.remove(place));
                self.panels.push(panel);
                self.focus = self.focus.map(|focus| if focus < DOCKED.len() { focus } else { self.panels.len() - 1 });
                self.panels.len() - 1
            }
        };
        self.panels[place].1.reveal();
        if self.focus == Some(place) {
            self.question_drawn = false;
        }
        place
    }

    /// Like [`Self::reveal`], but a panel that the user is working in stays on top.
    pub fn reveal_behind(&mut self, kind: Kind, view: View) {
        let in_use = self.focus.filter(|&focus| focus >= DOCKED.len()).map(|focus| self.panels[focus].0);
        self.reveal(kind, view);
        if let Some(place) = self.panels.iter().position(|(open, _)| Some(*open) == in_use) {
            self.panels[place..].rotate_left(1);
        }
    }

    pub fn open(&mut self, kind: Kind, view: View) {
        let place = self.reveal(kind, view);
        self.set_focus(Some(place));
    }

    /// Closes a panel, unless it is docked. The focus, if it had it, goes to the one beneath, or to pi.
    pub fn leave(&mut self, kind: Kind) {
        let Some(place) = self.panels.iter().position(|(open, _)| *open == kind) else { return };
        if place >= DOCKED.len() {
            self.panels.remove(place);
            self.drawn.clear();
        }
        if self.focus.is_some_and(|focus| focus == place || focus >= self.panels.len()) {
            self.set_focus(self.opened().filter(|_| place >= DOCKED.len()));
        }
    }

    fn opened(&self) -> Option<usize> {
        (self.panels.len() > DOCKED.len()).then(|| self.panels.len() - 1)
    }

    fn focused(&mut self) -> Option<&mut (Kind, Box<dyn Panel>)> {
        self.panels.get_mut(self.focus?)
    }

    pub fn sync(&mut self, view: View) -> Vec<(Kind, Request)> {
        self.panels.iter_mut().flat_map(|(kind, panel)| from(*kind, panel.sync(view))).collect()
    }

    /// Closes the focused panel, if it is one that gives way to typing.
    pub fn yield_to_typing(&mut self) {
        if let Some(kind) = self.focused().filter(|(_, panel)| panel.yields_to_typing()).map(|(kind, _)| *kind) {
            self.leave(kind);
        }
    }

    pub fn edited(&mut self, text: String) {
        if let Some((_, panel)) = self.focused() {
            panel.edited(text);
        }
    }

    /// Whether the focused panel holds text that the user has yet to save.
    pub fn is_being_written_in(&self) -> bool {
        self.focused_panel().is_some_and(|panel| panel.unsaved().is_some())
    }

    pub fn unsaved(&self) -> impl Iterator<Item = String> {
        self.panels.iter().filter_map(|(_, panel)| panel.unsaved())
    }

    /// From pi through each panel that shows, and back. With none showing, the run panel says how to fill it.
    pub fn cycle_focus(&mut self, view: View) {
        let mut showing = self.showing(view, u16::MAX).into_iter().map(|(index, _)| index);
        let next = match self.focus {
            None => showing.next().or(Some(0)),
            Some(now) => showing.skip_while(|&index| index != now).nth(1),
        };
        self.set_focus(next);
    }

    /// Each panel that shows, and the height of the box that it would like.
    fn showing(&self, view: View, width: u16) -> Vec<(usize, u16)> {
        let height = |index: usize| {
            let panel = &self.panels[index].1;
            let rows = panel.rows(view, width.saturating_sub(FRAME_COLUMNS));
            let rows = match (self.focus == Some(index), self.help) {
                (true, Some(_)) => rows.max(panel.hints(view).len() as u16).saturating_add(1),
                (true, None) => rows.max(2).saturating_add(1),
                (false, _) => rows,
            };
            (rows > 0).then_some((index, rows.saturating_add(FRAME_ROWS)))
        };
        // The checklist's dialog stands in for its pane.
        let in_dialog = self.opened().is_some_and(|opened| self.panels[opened].0 == Kind::Tasks);
        let docked = (0..DOCKED.len()).filter(|&index| !(in_dialog && DOCKED[index] == Kind::Checklist));
        self.opened().into_iter().chain(docked).filter_map(height).collect()
    }

    pub fn demand(&self, view: View, width: u16) -> Demand {
        let rows = self.showing(view, width).iter().fold(0, |sum: u16, (_, rows)| sum.saturating_add(*rows));
        Demand { rows, roomy: self.opened().is_some(), focused: self.is_focused() }
    }

    /// Returns where the cursor goes, if the user is typing in a panel.
    pub fn draw(&mut self, view: View, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        self.drawn.clear();
        self.question_drawn = false;
        let mut showing = self.showing(view, area.width);
        if let Some(opened) = self.opened() {
            // Docked panels get a third of a tall column. In a short one, only the panel in use shows.
            let shares =
                layout::share(area.height / 3, &showing.iter().skip(1).map(|(_, rows)| *rows).collect::<Vec<_>>());
            showing.iter_mut().skip(1).zip(shares).for_each(|((_, rows), share)| *rows = share);
            if area.height < SHARED_HEIGHT {
                showing = vec![(self.focus.unwrap_or(opened), area.height)];
            }
        }
        let (indices, wanted): (Vec<usize>, Vec<u16>) = showing.into_iter().unzip();

        let (mut top, mut cursor) = (area.y, None);
        for (place, height) in layout::share(area.height, &wanted).into_iter().enumerate() {
            let height = if place + 1 == indices.len() { area.bottom() - top } else { height };
            cursor = self.draw_panel(indices[place], view, Rect { y: top, height, ..area }, buffer).or(cursor);
            top += height;
        }
        cursor
    }

    fn draw_panel(&mut self, index: usize, view: View, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (panel, focused) = (&mut self.panels[index].1, self.focus == Some(index));
        let mut inside = widgets::frame(&panel.title(view), focused, area, buffer);
        if inside.is_empty() {
            return None;
        }
        let hints = panel.hints(view);
        if focused && inside.height > 1 {
            inside.height -= 1;
            let line = match self.help {
                Some(_) => hint_line(&[("Esc", "back")], false, inside.width),
                None => hint_line(&hints, !panel.is_typing(), inside.width),
            };
            widgets::draw_lines([line], Rect { y: inside.bottom(), height: 1, ..inside }, buffer);
        }
        self.drawn.push((index, area, inside));
        let Some(help) = self.help.as_mut().filter(|_| focused) else {
            self.question_drawn |= focused && panel.is_asking(view);
            return panel.draw(view, focused, inside, buffer).filter(|_| focused);
        };
        let row = |(keys, what): &Hint| {
            Line::from(vec![Span::styled(format!("{keys:<10} "), theme::accent()), (*what).into()])
        };
        widgets::draw_lines(hints[help.visible(hints.len(), inside.height)].iter().map(row), inside, buffer);
        None
    }

    pub fn key(&mut self, view: View, key: Key) -> Vec<(Kind, Request)> {
        // This key may ask a new question before the answered one has left the screen.
        if self.asking(view) == Asking::Nothing {
            self.question_drawn = false;
        }
        let Some((kind, panel)) = self.focus.map(|index| &mut self.panels[index]) else { return Vec::new() };
        match &mut self.help {
            Some(help) => self.help = help.key(key).then_some(*help),
            None if key == Key::plain('?') && !panel.is_typing() => self.help = Some(Viewport::default()),
            None => return from(*kind, panel.key(view, key)).collect(),
        }
        Vec::new()
    }

    pub fn paste(&mut self, text: &str) {
        if let Some((_, panel)) = self.focused() {
            panel.paste(text);
        }
    }

    /// A click focuses the panel under it. The wheel moves in that panel, and leaves the focus where it is.
    pub fn mouse(&mut self, view: View, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        let Some(&(index, _, inside)) = self.drawn.iter().find(|(_, area, _)| area.contains(at)) else { return };
        let arrow = match event.kind {
            MouseEventKind::ScrollUp => KeyCode::Up,
            MouseEventKind::ScrollDown => KeyCode::Down,
            MouseEventKind::Down(MouseButton::Left) => {
                self.set_focus(Some(index));
                if inside.contains(at) {
                    self.panels[index].1.click(view, Position::new(at.x - inside.x, at.y - inside.y));
                }
                return;
            }
            _ => return,
        };
        self.panels[index].1.key(view, Key(arrow, KeyModifiers::NONE));
    }
}

fn from(kind: Kind, requests: Vec<Request>) -> impl Iterator<Item = (Kind, Request)> {
    requests.into_iter().map(move |request| (kind, request))
}

/// As many of `hints` as fit.
pub fn hint_line(hints: &[Hint], with_help: bool, width: u16) -> Line<'static> {
    let help = Span::styled(if with_help { "? help" } else { "" }, theme::DIM);
    let mut line = Line::default();
    for (keys, what) in hints {
        let short = what.split([':', ',']).next().unwrap_or_default();
        let spans = [Span::styled(*keys, theme::accent()), Span::styled(format!(" {short}  "), theme::DIM)];
        if line.width() + spans.iter().map(Span::width).sum::<usize>() + help.width() >= usize::from(width) + 2 {
            break;
        }
        line.extend(spans);
    }
    if let Some(last) = line.spans.last_mut() {
        last.content = last.content.trim_end().to_owned().into();
    }
    widgets::ends(line.spans, help, width)
}
