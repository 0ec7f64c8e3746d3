//! Decides who gets each key, paste and mouse event. What goes to pi goes as the bytes that the terminal sent.

use std::collections::HashSet;
use std::time::Instant;

use crossterm::event::{KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use nix::libc::SIGTERM;
use pi_suite::agent::{Agent, PiState};
use pi_suite::engine::{Event, Panel};
use pi_suite::features::plan::Decision;
use pi_suite::pi::protocol::Level;
use pi_suite::text;
use ratatui::layout::Position;

use super::typing::{Stroke, TypingGuard};
use super::{App, Role, view};
use crate::actions::{self, AppAction};
use crate::pane::MouseOutcome;
use crate::panels::Request;
use crate::panels::frame::menu::{Menu, MenuVerdict};
use crate::tty::input::{Decoder, Input, Kind};
use crate::widgets::{Key, Typed};

const WIDTH_STEP: u16 = 4;
/// These letters work in every list, so they are no sign of typing, whether or not a hint names them.
const COMMON_KEYS: &str = "jkgGq?";
/// Of a paste into a panel. pi's own pastes have no limit.
const MAX_PASTE: usize = 16 << 20;

/// Who has the mouse from a press until its release.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Grab {
    Pane,
    Divider,
    Chrome,
}

pub(super) struct Keyboard {
    decoder: Decoder,
    pub last_input: Instant,
    /// Keys whose press pi did not see, so that it must not see their release.
    swallowed: HashSet<KeyCode>,
    /// A paste that is on its way to a panel.
    paste: Option<Vec<u8>>,
    grab: Option<Grab>,
    /// Text has gone to pi since the last Enter, so the user is in the middle of something.
    pub is_typing: bool,
    guard: TypingGuard,
}

impl Keyboard {
    pub fn new(is_remote: bool) -> Self {
        Self {
            decoder: Decoder::new(is_remote),
            last_input: Instant::now(),
            swallowed: HashSet::new(),
            paste: None,
            grab: None,
            is_typing: false,
            guard: TypingGuard::default(),
        }
    }

    /// When an unfinished sequence is to be taken as it stands.
    pub fn deadline(&self) -> Option<Instant> {
        self.decoder.pending().map(|patience| self.last_input + patience)
    }

    pub fn is_between_keys(&self) -> bool {
        !self.decoder.in_paste()
    }
}

/// What a key means in pi's editor or in a panel's text field.
fn stroke_in_text(key: Key) -> Stroke {
    match key {
        Key(KeyCode::Char(_), KeyModifiers::NONE) => Stroke::Text,
        Key(KeyCode::Enter, KeyModifiers::NONE | KeyModifiers::ALT) => Stroke::End,
        Key(KeyCode::Char('c'), KeyModifiers::CONTROL) => Stroke::End,
        _ => Stroke::Command,
    }
}

impl App {
    pub(super) fn on_input(&mut self, agent: &mut Agent, bytes: &[u8]) {
        self.keyboard.last_input = Instant::now();
        for input in self.keyboard.decoder.feed(bytes) {
            self.route(agent, input);
            self.keep_run_in_view(agent);
        }
    }

    pub(super) fn flush_input(&mut self, agent: &mut Agent) {
        for input in self.keyboard.decoder.flush() {
            self.route(agent, input);
        }
    }

    fn pi_has_focus(&self) -> bool {
        self.menu.is_none() && !self.column.is_focused()
    }

    fn route(&mut self, agent: &mut Agent, Input { raw, kind }: Input) {
        if kind == Kind::PasteStart && self.menu.is_none() {
            self.column.yield_to_typing();
            self.screen.touch();
        }
        let for_pi = self.pi_has_focus();
        if for_pi && kind == Kind::PasteText {
            self.keyboard.is_typing = true;
            self.keyboard.guard.note(Stroke::Text, self.keyboard.last_input);
            self.pane.scroll_to_end();
        }
        match (kind, &mut self.keyboard.paste) {
            (Kind::Key(event), _) => self.on_key(agent, event, &raw),
            (Kind::Mouse(event), _) => self.on_mouse(agent, event),
            (Kind::PasteStart, paste) if !for_pi => *paste = Some(Vec::new()),
            (Kind::PasteText, Some(paste)) if paste.len() <= MAX_PASTE => paste.extend(raw),
            (Kind::PasteText, Some(_)) => {}
            (Kind::PasteEnd, paste @ Some(_)) => {
                let pasted = paste.take().unwrap_or_default();
                self.paste_into_panel(agent, &pasted);
            }
            (Kind::PasteStart | Kind::PasteEnd, _) if !self.pane.bracketed_paste() => {}
            // The terminal never ended this paste, and pi would take every later key for a part of it.
            (Kind::PasteEnd, _) if raw.is_empty() => agent.send_to_pi(b"\x1b[201~"),
            (Kind::Report, _) => self.on_report(agent, &raw),
            (Kind::Unknown, _) if !for_pi => {}
            _ => agent.send_to_pi(&raw),
        }
    }

