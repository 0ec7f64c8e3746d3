//! What a plan's words hint at. No plan needs these words to be read, and the user is shown what came of them.

use std::ops::Range;

use super::Item;
use super::label::Label;

pub(super) const TASK: &str = "task";
pub(super) const PHASE: &str = "phase";
const NOUNS_OF_WORK: [&str; 7] = [TASK, PHASE, "step", "story", "milestone", "stage", "item"];
const WORK_HEADINGS: [&str; 6] = ["steps", "tasks", "implementation", "progress", "todo", "to do"];
const CHAPTERS: [&str; 8] =
    ["context", "overview", "background", "summary", "introduction", "goals", "approach", "risks"];
/// A heading that has one of these anywhere.
const CRITERIA: [&str; 7] = ["criteri", "critère", "kriteri", "критери", "definition of done", "验收", "完了条件"];
/// A heading that begins with one of these. "Email verification" is a feature.
const VERIFICATION: [&str; 14] = [
    "verification",
    "manual verification",
    "automated verification",
    "final verification",
    "how to verify",
    "test plan",
    "vérification",
    "verificación",
    "verificação",
    "verifizierung",
    "überprüfung",
    "проверка",
    "验证",
    "検証",
];

const PERSONS_TAGS: [&str; 5] = ["(manual)", "[manual]", "(human)", "[human]", "(for a person)"];
const PERSONS_OPENINGS: [&str; 6] =
    ["manually ", "visually ", "manual test", "manual verif", "manual check", "manual qa"];
/// An item is for a person if it begins with one of the verbs, and has one of the phrases.
const PERSONS_WORK: [(&[&str], &[&str]); 4] = [
    (
        &["check", "verify", "test", "open", "confirm", "look", "try", "inspect", "smoke"],
        &["in the browser", "in a browser", "manually", "by hand", "visually", "on a real device"],
    ),
    (
        &["run", "execute", "npm", "pnpm", "yarn", "cargo", "twine", "docker", "git"],
        &["npm publish", "yarn publish", "cargo publish", "twine upload", "docker push", "git push"],
    ),
    (
        &["publish", "deploy", "release", "push", "ship"],
        &[
            "to npm",
            "to pypi",
            "to crates.io",
            "to production",
            "to staging",
            "to origin",
            "the release",
            "the package",
        ],
    ),
    (&["open", "create", "submit"], &["a pull request", "the pull request", "a pr ", "the pr "]),
];

pub(super) fn is_noun_of_work(noun: &str) -> bool {
    NOUNS_OF_WORK.contains(&noun)
}

/// The text in lower case, without its label, its tags such as `[P]`, and its markup.
fn plain(text: &str) -> String {
    let label = Label::of(text).filter(|label| label.is_firm);
    let mut rest = &text[label.map_or(0, |label| label.length)..];
    loop {
        rest = rest.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '[' && c != '(');
        match rest.split_once([']', ')']).filter(|_| rest.starts_with(['[', '('])) {
            Some((_, after_tag)) => rest = after_tag,
            None => return rest.to_lowercase().replace(['`', '*'], "") + " ",
        }
    }
}

/// A heading with a label names a piece of the work, even if that is "Phase 4: Verification".
pub(super) fn heads_criteria(heading: &str) -> bool {
    let words = plain(heading);
    let is_work = Label::of(heading).is_some_and(|label| label.is_firm && !label.noun.is_empty());
    !is_work && (CRITERIA.iter().any(|it| words.contains(it)) || VERIFICATION.iter().any(|it| words.starts_with(it)))
}

pub(super) fn heads_work(heading: &str) -> bool {
    let words = heading.to_lowercase();
    WORK_HEADINGS.iter().any(|word| words.contains(word))
}

pub(super) fn heads_chapter(heading: &str) -> bool {
    CHAPTERS.contains(&plain(heading).trim())
}

pub(super) fn is_for_person(title: &str) -> bool {
    let (whole, words) = (title.to_lowercase(), plain(title));
    let verb = words.split([' ', '-', ':']).next().unwrap_or_default();
    let is_persons =
        |(verbs, phrases): &(&[&str], &[&str])| verbs.contains(&verb) && phrases.iter().any(|it| words.contains(it));
    PERSONS_TAGS.iter().any(|tag| whole.contains(tag))
        || PERSONS_OPENINGS.iter().any(|opening| words.starts_with(opening))
        || PERSONS_WORK.iter().any(is_persons)
}

/// As in "Write a failing test" or "Run it, and see it fail". An item that also makes its test pass is whole by itself.
fn leaves_tests_failing(title: &str) -> bool {
    let words = plain(title);
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let opens_with = |verbs: &[&str]| verbs.iter().any(|verb| words.starts_with(verb));
    let opening: Vec<&str> = words.split(' ').take(4).collect();
    let writes = opens_with(&["write", "add", "create"]) && opening.contains(&"failing") && has(&["test", "spec"]);
    let watches = opens_with(&["run", "verify", "confirm", "watch"])
        && has(&[
            "see it fail",
            "see them fail",
            "verify it fails",
            "sure it fails",
            "watch it fail",
            "test fails",
            "tests fail ",
        ]);
    let is_tagged = title.to_lowercase().contains("(red)") || words.starts_with("red:");
    (writes || watches || is_tagged)
        && !has(&["make it pass", "make them pass", "then implement", "and implement", "then fix", "and fix"])
}

/// As in "Write these tests first, and ensure that they fail before the implementation".
pub(super) fn announces_failing_tests(line: &str) -> bool {
    let words = line.to_lowercase();
    words.contains("test") && words.contains("fail before") && words.contains("implement")
}

/// The items at `tests` write tests that fail until the one at `last` is done.
pub(super) fn join(items: &mut [Item], tests: Range<usize>, last: usize) {
    for item in items[tests.start..last].iter_mut().filter(|item| !item.is_for_person) {
        item.passes_with = Some(last);
    }
}

/// Each item that leaves tests failing is joined to the next that does not.
pub(super) fn join_failing_tests(items: &mut [Item]) {
    let mut next = None;
    for position in (0..items.len()).rev() {
        let item = &mut items[position];
        if item.is_for_person {
            continue;
        }
        if item.passes_with.is_some() || (next.is_some() && leaves_tests_failing(&item.title)) {
            // The item that was to make them pass may be joined to a later one itself.
            let last = item.passes_with.or(next);
            items[position].passes_with = last.and_then(|last| items[last].passes_with).or(last);
        }
        next = Some(position);
    }
}
