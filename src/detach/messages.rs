//! What a client and a host say to each other. Keys and frames are not among it: the host has the terminal itself.

use std::ffi::OsString;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::features::conductor::RunOrders;
use crate::os::process::{self, Ending};
use crate::pi::terminal::ImageProtocol;

/// A host outlives an upgrade, so this changes with any message that the other side could misread. A hello's
/// `version`, [`Request::Stop`] and [`ToClient::Ended`] keep their JSON for ever, so that any host can refuse any
/// client in words, and any client can stop any host.
pub const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    pub request: Request,
}

impl Hello {
    pub fn new(request: Request) -> Self {
        Self { version: VERSION, request }
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The terminal's input and output come with this message, and the terminal is in raw mode.
    Attach(TerminalFacts),
    /// The client has no terminal for the host, and waits for [`ToClient::Started`] to know that it is there.
    Start,
    /// The host closes the connection once it has let go of its conversation.
    Stop,
    /// The host queues this message for its pi, as if its user had typed it, and answers with [`ToClient::Started`].
    Tell(String),
    /// The host answers with [`ToClient::Ordered`].
    Order(RunOrders),
}

/// What has come of orders for a plan's run.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderAnswer {
    Taken,
    Refused(String),
    /// The host does not have that run.
    NotHere,
}

/// What only the client can know about its terminal.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TerminalFacts {
    /// The terminal is at the far end of ssh.
    pub is_remote: bool,
    /// The name of the agent that has handed the terminal over, if one has.
    pub came_from: Option<String>,
    #[serde(default)]
    pub is_in_tmux: bool,
    pub images: Option<ImageProtocol>,
    pub resume_key: Option<ResumeKey>,
}

/// What signs a command for a terminal that resumes programs.
#[derive(Debug, Serialize, Deserialize)]
pub struct ResumeKey {
    pub token: String,
    /// The client is the process that the terminal knows.
    pub pid: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToHost {
    Resized,
    /// The client has got SIGTSTP.
    SuspendRequested,
    /// The terminal is in raw mode again, and the host may use it.
    Resumed,
    /// The program of [`ToClient::Run`] has ended, and the terminal is in raw mode again.
    ProgramEnded(Ending),
    HungUp,
    /// The client has got this signal, which asks it to end.
    Signalled(i32),
}

/// The host has stopped using the terminal before it sends any of these.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToClient {
    /// Stop as Ctrl+Z does, and answer with [`ToHost::Resumed`] when the shell continues you.
    Suspend,
    /// Something else has changed the terminal's modes. Set them again, and answer with [`ToHost::Resumed`].
    Reclaim,
    /// Run this in the terminal.
    Run(TerminalProgram),
    /// The agent that is being started has this to say meanwhile.
    Progress {
        text: String,
    },
    Started {
        name: String,
    },
    Ordered(OrderAnswer),
    /// Attach to the agent `to` instead.
    SwitchTo {
        to: String,
        from: String,
    },
    /// The client is to exit, and the agent goes on.
    Detached {
        message: String,
    },
    /// The client is to exit in this way, because the agent has ended or has refused it.
    Ended {
        ending: Ending,
        message: String,
    },
    /// The host is about to exit, and has not undone its modes.
    Panicked {
        message: String,
    },
}

impl ToClient {
    pub fn failure(error: impl std::fmt::Display) -> Self {
        Self::Ended { ending: Ending::Exit(1), message: format!("pi-suite: {error}") }
    }
}

/// A program that needs the controlling terminal, such as `$EDITOR`. It starts from the client's environment.
#[derive(Debug, Serialize, Deserialize)]
pub struct TerminalProgram {
    program: OsString,
    args: Vec<OsString>,
    folder: Option<OsString>,
    env: Vec<(OsString, Option<OsString>)>,
}

impl TerminalProgram {
    pub fn of(command: &Command) -> Self {
        Self {
            program: command.get_program().to_owned(),
            args: command.get_args().map(OsString::from).collect(),
            folder: command.get_current_dir().map(OsString::from),
            env: command.get_envs().map(|(name, value)| (name.to_owned(), value.map(OsString::from))).collect(),
        }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        process::set_env(&mut command, self.env.iter().map(|(name, value)| (name.as_os_str(), value.as_deref())));
        command
    }
}
