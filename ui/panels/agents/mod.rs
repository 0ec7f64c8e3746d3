//! `/agents`: the project's agents and worktrees, and all that can be done with them.

mod form;
mod list;

use crossterm::event::KeyCode;
use pi_suite::engine::Event;
use pi_suite::features::agents::{AgentAnswer, AgentJob, AgentRow, AgentTask, AgentsAction};
use pi_suite::features::review::{Range, ReviewAction};
use pi_suite::pi::protocol::Level;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use self::form::{StartForm, StartRow, TaskKind};
use self::list::AgentList;
use super::{Controls, Panel, Request, View, review};
use crate::widgets::{self, Confirmation, FormAction, KeyTable, Motion, Page, Typed};

const NO_WORKTREE: &str = "It works in your checkout, and has no worktree.";

#[derive(Default)]
pub struct Agents {
    list: AgentList,
    screen: AgentsScreen,
    /// The form whose job is under way. The user gets it back if the job fails.
    sent_form: Option<StartForm>,
    /// The agent has been asked for the whole list.
    has_asked: bool,
}

#[derive(Default)]
enum AgentsScreen {
    #[default]
    List,
    Search,
    Form(StartForm),
    Busy,
    Failure(Page),
    /// A report.
    LongText {
        title: String,
        page: Page,
    },
    Question(Confirmation<AgentsPanelAction>),
}

#[derive(Clone)]
pub enum AgentsPanelAction {
    OnSelected(AgentRowAction),
    Add(TaskKind),
    Form(FormAction),
    Do(Box<AgentJob>),
    Search,
    Type(Typed),
    KeepSearch,
    ShowAll,
    Move(Motion),
    Back,
    Close,
}

#[derive(Clone, Copy)]
pub enum AgentRowAction {
    GoTo,
    Report,
    Diff,
    Merge,
    Remove,
    Stop,
}

fn tell(action: AgentsAction) -> Request {
    Request::Tell(Event::Agents(action))
}

impl Agents {
    fn begin(&mut self, job: AgentJob) -> Vec<Request> {
        if let AgentJob::Start { worktree, .. } = &job {
            self.list.awaited = Some(worktree.clone());
        }
        self.screen = AgentsScreen::Busy;
        vec![tell(AgentsAction::Do(job))]
    }

    fn back_to_list(&mut self) -> Vec<Request> {
        self.screen = AgentsScreen::List;
        self.sent_form = None;
        vec![tell(AgentsAction::Show)]
    }

    fn close_for(&mut self, request: Option<Request>) -> Vec<Request> {
        self.screen = AgentsScreen::List;
        [tell(AgentsAction::Hide), Request::Leave].into_iter().chain(request).collect()
    }

    fn take_answer(&mut self, answer: AgentAnswer) -> Vec<Request> {
        self.screen = match answer {
            AgentAnswer::Done(text) => {
                let mut requests = self.back_to_list();
                requests.push(Request::Notice(Level::Info, text));
                return requests;
            }
            AgentAnswer::Opened(name) => return self.close_for(Some(Request::AttachAgent(name))),
            AgentAnswer::Failed(problem) => AgentsScreen::Failure(Page::plain(&problem.to_string())),
            AgentAnswer::Text { title, text } => AgentsScreen::LongText { title, page: Page::plain(&text) },
            AgentAnswer::Ask { title, text, choices } => {
                // A narrow frame would cut a title short, so the question leads the text.
                let mut question = Confirmation::new(Page::plain(&format!("{title}\n\n{text}")));
                for choice in choices {
                    if let Ok(letter) = choice.key.parse() {
                        question = question.answer(letter, AgentsPanelAction::Do(Box::new(choice.job)), choice.label);
                    }
                }
                AgentsScreen::Question(question)
            }
        };
        Vec::new()
    }

    fn page(&mut self) -> Option<&mut Page> {
        match &mut self.screen {
            AgentsScreen::Failure(page) | AgentsScreen::LongText { page, .. } => Some(page),
            AgentsScreen::Question(question) => Some(&mut question.text),
            _ => None,
        }
    }

    fn act_on_form(&mut self, action: FormAction) -> Vec<Request> {
        let AgentsScreen::Form(mut start) = std::mem::take(&mut self.screen) else { return Vec::new() };
        match action {
            FormAction::Cancel => {
                self.list.rows.query.replace("");
                return self.back_to_list();
            }
            FormAction::Edit(edit) => start.form.edit(edit),
            FormAction::Submit => {
                let submitted = start.submit();
                start.form.set_problem(submitted.as_ref().err());
                if let Ok(Some(job)) = submitted {
                    self.sent_form = Some(start);
                    return self.begin(job);
                }
            }
        }
        self.screen = AgentsScreen::Form(start);
        Vec::new()
    }

