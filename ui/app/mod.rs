//! The agent's view in the terminal: pi's pane, the panels, and the keys that go to each.

mod attachment;
mod draw;
mod external;
mod handover;
mod input;
mod new_terminal;
mod program_status;
mod resume;
mod typing;

use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use pi_suite::agent::{self, Agent, READ_BUDGET, UserActivity, ViewEvent, Watched};
use pi_suite::engine::{Panel, Show};
use pi_suite::pi::protocol::Level;
use pi_suite::text;
use ratatui::layout::Size;

use self::draw::{MAX_BACKLOG, ScreenState};
use self::external::ExternalProgram;
pub use self::handover::tell_client_of_panics;
use self::input::Keyboard;
use self::new_terminal::Acquaintance;
use self::program_status::ProgramStatus;
use self::resume::Resume;
use crate::actions::AppAction;
use crate::keymap::Keymap;
use crate::layout::{ColumnChoice, WindowLayout};
use crate::pane::Pane;
use crate::pane::images::ImageSupport;
use crate::panels::View;
use crate::panels::frame::column::Column;
use crate::panels::frame::menu::Menu;
use crate::panels::frame::toasts::Toasts;
use crate::panels::frame::tour::Tour;
use crate::tty::Terminal;

/// A frame that pi opens and never closes is shown after this long.
const FRAME_PATIENCE: Duration = Duration::from_millis(500);

/// The size of the window until a terminal gives one.
const DEFAULT_WINDOW: Size = Size::new(80, 24);

/// What an app shows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Conversation,
    Demo,
    /// Only the panel of a `pi-suite run`, whose pi has no screen. That run's own view passes events on to the app.
    RunPanel,
    /// Only the pi of a plan's worker. The panels are its conductor's, to which the menu's key leads back.
    Worker,
}

/// It outlives each terminal, so the screen and the panels are as they were when the user comes back.
pub struct App {
    role: Role,
    terminal: Option<Terminal>,
    /// The name of the agent that has handed the terminal over, if one has.
    came_from: Option<String>,
    is_in_tmux: bool,
    resume: Resume,
    program_status: ProgramStatus,
    /// The process id of the conversation's owner, once the user has been offered to attach to it.
    offered_owner: Option<u32>,
    /// The modes that pi has asked for are set in the terminal, and its further requests are passed on.
    mirrors_pi: bool,
    acquaintance: Acquaintance,
    /// pi has asked for the terminal's colours while there was no terminal.
    pi_lacks_colours: bool,
    input_buffer: Vec<u8>,
    pane: Pane,
    frame_opened: Option<Instant>,
    screen: ScreenState,
    keyboard: Keyboard,
    keymap: Keymap,
    choice: ColumnChoice,
    layout: WindowLayout,
    column: Column,
    menu: Option<Menu>,
    toasts: Toasts,
    /// Only the demo has a tour.
    tour: Option<Tour>,
    external: Option<ExternalProgram>,
}

/// What the panels draw from.
fn view(agent: &Agent) -> View<'_> {
    View::of(agent.engine(), Timestamp::now())
}

impl agent::View for App {
    fn handle(&mut self, agent: &mut Agent, event: ViewEvent) {
        match event {
            ViewEvent::InputReady => self.read_input(agent),
            ViewEvent::PiOutput(bytes) => self.on_pi_output(agent, bytes),
            ViewEvent::DeadlinePassed => self.on_deadline(agent),
            ViewEvent::Show(show) => self.show(agent, show),
            ViewEvent::EngineChanged => {
                if let (Some(menu), Ok(stores)) = (&mut self.menu, agent.engine().features().library.stores()) {
                    menu.offer_workflows(&stores.files);
                }
                let requests = self.column.sync(view(agent));
                self.grant(agent, requests);
                self.offer_to_attach(agent);
                self.pane.set_own_status(self.program_status.follow(agent));
                if let Some(tour) = &mut self.tour {
                    tour.sync(agent.engine());
                }
                self.screen.touch_soon();
            }
            ViewEvent::PiEnded => {
                self.pane.abandon_frame();
                self.undo_pis_modes();
                self.screen.touch();
            }
            ViewEvent::Attach(terminal) => self.attach(agent, terminal),
            ViewEvent::ClientReady => self.read_client(agent),
            ViewEvent::PiSuspended => self.suspend(agent),
            ViewEvent::PiStderr(_) => {}
        }
    }

