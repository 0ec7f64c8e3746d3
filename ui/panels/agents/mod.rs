//! `/agents`: the project's agents and worktrees, and all that can be done with them.

mod form;
mod list;

use crossterm::event::{KeyCode, KeyModifiers};
use pi_suite::engine::Event;
use pi_suite::features::agents::{AgentAnswer, AgentChoice, AgentJob, AgentRow, AgentTask, AgentsAction};
use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use self::form::{Form, TaskKind};
use self::list::List;
use super::{Hint, Panel, Request, View};
use crate::keymap::Key;
use crate::theme;
use crate::widgets::{self, Field, Page};

const NO_WORKTREE: &str = "It works in your checkout, and has no worktree.";

#[derive(Default)]
pub struct Agents {
    list: List,
    query: String,
    screen: AgentsScreen,
    /// The form whose job is under way. The user gets it back if the job fails.
    sent_form: Option<Box<Form>>,
    /// The agent has been asked for the whole list.
    has_asked: bool,
    /// The page is a report or a diff.
    shows_long_text: bool,
}

#[derive(Default)]
enum AgentsScreen {
    #[default]
    List,
    Search(Box<Field>),
    Form(Box<Form>),
    Busy,
    /// With choices, this is a question.
    Page {
        title: String,
        page: Page,
        choices: Vec<AgentChoice>,
    },
}

impl Agents {
    fn begin(&mut self, job: AgentJob) -> Vec<Request> {
        if let AgentJob::Start { worktree, .. } = &job {
            self.list.awaited = Some(worktree.clone());
        }
        self.screen = AgentsScreen::Busy;
        vec![Request::Tell(Event::Agents(AgentsAction::Do(job)))]
    }

    fn back_to_list(&mut self) -> Vec<Request> {
        self.screen = AgentsScreen::List;
        self.sent_form = None;
        vec![Request::Tell(Event::Agents(AgentsAction::Show))]
    }

    fn close_for(&mut self, request: Option<Request>) -> Vec<Request> {
        self.screen = AgentsScreen::List;
        [Request::Tell(Event::Agents(AgentsAction::Hide)), Request::Leave].into_iter().chain(request).collect()
    }

    fn take_answer(&mut self, answer: AgentAnswer) -> Vec<Request> {
        self.shows_long_text = matches!(answer, AgentAnswer::Text { .. } | AgentAnswer::Patch { .. });
        self.screen = match answer {
            AgentAnswer::Done(text) => {
                let mut requests = self.back_to_list();
                requests.push(Request::Notice(Level::Info, text));
                return requests;
            }
            AgentAnswer::Opened(name) => return self.close_for(Some(Request::AttachAgent(name))),
            AgentAnswer::Failed(problem) => {
                let text = problem.to_string();
                AgentsScreen::Page { title: "Not done".to_owned(), page: Page::plain(&text), choices: Vec::new() }
            }
            AgentAnswer::Text { title, text } => {
                AgentsScreen::Page { title, page: Page::plain(&text), choices: Vec::new() }
            }
            AgentAnswer::Patch { title, text } => {
                AgentsScreen::Page { title, page: Page::patch(&text), choices: Vec::new() }
            }
            // A narrow frame cuts its title short, so the question also leads the text.
            AgentAnswer::Ask { title, text, choices } => AgentsScreen::Page {
                title: "Agents".to_owned(),
                page: Page::plain(&format!("{title}\n\n{text}")),
                choices,
            },
        };
        Vec::new()
    }

