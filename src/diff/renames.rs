//! Pairs deleted files with the new files that have most of their content.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// Above this many pairs to try, only files with identical content are paired.
const MOST_PAIRS: usize = 250_000;
const LEAST_PERCENT: usize = 50;

/// How many bytes each distinct line contributes to a file.
struct Profile {
    lines: HashMap<u64, usize>,
    size: usize,
}

impl Profile {
    fn of(bytes: &[u8]) -> Self {
        let mut lines = HashMap::new();
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            let mut hasher = DefaultHasher::new();
            line.hash(&mut hasher);
            *lines.entry(hasher.finish()).or_default() += line.len();
        }
        Self { lines, size: bytes.len() }
    }

    fn percent_shared(&self, other: &Self) -> usize {
        let larger = self.size.max(other.size).max(1);
        if self.size.min(other.size) * 100 / larger < LEAST_PERCENT {
            return 0;
        }
        let shared = self.lines.iter().filter_map(|(line, size)| Some(size.min(other.lines.get(line)?)));
        shared.sum::<usize>() * 100 / larger
    }
}

/// Files are given as ids of their content, which `read` turns into bytes. Returns each rename as a place in `deleted`
/// and a place in `created`.
pub fn find_renames<Id: Copy + Eq + Hash>(
    deleted: &[Id],
    created: &[Id],
    read: impl Fn(Id) -> Vec<u8>,
) -> Vec<(usize, usize)> {
    let mut unpaired_by_id: HashMap<Id, Vec<usize>> = HashMap::new();
    for (place, id) in deleted.iter().enumerate().rev() {
        unpaired_by_id.entry(*id).or_default().push(place);
    }
    let mut renames = Vec::new();
    let mut targets = Vec::new();
    for (target, id) in created.iter().enumerate() {
        match unpaired_by_id.get_mut(id).and_then(Vec::pop) {
            Some(source) => renames.push((source, target)),
            None => targets.push(target),
        }
    }
    let sources: Vec<usize> = unpaired_by_id.into_values().flatten().collect();
    if sources.is_empty() || targets.is_empty() || sources.len() * targets.len() > MOST_PAIRS {
        return renames;
    }

    let profiles: Vec<Profile> = sources.iter().map(|&source| Profile::of(&read(deleted[source]))).collect();
    let mut candidates = Vec::new();
    for target in targets {
        let profile = Profile::of(&read(created[target]));
        for (&source, other) in sources.iter().zip(&profiles) {
            let percent = profile.percent_shared(other);
            if percent >= LEAST_PERCENT {
                candidates.push((Reverse(percent), source, target));
            }
        }
    }
    candidates.sort_unstable();
    let mut source_is_taken = vec![false; deleted.len()];
    let mut target_is_taken = vec![false; created.len()];
    for (_, source, target) in candidates {
        if !source_is_taken[source] && !target_is_taken[target] {
            source_is_taken[source] = true;
            target_is_taken[target] = true;
            renames.push((source, target));
        }
    }
    renames
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_file_is_paired_once_with_its_closest_match() {
        let deleted = ["a\nb\nc\nd\n", "same\n", "unrelated\n"];
        let created = ["a\nb\nx\ny\n", "a\nb\nc\nx\n", "same\n", "same\n"];
        assert_eq!(find_renames(&deleted, &created, |text| text.into()), [(1, 2), (0, 1)]);
    }
}
