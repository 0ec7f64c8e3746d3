//! Tokens and cost: as pi stores them with an answer, and as pi-suite adds them up.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Input and output together.
    pub tokens: u64,
    /// In US dollars.
    pub cost: f64,
    /// The tokens that were sent to the model, cached or not.
    #[serde(default)]
    pub input: u64,
    /// The part of `input` that the provider read from its prompt cache.
    #[serde(default)]
    pub cache_read: u64,
    /// The part of `input` that the provider wrote to its prompt cache.
    #[serde(default)]
    pub cache_write: u64,
}

impl Usage {
    /// What was used after the total stood at `earlier`.
    pub fn since(self, earlier: Self) -> Self {
        Self {
            tokens: self.tokens.saturating_sub(earlier.tokens),
            cost: (self.cost - earlier.cost).max(0.0),
            input: self.input.saturating_sub(earlier.input),
            cache_read: self.cache_read.saturating_sub(earlier.cache_read),
            cache_write: self.cache_write.saturating_sub(earlier.cache_write),
        }
    }

    /// The share of the input that was read from the cache, from 0 to 1. `None` if the provider reported no use of a cache.
    pub fn cached_share(self) -> Option<f64> {
        let is_reported = self.cache_read > 0 || self.cache_write > 0;
        (is_reported && self.input > 0).then(|| self.cache_read as f64 / self.input as f64)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens.saturating_add(other.tokens);
        self.cost += other.cost;
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

impl Usage {
    /// The number of tokens, such as "48k".
    pub fn tokens_text(&self) -> String {
        match self.tokens {
            n @ ..1_000 => n.to_string(),
            n @ ..10_000 => format!("{:.1}k", n as f64 / 1e3),
            n @ ..1_000_000 => format!("{}k", n / 1_000),
            n => format!("{:.1}M", n as f64 / 1e6),
        }
    }
}

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens · ${:.2}", self.tokens_text(), self.cost)
    }
}

/// The `usage` field of an entry. Its `input` leaves out the cached tokens, and any field may be missing or null.
#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
pub(super) struct ReportedUsage {
    input: Option<f64>,
    output: Option<f64>,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    total_tokens: Option<f64>,
    cost: Option<ReportedCost>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum ReportedCost {
    Total(f64),
    Itemised { total: Option<f64> },
}

/// The details of a tool's result, in the form of the subagent extension that comes with pi.
#[derive(Deserialize)]
pub(super) struct SubagentDetails {
    results: Vec<SubagentResult>,
}

#[derive(Deserialize)]
struct SubagentResult {
    usage: Option<ReportedUsage>,
}

impl From<SubagentDetails> for Usage {
    fn from(details: SubagentDetails) -> Self {
        let mut total = Self::default();
        for result in details.results {
            total += result.usage.unwrap_or_default().into();
        }
        total
    }
}

impl From<ReportedUsage> for Usage {
    fn from(reported: ReportedUsage) -> Self {
        let count = |tokens: Option<f64>| tokens.unwrap_or_default() as u64;
        let cache_read = count(reported.cache_read);
        let cache_write = count(reported.cache_write);
        let input = count(reported.input).saturating_add(cache_read).saturating_add(cache_write);
        let tokens = match count(reported.total_tokens) {
            0 => input.saturating_add(count(reported.output)),
            total => total,
        };
        let cost = match reported.cost {
            Some(ReportedCost::Total(total) | ReportedCost::Itemised { total: Some(total) }) => total,
            _ => 0.0,
        };
        Self { tokens, cost, input, cache_read, cache_write }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reported(json: &str) -> Usage {
        serde_json::from_str::<ReportedUsage>(json).unwrap().into()
    }

    #[test]
    fn without_a_total_the_parts_are_added_up() {
        let parts = r#""input": 10, "output": 5, "cacheRead": 60, "cacheWrite": 30, "cost": {"total": 0.5}"#;
        for total in ["", r#", "totalTokens": 0"#, r#", "totalTokens": null"#] {
            assert_eq!(reported(&format!("{{{parts}{total}}}")).to_string(), "105 tokens · $0.50");
        }
        assert_eq!(reported(&format!(r#"{{{parts}, "totalTokens": 200}}"#)).tokens, 200);
    }

    #[test]
    fn the_cached_share_is_known_only_where_a_cache_is_reported() {
        assert_eq!(
            reported(r#"{"input": 10, "output": 99, "cacheRead": 60, "cacheWrite": 30}"#).cached_share(),
            Some(0.6)
        );
        assert_eq!(reported(r#"{"input": 10, "cacheWrite": 30}"#).cached_share(), Some(0.0));
        assert_eq!(reported(r#"{"input": 10, "cacheRead": 0}"#).cached_share(), None);
    }

    #[test]
    fn the_usage_that_version_0_1_stored_with_a_run_is_read() {
        let stored: Usage = serde_json::from_str(r#"{"tokens": 300, "cost": 0.75}"#).unwrap();
        assert_eq!((stored.tokens, stored.cached_share()), (300, None));
    }
}
