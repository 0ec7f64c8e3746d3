//! What a plan says about which of its items may run together: marks such as `[P]`, and the files that they name.

use std::collections::{BTreeSet, HashMap};

use super::{Item, Outline, StepId};

const MARKS: [&str; 4] = ["[p]", "(p)", "[parallel]", "(parallel)"];
/// Each may stand as a line of the item, or as its field in JSON.
const FIELDS: [&str; 2] = ["parallel: yes", "parallel: true"];
const LONGEST_EXTENSION: usize = 6;
const FILES_WITHOUT_EXTENSION: [&str; 4] = ["Makefile", "Dockerfile", "Gemfile", "Justfile"];

/// The line without its markup, in lower case.
fn bare(line: &str) -> String {
    line.trim_start_matches([' ', '\t', '-']).replace(['*', '_'], "").trim().to_lowercase()
}

fn is_marked(item: &Item) -> bool {
    let title = item.title.to_lowercase();
    let has_field = |line: &str| line.contains("arallel") && FIELDS.contains(&&*bare(line));
    MARKS.iter().any(|mark| title.contains(mark)) || item.source.lines().any(has_field)
}

/// A wave is an item with no mark, or all marked ones in a row under the same headings.
pub(super) fn number_waves(outline: &mut Outline) {
    let marks: Vec<bool> = outline.items.iter().map(is_marked).collect();
    outline.has_parallel_marks = marks.contains(&true);
    if !outline.has_parallel_marks {
        return;
    }
    let headings: HashMap<&StepId, &[String]> =
        outline.steps.iter().map(|step| (&step.id, &step.headings[..])).collect();
    let (mut wave, mut open_row) = (0, None);
    for (item, is_marked) in outline.items.iter_mut().zip(marks) {
        // The boxes of an item that is a heading stand under that heading too.
        let is_box = !item.source.starts_with('#');
        let section = item.boxes.first().filter(|_| is_box).and_then(|first| headings.get(first));
        let row = is_marked.then_some(section);
        wave += usize::from(row.is_none() || row != open_row);
        (item.wave, open_row) = (wave, row);
    }
}

/// The words of an item's text that look like paths. A word that is none only keeps two items from running together.
pub fn named_files(text: &str) -> BTreeSet<String> {
    let lines = text.lines().filter(|line| !bare(line).starts_with("check:"));
    let words = lines.flat_map(str::split_whitespace).filter(|word| !word.contains("://"));
    let parts = words.flat_map(|word| word.split(|c: char| !c.is_alphanumeric() && !"./_-+@".contains(c)));
    let paths = parts.map(|part| part.trim_end_matches('.').trim_start_matches("./").trim_start_matches('@'));
    paths.filter(|path| is_file_name(path.rsplit('/').next().unwrap_or_default())).map(str::to_owned).collect()
}

fn is_file_name(name: &str) -> bool {
    let Some((stem, extension)) = name.rsplit_once('.') else { return FILES_WITHOUT_EXTENSION.contains(&name) };
    let is_abbreviation = matches!(name, "e.g" | "i.e");
    let is_extension = extension.starts_with(|c: char| c.is_ascii_lowercase())
        && extension.chars().all(|c| c.is_ascii_alphanumeric())
        && (stem.is_empty() || extension.len() <= LONGEST_EXTENSION);
    is_extension && !is_abbreviation
}

/// A plan may name a file with its folders in one place, and without them in another.
pub fn is_same_file(one: &str, other: &str) -> bool {
    one.rsplit('/').zip(other.rsplit('/')).all(|(part, others)| part == others)
}