    fn paste_into_panel(&mut self, agent: &mut Agent, pasted: &[u8]) {
        let text = String::from_utf8_lossy(pasted).into_owned();
        match &mut self.menu {
            _ if pasted.len() > MAX_PASTE => {
                self.toasts.push(Level::Error, format!("The paste is larger than {} MB.", MAX_PASTE >> 20));
            }
            Some(menu) => {
                menu.enter(Typed::Paste(text));
            }
            None => {
                let requests = self.column.enter(view(agent), Typed::Paste(text));
                self.grant(agent, requests);
            }
        }
        self.screen.touch();
    }

    fn on_key(&mut self, agent: &mut Agent, event: KeyEvent, raw: &[u8]) {
        let key = Key::from(event);
        if event.kind == KeyEventKind::Release || matches!(key.0, KeyCode::Modifier(_)) {
            if !self.keyboard.swallowed.remove(&key.0) {
                agent.send_to_pi(raw);
            }
            return;
        }
        if self.toasts.dismiss() {
            self.screen.touch();
        }
        // With no pi to take them, these two keys do what they do in any program.
        match key {
            Key(KeyCode::Char('c'), KeyModifiers::CONTROL) if self.role == Role::RunPanel => return self.detach(agent),
            Key(KeyCode::Char('z'), KeyModifiers::CONTROL) if self.role == Role::RunPanel => {
                return self.suspend(agent);
            }
            _ => {}
        }
        let mut bound = self.keymap.action(key).cloned();
        if self.role == Role::Worker && bound.take() == Some(AppAction::Menu) {
            return self.leave_worker(agent);
        }
        let leader_again = bound == Some(AppAction::Menu) && event.kind == KeyEventKind::Press && self.menu.is_some();
        if leader_again {
            self.menu = None;
            self.screen.touch();
        }
        if leader_again || (bound.is_none() && self.pi_has_focus() && *agent.state() == PiState::Running) {
            return self.key_to_pi(agent, key, raw);
        }
        self.keyboard.swallowed.insert(key.0);
        self.screen.touch();
        if bound.is_some() {
            self.keyboard.guard.note(Stroke::End, self.keyboard.last_input);
        }
        match (bound, &mut self.menu) {
            (Some(action), _) if event.kind == KeyEventKind::Press => self.act(agent, action),
            (Some(_), _) => {}
            (None, Some(menu)) => {
                let verdict = menu.enter(Typed::Key(key));
                self.obey_menu(agent, verdict);
            }
            (None, None) if self.column.is_focused() => self.key_to_panel(agent, key, raw),
            // No letter decides here: the user may have been typing when pi went.
            (None, None) => match key {
                Key(KeyCode::Enter, _) => self.restart_pi(agent),
                Key(KeyCode::Char('c' | 'd'), KeyModifiers::CONTROL) => self.act(agent, AppAction::Quit),
                _ => {}
            },
        }
    }

    fn key_to_panel(&mut self, agent: &mut Agent, key: Key, raw: &[u8]) {
        let view = view(agent);
        let now = self.keyboard.last_input;
        if matches!(key.0, KeyCode::Char(_)) && !self.keyboard.guard.admits_character(self.column.asking(view), now) {
            return;
        }
        let keys = self.column.keys(view);
        let stroke = match key {
            Key(KeyCode::Esc, _) => Stroke::End,
            _ if keys.is_typing() => stroke_in_text(key),
            Key(KeyCode::Char(letter), KeyModifiers::NONE)
                if !keys.has_hint_for(key) && !COMMON_KEYS.contains(letter) =>
            {
                Stroke::Text
            }
            _ => Stroke::Command,
        };
        self.keyboard.guard.note(stroke, now);
        let requests = self.column.enter(view, Typed::Key(key));
        if requests.iter().any(|(_, request)| matches!(request, Request::PassToPi)) {
            self.key_to_pi(agent, key, raw);
        }
        self.grant(agent, requests);
    }

