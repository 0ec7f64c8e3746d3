//! An engine with no pi behind it, and panels drawn to text.

use std::path::Path;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};
use jiff::{SignedDuration, Timestamp};
use pi_suite::checkpoint::{
    FileAction, FileVersion, NoCheckpoint, NotHeld, Preview, Reason, Remark, RewindFile, RewindPlan, SpanEnd, Tally,
    Written,
};
use pi_suite::config::prefs::Prefs;
use pi_suite::diff::{self, CheckpointId, Comparison, FileDiff, FileKind, Look};
use pi_suite::engine::{Effect, Engine, Event, Panel};
use pi_suite::features::Problem;
use pi_suite::features::agents::{AgentAnswer, AgentRow};
use pi_suite::features::report::{ProjectReports, Report, StoredReport};
use pi_suite::features::work::{Finished, News};
use pi_suite::features::workflow::io::Reading;
use pi_suite::features::workflow::save::Change;
use pi_suite::features::workflow::{Store, StoreJob, Stores};
use pi_suite::os::process::Ending;
use pi_suite::pi::protocol::{Done, FromBridge, Ticket, ToBridge};
use pi_suite::pi::session::Entry;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

use super::frame::column::Column;
use super::{Request, View};
use crate::widgets::{Key, Typed};

pub struct Desk {
    pub engine: Engine,
    pub stores: Stores,
    pub now: Timestamp,
    /// What the engine asked for that the desk does not answer by itself.
    pub effects: Vec<Effect>,
    /// What a review is shown.
    pub compared: Vec<FileDiff>,
    /// What each job of `/agents` comes back with. With `None`, it goes on.
    pub agents_answer: Option<AgentAnswer>,
    /// The name of each piece of work that the engine has asked for.
    pub work: Vec<&'static str>,
    /// The changes that a panel has asked to save. The stores stay as they are.
    pub saved: Vec<Change>,
    /// Each text that was to be written to a workflow file.
    pub written: Vec<String>,
    home: tempfile::TempDir,
    /// The project's report, unless a run has left one.
    pub report: Option<Report>,
    entries: usize,
}

pub fn stores() -> Stores {
    Stores::parse(Path::new("/stores"), |store| {
        Ok(match store {
            Store::Messages => json!({"1": "Read the code.", "2": "Review \u{1b}[31mthe staged changes\nand say 何 is wrong.", "3": "Spare."}),
            Store::Commands => json!({"1": "git add .", "2": "cargo test"}),
            Store::Workflows => json!({"1": {
                "start": [{"msg": 1}],
                "loop": [{"tree": 1}, {"cmd": 2}, {"msg": 2, "onlyIfChanges": true}],
                "finally": [{"cmd": 1}],
            }}),
        }
        .to_string())
    })
}

fn changed_file() -> FileDiff {
    let kind = Some(FileKind::File(0o644));
    let body = diff::compare(b"old\n", b"new\n", &mut 1000);
    FileDiff {
        path: "src/main.rs".into(),
        renamed_from: None,
        old: kind,
        new: kind,
        body,
        contents: Default::default(),
    }
}

fn checkpoint<T: Send + 'static>(done: T) -> Finished {
    Finished::of(Ok::<T, NoCheckpoint>(done))
}

fn done<T: Send + 'static>(done: T) -> Finished {
    Finished::of(Ok::<T, Problem>(done))
}

/// Returns the result of work on checkpoints. Whatever runs changes one file, which cannot be put back.
fn checkpoint_result(work: &str) -> Option<Finished> {
    let id = CheckpointId("c".into());
    let file = changed_file();
    let tally = Tally::of([&file]);
    let row = |path: &str, action, reason| RewindFile { path: path.into(), action, reason, version: FileVersion(0) };
    let write = Some(FileAction::Write(file.clone()));
    Some(match work {
        "begin span" => checkpoint(id),
        "end span" => checkpoint(SpanEnd { after: id, tally, authorship: Default::default(), at: None }),
        "note activity" | "prune" => checkpoint(()),
        "look at files" => Finished::of(Err::<Look, _>(NoCheckpoint::OutsideGit)),
        "preview rewind" => checkpoint(Preview {
            files: vec![
                row("src/lib.rs", write.clone(), Some(Reason::Conflict)),
                row(".env", None, Some(Reason::IsNotHeld(NotHeld::Ignored))),
                row("src/main.rs", write, None),
            ],
            remarks: vec![Remark::CommitsHoldIt(vec!["1a2b3c4 Speed up the parser".into()])],
        }),
        "plan rewind" => checkpoint(RewindPlan {
            from: id.clone(),
            to: id,
            tally,
            unstaged: 0,
            left_alone: Vec::new(),
            remarks: Vec::new(),
        }),
        "write rewind" => checkpoint(Written {
            changed_meanwhile: Vec::new(),
            failed: vec![(file.path, std::io::ErrorKind::StorageFull.into())],
        }),
        _ => return None,
    })
}

