//! Puts back the tests that a Rust file has beside its code.

use std::ops::Range;

use tree_sitter::Parser;

/// The new code with the old tests. It keeps rustfmt's layout, since a check may insist on that.
pub fn with_old_tests(old: &str, new: &str) -> Option<String> {
    let old_tests: Vec<&str> = tests_in(old)?.into_iter().map(|range| &old[range]).collect();
    let places = tests_in(new)?;
    let mut combined = new.to_owned();
    for (index, place) in places.iter().enumerate().rev() {
        match old_tests.get(index) {
            Some(test) => combined.replace_range(place.clone(), test),
            None => combined.replace_range(combined[..place.start].trim_end().len()..place.end, ""),
        }
    }
    for test in old_tests.iter().skip(places.len()) {
        combined = format!("{}\n\n{test}\n", combined.trim_end());
    }
    Some(combined)
}

/// The items at the top of the file that have `#[cfg(test)]`, `#[test]` or the like, with their attributes.
fn tests_in(source: &str) -> Option<Vec<Range<usize>>> {
    if !source.contains("test") {
        return Some(Vec::new());
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_rust::LANGUAGE.into()).ok()?;
    let tree = parser.parse(source, None)?;
    let mut tests = Vec::new();
    let (mut start, mut is_test) = (None, false);
    for node in tree.root_node().named_children(&mut tree.walk()) {
        let text = &source[node.byte_range()];
        match node.kind() {
            "attribute_item" => {
                start.get_or_insert(node.start_byte());
                is_test |= marks_test(text);
            }
            "line_comment" if text.starts_with("///") => drop(start.get_or_insert(node.start_byte())),
            "line_comment" | "block_comment" => {}
            _ => {
                tests.extend(start.take().filter(|_| is_test).map(|start| start..node.end_byte()));
                is_test = false;
            }
        }
    }
    Some(tests)
}

fn marks_test(attribute: &str) -> bool {
    let words: Vec<&str> = attribute.split(|c: char| "#[]()=,".contains(c) || c.is_whitespace()).collect();
    let mut words = words.into_iter().filter(|word| !word.is_empty());
    match words.next() {
        Some("cfg") => words.find(|word| *word != "all") == Some("test"),
        Some(name) => name == "test" || name == "rstest" || name.ends_with("::test"),
        None => false,
    }
}
