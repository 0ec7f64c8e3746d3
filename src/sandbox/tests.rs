use std::path::Path;

use proptest::prelude::*;

use super::{Access, Blanker, Mechanism, Policy, Refusal, Secrets, seatbelt};
use crate::pi::session::tests::seeded;

fn policy(mechanism: Mechanism) -> Policy {
    let rules = [("/h/.ssh", Access::Hidden), ("/h/p", Access::Write), ("/h/p/a \"b\"", Access::Read)];
    let rules = rules.into_iter().map(|(path, access)| (path.into(), access)).collect();
    Policy { rules, hidden_variables: vec!["GH_TOKEN".to_owned()], ..Policy::new(mechanism) }
}

#[test]
fn the_refused_path_is_found_in_the_errors_of_common_programs() {
    for output in [
        "/bin/bash: line 1: /h/a b/x: Read-only file system",
        "sh: 1: cannot create /h/a b/x: Read-only file system",
        "mv: cannot move '/h/p/x' to '/h/a b/x': Read-only file system",
        "mkdir: cannot create directory ‘/h/a b/x’: Read-only file system",
        "OSError: [Errno 30] Read-only file system: '/h/a b/x'",
        "Error: EROFS: read-only file system, open '/h/a b/x'",
        "npm error enoent ENOENT: no such file or directory, mkdir '/h/a b/x'",
        "open /h/a b/x: read-only file system",
        "error: failed to create directory `/h/a b/x`\n\nCaused by:\n  Read-only file system (os error 30)",
    ] {
        let expected = [Refusal::Write("/h/a b/x".into())];
        assert_eq!(policy(Mechanism::Namespaces).refusals_in_output(output), expected, "{output}");
        let output = output
            .replace("ead-only file system", "@")
            .replace("R@", "Permission denied")
            .replace("r@", "permission denied");
        assert_eq!(policy(Mechanism::Landlock).refusals_in_output(&output), expected, "{output}");
    }
}

#[test]
fn an_error_with_another_cause_is_no_refusal() {
    for output in ["/bin/bash: line 1: ./script: Permission denied", "sh: 1: /h/p/script: Permission denied", "fine"] {
        assert_eq!(policy(Mechanism::Landlock).refusals_in_output(output), [], "{output}");
    }
}

#[test]
fn a_command_that_names_something_hidden_has_been_refused_it() {
    let refused = |command| policy(Mechanism::Namespaces).refusals_in_command(command, Path::new("/h"));
    for command in ["cat ~/.ssh/id", "ls \"$HOME\"/.ssh", "cp /h/.ssh/id ."] {
        assert_eq!(refused(command), [Refusal::Read("/h/.ssh".into())], "{command}");
    }
    assert_eq!(refused("echo ${GH_TOKEN}"), [Refusal::Variable("GH_TOKEN".to_owned())]);
    assert_eq!(refused("cat ~/.ssh-notes docs/.ssh; echo $MY_GH_TOKEN"), []);
}

#[test]
fn a_profile_for_macos_has_the_rules_from_the_outermost_in() {
    let expected = r#"(version 1) (allow default) (deny file-write*)
(deny file-read* file-write* (subpath "/h/.ssh")) (deny network-outbound (remote unix-socket (subpath "/h/.ssh")))
(allow file-read* file-write* (subpath "/h/p"))
(allow file-read* (subpath "/h/p/a \"b\"")) (deny file-write* (subpath "/h/p/a \"b\""))"#;
    assert_eq!(seatbelt::profile(&policy(Mechanism::Seatbelt)), expected);
}

fn secrets(variables: &[(&str, &str)], credentials: &[&str]) -> Secrets {
    let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Secrets::among(variables, &credentials.iter().map(ToString::to_string).collect::<Vec<_>>())
}

#[test]
fn a_token_is_known_by_its_variables_name_or_from_pis_files() {
    let variables = [
        ("GH_TOKEN", "forge-token"),
        ("X_API_KEY", "none"),
        ("MINE", "named-by-pi"),
        ("TOKENIZERS_PARALLELISM", "not-a-token"),
    ];
    let found = secrets(&variables, &["${MINE}", "literal-key", "!pass show"]);
    assert_eq!(found.variables, ["GH_TOKEN", "X_API_KEY", "MINE"]);
    let mut seen = found.found_in("forge-token none named-by-pi not-a-token literal-key ${MINE} !pass show");
    seen.sort();
    assert_eq!(seen, ["forge-token", "literal-key", "named-by-pi"]);
    assert!(found.has_key_command);
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_secret_is_blanked_wherever_the_output_is_cut(
        words in prop::collection::vec(prop::sample::select(vec!["abababab", "ababababXY", "abab-", " ", "é"]), 0..12),
        size in 1..14_usize,
    ) {
        let blanked = |size: usize| {
            let mut blanker = Blanker::new(secrets(&[("A_TOKEN", "abababab"), ("B_TOKEN", "ababababXY")], &[]));
            let mut output: Vec<u8> = words.concat().as_bytes().chunks(size).flat_map(|piece| blanker.push(piece)).collect();
            output.extend(blanker.finish());
            String::from_utf8(output).unwrap()
        };
        prop_assert_eq!(blanked(size), blanked(1000));
        prop_assert!(!blanked(size).contains("abababab") && !blanked(size).contains("XY"));
        prop_assert_eq!(blanked(size).matches([' ', 'é', '-']).count(), words.concat().matches([' ', 'é', '-']).count());
    }
}