    fn key_to_pi(&mut self, agent: &mut Agent, key: Key, raw: &[u8]) {
        self.keyboard.swallowed.remove(&key.0);
        let stroke = stroke_in_text(key);
        self.keyboard.guard.note(stroke, self.keyboard.last_input);
        match stroke {
            Stroke::Text => self.keyboard.is_typing = true,
            Stroke::End => self.keyboard.is_typing = false,
            Stroke::Command => {}
        }
        self.pane.scroll_to_end();
        agent.send_to_pi(self.key_in_kitty_form(raw).as_deref().unwrap_or(raw));
    }

    fn obey_menu(&mut self, agent: &mut Agent, verdict: MenuVerdict) {
        if let (MenuVerdict::Do(action), Some(_)) = (&verdict, &self.menu) {
            actions::remember(&agent.paths().state, action);
        }
        if matches!(verdict, MenuVerdict::Close | MenuVerdict::Do(_)) {
            self.menu = None;
        }
        if let MenuVerdict::Do(action) | MenuVerdict::DoAndStay(action) = verdict {
            self.act(agent, action);
        }
    }

    pub(super) fn grant(&mut self, agent: &mut Agent, requests: Vec<(Panel, Request)>) {
        for (panel, request) in requests {
            match request {
                Request::Tell(event) => self.tell(agent, event),
                Request::Notice(level, text) => self.toasts.push(level, text),
                Request::Edit(text) => self.edit_outside(agent, &text),
                Request::EditFile { path, line } => self.edit_file(agent, &path, line),
                Request::Leave if self.role == Role::RunPanel && panel == Panel::Run => self.detach(agent),
                Request::Leave => self.column.leave(panel),
                Request::AttachAgent(name) => self.hand_over_by_name(agent, &name),
                Request::WatchWorker(name) => self.watch_worker(agent, name),
                Request::PassToPi => {}
            }
            self.screen.touch();
        }
    }

    pub(super) fn tell(&mut self, agent: &mut Agent, event: Event) {
        agent.tell(event);
        // The view of `pi-suite run` must hear the results too, and asks for them itself.
        if self.role != Role::RunPanel {
            agent.update_view(self);
        }
    }

    /// These commands concern only the terminal, so they also work where the engine has no panels.
    fn run_command(&mut self, agent: &mut Agent, line: String) {
        match text::first_word(&line) {
            ("agents", "") if self.role == Role::RunPanel => {
                self.column.open(Panel::Agents, view(agent));
                let requests = self.column.sync(view(agent));
                self.grant(agent, requests);
            }
            ("detach", "") => self.detach(agent),
            ("attach-agent", name) => self.hand_over_by_name(agent, name),
            _ => self.tell(agent, Event::Command(line)),
        }
    }

    fn act(&mut self, agent: &mut Agent, action: AppAction) {
        let before = self.choice;
        let window = self.layout.window;
        let page = i32::from(self.layout.pane.height.max(2)) - 1;
        match action {
            AppAction::Menu if self.role == Role::Worker => self.leave_worker(agent),
            _ if self.role == Role::Worker => {}
            AppAction::Menu => {
                self.menu = Some(Menu::new(actions::useful_now(agent.engine()), actions::recent(&agent.paths().state)));
                self.tell(agent, Event::LookAtStores);
            }
            AppAction::Focus => self.column.cycle_focus(view(agent)),
            AppAction::Toggle if self.layout.side.is_empty() => {
                self.choice.hidden = false;
                self.arrange(agent);
                if self.layout.side.is_empty() {
                    self.column.open(Panel::Run, view(agent));
                }
            }
            AppAction::Toggle => {
                self.choice.hidden = true;
                self.column.blur();
            }
            AppAction::Zoom => {
                self.choice.zoomed = !(self.choice.zoomed && self.column.is_focused());
                if !self.column.is_focused() {
                    self.column.cycle_focus(view(agent));
                }
            }
            AppAction::Wider => self.choice.set_width(before.width.saturating_add(WIDTH_STEP), window),
            AppAction::Narrower => self.choice.set_width(before.width.saturating_sub(WIDTH_STEP), window),
            AppAction::ScrollUp => self.pane.scroll(page),
            AppAction::ScrollDown => self.pane.scroll(-page),
            AppAction::ShowRun if agent.engine().has_only_a_report() => self.tell(agent, Event::OpenReport),
            AppAction::ShowRun => self.column.open(Panel::Run, view(agent)),
            AppAction::WatchWorker => match agent.engine().features().conductor.worker_to_watch(None) {
                Some(name) => self.watch_worker(agent, name),
                None => self.toasts.push(Level::Info, "No worker is doing a plan's item.".to_owned()),
            },
            AppAction::TogglePlan => self.tell(agent, Event::Plan(Decision::Toggle)),
            AppAction::Quit => agent.quit(SIGTERM),
            AppAction::Command(line) => self.run_command(agent, line),
        }
        if self.choice != before {
            self.remember_layout(agent);
        }
    }