    fn list_key(&mut self, view: View, key: Key) -> Vec<Request> {
        self.list.key(key);
        if key.1.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
            return Vec::new();
        }
        match key.0 {
            KeyCode::Esc if !self.query.is_empty() => self.query.clear(),
            KeyCode::Esc | KeyCode::Char('q') => return self.close_for(None),
            KeyCode::Char('/') => self.screen = AgentsScreen::Search(Box::new(Field::line(&self.query))),
            KeyCode::Char('a') => self.screen = AgentsScreen::Form(Box::new(Form::new(TaskKind::Prompt, view))),
            KeyCode::Char('w') => self.screen = AgentsScreen::Form(Box::new(Form::new(TaskKind::Workflow, view))),
            KeyCode::Char('p') => self.screen = AgentsScreen::Form(Box::new(Form::new(TaskKind::Plan, view))),
            code => return self.list.selected().cloned().map(|row| self.row_key(row, code)).unwrap_or_default(),
        }
        Vec::new()
    }

    fn row_key(&mut self, row: AgentRow, code: KeyCode) -> Vec<Request> {
        let is_this_agent = row.is_this_agent();
        match (code, row.agent, row.worktree) {
            (KeyCode::Enter, ..) if is_this_agent => self.close_for(None),
            (KeyCode::Enter, Some(agent), _) => self.close_for(Some(Request::AttachAgent(agent.name))),
            (KeyCode::Enter, None, Some(worktree)) => self.begin(AgentJob::Start { worktree, task: AgentTask::Reopen }),
            (KeyCode::Char('r'), agent, _) => self.begin(AgentJob::Report {
                folder: row.folder,
                conversation: agent.and_then(|agent| agent.conversation),
            }),
            (KeyCode::Char('d'), _, Some(worktree)) => self.begin(AgentJob::Changes(worktree)),
            (KeyCode::Char('d'), ..) if is_this_agent => self.close_for(Some(Request::command("changes"))),
            (KeyCode::Char('d'), ..) => {
                Request::warning("It shares your checkout. For its own changes, go to it and use /changes.")
            }
            (KeyCode::Char('m'), _, Some(worktree)) => self.begin(AgentJob::ProposeMerge(worktree)),
            (KeyCode::Char('x'), _, Some(worktree)) => self.begin(AgentJob::ProposeRemoval(worktree)),
            (KeyCode::Char('m' | 'x'), ..) => Request::warning(NO_WORKTREE),
            (KeyCode::Char('s'), ..) if is_this_agent => {
                Request::warning("This is the agent that you are in. Quit pi to end it.")
            }
            (KeyCode::Char('s'), None, _) => Request::warning("No agent is running there."),
            (KeyCode::Char('s'), Some(agent), _) => {
                let text = if agent.is_live() {
                    "Its run is paused, and its conversation and its files are kept."
                } else {
                    "It has exited, so this only takes it off the list."
                };
                let title = format!("Stop {}?", agent.name);
                self.take_answer(AgentAnswer::ask(title, text.to_owned(), "stop", AgentJob::Stop(Box::new(agent))))
            }
            _ => Vec::new(),
        }
    }

    fn update_list(&mut self, view: View) {
        self.list.update(view.features.agents.rows().unwrap_or_default(), &self.query);
    }
}

impl Panel for Agents {
    fn title(&self, _view: View) -> String {
        match &self.screen {
            AgentsScreen::Form(form) => form.title().to_owned(),
            AgentsScreen::Page { title, .. } => title.clone(),
            _ if self.query.is_empty() => "Agents".to_owned(),
            _ => format!("Agents: {}", self.query),
        }
    }

