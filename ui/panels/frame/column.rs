//! The side column: the panels that have something to show, one below the other, and which of them has the focus.

use crossterm::event::{KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::hints::{help_row, hint_line};
use crate::keymap::PanelKeys;
use crate::layout::{self, Demand};
use crate::panels::{DOCKED, Panel, PanelKind, Request, View};
use crate::widgets::{self, KeyTable, Motion, Typed, Viewport};

/// A panel's frame takes this many columns for its borders and padding, and this many rows for its borders.
pub const FRAME_COLUMNS: u16 = 4;
pub const FRAME_ROWS: u16 = 2;

/// A focused panel gets this many rows even when it is empty, in which to say how to fill it.
const MIN_FOCUSED_ROWS: u16 = 2;

/// Below this height, an opened panel has the column to itself.
const SHARED_HEIGHT: u16 = 30;

/// Below this height, two panels stand side by side, as there is no room for one below the other.
const STRIP_HEIGHT: u16 = 12;

/// Whether the focused panel asks a question, and whether the user can have seen it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QuestionState {
    Nothing,
    NotYetDrawn,
    OnScreen,
}

/// A panel in the column.
struct PanelSlot {
    kind: PanelKind,
    panel: Box<dyn Panel>,
}

impl PanelSlot {
    fn new(kind: PanelKind, view: View) -> Self {
        Self { kind, panel: crate::panels::create(kind, view) }
    }
}

/// A panel that shows, and the height of its box, frame included.
struct Showing {
    index: usize,
    height: u16,
}

/// Where a panel was last drawn.
#[derive(Clone, Copy)]
struct Drawn {
    index: usize,
    with_frame: Rect,
    inside: Rect,
}

pub struct Column {
    /// The docked panels come first, then the opened ones. Of the opened ones, only the last shows.
    slots: Vec<PanelSlot>,
    /// The index of the focused panel. With `None`, pi has the focus.
    focus: Option<usize>,
    /// While this is set, the focused panel's keys are listed in its place.
    help: Option<Viewport>,
    drawn: Vec<Drawn>,
    /// The focused panel has been drawn with the question that it asks now.
    question_drawn: bool,
    /// The focused panel has opened by itself, and has had no key yet.
    is_unasked: bool,
    users_keys: PanelKeys,
}

/// Any key that does not scroll the help closes it.
fn help_keys() -> KeyTable<Option<Motion>> {
    KeyTable::new().back(None, "back").moves(Some, "scroll")
}

fn is_docked(index: usize) -> bool {
    index < DOCKED.len()
}

impl Column {
    pub fn new(view: View, users_keys: PanelKeys) -> Self {
        Self {
            slots: DOCKED.map(|kind| PanelSlot::new(kind, view)).into(),
            focus: None,
            help: None,
            drawn: Vec::new(),
            question_drawn: false,
            is_unasked: false,
            users_keys,
        }
    }

    pub fn is_focused(&self) -> bool {
        self.focus.is_some()
    }

    pub fn focused_kind(&self) -> Option<PanelKind> {
        self.slots.get(self.focus?).map(|slot| slot.kind)
    }

    pub fn blur(&mut self) {
        self.set_focus(None);
    }

    fn set_focus(&mut self, focus: Option<usize>) {
        self.focus = focus;
        self.help = None;
        self.question_drawn = false;
        self.is_unasked = false;
    }

    fn focused_panel(&self) -> Option<&dyn Panel> {
        self.slots.get(self.focus?).map(|slot| slot.panel.as_ref())
    }

    /// Returns the keys of the focused panel. There are none while pi has the focus.
    pub fn keys(&self, view: View) -> KeyTable<Typed> {
        let Some(slot) = self.focus.and_then(|focus| self.slots.get(focus)) else { return KeyTable::new() };
        slot.panel.key_table(view).rebound(self.users_keys.of(slot.kind))
    }

