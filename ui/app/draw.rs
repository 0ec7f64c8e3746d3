//! Puts the pane and the panels on the terminal. The panels are drawn again only when something has touched them.

use std::time::{Duration, Instant};

use pi_suite::agent::{Agent, PiState, PtySize};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect, Size};

use super::{App, Role, view};
use crate::actions::AppAction;
use crate::layout::{ColumnChoice, WindowLayout};
use crate::panels::frame::status::{self, StatusFacts};
use crate::panels::frame::tour::Tour;
use crate::tty::Terminal;
use crate::tty::paint::{Cursor, Frame, Painter};
use crate::widgets;

/// While the terminal is this many bytes behind, pi's titles, queries and the like are dropped too. Its modes are set
/// again when the terminal has caught up.
pub(super) const MAX_BACKLOG: usize = 1 << 20;
/// The least time between two drawings that no key asked for.
const FRAME: Duration = Duration::from_millis(16);
const ECHO_TIME: Duration = Duration::from_millis(3);
/// How often a running step's time is shown anew.
const TICK: Duration = Duration::from_secs(1);
/// How long the PTY keeps a wrong size when that is the way to make pi draw everything again.
const JIGGLE: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct ScreenState {
    pub painter: Painter,
    chrome: Buffer,
    covered: Vec<Rect>,
    cursor: Option<Position>,
    /// When the panels are to be drawn again.
    due: Option<Instant>,
    /// Nothing is painted before this, while pi floods.
    rests_until: Option<Instant>,
    jiggled_until: Option<Instant>,
    /// Nothing is painted, because there is no terminal, another program has it, or it is behind.
    is_paused: bool,
    scrolled: usize,
    out: Vec<u8>,
}

impl ScreenState {
    pub fn touch(&mut self) {
        self.due = Some(Instant::now());
    }

    /// For changes that may come in bursts.
    pub fn touch_soon(&mut self) {
        let soon = Instant::now() + FRAME;
        self.due = Some(self.due.map_or(soon, |due| due.min(soon)));
    }

    pub fn note_flood(&mut self) {
        self.rests_until.get_or_insert_with(|| Instant::now() + FRAME);
    }

    /// The terminal no longer shows what was painted.
    pub fn invalidate(&mut self) {
        self.painter.invalidate();
        self.touch();
    }

    pub fn deadline(&self) -> Option<Instant> {
        if self.is_paused {
            return None;
        }
        self.rests_until.or([self.due, self.jiggled_until].into_iter().flatten().min())
    }
}

impl App {
    /// Shares the window out again, and tells pi if its part has changed.
    pub(super) fn arrange(&mut self, agent: &mut Agent) {
        let view = view(agent);
        let choice = ColumnChoice { zoomed: self.choice.zoomed || self.role == Role::RunPanel, ..self.choice };
        let choice = ColumnChoice { hidden: choice.hidden || self.role == Role::Worker, ..choice };
        let window = self.layout.window;
        let tour_rows = if self.tour.is_some() { Tour::rows(window) } else { 0 };
        let above_tour = Size::new(window.width, window.height - tour_rows);
        self.layout =
            WindowLayout { window, ..WindowLayout::new(above_tour, choice, |width| self.column.demand(view, width)) };
        let size = self.layout.pty_size();
        // A dead pi cannot draw again, so its last screen keeps its size.
        if self.pane.size() != (size.width, size.height) && !matches!(agent.state(), PiState::Crashed(_)) {
            self.pane.resize(size.width, size.height);
            self.resize_pty(agent);
        }
    }

    pub(super) fn resize_pty(&self, agent: &mut Agent) {
        let size = self.layout.pty_size();
        agent.resize_pty(PtySize { columns: size.width, rows: size.height });
    }

