//! Why a request to a model has failed, and whether that will pass. In doubt, it will.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

// These phrases are written in lower case, with a space for each `_` and `-`.

/// The request can never pass this limit, though a delay may come with it.
const NEVER_FITS: &[&str] = &["request too large", "limit: 0,"];
/// The account is empty, unless the text also names a time.
const NO_MONEY: &[&str] = &[
    "insufficient quota",
    "insufficient balance",
    "insufficient credit",
    "credit balance",
    "余额不足",
    "spending cap",
    "spending limit",
    "spend limit",
];
const LIMIT: &[&str] = &["rate limit", "usage limit", "quota", "exhausted", "throttling", "overloaded"];
const SHORT_WINDOW: &[&str] = &["hour", "minute"];
const FILTERED: &[&str] = &["content filter", "content policy", "content management", "flagged"];
const NO_CONNECTION: &[&str] = &[
    "connection error",
    "connection refused",
    "network error",
    "fetch failed",
    "timed out",
    "socket hang up",
    "getaddrinfo",
    "enotfound",
    "econnrefused",
    "econnreset",
    "etimedout",
];
/// A length of time follows each of these.
const BEFORE_DELAY: &[&str] = &[
    "again in",
    "again after",
    "retry in",
    "retry after",
    "retryafter",
    "retrydelay",
    "resets in",
    "reset in",
    "reset after",
    "server requested",
];

/// A request to the model that failed, as the bridge saw it.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct ProviderError {
    /// This is pi's whole text of the error.
    pub message: String,
    /// The status is missing if no response came, or if pi's code for this provider does not tell of it.
    pub status: Option<u16>,
    /// These are the response's headers that speak of retrying, with their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// This is pi's own verdict, which goes by the text alone.
    pub is_retryable: bool,
    /// The provider has brought its answer to an end, and has given a reason for that, such as a refusal.
    #[serde(default)]
    pub has_stop_reason: bool,
    /// The request was for the summary of a compaction.
    #[serde(default)]
    pub is_of_compaction: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    /// The provider is limiting requests, is overloaded or broken, or has dropped its answer.
    Passes,
    /// Nothing answered. That is an outage, or an address at which nothing ever will.
    NoConnection,
    /// The answer was refused, filtered or malformed. The next one may not be.
    BadAnswer,
    /// Either the set-up is at fault, or something in the conversation, such as its length.
    BadRequest,
    /// The key or the account is at fault.
    NeedsPerson,
}

impl ProviderError {
    pub fn outlook(&self, now: Timestamp) -> Outlook {
        let words = self.words();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        let names_a_time = self.named_delay(now).is_some() || says(SHORT_WINDOW);
        if says(NEVER_FITS) || (says(NO_MONEY) && !names_a_time) {
            return Outlook::NeedsPerson;
        }
        match self.error_status() {
            Some(401 | 404 | 501 | 505) => Outlook::NeedsPerson,
            Some(408 | 409 | 425 | 429 | 500..) => Outlook::Passes,
            // Amazon Bedrock's throttling may have status 400.
            Some(_) if words.starts_with("throttling error") => Outlook::Passes,
            Some(_) if names_a_time && says(&["limit", "quota", "window"]) => Outlook::Passes,
            Some(_) if says(FILTERED) => Outlook::BadAnswer,
            Some(400 | 413 | 422) if !says(LIMIT) => Outlook::BadRequest,
            Some(_) => Outlook::NeedsPerson,
            None if self.has_stop_reason && !self.is_retryable => Outlook::BadAnswer,
            // The answer had begun, so the key is good.
            None if self.status.is_some() => Outlook::Passes,
            None if says(NO_CONNECTION) => Outlook::NoConnection,
            None if self.is_retryable || says(LIMIT) || names_a_time => Outlook::Passes,
            None => Outlook::NeedsPerson,
        }
    }