    pub fn asking(&self, view: View) -> QuestionState {
        if !self.keys(view).is_question() {
            QuestionState::Nothing
        } else if self.question_drawn {
            QuestionState::OnScreen
        } else {
            QuestionState::NotYetDrawn
        }
    }

    fn index_of(&self, kind: PanelKind) -> Option<usize> {
        self.slots.iter().position(|slot| slot.kind == kind)
    }

    /// Shows a panel, and returns its index. One that is open already keeps its state, and comes to the top.
    pub fn reveal(&mut self, kind: PanelKind, view: View) -> usize {
        let index = match self.index_of(kind) {
            Some(index) if is_docked(index) => index,
            Some(index) => {
                let slot = self.slots.remove(index);
                self.put_on_top(slot)
            }
            None => self.put_on_top(PanelSlot::new(kind, view)),
        };
        self.slots[index].panel.reveal(view);
        if self.focus == Some(index) {
            self.question_drawn = false;
        }
        index
    }

    /// Returns the panel's index. It covers the other opened panels, so it takes the focus if one of them had it.
    fn put_on_top(&mut self, slot: PanelSlot) -> usize {
        let top = self.slots.len();
        self.slots.push(slot);
        if self.focus.is_some_and(|focus| !is_docked(focus)) {
            self.focus = Some(top);
        }
        top
    }

    /// Like [`Self::reveal`], but a panel that the user is working in stays on top.
    pub fn reveal_behind(&mut self, kind: PanelKind, view: View) {
        let in_use = self.focus.filter(|&focus| !is_docked(focus)).map(|focus| self.slots[focus].kind);
        self.reveal(kind, view);
        if let Some(index) = in_use.and_then(|kind| self.index_of(kind)) {
            let slot = self.slots.remove(index);
            self.put_on_top(slot);
        }
    }

    pub fn open(&mut self, kind: PanelKind, view: View) {
        let index = self.reveal(kind, view);
        self.set_focus(Some(index));
    }

    /// Opens a panel that the user has not asked for. It covers none of pi's text until they turn to it.
    pub fn offer(&mut self, kind: PanelKind, view: View) {
        self.open(kind, view);
        self.is_unasked = true;
    }

    /// Closes a panel, unless it is docked. The focus, if it had it, goes to the one beneath, or to pi.
    pub fn leave(&mut self, kind: PanelKind) {
        let Some(index) = self.index_of(kind) else { return };
        let mut beneath = None;
        if !is_docked(index) {
            self.slots.remove(index);
            self.drawn.clear();
            beneath = self.top_opened();
        }
        if self.focus.is_some_and(|focus| focus == index || focus >= self.slots.len()) {
            self.set_focus(beneath);
        }
    }

    /// Returns the index of the opened panel that shows, if any is open.
    fn top_opened(&self) -> Option<usize> {
        let last = self.slots.len() - 1;
        if is_docked(last) { None } else { Some(last) }
    }

    fn focused_slot(&mut self) -> Option<&mut PanelSlot> {
        self.slots.get_mut(self.focus?)
    }

    pub fn sync(&mut self, view: View) -> Vec<(PanelKind, Request)> {
        let mut requests = Vec::new();
        for slot in &mut self.slots {
            requests.extend(sent_by(slot.kind, slot.panel.sync(view)));
        }
        requests
    }

    /// Closes the focused panel, if it is one that gives way to typing.
    pub fn yield_to_typing(&mut self) {
        if let Some(slot) = self.focused_slot()
            && slot.panel.yields_to_typing()
        {
            let kind = slot.kind;
            self.leave(kind);
        }
    }

    /// Gives the focused panel the text that has come back from `$EDITOR`.
    pub fn edited(&mut self, text: String) {
        if let Some(slot) = self.focused_slot() {
            slot.panel.edited(text);
        }
    }

    /// Whether the focused panel holds text that the user has yet to save.
    pub fn is_being_written_in(&self) -> bool {
        self.focused_panel().is_some_and(|panel| panel.unsaved().is_some())
    }