    fn draw(&mut self, agent: &mut Agent) {
        self.update_terminal(agent);
    }

    fn watched(&self, agent: &Agent) -> Watched<'_> {
        let screen = self.entered_terminal();
        let deadlines = [
            self.keyboard.deadline(),
            self.screen.deadline(),
            screen.and(self.toasts.deadline()),
            self.frame_opened.map(|opened| opened + FRAME_PATIENCE),
        ];
        Watched {
            input: screen.filter(|_| agent.takes_input()).map(Terminal::input),
            client: self.terminal.as_ref().map(|terminal| terminal.client.as_fd()),
            deadline: deadlines.into_iter().flatten().min(),
        }
    }

    fn user_activity(&self) -> UserActivity {
        UserActivity {
            allows_typing: self.keyboard.is_between_keys() && self.pane.bracketed_paste(),
            is_writing: self.external.is_some() || self.column.is_being_written_in(),
        }
    }
}

impl App {
    /// The app has no terminal until [`Self::attach`].
    pub fn new(agent: &mut Agent, role: Role) -> Self {
        let mut toasts = Toasts::default();
        let keymap = Keymap::load(&agent.paths().config).unwrap_or_else(|error| {
            toasts.push(Level::Error, format!("{error}. The default keys apply."));
            Keymap::default()
        });
        let mut app = Self {
            role,
            came_from: None,
            is_in_tmux: false,
            resume: Resume::default(),
            program_status: ProgramStatus::default(),
            offered_owner: None,
            terminal: None,
            mirrors_pi: false,
            acquaintance: Acquaintance::Known,
            pi_lacks_colours: false,
            input_buffer: vec![0; READ_BUDGET],
            pane: Pane::new(0, 0),
            frame_opened: None,
            screen: ScreenState::default(),
            keyboard: Keyboard::new(false),
            choice: ColumnChoice::load(&agent.paths().state),
            layout: WindowLayout { window: DEFAULT_WINDOW, ..WindowLayout::default() },
            column: Column::new(view(agent), keymap.panels.clone()),
            keymap,
            menu: None,
            toasts,
            tour: (role == Role::Demo).then(Tour::default),
            external: None,
        };
        app.arrange(agent);
        app
    }

    /// The terminal, while it shows pi and the panels.
    fn entered_terminal(&self) -> Option<&Terminal> {
        self.terminal.as_ref().filter(|terminal| terminal.is_entered())
    }

    /// What pi has printed outside its full screen, on one line.
    pub fn last_words(&self) -> String {
        text::preview(&text::inert(&String::from_utf8_lossy(&self.pane.transcript(ImageSupport::None))), 400)
    }

    pub fn warn(&mut self, text: String) {
        self.toasts.push(Level::Warning, text);
    }

    /// Makes the pane ready for a new pi.
    pub fn clear_pane(&mut self) {
        let size = self.layout.pty_size();
        self.pane = Pane::new(size.width, size.height);
        // A new pi has no modes yet, and its first queries must reach the terminal.
        self.mirrors_pi = self.entered_terminal().is_some();
        self.acquaintance = Acquaintance::Known;
        self.screen.invalidate();
    }

    fn restart_pi(&mut self, agent: &mut Agent) {
        self.resize_pty(agent);
        match agent.restart_pi() {
            Ok(()) => self.clear_pane(),
            Err(error) => self.toasts.push(Level::Error, format!("pi could not be started: {error}")),
        }
    }

