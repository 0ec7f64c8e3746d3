//! Has the client run another program in the terminal, such as `$EDITOR`. pi and the engine go on meanwhile.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use nix::libc::SIGHUP;
use pi_suite::agent::{Agent, PiState};
use pi_suite::config::file;
use pi_suite::config::settings::Reviewer;
use pi_suite::detach::messages::{TerminalProgram, ToClient};
use pi_suite::engine::Event;
use pi_suite::features::plan::Decision;
use pi_suite::features::review::ReviewAction;
use pi_suite::os::process::Ending;
use pi_suite::pi::protocol::Level;
use tempfile::NamedTempFile;

use super::App;
use crate::tty::Terminal;

/// revdiff exits with this status when the user has written notes.
const REVDIFF_HAS_NOTES: i32 = 10;

/// Opens the file `$1` at the line `$2`. Most editors take `+line`, and those named here do not.
const EDIT_AT_LINE: &str = r#"editor=${VISUAL:-${EDITOR:-vi}}
program=${editor%% *}
case ${program##*/} in
code | code-insiders | codium | cursor) set -- --goto "$1:$2" ;;
hx | helix | subl | zed) set -- "$1:$2" ;;
*) set -- "+$2" "$1" ;;
esac
eval "exec $editor" '"$@"'"#;

pub(super) struct ExternalProgram {
    purpose: ExternalTask,
}

enum ExternalTask {
    /// `$EDITOR`, which finds `original` in the file.
    Edit { original: String, file: NamedTempFile },
    /// `$EDITOR`, on a file of the project.
    EditInPlace,
    /// revdiff, which writes its notes to the file.
    Review { file: NamedTempFile },
}

