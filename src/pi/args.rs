//! As much of pi's command line as decides how pi-suite runs it.

use std::ffi::{OsStr, OsString};

pub const SUBCOMMANDS: &[&str] = &["install", "remove", "uninstall", "update", "list", "config", "auth", "mcp"];
/// Options with which pi prints something and exits, without a conversation.
const ONE_SHOT: &[&str] = &["--help", "-h", "--version", "-v", "--export", "--list-models"];
/// Options that say which conversation to open.
const CHOOSE_CONVERSATION: &[&str] = &["--continue", "-c", "--resume", "-r", "--session", "--session-id", "--fork"];
/// Options that say what a conversation starts with. The conversation remembers them.
const SET_UP_CONVERSATION: &[&str] = &["--name", "-n", "--model", "--provider", "--thinking"];
const NOT_FOR_WORKERS: &[&str] =
    &["--", "--mode", "--print", "-p", "--session-dir", "--approve", "-a", "--no-approve", "-na"];
/// These are not stored with a run. The first is a secret, and the others are about one start of pi.
const NOT_LASTING: &[&str] = &["--api-key", "--mode", "--print", "-p"];
/// These decide whether pi trusts the project.
pub const TRUST: &[&str] = &["--approve", "-a", "--no-approve", "-na"];
const SHORT_SWITCHES: &[&str] = &["-a", "-na", "-nt", "-nbt", "-ne", "-ns", "-np", "-nc"];
/// Long options that take no value. pi gives any other long option the next word, unless that starts with `-` or `@`.
const SWITCHES: &[&str] = &[
    "--help",
    "--version",
    "--continue",
    "--resume",
    "--print",
    "--no-session",
    "--no-tools",
    "--no-builtin-tools",
    "--no-extensions",
    "--no-mcp",
    "--no-skills",
    "--no-prompt-templates",
    "--no-themes",
    "--no-context-files",
    "--verbose",
    "--approve",
    "--no-approve",
    "--offline",
];
/// Options whose value may itself start with `-` or `@`.
const TAKE_A_VALUE: &[&str] = &[
    "--provider",
    "--model",
    "--models",
    "--api-key",
    "--system-prompt",
    "--append-system-prompt",
    "--name",
    "-n",
    "--session",
    "--session-id",
    "--session-dir",
    "--fork",
    "--agent-dir",
    "--tools",
    "-t",
    "--exclude-tools",
    "-xt",
    "--thinking",
    "--export",
    "--extension",
    "-e",
    "--skill",
    "--prompt-template",
    "--theme",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// No conversation: a subcommand, `--version` and the like.
    Plain,
    /// A conversation on the standard streams: print, JSON or RPC mode.
    Streams,
    Interactive,
}

/// pi's arguments, in groups of an option with its value, a message, or `--` with all that follows.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Args(Vec<Vec<OsString>>);

fn first_word(group: &[OsString]) -> &str {
    group[0].to_str().unwrap_or_default()
}

impl Args {
    /// `own` are switches of pi-suite's: they take no value, and [`Args::take`] removes them.
    pub fn parse(args: impl IntoIterator<Item = OsString>, own: &[&str]) -> Self {
        let mut args = args.into_iter().peekable();
        let mut groups = Vec::new();
        while let Some(arg) = args.next() {
            let mut group = vec![arg];
            let name = first_word(&group).to_owned();
            if name == "--" {
                group.extend(args.by_ref());
            } else if TAKE_A_VALUE.contains(&&*name) {
                group.extend(args.next());
            } else if name.starts_with("--") && !name.contains('=') && ![SWITCHES, own].concat().contains(&&*name) {
                group.extend(args.next_if(|next| !matches!(next.as_encoded_bytes().first(), Some(b'-' | b'@'))));
            }
            groups.push(group);
        }
        Self(groups)
    }