    fn read_input(&mut self, agent: &mut Agent) {
        self.yield_if_taken();
        let Some(terminal) = self.terminal.as_ref().filter(|terminal| terminal.is_entered()) else { return };
        let mut buffer = std::mem::take(&mut self.input_buffer);
        match terminal.read(&mut buffer) {
            Ok(length @ 1..) => self.on_input(agent, &buffer[..length]),
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            _ => self.on_terminal_lost(agent),
        }
        self.input_buffer = buffer;
    }

    fn on_pi_output(&mut self, agent: &mut Agent, bytes: &[u8]) {
        self.pane.feed(bytes);
        agent.send_to_pi(&self.pane.take_replies());
        if let Some(report) = self.pane.take_resume_report() {
            self.on_resume_report(agent, &report);
        }
        self.frame_opened = self.pane.in_frame().then(Instant::now);
        if bytes.len() >= READ_BUDGET {
            self.screen.note_flood();
        }
    }

    fn on_deadline(&mut self, agent: &mut Agent) {
        let now = Instant::now();
        if self.keyboard.deadline().is_some_and(|at| at <= now) {
            self.flush_input(agent);
        }
        if self.frame_opened.is_some_and(|opened| opened + FRAME_PATIENCE <= now) {
            self.frame_opened = None;
            self.pane.abandon_frame();
        }
        if self.toasts.deadline().is_some_and(|at| at <= now) {
            self.toasts.dismiss();
            self.screen.touch();
        }
    }

    fn show(&mut self, agent: &mut Agent, show: Show) {
        match show {
            Show::Notice(level, text) => self.toasts.push(level, text),
            Show::Reveal(_) if self.role == Role::Worker => {}
            Show::Reveal(panel) => drop(self.column.reveal(panel, view(agent))),
            Show::Open(panel) => {
                self.column.open(panel, view(agent));
                self.screen.touch();
            }
            Show::Offer(panel) => self.offer(agent, panel),
            Show::Alert(text) => self.alert(&text),
            Show::Detach => self.detach(agent),
            Show::AttachAgent(name) => self.hand_over_by_name(agent, &name),
            Show::Step(..) | Show::Wait { .. } | Show::Output(_) => {}
        }
    }

    /// Rings the bell, and sends a desktop notification in terminals that have them.
    fn alert(&self, text: &str) {
        if let Some(terminal) = self.terminal.as_ref().filter(|terminal| terminal.backlog() < MAX_BACKLOG) {
            let mut notice = format!("\x1b]9;pi-suite: {}\x1b\\", text::preview(text, 120));
            if self.is_in_tmux {
                // tmux keeps a notification to itself, unless it comes wrapped for the terminal outside.
                notice = format!("\x1bPtmux;{}\x1b\\", notice.replace('\x1b', "\x1b\x1b"));
            }
            let _ = terminal.write(format!("\x07{notice}").as_bytes());
        }
    }

    fn offer(&mut self, agent: &mut Agent, panel: Panel) {
        if self.keyboard.is_typing || self.column.is_focused() || self.menu.is_some() || self.external.is_some() {
            self.column.reveal_behind(panel, view(agent));
            let keys = self.keymap.names(&AppAction::Menu);
            let news = if panel == Panel::Question { "The agent waits for your answer" } else { "A plan is ready" };
            self.toasts.push(Level::Warning, format!("{news}. Go to it with {keys}, then Tab."));
            return;
        }
        let went_to_revdiff = panel == Panel::Review && self.entered_terminal().is_some() && self.review_outside(agent);
        if !went_to_revdiff {
            self.column.offer(panel, view(agent));
        }
    }

    fn measure_window(&mut self, agent: &mut Agent) {
        self.layout.window = self.terminal.as_ref().and_then(Terminal::size).map_or(DEFAULT_WINDOW, Size::from);
        self.screen.invalidate();
        self.arrange(agent);
    }
}