    pub fn unsaved(&self) -> impl Iterator<Item = String> {
        self.slots.iter().filter_map(|slot| slot.panel.unsaved())
    }

    /// Moves the focus on: from pi through each panel that shows, and back to pi. With none showing, it goes to the
    /// first docked panel, the run panel, which then says how to fill it.
    pub fn cycle_focus(&mut self, view: View) {
        let mut indices = self.showing(view, u16::MAX).into_iter().map(|showing| showing.index);
        let next = match self.focus {
            None => indices.next().or(Some(0)),
            Some(focus) => indices.skip_while(|&index| index != focus).nth(1),
        };
        self.set_focus(next);
    }

    /// Lists the panels that show, from the top down, each with the height that it would like.
    fn showing(&self, view: View, width: u16) -> Vec<Showing> {
        let opened = self.top_opened();
        let has_tasks_dialog = opened.is_some_and(|index| self.slots[index].kind == PanelKind::Tasks);
        let mut showing = Vec::new();
        for index in opened.into_iter().chain(0..DOCKED.len()) {
            // The checklist's dialog stands in for its docked panel.
            if has_tasks_dialog && self.slots[index].kind == PanelKind::Checklist {
                continue;
            }
            let rows = self.wanted_rows(index, view, width);
            if rows > 0 {
                showing.push(Showing { index, height: rows.saturating_add(FRAME_ROWS) });
            }
        }
        showing
    }

    /// Counts the rows that a panel would like inside its frame. The focused one has a last line for its hints.
    fn wanted_rows(&self, index: usize, view: View, width: u16) -> u16 {
        let panel = &self.slots[index].panel;
        let rows = panel.rows(view, width.saturating_sub(FRAME_COLUMNS));
        if self.focus != Some(index) {
            return rows;
        }
        let least = if self.help.is_some() { panel.key_table(view).hints().len() as u16 } else { MIN_FOCUSED_ROWS };
        rows.max(least).saturating_add(1)
    }

    pub fn demand(&self, view: View, width: u16) -> Demand {
        let rows = self.showing(view, width).iter().map(|showing| showing.height).fold(0, u16::saturating_add);
        Demand {
            rows,
            wide: self.top_opened().is_some(),
            whole: self.takes_whole_window(),
            focused: self.is_focused(),
            unasked: self.is_unasked,
        }
    }

    fn takes_whole_window(&self) -> bool {
        self.focused_panel().is_some_and(Panel::takes_whole_window)
    }

    pub fn has_more_to_draw(&self) -> bool {
        self.help.is_none() && self.focused_panel().is_some_and(Panel::has_more_to_draw)
    }

    /// Lists the panels that show, from the top down, each with its share of the height of `area`.
    fn arrange(&self, view: View, area: Rect) -> Vec<Showing> {
        let mut showing = self.showing(view, area.width);
        if let Some(opened) = self.top_opened() {
            // In a short column only the panel in use shows. In a tall one the docked panels get a third.
            if area.height < SHARED_HEIGHT || self.takes_whole_window() {
                return vec![Showing { index: self.focus.unwrap_or(opened), height: area.height }];
            }
            if let Some(docked) = showing.get_mut(1..) {
                shrink_to(area.height / 3, docked);
            }
        }
        shrink_to(area.height, &mut showing);
        showing
    }

    /// Returns where the cursor goes, if the user is typing in a panel.
    pub fn draw(&mut self, view: View, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        self.drawn.clear();
        self.question_drawn = false;
        if area.height < STRIP_HEIGHT
            && self.focus.is_none()
            && self.top_opened().is_none()
            && let [first, .., last] = &self.showing(view, area.width)[..]
        {
            let left = Rect { width: area.width / 2, ..area };
            self.draw_panel(first.index, view, left, buffer);
            return self.draw_panel(
                last.index,
                view,
                Rect { x: left.right(), width: area.width - left.width, ..area },
                buffer,
            );
        }
        let arranged = self.arrange(view, area);
        let mut top = area.y;
        let mut cursor = None;
        for (position, showing) in arranged.iter().enumerate() {
            let is_last = position + 1 == arranged.len();
            let height = if is_last { area.bottom() - top } else { showing.height };
            cursor = self.draw_panel(showing.index, view, Rect { y: top, height, ..area }, buffer).or(cursor);
            top += height;
        }
        cursor
    }