    /// Removes a switch, and tells whether it was there.
    pub fn take(&mut self, switch: &str) -> bool {
        self.0.extract_if(.., |group| first_word(group) == switch).count() > 0
    }

    /// Removes an option of pi-suite's, written `--name value` or `--name=value`. A missing value is empty.
    pub fn take_value(&mut self, option: &str) -> Option<String> {
        let is_wanted = |group: &mut Vec<OsString>| first_word(group).split('=').next() == Some(option);
        let group = self.0.extract_if(.., is_wanted).last()?;
        match first_word(&group).split_once('=') {
            Some((_, value)) => Some(value.to_owned()),
            None => Some(group.get(1).map(|value| value.to_string_lossy().into_owned()).unwrap_or_default()),
        }
    }

    /// Lists the first messages and the `@files`.
    pub fn messages(&self) -> Vec<&str> {
        let mut messages = Vec::new();
        for group in &self.0 {
            match first_word(group) {
                "--" => messages.extend(group[1..].iter().filter_map(|word| word.to_str())),
                word if !word.starts_with('-') => messages.push(word),
                _ => {}
            }
        }
        messages
    }

    pub fn has(&self, options: &[&str]) -> bool {
        self.0.iter().any(|group| options.contains(&first_word(group)))
    }

    pub fn value(&self, option: &str) -> Option<&OsString> {
        self.0.iter().rfind(|group| first_word(group) == option)?.get(1)
    }

    /// `on_terminal` is whether both stdin and stdout are terminals.
    pub fn mode(&self, on_terminal: bool) -> Mode {
        let first = self.0.iter().map(|group| first_word(group)).find(|name| !name.starts_with("--agent-dir"));
        if first.is_some_and(|name| SUBCOMMANDS.contains(&name)) || self.has(ONE_SHOT) {
            Mode::Plain
        } else if !on_terminal || self.has(&["-p", "--print"]) || self.value("--mode").is_some_and(|m| m != "text") {
            Mode::Streams
        } else {
            Mode::Interactive
        }
    }

    /// The same options for a pi that continues `session`. First messages are left out: they were sent already.
    pub fn continuing(&self, session: Option<OsString>) -> Self {
        let mut groups = Vec::new();
        for group in &self.0 {
            let name = first_word(group);
            let is_option = name.starts_with('-') && name != "--";
            let comes_from_session =
                session.is_some() && (CHOOSE_CONVERSATION.contains(&name) || SET_UP_CONVERSATION.contains(&name));
            // pi refuses --api-key without the model that it is for.
            let goes_with_key = self.has(&["--api-key"]) && matches!(name, "--model" | "--provider");
            if is_option && (!comes_from_session || goes_with_key) {
                groups.push(group.clone());
            }
        }
        if let Some(file) = session {
            groups.push(vec!["--session".into(), file]);
        }
        Self(groups)
    }

    /// The options that also hold for a worker's pi, which has a conversation, a model and a trust of its own.
    pub fn for_worker(&self) -> Self {
        let is_passed_on = |group: &&Vec<OsString>| {
            let name = first_word(group);
            name.starts_with('-')
                && ![CHOOSE_CONVERSATION, SET_UP_CONVERSATION, NOT_FOR_WORKERS].concat().contains(&name)
        };
        Self(self.0.iter().filter(is_passed_on).cloned().collect())
    }

    /// The options that hold again when a run is resumed. An extension's own are left out, since one may be a secret.
    /// So is the model, which the run remembers.
    pub fn lasting(&self) -> Vec<String> {
        let is_lasting = |group: &&Vec<OsString>| {
            let name = first_word(group);
            [SWITCHES, SHORT_SWITCHES, TAKE_A_VALUE].concat().contains(&name)
                && ![CHOOSE_CONVERSATION, SET_UP_CONVERSATION, NOT_LASTING].concat().contains(&name)
        };
        self.0.iter().filter(is_lasting).flatten().map(|word| word.to_string_lossy().into_owned()).collect()
    }

