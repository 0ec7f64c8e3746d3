//! The numbers by which messages, commands and workflows are known.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::text;

/// A number is written to files as a string of digits, such as `"6"`. A JSON number is read too.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(pub u32);

/// Why a text is not a [`Number`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("\"{}\" is not a number", text::preview(.0, 30))]
    NotDigits(String),
    #[error("{} is too large a number", text::preview(.0, 30))]
    TooLarge(String),
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(digits: &str) -> Result<Self, NumberError> {
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(NumberError::NotDigits(digits.to_owned()));
        }
        digits.parse().map(Self).map_err(|_| NumberError::TooLarge(digits.to_owned()))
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
        let digits = match Value::deserialize(deserializer)? {
            Value::String(digits) => digits.trim().to_owned(),
            other => match other.as_f64() {
                // As in JavaScript, 2.0 is 2.
                Some(number) => number.to_string(),
                None => other.to_string(),
            },
        };
        digits.parse().map_err(D::Error::custom)
    }
}
