//! The one loop that owns the terminal, the pane, the panels and the host.
//!
//! It reads the terminal and the PTY itself, so an echoed key crosses no thread, and it sleeps until one of them, the
//! host or a deadline wakes it.

mod draw;
mod input;
mod loan;
mod supervise;
mod typing;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use nix::errno::Errno;
use nix::libc::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use nix::sys::select::{FdSet, select};
use nix::sys::time::{TimeVal, TimeValLike};
use pi_suite::engine::{Panel, Show};
use pi_suite::host::process::Ending;
use pi_suite::host::{Host, News, Signals};
use pi_suite::pi::args::Args;
use pi_suite::pi::protocol::Level;
use pi_suite::text;
use ratatui::layout::Size;

use self::draw::Screen;
use self::input::Keyboard;
use self::loan::Loan;
use self::supervise::Life;
use crate::actions::Action;
use crate::keymap::Keymap;
use crate::layout::{Choice, Layout};
use crate::pane::Pane;
use crate::panels::View;
use crate::panels::column::Column;
use crate::panels::menu::Menu;
use crate::panels::toasts::Toasts;
use crate::pty::Pty;
use crate::tty::Terminal;

/// How much of pi's output is taken before the keys are looked at again.
const READ_BUDGET: usize = 16 << 10;
/// A frame that pi opens and never closes is shown after this long.
const FRAME_PATIENCE: Duration = Duration::from_millis(500);

/// `select` refuses a very long time-out on some systems.
const MAX_SLEEP: Duration = Duration::from_secs(24 * 3600);

struct App {
    host: Host,
    args: Args,
    demo: bool,
    signals: Signals,
    terminal: Terminal,
    stdin: File,
    pty: Option<Pty>,
    life: Life,
    pane: Pane,
    frame_opened: Option<Instant>,
    screen: Screen,
    keyboard: Keyboard,
    keymap: Keymap,
    choice: Choice,
    layout: Layout,
    column: Column,
    menu: Option<Menu>,
    toasts: Toasts,
    loan: Option<Loan>,
}

/// Returns how pi ended, once the terminal is restored.
pub fn run(host: Host, args: Args, demo: bool) -> io::Result<Ending> {
    let signals = host.watch_signals(&[SIGWINCH, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT])?;
    let paths = &host.setup().paths;
    let mut toasts = Toasts::default();
    let keymap = Keymap::load(&paths.config).unwrap_or_else(|error| {
        toasts.push(Level::Error, format!("{error}. The default keys apply."));
        Keymap::default()
    });
    supervise::restore_terminal_on_panic();
    let mut app = App {
        choice: Choice::load(&paths.state),
        column: Column::new(view(&host)),
        host,
        args,
        demo,
        signals,
        terminal: Terminal::enter()?,
        stdin: io::stdin().as_fd().try_clone_to_owned()?.into(),
        pty: None,
        life: Life::Running,
        pane: Pane::new(0, 0),
        frame_opened: None,
        screen: Screen::default(),
        keyboard: Keyboard::new(),
        keymap,
        layout: Layout::default(),

        menu: None,
        loan: None,
        toasts,
    };
    if demo {
        app.show(Show::Reveal(Panel::Tour));
    }
    app.measure_window();
    app.start_pi(&app.args.clone())?;
    let mut buffer = vec![0; READ_BUDGET];
    loop {
        if let Life::Over(ending) = &app.life {
            return Ok(app.finish(ending.clone()));
        }
        app.draw();
        app.wait_and_handle(&mut buffer)?;
    }
}

fn view(host: &Host) -> View<'_> {
    View { engine: host.engine(), features: host.engine().features(), now: Timestamp::now() }
}

