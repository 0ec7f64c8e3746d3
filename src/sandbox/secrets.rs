//! The tokens in the user's variables and in pi's files, and blanking them in what a program prints.

use std::path::Path;
use std::sync::Arc;
use std::{env, fmt};

use bstr::ByteSlice;
use serde_json::Value;

use crate::config::prefs;
use crate::os::Environment;

/// This stands in a secret's place.
pub const BLANK: &str = "[secret]";
/// pi keeps credentials in these files of its folder.
pub(super) const PIS_CREDENTIALS: [&str; 4] = ["auth.json", "models.json", "mcp-auth.json", "mcp.json"];
const CREDENTIAL_FIELDS: [&str; 4] = ["key", "apiKey", "access", "refresh"];
const TOKEN_ENDINGS: [&str; 8] =
    ["_API_KEY", "_APIKEY", "_TOKEN", "_PAT", "_ACCESS_KEY", "_ACCESS_KEY_ID", "_CLIENT_SECRET", "_TOKEN_BEDROCK"];
/// A shorter value is a stand-in such as "none", and blanking it would garble ordinary text.
const SHORTEST: usize = 8;

#[derive(Clone, Default)]
pub struct Secrets {
    /// The names of the variables that are set and hold a token.
    pub(super) variables: Vec<String>,
    /// pi gets a key by running a command of the user's, such as a password manager.
    pub(super) has_key_command: bool,
    /// The longest come first, since one may hold another.
    values: Arc<[String]>,
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

impl Secrets {
    pub fn find(environment: &Environment, agent_dir: &Path) -> Self {
        let mut credentials = Vec::new();
        for file in PIS_CREDENTIALS {
            let fields = prefs::read(&agent_dir.join(file)).unwrap_or_default();
            collect_credentials(&Value::Object(fields.into_iter().collect()), &mut credentials);
        }
        let inherited =
            env::vars_os().map(|(name, _)| name).chain(environment.env.iter().map(|(name, _)| name.clone()));
        let names = inherited.filter_map(|name| name.into_string().ok());
        let variables = names.filter_map(|name| Some((environment.variable(&name)?.into_string().ok()?, name)));
        Self::among(variables.map(|(value, name)| (name, value)), &credentials)
    }

    /// Each of pi's `credentials` is a key, or a variable that holds one, or a command after `!`.
    pub(super) fn among(variables: impl Iterator<Item = (String, String)>, credentials: &[String]) -> Self {
        let is_named = |name: &str| credentials.iter().any(|given| given.trim_matches(['$', '{', '}']) == name);
        let is_token = |name: &str| TOKEN_ENDINGS.iter().any(|ending| name.to_uppercase().ends_with(ending));
        let (variables, mut values): (Vec<String>, Vec<String>) =
            variables.filter(|(name, _)| is_token(name) || is_named(name)).unzip();
        let keys = credentials.iter().filter(|given| !given.starts_with(['$', '!']) && !variables.contains(given));
        values.extend(keys.cloned());
        values.retain(|value| value.len() >= SHORTEST);
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        Self {
            variables,
            has_key_command: credentials.iter().any(|given| given.starts_with('!')),
            values: values.into(),
        }
    }

    pub fn values(&self) -> Vec<String> {
        self.values.to_vec()
    }

    pub fn found_in(&self, text: &str) -> Vec<String> {
        self.values.iter().filter(|value| text.contains(*value)).cloned().collect()
    }
}

fn collect_credentials(value: &Value, found: &mut Vec<String>) {
    for (name, field) in value.as_object().into_iter().flatten() {
        match field.as_str() {
            Some(text) if CREDENTIAL_FIELDS.contains(&name.as_str()) => found.push(text.to_owned()),
            _ => collect_credentials(field, found),
        }
    }
}

/// Blanks secrets in output that comes in pieces.
pub struct Blanker {
    secrets: Secrets,
    /// The end of the output so far, if a secret may begin with it.
    held_back: Vec<u8>,
}

impl Blanker {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets, held_back: Vec::new() }
    }

    /// Returns what can be passed on by now.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut output = [&self.held_back, bytes].concat();
        let values = &self.secrets.values;
        let mut passed = Vec::new();
        let mut from = 0;
        let mut held_from = self.start_of_unfinished(&output, from);
        while let Some((at, value)) = values
            .iter()
            .filter_map(|value| Some((from + output[from..].find(value)?, value)))
            .min_by_key(|(at, _)| *at)
            .filter(|(at, _)| *at < held_from)
        {
            passed.extend([&output[from..at], BLANK.as_bytes()].concat());
            from = at + value.len();
            held_from = self.start_of_unfinished(&output, from);
        }
        self.held_back = output.split_off(held_from);
        passed.extend(&output[from..]);
        passed
    }

    /// Where the end of the output begins that more output could make a secret.
    fn start_of_unfinished(&self, output: &[u8], from: usize) -> usize {
        let values = &self.secrets.values;
        let earliest = output.len().saturating_sub(values.first().map_or(0, String::len)).max(from);
        let begins =
            |end: &[u8]| values.iter().any(|value| value.len() > end.len() && value.as_bytes().starts_with(end));
        (earliest..output.len()).find(|&at| begins(&output[at..])).unwrap_or(output.len())
    }

    /// Returns the rest, once the output has ended.
    pub fn finish(&mut self) -> Vec<u8> {
        let rest = std::mem::take(&mut self.held_back);
        self.secrets.values.iter().fold(rest, |rest, value| rest.replace(value, BLANK))
    }
}