    /// How long the provider asks us to wait. Where its headers and its text differ, the longer time counts.
    pub fn named_delay(&self, now: Timestamp) -> Option<SignedDuration> {
        let words = self.words();
        let mut longest = self.delay_in_headers(now);
        for phrase in BEFORE_DELAY {
            if let Some((_, rest)) = words.split_once(phrase) {
                longest = longest.max(leading_delay(rest));
            }
        }
        longest
    }

    fn delay_in_headers(&self, now: Timestamp) -> Option<SignedDuration> {
        if let Some(milliseconds) =
            self.headers.get("retry-after-ms").and_then(|value| value.trim().parse::<f64>().ok())
        {
            return Some(from_seconds(milliseconds / 1000.0));
        }
        let value = self.headers.get("retry-after")?.trim();
        if let Ok(seconds) = value.parse() {
            return Some(from_seconds(seconds));
        }
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(now.duration_until(date))
    }

    fn words(&self) -> String {
        self.message.to_lowercase().replace(['_', '-'], " ")
    }

    /// An answer that breaks off has status 200, so the text is asked too. pi writes "429 …" or "API error (429): …".
    fn error_status(&self) -> Option<u16> {
        let at_start = self.message.split([' ', ':']).next();
        let in_brackets = self.message.split_once("):").and_then(|(before, _)| before.rsplit('(').next());
        let in_text = [at_start, in_brackets].into_iter().flatten().filter_map(|digits| digits.parse().ok());
        self.status.into_iter().chain(in_text).find(|status| (400..600).contains(status))
    }
}

fn from_seconds(seconds: f64) -> SignedDuration {
    SignedDuration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(SignedDuration::MAX)
}