    fn draw_panel(&mut self, index: usize, view: View, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let focused = self.focus == Some(index);
        let keys = if focused { self.keys(view) } else { KeyTable::new() };
        let view = View { key_changes: self.users_keys.of(self.slots[index].kind), ..view };
        let panel = &mut self.slots[index].panel;
        let mut inside = widgets::frame(&panel.title(view), focused, area, buffer);
        if inside.is_empty() {
            return None;
        }
        let hints = keys.hints();
        if focused && inside.height > 1 {
            inside.height -= 1;
            let line = match self.help {
                Some(_) => hint_line(&help_keys().hints()[..1], false, inside.width),
                None => hint_line(hints, keys.offers_help(), inside.width),
            };
            widgets::draw_lines([line], Rect { y: inside.bottom(), height: 1, ..inside }, buffer);
        }
        self.drawn.push(Drawn { index, with_frame: area, inside });
        if !focused {
            panel.draw(view, false, inside, buffer);
            return None;
        }
        if let Some(help) = &mut self.help {
            let visible = help.visible(hints.len(), inside.height);
            widgets::draw_lines(hints[visible].iter().map(help_row), inside, buffer);
            return None;
        }
        if keys.is_question() {
            self.question_drawn = true;
        }
        panel.draw(view, true, inside, buffer)
    }

    /// Gives a key or a paste to the focused panel, or to its help.
    pub fn enter(&mut self, view: View, typed: Typed) -> Vec<(PanelKind, Request)> {
        let keys = self.keys(view);
        // This key may ask a new question before the answered one has left the screen.
        if !keys.is_question() {
            self.question_drawn = false;
        }
        let Some(focus) = self.focus else { return Vec::new() };
        self.is_unasked = false;
        if let Some(help) = &mut self.help {
            match help_keys().action(typed).flatten() {
                Some(motion) => help.scroll(motion),
                None => self.help = None,
            }
            return Vec::new();
        }
        if typed == Typed::Key('?'.into()) && !keys.is_typing() {
            self.help = Some(Viewport::default());
            return Vec::new();
        }
        let Some(typed) = keys.action(typed) else { return Vec::new() };
        let slot = &mut self.slots[focus];
        sent_by(slot.kind, slot.panel.enter(view, typed))
    }

    /// A click focuses the panel under it. The wheel moves in that panel, and leaves the focus where it is.
    pub fn mouse(&mut self, view: View, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        let Some(&Drawn { index, inside, .. }) = self.drawn.iter().find(|drawn| drawn.with_frame.contains(at)) else {
            return;
        };
        let arrow = match event.kind {
            MouseEventKind::ScrollUp => KeyCode::Up,
            MouseEventKind::ScrollDown => KeyCode::Down,
            MouseEventKind::Down(MouseButton::Left) => {
                self.set_focus(Some(index));
                if inside.contains(at) {
                    self.slots[index].panel.click(view, Position::new(at.x - inside.x, at.y - inside.y));
                }
                return;
            }
            _ => return,
        };
        self.slots[index].panel.enter(view, Typed::Key(arrow.into()));
    }
}

/// Pairs each request with the panel that made it.
fn sent_by(kind: PanelKind, requests: Vec<Request>) -> Vec<(PanelKind, Request)> {
    requests.into_iter().map(|request| (kind, request)).collect()
}

/// Lowers the panels' heights until together they fit in `total` rows.
fn shrink_to(total: u16, panels: &mut [Showing]) {
    let wanted: Vec<u16> = panels.iter().map(|panel| panel.height).collect();
    for (panel, share) in panels.iter_mut().zip(layout::share(total, &wanted)) {
        panel.height = share;
    }
}
