//! Fuzzy search, for the menu and the pickers.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

/// The indices of the `texts` that match `query`, best first. An empty query keeps them all, in order.
pub fn ranked(query: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<usize> {
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut config = Config::DEFAULT;
    config.prefer_prefix = true;
    let mut matcher = Matcher::new(config);
    let mut chars = Vec::new();
    let mut found = Vec::new();
    for (index, text) in texts.into_iter().enumerate() {
        if let Some(score) = pattern.score(Utf32Str::new(text.as_ref(), &mut chars), &mut matcher) {
            found.push((index, score));
        }
    }
    found.sort_by_key(|&(_, score)| std::cmp::Reverse(score));
    found.into_iter().map(|(index, _)| index).collect()
}