    fn remember_layout(&mut self, agent: &Agent) {
        if let Err(error) = self.choice.save(&agent.paths().state) {
            self.toasts.push(Level::Warning, format!("The layout will not be remembered. {error}"));
        }
    }

    fn on_mouse(&mut self, agent: &mut Agent, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        let layout = self.layout;
        let pressed = matches!(event.kind, MouseEventKind::Down(_));
        let under = match layout.side.contains(at) {
            _ if self.menu.is_some() => Grab::Chrome,
            true if pressed && at.x == layout.side.x && layout.side.x > 0 => Grab::Divider,
            false if layout.pane.contains(at) => Grab::Pane,
            _ => Grab::Chrome,
        };
        let owner = match event.kind {
            MouseEventKind::Down(_) => *self.keyboard.grab.insert(under),
            MouseEventKind::Drag(_) => self.keyboard.grab.unwrap_or(under),
            MouseEventKind::Up(_) => self.keyboard.grab.take().unwrap_or(under),
            _ => under,
        };
        match (owner, event.kind) {
            (Grab::Pane, _) => return self.mouse_to_pane(agent, event, pressed),
            (_, MouseEventKind::Moved) => return,
            (Grab::Divider, MouseEventKind::Up(_)) => self.remember_layout(agent),
            (Grab::Divider, MouseEventKind::Drag(_)) => {
                self.choice.set_width(layout.window.width.saturating_sub(at.x), layout.window);
            }
            (Grab::Divider, _) => {}
            (Grab::Chrome, _) => self.mouse_to_chrome(agent, event, at),
        }
        self.screen.touch();
    }

    fn mouse_to_pane(&mut self, agent: &mut Agent, event: MouseEvent, pressed: bool) {
        if pressed && self.column.is_focused() {
            self.column.blur();
            self.screen.touch();
        }
        match self.pane.mouse(event) {
            MouseOutcome::Child(bytes) => agent.send_to_pi(&bytes),
            MouseOutcome::Copied => {
                self.toasts.push(Level::Info, "Copied.".to_owned());
                self.screen.touch();
            }
            MouseOutcome::Handled => {}
        }
    }

    /// The status line's right end opens the menu, and the rest of it toggles the column. Its top edge zooms it.
    fn mouse_to_chrome(&mut self, agent: &mut Agent, event: MouseEvent, at: Position) {
        let status = self.layout.status;
        let side = self.layout.side;
        let clicked = event.kind == MouseEventKind::Down(MouseButton::Left);
        let verdict = match (&mut self.menu, event.kind) {
            (Some(menu), _) if clicked => menu.click(at),
            (Some(menu), MouseEventKind::ScrollUp) => menu.enter(Typed::Key(KeyCode::Up.into())),
            (Some(menu), MouseEventKind::ScrollDown) => menu.enter(Typed::Key(KeyCode::Down.into())),
            (Some(_), _) => MenuVerdict::Stay,
            _ if clicked && status.contains(at) && at.x + 20 >= status.right() => MenuVerdict::Do(AppAction::Menu),
            _ if clicked && status.contains(at) => MenuVerdict::Do(AppAction::Toggle),
            _ if clicked && at.y == side.y && side.contains(at) => MenuVerdict::Do(AppAction::Zoom),
            _ => return self.column.mouse(view(agent), event),
        };
        self.obey_menu(agent, verdict);
    }
}