impl App {
    fn wait_and_handle(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        let [keys, output, wakeup, returned] = self.wait()?;

        if keys {
            match self.stdin.read(buffer) {
                Ok(length @ 1..) => self.on_input(&buffer[..length]),
                Err(error) if matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) => {}
                _ => self.quit(SIGHUP),
            }
        }
        if output {
            self.read_pi(buffer);
        }
        let now = Instant::now();
        if !keys && self.keyboard.deadline().is_some_and(|at| at <= now) {
            self.flush_input();
        }
        if self.frame_opened.take_if(|opened| *opened + FRAME_PATIENCE <= now).is_some() {
            self.pane.abandon_frame();
        }
        if self.toasts.deadline().is_some_and(|at| at <= now) {
            self.toasts.dismiss();
            self.screen.touch();
        }
        if wakeup || self.host.patience() == Some(Duration::ZERO) {
            self.hear_host();
            self.signals.take().into_iter().for_each(|signal| self.on_signal(signal));
        }
        // After the signals: a program that ended because we are ending has decided nothing.
        if returned {
            self.end_loan();
        }
        if let Some(pty) = &mut self.pty {
            pty.flush();
        }
        Ok(())
    }

    /// Which of the terminal, the PTY, the host and a borrower have something. `poll` does not work on terminals under macOS.
    fn wait(&self) -> io::Result<[bool; 4]> {
        let reads_keys = self.loan.is_none()
            && !matches!(self.life, Life::Ending(_))
            && !self.pty.as_ref().is_some_and(Pty::is_full);
        let pty = self.pty.as_ref().and_then(Pty::fd);
        let sources =
            [reads_keys.then(|| self.stdin.as_fd()), pty, Some(self.host.wakeups()), self.loan.as_ref().map(Loan::fd)];
        let (mut readable, mut writable) = (FdSet::new(), FdSet::new());
        sources.into_iter().flatten().for_each(|fd| readable.insert(fd));
        pty.filter(|_| self.pty.as_ref().is_some_and(Pty::has_queued)).into_iter().for_each(|fd| writable.insert(fd));
        let frame = self.frame_opened.map(|opened| opened + FRAME_PATIENCE);
        let deadline = [
            self.keyboard.deadline(),
            self.screen.deadline().filter(|_| self.loan.is_none()),
            self.toasts.deadline(),
            frame,
        ];
        let left = deadline.into_iter().flatten().min().map(|at| at.saturating_duration_since(Instant::now()));
        let mut timeout = left
            .into_iter()
            .chain(self.host.patience())
            .min()
            .map(|left| TimeVal::microseconds(left.min(MAX_SLEEP).as_micros() as i64 + 1));
        match select(None, &mut readable, &mut writable, None, &mut timeout) {
            Ok(_) => Ok(sources.map(|fd| fd.is_some_and(|fd| readable.contains(fd)))),
            Err(Errno::EINTR) => Ok([false; 4]),
            Err(error) => Err(error.into()),
        }
    }

    /// Returns how much there was.
    fn read_pi(&mut self, buffer: &mut [u8]) -> usize {
        let Some(pty) = &mut self.pty else { return 0 };
        let mut total = 0;
        loop {
            let length = pty.read(buffer);
            self.pane.feed(&buffer[..length]);
            total += length;
            // A short read has emptied the PTY, and asking again would only delay the echo.
            if length < 1024 || total >= READ_BUDGET {
                break;
            }
        }
        pty.send(&self.pane.take_replies());
        self.frame_opened = self.pane.in_frame().then(Instant::now);
        if total >= READ_BUDGET {
            self.screen.note_flood();
        }
        total
    }

    fn hear_host(&mut self) {
        for news in self.host.pump() {
            match (news, &mut self.pty) {
                (News::Show(show), _) => self.show(show),
                (News::Pi(report), _) => self.on_report(report),
                (News::Hold(message), pty) => {
                    let held = self.keyboard.is_between_keys()
                        && self.pane.bracketed_paste()
                        && pty.as_mut().is_some_and(Pty::hold);
                    self.host.deliver(message, held);
                }

                (News::Type(text), Some(pty)) => pty.submit(&text),
                (News::Release, Some(pty)) => pty.release(),
                (News::Type(_) | News::Release, None) => {}
            }
        }
        let requests = self.column.sync(view(&self.host));
        self.grant(requests);
        self.screen.touch_soon();
    }

    fn show(&mut self, show: Show) {
        match show {
            Show::Notice(level, text) => self.toasts.push(level, text),
            Show::Reveal(panel) => drop(self.column.reveal(panel, view(&self.host))),
            Show::Offer(panel) => self.offer(panel),
            // The bell, and a desktop notification in terminals that have them.
            Show::Alert(text) => drop(
                self.terminal.write(format!("\x07\x1b]9;pi-suite: {}\x1b\\", text::preview(&text, 120)).as_bytes()),
            ),
            Show::Step(..) | Show::Output(_) => {}
            Show::Open(panel) => self.column.open(panel, view(&self.host)),
        }
    }

    fn offer(&mut self, panel: Panel) {
        if self.keyboard.is_typing || self.column.is_focused() || self.menu.is_some() || self.loan.is_some() {
            self.column.reveal_behind(panel, view(&self.host));
            let keys = self.keymap.names(&Action::Menu);
            let news = if panel == Panel::Question { "The agent waits for your answer" } else { "A plan is ready" };
            self.toasts.push(Level::Warning, format!("{news}. Go to it with {keys}, then Tab."));
        } else if !(panel == Panel::Review && self.review_outside()) {
            self.column.open(panel, view(&self.host));
        }
    }

    fn measure_window(&mut self) {
        let (width, height) = self.terminal.size();
        // A terminal that was never given a size reports zero.
        self.layout.window = if width == 0 && height == 0 { Size::new(80, 24) } else { Size::new(width, height) };
        self.screen.invalidate();
        self.arrange();
    }
}
