//! The numbers by which messages, commands and workflows are known.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::text;

/// Written as a string of digits. A JSON number is read too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(pub u32);

impl FromStr for Number {
    type Err = String;

    fn from_str(digits: &str) -> Result<Self, String> {
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(format!("\"{}\" is not a number", text::preview(digits, 30)));
        }
        digits.parse().map(Self).map_err(|_| format!("{} is too large a number", text::preview(digits, 30)))
    }
}

impl Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(digits) => digits.trim().parse(),
            // As in JavaScript, 2.0 is 2.
            other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()).parse(),
        }
        .map_err(D::Error::custom)
    }
}