fn temporary_file(text: &str) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("pi-suite-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}

impl ExternalProgram {
    /// The command's last argument names the purpose's temporary file, if that has one.
    fn start(mut command: Command, purpose: ExternalTask, terminal: Option<&Terminal>) -> io::Result<Self> {
        match &purpose {
            ExternalTask::Edit { file, .. } => drop(command.arg(file.path())),
            ExternalTask::Review { file } => {
                let mut option = OsString::from("--output=");
                option.push(file.path());
                command.arg(option);
            }
            ExternalTask::EditInPlace => {}
        }
        terminal.ok_or(io::ErrorKind::NotConnected)?.client.send(&ToClient::Run(TerminalProgram::of(&command)))?;
        Ok(Self { purpose })
    }

    /// What the user has saved in an editor that is still open.
    pub fn unsaved(&self) -> Option<String> {
        let ExternalTask::Edit { original, file } = &self.purpose else { return None };
        file::read(file.path()).ok()?.filter(|text| text != original)
    }
}

impl App {
    /// The focused panel gets the text back.
    pub(super) fn edit_outside(&mut self, agent: &mut Agent, text: &str) {
        // The variables hold a command line, as they do for git.
        let mut editor = agent.environment().command("sh");
        editor.args(["-c", r#"eval "exec ${VISUAL:-${EDITOR:-vi}}" '"$1"'"#, "sh"]);
        let purpose = temporary_file(text).map(|file| ExternalTask::Edit { original: text.to_owned(), file });
        self.hand_terminal_to(agent, editor, purpose);
    }

    /// `path` is absolute, so no editor takes it for an option.
    pub(super) fn edit_file(&mut self, agent: &mut Agent, path: &Path, line: usize) {
        let mut editor = agent.environment().command("sh");
        editor.args(["-c", EDIT_AT_LINE, "sh"]).arg(path).arg(line.to_string());
        self.hand_terminal_to(agent, editor, Ok(ExternalTask::EditInPlace));
    }

    /// Returns false if the user has not asked for revdiff.
    pub(super) fn review_outside(&mut self, agent: &mut Agent) -> bool {
        let chosen = (agent.settings().reviewer == Reviewer::Revdiff).then(|| "revdiff".into());
        let program = std::env::var_os("REVDIFF_BIN").filter(|path| !path.is_empty()).or(chosen);
        let path = agent.engine().features().plan.state().plan.as_ref().and_then(|plan| plan.path.clone());
        let Some((program, path)) = program.zip(path) else { return false };
        let mut revdiff = agent.environment().command(program);
        revdiff.arg("--only").arg(path).env("REVDIFF_EXIT_CODE_ON_ANNOTATIONS", "true");
        self.hand_terminal_to(agent, revdiff, temporary_file("").map(|file| ExternalTask::Review { file }))
    }

    /// Returns whether the program was started.
    fn hand_terminal_to(&mut self, agent: &mut Agent, command: Command, purpose: io::Result<ExternalTask>) -> bool {
        self.give_terminal_back();
        match purpose.and_then(|purpose| ExternalProgram::start(command, purpose, self.terminal.as_ref())) {
            Ok(program) => self.external = Some(program),
            Err(error) => self.toasts.push(Level::Error, format!("It could not be started: {error}")),
        }
        self.take_terminal(agent);
        self.external.is_some()
    }

    /// The program has lost its terminal. What the user had saved in an editor counts, and nothing is decided.
    pub(super) fn abandon_external_program(&mut self, agent: &mut Agent) {
        let has_saved = self.external.as_ref().and_then(ExternalProgram::unsaved).is_some();
        self.on_external_program_ended(agent, if has_saved { Ending::Exit(0) } else { Ending::Signal(SIGHUP) });
    }

    pub(super) fn on_external_program_ended(&mut self, agent: &mut Agent, ending: Ending) {
        let Some(program) = self.external.take() else { return };
        self.take_terminal(agent);
        match program.purpose {
            ExternalTask::Edit { original, file } => {
                if let Some(text) = self.read_back(agent, file) {
                    self.on_editor_ended(&ending, &original, &text);
                }
            }
            ExternalTask::Review { file } => {
                if let Some(notes) = self.read_back(agent, file) {
                    self.on_revdiff_ended(agent, &ending, notes);
                }
            }
            ExternalTask::EditInPlace => {
                if ending != Ending::Exit(0) {
                    self.toasts.push(Level::Warning, format!("The editor {ending}."));
                }
                self.tell(agent, Event::Review(ReviewAction::Refresh));
            }
        }
    }

    fn read_back(&mut self, agent: &mut Agent, mut file: NamedTempFile) -> Option<String> {
        match file::read(file.path()) {
            Ok(text) => Some(text.unwrap_or_default()),
            Err(error) => {
                // The message names the file, and the user may still get their text out of it.
                file.disable_cleanup(true);
                self.toasts.push(Level::Error, error.to_string());
                self.tell(agent, Event::Plan(Decision::Close));
                None
            }
        }
    }

    fn on_editor_ended(&mut self, ending: &Ending, original: &str, edited: &str) {
        if *ending != Ending::Exit(0) {
            self.toasts.push(Level::Warning, format!("The editor {ending}. The text is as it was."));
            return;
        }
        let mut text = edited.trim_start_matches('\u{feff}');
        // Editors end a file with a line break, which is not a part of the text unless the text had one.
        if !original.ends_with('\n') {
            text = text.trim_end_matches(['\r', '\n']);
        }
        self.column.edited(text.to_owned());
    }

    fn on_revdiff_ended(&mut self, agent: &mut Agent, ending: &Ending, notes: String) {
        // revdiff also exits with 0 on SIGTERM, which is no approval.
        if *agent.state() != PiState::Running {
            return;
        }
        let decision = match ending {
            Ending::Exit(0) => Decision::Approve { fresh: false, then_review: None },
            Ending::Exit(REVDIFF_HAS_NOTES) if !notes.trim().is_empty() => Decision::SendNotes(Some(notes)),
            _ => {
                let message = format!("revdiff {ending}, so the plan is neither approved nor rejected.");
                self.toasts.push(Level::Error, message);
                Decision::Close
            }
        };
        self.tell(agent, Event::Plan(decision));
    }
}