    /// Nothing is painted while the terminal is behind. The painter knows what it has sent, so the first frame after
    /// that brings the whole screen up to date.
    pub(super) fn update_terminal(&mut self, agent: &mut Agent) {
        let now = Instant::now();
        self.screen.rests_until.take_if(|until| *until <= now);
        // Reading a key has just looked, and its echo should not wait for that again.
        if now > self.keyboard.last_input + ECHO_TIME {
            self.yield_if_taken();
        }
        let has_screen = self.entered_terminal().is_some();
        let backlog = self.terminal.as_ref().map_or(0, Terminal::backlog);
        self.screen.is_paused = !has_screen || backlog > 0;
        if backlog >= MAX_BACKLOG {
            self.undo_pis_modes();
        }

        self.screen.out.clear();
        let passthrough = self.pane.take_passthrough();
        if self.mirrors_pi {
            self.screen.out.extend(passthrough);
        } else {
            self.answer_for_terminal(agent, &passthrough);
            if has_screen && backlog < MAX_BACKLOG / 2 && *agent.state() == PiState::Running {
                self.screen.out.extend(self.pane.modes_on());
                self.screen.out.extend(self.pane.title());
                let questions = self.meet_terminal(agent);
                self.screen.out.extend(questions);
                self.mirrors_pi = true;
            }
        }
        if !self.screen.is_paused && self.screen.rests_until.is_none() {
            self.repair_pane(agent, now);
            self.paint(agent, now);
        }
        if !self.screen.out.is_empty()
            && self.entered_terminal().is_some_and(|terminal| terminal.write(&self.screen.out).is_err())
        {
            self.on_terminal_lost(agent);
        }
    }

    /// pi draws only what it has changed, except after a change of size.
    fn repair_pane(&mut self, agent: &mut Agent, now: Instant) {
        if self.screen.jiggled_until.take_if(|until| *until <= now).is_some() {
            self.resize_pty(agent);
        } else if self.screen.jiggled_until.is_none() && self.pane.take_needs_redraw() {
            let size = self.layout.pty_size();
            agent.resize_pty(PtySize { columns: size.width - 1, rows: size.height });
            self.screen.jiggled_until = Some(now + JIGGLE);
        }
    }

    fn paint(&mut self, agent: &mut Agent, now: Instant) {
        let fresh = self.screen.due.is_some_and(|due| due <= now) || self.screen.scrolled != self.pane.scrolled();
        if fresh {
            self.draw_chrome(agent);
            self.screen.due = agent.engine().underway().has_run().then(|| now + TICK);
            if self.column.has_more_to_draw() {
                self.screen.touch_soon();
            }
        }
        let has_crashed = matches!(agent.state(), PiState::Crashed(_));
        let ScreenState { painter, chrome, covered, cursor, out, .. } = &mut self.screen;
        let cursor = match cursor {
            Some(position) => Cursor::At(*position),
            None if self.menu.is_some() || self.column.is_focused() || has_crashed => Cursor::Hidden,
            None => Cursor::Pane,
        };
        let (cols, rows) = self.pane.size();
        let pane_area = self.layout.pane.intersection(Rect::new(0, 0, cols, rows));
        painter.paint(Frame { pane: &mut self.pane, pane_area, chrome: fresh.then_some(chrome), covered, cursor }, out);
    }

    fn draw_chrome(&mut self, agent: &mut Agent) {
        self.arrange(agent);
        let view = view(agent);
        let layout = self.layout;
        let screen = &mut self.screen;
        let above_status = Rect::new(0, 0, layout.window.width, layout.status.y);
        let buffer = &mut screen.chrome;
        buffer.resize(Rect::from((Position::ORIGIN, layout.window)));
        buffer.reset();
        screen.cursor = self.column.draw(view, layout.side, buffer);
        screen.covered = layout.floating.then_some(layout.side).into_iter().collect();
        screen.scrolled = self.pane.scrolled();
        let status = StatusFacts {
            demo: self.role == Role::Demo,
            menu_keys: &self.keymap.names(&AppAction::Menu),
            scrolled: screen.scrolled,
            crash: if let PiState::Crashed(ending) = agent.state() { Some(ending) } else { None },
        };
        widgets::draw_lines([status::line(view, &status, layout.status.width)], layout.status, buffer);
        if let Some(tour) = &self.tour {
            let top = layout.status.bottom();
            let area = Rect::new(0, top, layout.window.width, layout.window.height - top);
            tour.draw(view.engine, self.column.focused_kind(), area, buffer);
        }
        // Over pi where there is room, so that it does not hide the panel that it speaks of.
        let beside =
            if layout.floating { Rect { y: above_status.height * 2 / 3, ..above_status } } else { layout.pane };
        screen.covered.extend(self.toasts.draw(beside.intersection(above_status), buffer));
        if let Some(menu) = &mut self.menu {
            let (area, cursor) = menu.draw(&self.keymap, above_status, buffer);
            screen.covered.push(area);
            screen.cursor = cursor;
        }
    }
}