    fn carry_out(&mut self, view: View, action: AgentsPanelAction) -> Vec<Request> {
        use AgentsPanelAction::*;
        match action {
            OnSelected(action) if let Some(row) = self.list.rows.selected() => {
                return self.act_on_row(row.clone(), action);
            }
            OnSelected(_) => {}
            Add(kind) => self.screen = AgentsScreen::Form(StartForm::new(kind, view)),
            Form(action) => return self.act_on_form(action),
            Do(job) => return self.begin(*job),
            Search => self.screen = AgentsScreen::Search,
            Type(typed) => self.list.rows.query.enter(typed),
            KeepSearch => self.screen = AgentsScreen::List,
            ShowAll => {
                self.list.rows.query.replace("");
                return self.back_to_list();
            }
            Move(motion) if let Some(page) = self.page() => page.scroll(motion),
            Move(motion) => self.list.rows.go(motion),
            Back if self.page().is_some()
                && let Some(start) = self.sent_form.take() =>
            {
                self.screen = AgentsScreen::Form(start);
            }
            Back => return self.back_to_list(),
            Close => return self.close_for(None),
        }
        Vec::new()
    }

    fn act_on_row(&mut self, row: AgentRow, action: AgentRowAction) -> Vec<Request> {
        use AgentRowAction::*;
        let is_this_agent = row.is_this_agent();
        match (action, row.agent, row.worktree) {
            (GoTo, ..) if is_this_agent => self.close_for(None),
            (GoTo, Some(agent), _) => self.close_for(Some(Request::AttachAgent(agent.name))),
            (GoTo, None, Some(worktree)) => self.begin(AgentJob::Start { worktree, task: AgentTask::Reopen }),
            (Report, agent, _) => self.begin(AgentJob::Report {
                folder: row.folder,
                conversation: agent.and_then(|agent| agent.conversation),
            }),
            (Diff, _, Some(worktree)) => vec![review::tell(ReviewAction::Open(Range::Worktree(worktree)))],
            (Diff, ..) if is_this_agent => self.close_for(Some(review::tell(ReviewAction::Open(Range::Conversation)))),
            (Diff, ..) => Request::warning("It shares your checkout. For its own changes, go to it and use /changes."),
            (Merge, _, Some(worktree)) => self.begin(AgentJob::ProposeMerge(worktree)),
            (Remove, _, Some(worktree)) => self.begin(AgentJob::ProposeRemoval(worktree)),
            (Merge | Remove, ..) => Request::warning(NO_WORKTREE),
            (Stop, ..) if is_this_agent => Request::warning("This is the agent that you are in. Quit pi to end it."),
            (Stop, None, _) => Request::warning("No agent is running there."),
            (Stop, Some(agent), _) => {
                let text = if agent.is_live() {
                    "Its run is paused, and its conversation and its files are kept."
                } else {
                    "It has exited, so this only takes it off the list."
                };
                let title = format!("Stop {}?", agent.name);
                self.take_answer(AgentAnswer::ask(title, text.to_owned(), "stop", AgentJob::Stop(Box::new(agent))))
            }
            (GoTo, None, None) => Vec::new(),
        }
    }
}

impl Controls for Agents {
    type Action = AgentsPanelAction;

    fn keys(&self, _view: View) -> KeyTable<AgentsPanelAction> {
        use AgentsPanelAction::*;
        let keys = KeyTable::new();
        match &self.screen {
            AgentsScreen::List => keys
                .on(KeyCode::Enter, OnSelected(AgentRowAction::GoTo), "go to it")
                .on('a', Add(TaskKind::Prompt), "add a prompt")
                .on('m', OnSelected(AgentRowAction::Merge), "merge")
                .on('d', OnSelected(AgentRowAction::Diff), "diff")
                .on('o', OnSelected(AgentRowAction::Report), "report")
                .on('w', Add(TaskKind::Workflow), "add a workflow")
                .on('p', Add(TaskKind::Plan), "add a plan")
                .on('h', OnSelected(AgentRowAction::Stop), "stop")
                .on('x', OnSelected(AgentRowAction::Remove), "remove the worktree")
                .on('/', Search, "search")
                .on('q', Close, "close")
                .unlisted(KeyCode::Esc, if self.list.rows.query.text().is_empty() { Close } else { ShowAll })
                .moves(Move, "move"),
            AgentsScreen::Search => {
                keys.on(KeyCode::Enter, KeepSearch, "keep").cancel(ShowAll, "show all").filters(Type, Move)
            }
            AgentsScreen::Form(start) => start.form.keys("start").map(Form),
            AgentsScreen::Busy => keys.back(Back, "back, while it goes on"),
            AgentsScreen::Failure(_) | AgentsScreen::LongText { .. } => {
                keys.close(Back, "back").also('n').moves(Move, "scroll")
            }
            AgentsScreen::Question(question) => question.keys(Back, "cancel").moves(Move, "scroll"),
        }
    }

