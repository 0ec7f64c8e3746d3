//! The side column: the panels that have something to show, one below the other, and which of them has the focus.

use crossterm::event::{KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::run::RunPanel;
use super::{Hint, Panel, Request, View};
use crate::keymap::Key;
use crate::layout::{self, Demand};
use crate::theme;
use crate::widgets::{self, Viewport};

/// The frame's share of a panel: its borders and padding across, and its borders down.
const FRAME_COLUMNS: u16 = 4;
const FRAME_ROWS: u16 = 2;

/// The panels that are always there, and appear when they have something to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Docked {
    Run,
}

pub struct Column {
    /// The docked panels, in the order of [`Docked`].
    panels: Vec<Box<dyn Panel>>,
    focus: Option<usize>,
    /// The focused panel's keys are shown in its place.
    help: Option<Viewport>,
    /// Each panel's box, and the area inside it, as last drawn.
    drawn: Vec<(usize, Rect, Rect)>,
}

impl Column {
    pub fn new() -> Self {
        Self { panels: vec![Box::new(RunPanel::default())], focus: None, help: None, drawn: Vec::new() }
    }

    pub fn is_focused(&self) -> bool {
        self.focus.is_some()
    }

    pub fn blur(&mut self) {
        self.set_focus(None);
    }

    fn set_focus(&mut self, focus: Option<usize>) {
        (self.focus, self.help) = (focus, None);
    }

    pub fn reveal(&mut self, docked: Docked, with_focus: bool) {
        self.panels[docked as usize].reveal();
        if with_focus {
            self.set_focus(Some(docked as usize));
        }
    }

    /// From pi through each panel that shows, and back. With none showing, the run panel says how to fill it.
    pub fn cycle_focus(&mut self, view: View) {
        let mut showing = self.showing(view, u16::MAX).into_iter().map(|(index, _)| index);
        let next = match self.focus {
            None => showing.next().or(Some(Docked::Run as usize)),
            Some(now) => showing.skip_while(|&index| index != now).nth(1),
        };
        self.set_focus(next);
    }

    /// Each panel that shows, and the height of the box that it would like.
    fn showing(&self, view: View, width: u16) -> Vec<(usize, u16)> {
        let height = |(index, panel): (usize, &dyn Panel)| {
            let rows = panel.rows(view, width.saturating_sub(FRAME_COLUMNS));
            let rows = match (self.focus == Some(index), self.help) {
                (true, Some(_)) => rows.max(panel.hints(view).len() as u16).saturating_add(1),
                (true, None) => rows.max(2).saturating_add(1),
                (false, _) => rows,
            };
            (rows > 0).then_some((index, rows.saturating_add(FRAME_ROWS)))
        };
        self.panels.iter().map(Box::as_ref).enumerate().filter_map(height).collect()
    }

    pub fn demand(&self, view: View, width: u16) -> Demand {
        let rows = self.showing(view, width).iter().fold(0, |sum: u16, (_, rows)| sum.saturating_add(*rows));
        Demand { rows, roomy: false, focused: self.is_focused() }
    }

    /// Returns where the cursor goes, if the user is typing in a panel.
    pub fn draw(&mut self, view: View, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        self.drawn.clear();
        let (indices, wanted): (Vec<usize>, Vec<u16>) = self.showing(view, area.width).into_iter().unzip();
        let (mut top, mut cursor) = (area.y, None);
        for (place, height) in layout::share(area.height, &wanted).into_iter().enumerate() {
            let height = if place + 1 == indices.len() { area.bottom() - top } else { height };
            cursor = self.draw_panel(indices[place], view, Rect { y: top, height, ..area }, buffer).or(cursor);
            top += height;
        }
        cursor
    }

    fn draw_panel(&mut self, index: usize, view: View, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let (panel, focused) = (&mut self.panels[index], self.focus == Some(index));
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
            return panel.draw(view, focused, inside, buffer).filter(|_| focused);
        };
        let row = |(keys, what): &Hint| {
            Line::from(vec![Span::styled(format!("{keys:<10} "), theme::accent()), (*what).into()])
        };
        widgets::draw_lines(hints[help.visible(hints.len(), inside.height)].iter().map(row), inside, buffer);
        None
    }

    pub fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let Some(panel) = self.focus.map(|index| &mut self.panels[index]) else { return Vec::new() };
        match &mut self.help {
            Some(help) => self.help = help.key(key).then_some(*help),
            None if key.0 == KeyCode::Char('?') && !panel.is_typing() => self.help = Some(Viewport::default()),
            None => return panel.key(view, key),
        }
        Vec::new()
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(index) = self.focus {
            self.panels[index].paste(text);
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
                    self.panels[index].click(view, Position::new(at.x - inside.x, at.y - inside.y));
                }
                return;
            }
            _ => return,
        };
        self.panels[index].key(view, Key(arrow, KeyModifiers::NONE));
    }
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
