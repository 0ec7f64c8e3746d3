//! `pi-suite run`: one run with no terminal. Progress goes to stderr and the last answer to stdout.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use nix::libc::{SIGHUP, SIGINT, SIGTERM};
use pi_suite::config::paths::Paths;
use pi_suite::engine::{Engine, Event, Show, wal};
use pi_suite::feature::StepUpdate;
use pi_suite::host::process::Report;
use pi_suite::host::rpc::Rpc;
use pi_suite::host::{Host, News, Place, Setup};
use pi_suite::pi::args::Args;
use pi_suite::text;
use pi_suite::wal::files;
use pi_suite::workflow::{IfPaused, Number, Outcome, Program, Run, RunState, StatusKind, Workflow, defaults};
use serde_json::{Value, json};

use crate::cli::Failure;
use crate::launch;

const BAD_USAGE: u8 = 2;
/// A longer line of a command's output is passed on in pieces.
const MAX_LINE: usize = 64 << 10;

#[derive(clap::Args)]
pub struct Options {
    /// A workflow's number or name, or a .wal file
    #[arg(required_unless_present = "resume")]
    workflow: Option<String>,
    /// How often the loop runs, 1 to 5
    #[arg(long, conflicts_with = "resume", value_parser = parse_rounds)]
    rounds: Option<u8>,
    /// Show the steps, and do nothing
    #[arg(long, conflicts_with = "resume")]
    dry_run: bool,
    /// Go on with the paused or failed run of this folder's last conversation
    #[arg(long)]
    resume: bool,
    /// Write one JSON event a line to stdout
    #[arg(long)]
    json: bool,
    /// Agree to running the WAL file, and to installing a private pi
    #[arg(long)]
    yes: bool,
    /// Options for pi, such as --model or --approve
    #[arg(last = true)]
    pi_args: Vec<OsString>,
}

fn parse_rounds(text: &str) -> Result<u8, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Workflow::check_rounds(text.parse::<Number>()?)?)
}

fn refuse(why: &str) -> Result<ExitCode, Failure> {
    eprintln!("pi-suite: {}", text::inert(why));
    Ok(BAD_USAGE.into())
}

pub fn run(options: Options) -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let mut args = Args::parse(options.pi_args.clone(), &[]);
    if !args.are_only_options() || args.has(&["--plan", "--revdiff-plan"]) {
        return refuse("after --, give pi only options: no message, subcommand or mode");
    }
    let resolve = |which: &String| {
        if which.to_lowercase().ends_with(".wal") {
            return replay(which, &options, &paths);
        }
        let stores = defaults::read(&paths);
        let number = stores.find_workflow(which).map_err(|error| error.to_string())?;
        Program::resolve(&stores, number, options.rounds).map_err(|error| error.to_string())
    };
    // What would be refused is refused before pi is started.
    let program = match options.workflow.as_ref().map(resolve).transpose() {
        Ok(program) => program,
        Err(why) => return refuse(&why),
    };
    let mut printer = Printer { json: options.json, line: Vec::new() };
    if let Some(program) = program.as_ref().filter(|_| options.dry_run) {
        printer.result(&program.describe(0), json!({"event": "plan", "plan": program}));
        return Ok(ExitCode::SUCCESS);
    }
    if options.resume && !args.chooses_conversation() {
        args = args.after(&["--continue"]);
    }
    let pi = launch::get_pi(&paths, if options.yes { launch::Install::Yes } else { launch::Install::No })?;

    drive(
        Host::new(Setup::new(pi, paths, Place::here()?)?, Engine::new(false))?,
        &args,
        &options,
        program,
        &mut printer,
    )
}

fn replay(file: &str, options: &Options, paths: &Paths) -> Result<Program, String> {
    let script = files::load(Path::new(file), paths).map_err(|error| error.to_string())?;
    match options.rounds {
        Some(_) => Err("a WAL file has no rounds".to_owned()),
        None if options.yes || options.dry_run || options.resume || script.trusted => Ok(wal::program_of(&script)),
        None => Err(format!("{}\nTo agree, add --yes.", pi_suite::wal::consent_text(&script))),
    }
}

