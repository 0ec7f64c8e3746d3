//! Lends the terminal to another program, such as `$EDITOR`. pi and the engine go on meanwhile.

use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};

use pi_suite::config::file;
use pi_suite::host::process::{self, Attach, Ending, Kept, Report, Reports};
use pi_suite::pi::protocol::Level;
use tempfile::NamedTempFile;

use super::App;

pub(super) struct Loan {
    _program: Kept,
    reports: Reports,
    file: NamedTempFile,
    /// Editors end a file with a line break, which is not a part of the text unless the text had one.
    ends_in_newline: bool,
}

impl Loan {
    /// Readable when the program has ended.
    pub fn fd(&self) -> BorrowedFd<'_> {
        self.reports.as_fd()
    }
}

impl App {
    /// The focused panel gets the text back.
    pub(super) fn edit_outside(&mut self, text: &str) {
        self.give_terminal_back();
        match self.start_editor(text) {
            Ok(loan) => self.loan = Some(loan),
            Err(error) => {
                self.take_terminal();
                self.toasts.push(Level::Error, format!("The editor could not be started: {error}"));
            }
        }
    }

    fn start_editor(&self, text: &str) -> io::Result<Loan> {
        let mut file = tempfile::Builder::new().prefix("pi-suite-").suffix(".md").tempfile()?;
        file.write_all(text.as_bytes())?;
        // The variables hold a command line, as they do for git.
        let mut editor = self.host.place().command("sh");
        editor.args(["-c", r#"eval "exec ${VISUAL:-${EDITOR:-vi}}" '"$1"'"#, "sh"]).arg(file.path());
        let (_program, reports) = process::spawn(&editor, Attach::Shared, None)?;
        Ok(Loan { _program, reports, file, ends_in_newline: text.ends_with('\n') })
    }

    pub(super) fn end_loan(&mut self) {
        let Some(mut loan) = self.loan.take() else { return };
        let report = loan.reports.next();
        self.take_terminal();
        let kept = "The text is as it was.";
        match (report, file::read(loan.file.path())) {
            (Some(Report::Ended(Ending::Exit(0))), Ok(Some(text))) => {
                let text = text.trim_start_matches('\u{feff}');
                self.column
                    .edited(if loan.ends_in_newline { text } else { text.trim_end_matches(['\r', '\n']) }.to_owned());
            }
            (_, Err(error)) => {
                loan.file.disable_cleanup(true);
                self.toasts.push(Level::Error, format!("{error}. {kept}"));
            }
            (Some(Report::Ended(ending)), _) => {
                self.toasts.push(Level::Warning, format!("The editor {ending}. {kept}"))
            }
            _ => {}
        }
    }
}