    fn act(&mut self, view: View, action: AgentsPanelAction) -> Vec<Request> {
        if matches!(self.screen, AgentsScreen::List) {
            self.list.has_moved = true;
            self.list.awaited = None;
        }
        let requests = self.carry_out(view, action);
        self.list.update(view.features.agents.rows().unwrap_or_default());
        requests
    }
}

impl Panel for Agents {
    fn title(&self, _view: View) -> String {
        let query = self.list.rows.query.text();
        match &self.screen {
            AgentsScreen::Form(start) => start.title().to_owned(),
            AgentsScreen::Failure(_) => "Not done".to_owned(),
            AgentsScreen::LongText { title, .. } => title.clone(),
            AgentsScreen::Question(_) => "Agents".to_owned(),
            _ if query.is_empty() => "Agents".to_owned(),
            _ => format!("Agents: {query}"),
        }
    }

    fn draw(&mut self, view: View, focused: bool, area: Rect, buffer: &mut Buffer) -> Option<Position> {
        let mut say = |text: &str| widgets::draw_advice(text, area, buffer);
        match &mut self.screen {
            AgentsScreen::Form(start) => return start.draw(area, buffer),
            AgentsScreen::Failure(page) | AgentsScreen::LongText { page, .. } => page.draw(area, buffer),
            AgentsScreen::Question(question) => question.text.draw(area, buffer),
            AgentsScreen::Busy => say("Working on it…"),
            AgentsScreen::Search => {
                let (cursor, list) = self.list.rows.draw_query("/", area, buffer);
                self.list.draw(focused, list, buffer);
                return cursor;
            }
            AgentsScreen::List if !self.list.rows.found().is_empty() => self.list.draw(focused, area, buffer),
            AgentsScreen::List if !self.list.rows.query.text().is_empty() => say("Nothing matches. Esc shows all."),
            AgentsScreen::List if view.features.agents.rows().is_none() => say("Looking…"),
            AgentsScreen::List => {
                say("Start an agent in a worktree of its own: a for a prompt, w for a workflow, p for a plan.");
            }
        }
        None
    }

    fn takes_whole_window(&self) -> bool {
        matches!(self.screen, AgentsScreen::LongText { .. })
    }

    fn click(&mut self, _view: View, at: Position) {
        if matches!(self.screen, AgentsScreen::List) {
            self.list.click(at.y);
        }
    }

    fn reveal(&mut self, _view: View) {
        self.has_asked = false;
    }

    fn sync(&mut self, view: View) -> Vec<Request> {
        self.list.update(view.features.agents.rows().unwrap_or_default());
        match (&self.screen, view.features.agents.answer()) {
            (AgentsScreen::Busy, Some(answer)) => self.take_answer(answer.clone()),
            (AgentsScreen::List, _) if !self.has_asked => {
                self.has_asked = true;
                vec![tell(AgentsAction::Show)]
            }
            _ => Vec::new(),
        }
    }

    fn unsaved(&self) -> Option<String> {
        let AgentsScreen::Form(start) = &self.screen else { return None };
        Some(start.form.text(StartRow::Task)).filter(|text| !text.is_empty())
    }
}

#[cfg(test)]
pub mod tests {
    use pi_suite::engine::Panel;
    use pi_suite::features::agents::AgentRow;
    use pi_suite::worktree::Summary;

    use crate::panels::tests::Desk;

    pub fn worktree(name: &str, unmerged_commits: usize, folder_exists: bool) -> AgentRow {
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
        desk.list_agents(vec![worktree("parser", 3, true), worktree("docs", 0, false)]);
        column.open(Panel::Agents, desk.view());
        for (name, keys) in [("list", "j"), ("form", "p")] {
            column.sync(desk.view());
            desk.press(&mut column, keys);
            insta::assert_snapshot!(name, desk.picture(&mut column));
        }
    }

    #[test]
    fn the_form_says_what_is_wrong_with_its_options() {
        for (task, error) in
            [("PLAN.md --comit", "unexpected argument '--comit'"), ("'PLAN.md", "A quote is not closed.")]
        {
            let (mut desk, mut column) = Desk::with_column();
            column.open(Panel::Agents, desk.view());
            desk.press(&mut column, &format!("pdocs\t{task}\r"));
            let picture = desk.picture(&mut column);
            assert!(picture.contains(error) && !picture.contains("Usage"), "{picture}");
            assert!(!desk.work.contains(&"job of /agents"));
        }
    }
}