    /// Adds those of the [`Self::lasting`] options of an earlier pi that these do not set anew.
    pub fn with_earlier(mut self, lasting: &[String]) -> Self {
        let mut earlier = Self::parse(lasting.iter().map(OsString::from), &[]).0;
        earlier.retain(|group| {
            let name = first_word(group);
            if TRUST.contains(&name) { !self.has(TRUST) } else { !self.has(&[name]) }
        });
        self.0.splice(..0, earlier);
        self
    }

    /// Adds these tools to each list of allowed ones. A list of `+name` and `-name` only changes the default.
    pub fn allowing_tools(mut self, names: &[&str]) -> Self {
        for group in self.0.iter_mut().filter(|group| matches!(first_word(group), "--tools" | "-t")) {
            if let Some(list) = group.get_mut(1).filter(|list| !list.to_string_lossy().starts_with(['+', '-'])) {
                list.push(format!(",{}", names.join(",")));
            }
        }
        self
    }

    /// The same arguments with `options` in front of them.
    pub fn after(mut self, options: &[impl AsRef<OsStr>]) -> Self {
        self.0.insert(0, options.iter().map(|option| option.as_ref().to_owned()).collect());
        self
    }

    pub fn chooses_conversation(&self) -> bool {
        self.has(CHOOSE_CONVERSATION)
    }

    /// Whether pi would open a conversation, and wait.
    pub fn are_only_options(&self) -> bool {
        let is_option = |group: &Vec<OsString>| {
            first_word(group).starts_with('-') && !matches!(first_word(group), "--" | "--mode" | "-r" | "--resume")
        };
        self.0.iter().all(is_option) && self.mode(true) == Mode::Interactive
    }

    pub fn iter(&self) -> impl Iterator<Item = &OsString> {
        self.0.iter().flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn args(line: &str) -> Args {
        Args::parse(line.split_whitespace().map(OsString::from), &["--demo"])
    }

    fn line(args: &Args) -> String {
        args.iter().map(|arg| arg.to_str().unwrap()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_mode_is_the_one_pi_would_choose() {
        for (given, mode) in [
            ("", Mode::Interactive),
            ("--mode text hello", Mode::Interactive),
            ("--name -p", Mode::Interactive),
            ("-- -p", Mode::Interactive),
            ("-c list", Mode::Interactive),
            ("-p hello", Mode::Streams),
            ("--mode json", Mode::Streams),
            ("--agent-dir d list", Mode::Plain),
            ("-c --version", Mode::Plain),
        ] {
            assert_eq!(args(given).mode(true), mode, "{given}");
        }
        assert_eq!(args("hello").mode(false), Mode::Streams);
    }

    #[test]
    fn our_switch_is_taken_only_where_it_is_an_option() {
        let mut given = args("--demo hello --name --demo -- --demo");
        assert!(given.take("--demo"));
        assert_eq!(line(&given), "hello --name --demo -- --demo");
    }

    #[test]
    fn a_resumed_run_gets_the_options_that_are_not_given_anew_and_never_a_key() {
        let lasting = args("-c --api-key k --model m --token t --approve -e a -e b --agent-dir d hello").lasting();
        assert_eq!(lasting.join(" "), "--approve -e a -e b --agent-dir d");
        assert_eq!(line(&args("-na -e c").with_earlier(&lasting)), "--agent-dir d -na -e c");
    }

    #[test]
    fn our_tools_are_added_only_to_a_list_of_allowed_ones() {
        assert_eq!(line(&args("-t read --tools +grep").allowing_tools(&["a", "b"])), "-t read,a,b --tools +grep");
    }

    #[test]
    fn a_restart_keeps_restrictions_and_repeats_no_message() {
        let given = args("-c --tools read --offline hello @file --model m --custom x -- more");
        assert_eq!(line(&given.continuing(Some("s".into()))), "--tools read --offline --custom x --session s");
    }
}