fn drive(
    mut host: Host,
    args: &Args,
    options: &Options,
    program: Option<Program>,
    printer: &mut Printer,
) -> Result<ExitCode, Failure> {
    let signals = host.watch_signals(&[SIGINT, SIGTERM, SIGHUP])?;
    let rpc = Rpc::start(&mut host, args)?;
    let (mut asked, mut signalled) = (false, false);
    let ending = 'pi: loop {
        for news in host.wait()? {
            match news {
                News::Pi(Report::Ended(ending)) => break 'pi ending,
                // Until we ask for a run, the engine speaks only of the one that it found.
                News::Show(show) if asked => printer.show(show, host.engine().features().runs.run()),
                _ => {}
            }
        }
        if !asked && host.engine().info().is_some() {
            asked = true;
            let found = host.engine().features().runs.run().map(|run| &run.program);
            let event = match (found, program.clone()) {
                // The very steps that were checked, and agreed to.
                (_, Some(program)) if !options.resume => {
                    Event::Start(Box::new(program), if options.yes { IfPaused::Replace } else { IfPaused::Ask })
                }
                (Some(found), named) if named.as_ref().is_none_or(|named| named.source.is_same_as(&found.source)) => {
                    Event::Command("workflow resume".to_owned())
                }

                (Some(found), _) => return refuse(&format!("the run to resume here is of {}", found.title)),
                (None, _) => return refuse("this folder's last conversation has no run to resume"),
            };
            host.tell(event);
        }
        for signal in signals.take() {
            match host.pi().filter(|_| std::mem::replace(&mut signalled, true) || !asked) {
                Some(pi) => pi.end(),
                // A machine that shuts down has not decided against the run, so that can be resumed.
                None => host.tell(Event::Command(
                    if signal == SIGINT { "workflow-stop now" } else { "workflow pause now" }.to_owned(),
                )),
            }
        }
        if asked && !host.engine().is_working() {
            rpc.close();
        }
    };
    while host.engine().is_working() {
        for news in host.wait()? {
            if let News::Show(show) = news {
                printer.show(show, host.engine().features().runs.run());
            }
        }
    }
    match host.engine().features().runs.run().filter(|_| host.engine().features().runs.has_run_steps()) {
        Some(run) => Ok(printer.end(run, rpc.last_answer()).into()),
        None if signalled => Ok(130.into()),
        None if asked => Ok(BAD_USAGE.into()),
        None => Err(format!("pi {ending} before the run could start").into()),
    }
}

struct Printer {
    json: bool,
    /// A command's output since its last line break.
    line: Vec<u8>,
}

impl Printer {
    /// A reader that has gone away must not end the run.
    fn progress(&self, text: &str, event: Value) {
        let _ =
            if self.json { writeln!(io::stdout(), "{event}") } else { writeln!(io::stderr(), "{}", text::inert(text)) };
    }

    fn result(&self, text: &str, event: Value) {
        let _ = match self.json {
            true => writeln!(io::stdout(), "{event}"),
            false if io::stdout().is_terminal() => writeln!(io::stdout(), "{}", text::inert(text)),
            false => writeln!(io::stdout(), "{text}"),
        };
    }

    fn show(&mut self, show: Show, run: Option<&Run>) {
        match (show, run) {
            (Show::Notice(level, text), _) => {
                self.progress(&text, json!({"event": "notice", "level": level, "text": text}))
            }
            (Show::Output(bytes), _) => {
                self.line.extend(bytes);
                let whole = self.line.iter().rposition(|&byte| byte == b'\n').map(|end| end + 1);
                self.flush(if self.line.len() > MAX_LINE { self.line.len() } else { whole.unwrap_or(0) });
            }
            (Show::Step(step), _) => {
                self.flush(self.line.len());
                self.step(&step);
            }
            _ => {}
        }
    }

    fn flush(&mut self, length: usize) {
        let bytes: Vec<u8> = self.line.drain(..length).collect();
        for line in String::from_utf8_lossy(&bytes).lines() {
            self.progress(&format!("    {line}"), json!({"event": "output", "text": line}));
        }
    }

    fn step(&self, step: &StepUpdate) {
        let event = json!({
            "event": "step",
            "index": step.index,
            "phase": step.phase,
            "step": step.label,
            "status": step.status,
            "reason": step.reason,
            "seconds": step.took.map(|took| took.as_secs_f64()),
        });
        self.progress(&step.line, event);
    }

    /// Returns the exit status.
    fn end(&self, run: &Run, answer: Option<String>) -> u8 {
        let event = json!({
            "event": "end",
            "outcome": run.stage(),
            "summary": run.headline(),
            "steps": {
                "done": run.count(StatusKind::Done),
                "skipped": run.count(StatusKind::Skipped),
                "allowedToFail": run.count(StatusKind::Tolerated),
                "failed": run.count(StatusKind::Failed),
            },
            "seconds": run.spent.time.as_secs_f64(),
            "tokens": run.spent.usage.tokens,
            "cost": run.spent.usage.cost,
            "cachedShare": run.spent.usage.cached_share(),
            "changedFiles": run.changed,
            "answer": answer,
        });
        if self.json || answer.is_some() {
            self.result(&answer.unwrap_or_default(), event);
        }
        match run.state {
            RunState::Ended(Outcome::Succeeded) => 0,
            RunState::Ended(Outcome::Failed) => 1,
            RunState::Paused(_) | RunState::Active => 3,
            RunState::Ended(Outcome::Stopped) => 130,
        }
    }
}
