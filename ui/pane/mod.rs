//! pi's screen, emulated: bytes from the child go in; cells, replies and bytes for the real terminal come out.

pub mod cell;
mod emulator;
#[cfg(test)]
mod fuzz;
mod grid;
mod history;
pub mod images;
mod mouse;
mod outer;
mod placeholders;
mod stand_in;
mod status;
mod stream;
pub mod style;
#[cfg(test)]
pub mod tests;
mod view;
mod width;

use emulator::Emulator;
use mouse::Clicks;
pub use mouse::MouseOutcome;
pub use stand_in::answer_without_terminal;
pub use status::OwnStatus;
use stream::Stream;
use view::Selection;

pub struct Pane {
    stream: Stream,
    emulator: Emulator,
    /// The history line at the top of the view, while scrolled back.
    scrolled_to: Option<usize>,
    selection: Option<Selection>,
    clicks: Option<Clicks>,
    needs_redraw: bool,
}

impl Pane {
    /// A pane is never smaller than 2 columns by 1 row, whatever is asked.
    pub fn new(cols: u16, rows: u16) -> Self {
        let emulator = Emulator::new(cols, rows);
        Self {
            stream: Stream::default(),
            emulator,
            scrolled_to: None,
            selection: None,
            clicks: None,
            needs_redraw: false,
        }
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.selection = None;
        self.change(|pane| pane.emulator.grid.resize(cols, rows));
    }

    /// Columns and rows.
    pub fn size(&self) -> (u16, u16) {
        self.emulator.grid.size()
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        self.change(|pane| pane.stream.feed(bytes, &mut pane.emulator));
    }

    /// Whether a frame is held back until its end. The pane shows the last whole one, and can be painted meanwhile.
    pub fn in_frame(&self) -> bool {
        self.stream.in_frame()
    }

    /// Shows what has come of a frame whose end is overdue.
    pub fn abandon_frame(&mut self) {
        self.change(|pane| pane.stream.abandon_frame(&mut pane.emulator));
    }

    /// Bytes for the real terminal. They leave its cursor and style as they were.
    pub fn take_passthrough(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.emulator.outer.pending)
    }

    /// The body of the child's latest OSC 7577, which is not passed on.
    pub fn take_resume_report(&mut self) -> Option<String> {
        self.emulator.outer.resume_report.take()
    }

    /// Has the real terminal told this in place of the child's status, where that says less.
    pub fn set_own_status(&mut self, own: Option<OwnStatus>) {
        let outer = &mut self.emulator.outer;
        outer.status.set_own(own, &mut outer.pending);
    }

    /// Answers for the child that only the pane can give.
    pub fn take_replies(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.emulator.replies)
    }

    /// Sets the child's modes on the real terminal again, after [`Self::modes_off`].
    pub fn modes_on(&self) -> Vec<u8> {
        self.emulator.outer.write_modes(true)
    }

    /// Undoes the child's modes on the real terminal.
    pub fn modes_off(&self) -> Vec<u8> {
        self.emulator.outer.write_modes(false)
    }

    /// The sequence with which the child last set the window's title.
    pub fn title(&self) -> &[u8] {
        &self.emulator.outer.title
    }

    pub fn wants_theme_reports(&self) -> bool {
        self.emulator.outer.wants_theme_reports()
    }

    pub fn wants_cell_size(&self) -> bool {
        self.emulator.outer.wants_cell_size
    }

    pub fn wants_kitty_keys(&self) -> bool {
        self.emulator.outer.wants_kitty_keys()
    }

    /// Sets xterm's modifyOtherKeys for as long as the child wants kitty keys, for a terminal that has none.
    pub fn stand_in_for_kitty_keys(&mut self) {
        self.emulator.outer.stand_in_for_kitty_keys();
    }

    /// Whether part of the screen was lost, so that the child should draw it again.
    pub fn take_needs_redraw(&mut self) -> bool {
        std::mem::take(&mut self.needs_redraw)
    }

    pub fn bracketed_paste(&self) -> bool {
        self.emulator.grid.screen().bracketed_paste()
    }

    /// Changes the emulator, and then brings the images and the view in line with it.
    fn change(&mut self, change: impl FnOnce(&mut Self)) {
        let scrolled = self.scrolled();
        change(self);
        self.emulator.images.forget_history(self.emulator.grid.history().start());
        if self.emulator.grid.take_damaged() {
            self.needs_redraw = true;
            self.emulator.grid.touch_all();
        }
        if self.scrolled_to.take_if(|top| *top < self.emulator.grid.history().start()).is_some() {
            // The lines in view are gone, as when pi prints everything anew. The same text is about as far from the end.
            self.scroll(scrolled.try_into().unwrap_or(i32::MAX));
        } else if self.scrolled_to.is_some() {
            // The rows that are noted as changed are the screen's, and not the view's.
            self.scroll(0);
        }
    }
}