/// Reads the time with which `text` begins, such as ` ~35 min`, ` 1m20.5s`, ` 12 days` or JSON's `": "34s"`.
fn leading_delay(text: &str) -> Option<SignedDuration> {
    // JSON may name the unit in its key, as `"resets_in_seconds": 90` does.
    let (mut rest, default_unit) = match text.strip_prefix(" ms") {
        Some(rest) => (rest, 0.001),
        None => (text.strip_prefix(" seconds").unwrap_or(text), 1.0),
    };
    rest = rest.trim_start_matches([' ', '~', ':', '=', '"', '\\']);
    let mut total: Option<f64> = None;
    loop {
        let (digits, after_digits) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let Ok(number) = digits.trim_end_matches('.').parse::<f64>() else { break };
        let (unit, after_unit) = split_while(after_digits.trim_start(), char::is_alphabetic);
        let unit_seconds = match unit {
            "ms" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "week" | "weeks" => 604_800.0,
            // A bare number is a delay only where it stands alone. In "2027 01 03" it is a year.
            "" if total.is_none() && !after_unit.starts_with(|c: char| c.is_ascii_digit() || c == ':') => default_unit,
            _ => break,
        };
        total = Some(total.unwrap_or(0.0) + number * unit_seconds);
        rest = after_unit.trim_start_matches([' ', ',']);
    }
    total.map(from_seconds)
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pi::session::tests::seeded;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    /// pi takes any text with a 429 in it for retryable, so the verdict here is the least helpful one.
    fn error(message: &str) -> ProviderError {
        ProviderError { message: message.to_owned(), is_retryable: message.contains("429"), ..Default::default() }
    }

    #[test]
    fn limits_overloads_and_outages_pass() {
        for message in [
            "Throttling error: Too many tokens, please wait before trying again.",
            "Mistral API error (429): {\"message\":\"Service tier capacity exceeded for this model.\"}",
            "529 {\"type\":\"error\"}",
            "{\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}",
            "502: the load balancer has no healthy upstream",
            "You have hit your ChatGPT usage limit (plus plan). Try again in ~35 min.",
            "429 Rate limit reached on tokens per day. Please try again in 7m12s. Upgrade at /settings/billing",
            "429 You exceeded your current quota, please check your plan and billing details. Please retry in 34.2s.",
            "429 Quota exceeded for quota metric 'Generate requests per minute'",
            "429 Resource has been exhausted (e.g. check quota).",
            "429 quota exceeded",
            "429 {\"quotaId\": \"GenerateRequestsPerDayPerProjectPerModel\", \"retryDelay\": \"34s\"}",
            "429 {\"code\":\"insufficient_quota\",\"message\":\"Your 5-hour window is used up\"}",
            "403 You have reached the usage limit of this 5-hour window.",
        ] {
            assert_eq!(error(message).outlook(NOW), Outlook::Passes, "{message}");
        }
        let dropped = ProviderError { status: Some(200), is_retryable: true, ..error("read ECONNRESET") };
        assert_eq!(dropped.outlook(NOW), Outlook::Passes);
        assert_eq!(ProviderError { status: Some(529), ..error("busy") }.outlook(NOW), Outlook::Passes);
        assert_eq!(error("Connection error.").outlook(NOW), Outlook::NoConnection);
    }

    #[test]
    fn keys_and_money_need_a_person() {
        for message in [
            "401 Incorrect API key provided",
            "400 You have reached your specified API usage limits. You will regain access on 2027-02-01.",
            "403 This key may not use that model",
            "429 {\"code\":\"insufficient_quota\"}",
            "429 Insufficient balance or no resource package. Please recharge.",
            "429 Request too large for this model on tokens per min. Try again in 1s.",
            "No API key for provider: scripted",
        ] {
            assert_eq!(error(message).outlook(NOW), Outlook::NeedsPerson, "{message}");
        }
    }

    #[test]
    fn a_refused_answer_is_told_from_a_broken_stream_and_from_a_bad_request() {
        let in_stream =
            |message, has_stop_reason| ProviderError { status: Some(200), has_stop_reason, ..error(message) };
        assert_eq!(in_stream("Provider stopped with: MALFORMED_FUNCTION_CALL", true).outlook(NOW), Outlook::BadAnswer);
        assert_eq!(in_stream("Something new went wrong", false).outlook(NOW), Outlook::Passes);
        assert_eq!(error("400 The prompt was flagged").outlook(NOW), Outlook::BadAnswer);
        assert_eq!(error("400 the prompt has 429 images").outlook(NOW), Outlook::BadRequest);
    }

    #[test]
    fn a_delay_is_read_from_the_text_and_from_its_json() {
        for (message, seconds) in [
            ("Please try again in 1m20s. Visit our site.", Some(80)),
            ("Try again in ~35 min.", Some(2100)),
            ("Please try again in 2500ms.", Some(2)),
            ("It resets in 12 days", Some(12 * 86_400)),
            ("Resets in 1d 2h. Learn more", Some(26 * 3600)),
            ("Please retry after 6 seconds. 3 tries are left.", Some(6)),
            ("Server requested 120s retry delay (max: 60s).", Some(120)),
            (r#"{\"retryDelay\": \"34s\"}"#, Some(34)),
            (r#"{"retry_after": 9, "code": 429}"#, Some(9)),
            (r#"{"retry_after_ms": 4000}"#, Some(4)),
            (r#"{"resets_in_seconds":13872}"#, Some(13_872)),
            ("Try again after 2027-01-03T10:00:00Z", None),
            ("Try again in a moment.", None),
        ] {
            assert_eq!(error(message).named_delay(NOW).map(|delay| delay.as_secs()), seconds, "{message}");
        }
    }

    #[test]
    fn a_delay_is_read_from_the_headers() {
        for (name, value) in
            [("retry-after", "90"), ("retry-after", "Thu, 01 Jan 1970 00:01:30 GMT"), ("retry-after-ms", "90000")]
        {
            let limited = ProviderError { headers: [(name.to_owned(), value.to_owned())].into(), ..error("429") };
            assert_eq!(limited.named_delay(NOW), Some(SignedDuration::from_secs(90)), "{value}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn no_text_gives_a_negative_delay_or_hides_a_refused_key(tail in "[0-9.]{0,40}[ a-zé:\"-]{0,6}\\PC{0,20}") {
            let refused = error(&format!("401 try again in {tail}"));
            prop_assert!(refused.named_delay(NOW).is_none_or(|delay| !delay.is_negative()));
            prop_assert_eq!(refused.outlook(NOW), Outlook::NeedsPerson);
        }
    }
}
