//! How long to wait when a provider says "not now".

use jiff::SignedDuration;

/// For one step. It outlasts the five-hour windows of subscriptions.
pub const MAX_WAIT: SignedDuration = SignedDuration::from_hours(6);
const MAX_TRIES: u32 = 50;
const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_GUESS: SignedDuration = SignedDuration::from_mins(15);
const SIGNS: &[&str] = &["rate limit", "ratelimit", "usage limit", "too many requests", "resource exhausted"];
/// These come with status 429 too, and no wait cures them.
const MONEY: &[&str] = &["insufficient quota", "credit balance", "insufficient credit"];

/// What one step has waited so far.
#[derive(Debug, Default, Clone, Copy)]
pub struct Backoff {
    tries: u32,
    waited: SignedDuration,
}

impl Backoff {
    /// The next wait, or `None` if `error` is no rate limit or the bound has been reached.
    pub fn wait_after(&mut self, error: &str) -> Option<SignedDuration> {
        let error = error.to_lowercase().replace(['_', '-'], " ");
        let says = |signs: &[&str]| signs.iter().any(|sign| error.contains(sign));
        let limited = (error.starts_with("429") || says(SIGNS)) && !says(MONEY);
        let guess = (FIRST_WAIT * (1 << self.tries.min(8))).min(LONGEST_GUESS);
        let wait =
            named_wait(&error).map_or(guess, |named| named.max(SignedDuration::from_secs(self.tries.max(1).into())));
        *self = Self { tries: self.tries + 1, waited: self.waited.saturating_add(wait) };
        (limited && self.tries <= MAX_TRIES && self.waited <= MAX_WAIT).then_some(wait)
    }
}

/// From "try again in 20s", "retry after 2 minutes" and the like.
fn named_wait(error: &str) -> Option<SignedDuration> {
    let rest =
        ["again in", "retry in", "retry after", "resets in"].iter().find_map(|lead| Some(error.split_once(lead)?.1))?;
    let words: Vec<&str> = rest.trim_start_matches([' ', '~', ':']).split(' ').take(4).collect();
    (1..=words.len())
        .rev()
        .find_map(|count| words[..count].join(" ").trim_end_matches(|c: char| !c.is_alphanumeric()).parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_wait(error: &str) -> Option<i64> {
        Backoff::default().wait_after(error).map(|wait| wait.as_secs())
    }

    #[test]
    fn only_a_rate_limit_is_waited_for_as_long_as_it_says() {
        assert_eq!(first_wait("429 Please try again in 1m20s. Visit our site."), Some(80));
        assert_eq!(first_wait("You have hit your usage limit. Try again in ~35 min."), Some(2100));
        assert_eq!(first_wait(r#"{"type":"rate_limit_error"}"#), Some(30));
        assert_eq!(first_wait(r#"429 {"code":"insufficient_quota"}"#), None);
        assert_eq!(first_wait("400 the prompt has 142900 tokens"), None);
    }

    #[test]
    fn waiting_is_bounded() {
        for error in ["429", "429 try again in 1s", "429 try again in 9999999999h"] {
            let mut backoff = Backoff::default();
            let waits: Vec<_> = std::iter::from_fn(|| backoff.wait_after(error)).take(1000).collect();
            assert!(waits.len() <= 50 && waits.iter().sum::<SignedDuration>() <= MAX_WAIT, "{error}");
        }
    }
}