impl Desk {
    fn new() -> Self {
        let engine = Engine::new(true);
        let mut desk = Self {
            engine,
            stores: stores(),
            now: Timestamp::UNIX_EPOCH,
            effects: Vec::new(),
            compared: vec![changed_file()],
            agents_answer: None,
            work: Vec::new(),
            saved: Vec::new(),
            written: Vec::new(),
            home: tempfile::tempdir().unwrap(),
            report: None,
            entries: 0,
        };
        desk.bridge(
            json!({"type": "session", "id": "s", "cwd": "/project", "agent_dir": "/agent", "one_shot": false, "position": {}, "lines": []}),
        );
        desk
    }

    pub fn with_column() -> (Self, Column) {
        let desk = Self::new();
        let column = Column::new(desk.view(), Default::default());
        (desk, column)
    }

    /// Gives the project this one workflow file, to which the user has not agreed.
    pub fn add_workflow_file(&mut self, name: &str, text: &str) {
        let home = &self.home;
        let folder = home.path().join(".pi-suite/workflows");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join(format!("{name}.json")), text).unwrap();
        self.stores = stores().with_files(&pi_suite::config::paths::Paths::under(home.path()), home.path());
        self.tell(Event::LookAtStores);
    }

    pub fn view(&self) -> View<'_> {
        View::of(&self.engine, self.now)
    }

    pub fn bridge(&mut self, message: Value) {
        self.tell(Event::Bridge(serde_json::from_value(message).unwrap()));
    }

    pub fn tell(&mut self, event: Event) {
        match &event {
            Event::Store(StoreJob::Save { changes, .. }) => self.saved.extend(changes.iter().cloned()),
            Event::Store(StoreJob::WriteFile { text, .. }) => self.written.push(text.clone()),
            _ => {}
        }
        for effect in self.engine.handle(event, self.now) {
            match effect {
                Effect::Work(ticket, errand) => {
                    self.work.push(errand.name);
                    if let Some(result) = self.result_of(errand.name) {
                        self.tell(Event::Finished(ticket, result));
                    }
                }
                Effect::Bridge(ToBridge::Deliver { ticket, text, .. }) => {
                    self.bridge(json!({"type": "prompt", "id": 1, "typed": text, "prompt": text, "tools": []}));
                    self.entry(json!({"type": "message", "message": {"role": "user", "content": text}}));
                    self.tell(Event::Bridge(FromBridge::Done { ticket, result: Done::Ok }));
                }
                Effect::Bridge(ToBridge::AwaitIdle { ticket, .. } | ToBridge::Navigate { ticket, .. }) => {
                    self.tell(Event::Bridge(FromBridge::Done { ticket, result: Done::Ok }));
                }
                Effect::Bridge(ToBridge::Append { name, data }) => {
                    self.entry(json!({"type": "custom", "customType": name, "data": data}));
                }
                other => self.effects.push(other),
            }
        }
    }

    /// Work that has no result here is never finished.
    fn result_of(&self, work: &str) -> Option<Finished> {
        Some(match work {
            "use stores" => {
                done(Reading { stores: Arc::new(self.stores.clone()), saved: Ok(None), troubles: Vec::new() })
            }
            "read settings" => done(Prefs::new()),
            "write settings" | "save report" | "follow report" | "notify" | "list agents" => done(()),
            "load reports" => {
                let latest = self.engine.features().reports.latest().map(Arc::as_ref).or(self.report.as_ref());
                let stored =
                    latest.map(|report| StoredReport { report: Report::clone(report), read: false, worktree: None });
                done(ProjectReports::new(stored.into_iter().collect(), Vec::new()))
            }
            "job of /agents" => done(self.agents_answer.clone()?),
            "compare" => checkpoint(Comparison { files: self.compared.clone(), ..Comparison::default() }),
            _ => return checkpoint_result(work),
        })
    }

    pub fn list_agents(&mut self, rows: Vec<AgentRow>) {
        self.tell(Event::News(News(Box::new(|features, _| features.agents.take_rows(rows)))));
    }

    pub fn entry(&mut self, mut entry: Value) {
        self.entries += 1;
        entry["id"] = json!(self.entries.to_string());
        entry["parentId"] = json!((self.entries - 1).to_string());
        entry["timestamp"] = json!(self.now);
        self.tell(Event::Entries(Entry::parse(entry.to_string().as_bytes(), true).unwrap().into_iter().collect()));
    }

    fn command(&self) -> Ticket {
        let spawned = |effect: &Effect| if let Effect::Spawn(ticket, _) = effect { Some(*ticket) } else { None };
        self.effects.iter().rev().find_map(spawned).unwrap()
    }

    pub fn end_command(&mut self, status: i32) {
        self.tell(Event::Exited(self.command(), Ending::Exit(status)));
    }

    /// Ends the turn that is running, after 41 seconds.
    pub fn answer(&mut self) {
        self.now += SignedDuration::from_secs(41);
        let usage = json!({"totalTokens": 48_000, "cost": {"total": 0.31}});
        self.entry(json!({"type": "message", "message": {"role": "assistant", "stopReason": "stop", "usage": usage}}));
        self.bridge(json!({"type": "settled", "aborted": false}));
    }

    /// Types `keys` into the column, and returns the notices that it gave. `\r`, `\t` and `\x1b` are those keys.
    pub fn press(&mut self, column: &mut Column, keys: &str) -> Vec<String> {
        let mut notices = Vec::new();
        for character in keys.chars() {
            let code = match character {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                '\x7f' => KeyCode::Backspace,
                '\x01'..='\x1a' => KeyCode::Char(char::from(character as u8 + 0x60)),
                other => KeyCode::Char(other),
            };
            let mut requests = column.sync(self.view());
            let held =
                if code.as_char().is_some_and(|c| c != character) { KeyModifiers::CONTROL } else { KeyModifiers::NONE };
            requests.extend(column.enter(self.view(), Typed::Key(Key(code, held))));
            notices.extend(self.grant(column, requests));
        }
        notices
    }

    /// Does what the panels ask for, and returns what the user would be told.
    pub fn grant(&mut self, column: &mut Column, requests: Vec<(Panel, Request)>) -> Vec<String> {
        let mut notices = Vec::new();
        for (panel, request) in requests {
            match request {
                Request::Tell(event) => self.tell(event),
                Request::Notice(_, text) | Request::Edit(text) => notices.push(text),
                Request::EditFile { path, line } => notices.push(format!("{}:{line}", path.display())),
                Request::Leave => column.leave(panel),
                Request::AttachAgent(name) => notices.push(format!("attached to {name}")),
                Request::WatchWorker(_) => notices.push("watching the worker".to_owned()),
                Request::PassToPi => notices.push("pi got the key".to_owned()),
            }
        }
        notices
    }

    /// The column at a wide and at a narrow size. It must also survive every tiny one.
    pub fn picture(&self, column: &mut Column) -> String {
        let mut draw = |width, height| {
            let mut buffer = Buffer::empty(Rect::new(0, 0, width, height));
            column.draw(self.view(), buffer.area, &mut buffer);
            text_of(&buffer)
        };
        for width in 0..8 {
            for height in 0..7 {
                draw(width, height);
            }
        }
        draw(72, 22) + &draw(36, 12)
    }
}

pub fn text_of(buffer: &Buffer) -> String {
    let row = |y| {
        let mut line = String::new();
        while line.width() < usize::from(buffer.area.width) {
            line += buffer[(line.width() as u16, y)].symbol();
        }
        line + "\n"
    };
    (0..buffer.area.height).map(row).collect()
}

#[test]
fn the_run_panel_from_empty_to_failed() {
    let (mut desk, mut column) = Desk::with_column();
    column.open(Panel::Run, desk.view());
    insta::assert_snapshot!("run_empty", desk.picture(&mut column));
    desk.tell(Event::Command("workflow".into()));
    desk.answer();

    desk.tell(Event::Output(desk.command(), b"running 2 tests\n\x1b[31mtest parse ... FAILED\x1b[0m\n".to_vec()));
    desk.now += SignedDuration::from_secs(3);
    insta::assert_snapshot!("run_live", desk.picture(&mut column));
    desk.end_command(101);
    column.blur();
    insta::assert_snapshot!("run_failed", desk.picture(&mut column));
}