    fn hints(&self, _view: View) -> Vec<Hint> {
        match &self.screen {
            AgentsScreen::List => vec![
                ("Enter", "go to it"),
                ("a", "add a prompt"),
                ("m", "merge"),
                ("d", "diff"),
                ("r", "report"),
                ("w", "add a workflow"),
                ("p", "add a plan"),
                ("s", "stop"),
                ("x", "remove the worktree"),
                ("/", "search"),
                ("q", "close"),
                ("j k", "move"),
            ],
            AgentsScreen::Search(_) => vec![("Enter", "keep"), ("Esc", "show all")],
            AgentsScreen::Form(_) => vec![("Enter", "next, or start"), ("Tab", "other field"), ("Esc", "cancel")],
            AgentsScreen::Busy => vec![("Esc", "back, while it goes on")],
            AgentsScreen::Page { choices, .. } if choices.is_empty() => vec![("q", "back"), ("j k", "scroll")],
            AgentsScreen::Page { choices, .. } => choices
                .iter()
                .map(|choice| (choice.key, choice.label))
                .chain([("n", "cancel"), ("j k", "scroll")])
                .collect(),
        }
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let mut say = |text: &str| widgets::draw_lines(widgets::wrap(text, area.width, "", theme::DIM), area, buffer);
        match &mut self.screen {
            AgentsScreen::Form(form) => return form.draw(area, buffer),
            AgentsScreen::Page { page, .. } => page.draw(area, buffer),
            AgentsScreen::Busy => say("Working on it…"),
            AgentsScreen::Search(field) => {
                self.list.draw(focused, Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area }, buffer);
                return field.draw_prompted("/", Rect { height: 1, ..area }, buffer);
            }
            AgentsScreen::List if !self.list.is_empty() => self.list.draw(focused, area, buffer),
            AgentsScreen::List if !self.query.is_empty() => say("Nothing matches. Esc shows all."),
            AgentsScreen::List if view.features.agents.rows().is_none() => say("Looking…"),
            AgentsScreen::List => {
                say("Start an agent in a worktree of its own: a for a prompt, w for a workflow, p for a plan.");
            }
        }
        None
    }

    fn key(&mut self, view: View, key: Key) -> Vec<Request> {
        let goes_back = matches!(key.0, KeyCode::Esc | KeyCode::Char('q'));
        let mut requests = Vec::new();
        match &mut self.screen {
            AgentsScreen::List => requests = self.list_key(view, key),
            AgentsScreen::Search(_) if key.0 == KeyCode::Enter => self.screen = AgentsScreen::List,
            AgentsScreen::Search(_) | AgentsScreen::Form(_) if key.0 == KeyCode::Esc => {
                self.query.clear();
                requests = self.back_to_list();
            }
            AgentsScreen::Search(field) => {
                field.key(key);
                self.query = field.text();
            }
            AgentsScreen::Form(form) => match form.key(key) {
                Ok(Some(job)) => {
                    if let AgentsScreen::Form(form) = std::mem::take(&mut self.screen) {
                        self.sent_form = Some(form);
                    }
                    requests = self.begin(job);
                }
                Ok(None) => {}
                Err(error) => requests = Request::warning(&error.to_string()),
            },
            AgentsScreen::Busy if goes_back => requests = self.back_to_list(),
            AgentsScreen::Busy => {}
            AgentsScreen::Page { .. } if goes_back || key == Key::plain('n') => match self.sent_form.take() {
                Some(form) => self.screen = AgentsScreen::Form(form),
                None => requests = self.back_to_list(),
            },
            AgentsScreen::Page { page, choices, .. } => {
                match choices.iter().find(|choice| choice.key.chars().any(|letter| key == Key::plain(letter))) {
                    Some(choice) => {
                        let job = choice.job.clone();
                        requests = self.begin(job);
                    }
                    None => page.key(key),
                }
            }
        }
        self.update_list(view);
        requests
    }

    fn takes_whole_window(&self) -> bool {
        self.shows_long_text && matches!(self.screen, AgentsScreen::Page { .. })
    }

    fn is_typing(&self) -> bool {
        matches!(self.screen, AgentsScreen::Form(_) | AgentsScreen::Search(_))
    }

    fn is_asking(&self, _view: View) -> bool {
        matches!(&self.screen, AgentsScreen::Page { choices, .. } if !choices.is_empty())
    }

    fn paste(&mut self, text: &str) {
        match &mut self.screen {
            AgentsScreen::Form(form) => form.field().paste(text),
            AgentsScreen::Search(field) => field.paste(text),
            _ => {}
        }
    }

    fn click(&mut self, _view: View, at: Position) {
        if matches!(self.screen, AgentsScreen::List) {
            self.list.click(at.y);
        }
    }

    fn reveal(&mut self) {
        self.has_asked = false;
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        self.update_list(view);
        match (&self.screen, view.features.agents.answer()) {
            (AgentsScreen::Busy, Some(answer)) => self.take_answer(answer.clone()),
            (AgentsScreen::List, _) if !self.has_asked => {
                self.has_asked = true;
                vec![Request::Tell(Event::Agents(AgentsAction::Show))]
            }
            _ => Vec::new(),
        }
    }

    fn unsaved(&self) -> Option<String> {
        let AgentsScreen::Form(form) = &self.screen else { return None };
        Some(form.task_text()).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use pi_suite::engine::Panel;
    use pi_suite::features::agents::AgentRow;
    use pi_suite::worktree::Summary;

    use crate::panels::tests::Desk;

    fn worktree(name: &str, unmerged_commits: usize, folder_exists: bool) -> AgentRow {
        let base = "main".to_owned();
        let summary = Summary {
            name: name.to_owned(),
            base,
            folder_exists,
            branch_exists: true,
            unmerged_commits,
            ..Summary::default()
        };
        AgentRow {
            folder: format!("/worktrees/{name}").into(),
            agent: None,
            worktree: Some(name.to_owned()),
            summary: Some(summary),
        }
    }

    #[test]
    fn the_list_and_the_form() {
        let (mut desk, mut column) = Desk::with_column();
        desk.board.rows = Some(vec![worktree("parser", 3, true), worktree("docs", 0, false)]);
        column.open(Panel::Agents, desk.view());
        for (name, keys) in [("list", "j"), ("form", "p")] {
            column.sync(desk.view());
            desk.press(&mut column, keys);
            insta::assert_snapshot!(name, desk.picture(&mut column));
        }
    }
}
