//! Lends the terminal to another program, such as `$EDITOR`. pi and the engine go on meanwhile.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::Command;

use pi_suite::config::file;
use pi_suite::config::settings::Reviewer;
use pi_suite::engine::Event;
use pi_suite::host::process::{self, Attach, Ending, Kept, Report, Reports};
use pi_suite::pi::protocol::Level;
use pi_suite::plan::Decision;
use tempfile::NamedTempFile;

use super::App;
use super::supervise::Life;

pub(super) struct Loan {
    _program: Kept,
    reports: Reports,
    file: NamedTempFile,
    purpose: Purpose,
}

enum Purpose {
    /// Editors end a file with a line break, which is not a part of the text unless the text had one.
    Edit { original: String },
    /// revdiff, which writes its notes to the file.
    Review,
}

impl Loan {
    /// Readable when the program has ended.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.reports.as_fd()
    }

    /// What the user has saved in an editor that is still open.
    pub fn unsaved(&self) -> Option<String> {
        let Purpose::Edit { original } = &self.purpose else { return None };
        file::read(self.file.path()).ok()?.filter(|text| text != original)
    }
}

impl App {
    /// The focused panel gets the text back.
    pub(super) fn edit_outside(&mut self, text: &str) {
        // The variables hold a command line, as they do for git.
        let mut editor = self.host.place().command("sh");
        editor.args(["-c", r#"eval "exec ${VISUAL:-${EDITOR:-vi}}" '"$1"'"#, "sh"]);
        self.lend(editor, "", text, Purpose::Edit { original: text.to_owned() });
    }

    /// Returns false if the user has not asked for revdiff.
    pub(super) fn review_outside(&mut self) -> bool {
        let chosen = (self.host.setup().settings.reviewer == Reviewer::Revdiff).then(|| "revdiff".into());
        let program = std::env::var_os("REVDIFF_BIN").filter(|path| !path.is_empty()).or(chosen);
        let path = self.host.engine().features().plan.state().plan.as_ref().and_then(|plan| plan.path.clone());
        let Some((program, path)) = program.zip(path) else { return false };
        let mut revdiff = self.host.place().command(program);
        revdiff.arg("--only").arg(path).env("REVDIFF_EXIT_CODE_ON_ANNOTATIONS", "true");
        self.lend(revdiff, "--output=", "", Purpose::Review)
    }

    /// The program's last argument is `option` and the path of a file that holds `text`.
    fn lend(&mut self, mut program: Command, option: &str, text: &str, purpose: Purpose) -> bool {
        self.give_terminal_back();
        let start = || -> io::Result<Loan> {
            let mut file = tempfile::Builder::new().prefix("pi-suite-").suffix(".md").tempfile()?;
            file.write_all(text.as_bytes())?;
            program.arg([option.as_ref(), file.path().as_os_str()].join(OsStr::new("")));
            let (_program, reports) = process::spawn(&program, Attach::Shared, process::Chores::default())?;
            Ok(Loan { _program, reports, file, purpose })
        };
        self.loan =
            start().map_err(|error| self.toasts.push(Level::Error, format!("It could not be started: {error}"))).ok();
        self.take_terminal();
        self.loan.is_some()
    }

    pub(super) fn end_loan(&mut self) {
        let Some(mut loan) = self.loan.take() else { return };
        let Some(Report::Ended(ending)) = loan.reports.next() else { return };
        self.take_terminal();
        let text = file::read(loan.file.path()).map(Option::unwrap_or_default);
        loan.file.disable_cleanup(text.is_err());
        let trouble = match (loan.purpose, &ending, text) {
            (_, _, Err(error)) => error.to_string(),
            (Purpose::Edit { original }, Ending::Exit(0), Ok(text)) => {
                let text = text.trim_start_matches('\u{feff}');
                return self.column.edited(
                    if original.ends_with('\n') { text } else { text.trim_end_matches(['\r', '\n']) }.to_owned(),
                );
            }
            (Purpose::Edit { .. }, ..) => {
                return self.toasts.push(Level::Warning, format!("The editor {ending}. The text is as it was."));
            }
            // revdiff also exits 0 on SIGTERM.
            (Purpose::Review, ..) if self.life != Life::Running => return,
            (Purpose::Review, Ending::Exit(0), _) => {
                return self.tell(Event::Plan(Decision::Approve { fresh: false, then_review: None }));
            }
            (Purpose::Review, Ending::Exit(10), Ok(notes)) if !notes.trim().is_empty() => {
                return self.tell(Event::Plan(Decision::SendNotes(Some(notes))));
            }
            (Purpose::Review, ..) => format!("revdiff {ending}, so the plan is neither approved nor rejected."),
        };
        self.toasts.push(Level::Error, trouble);
        self.tell(Event::Plan(Decision::Close));
    }
}
