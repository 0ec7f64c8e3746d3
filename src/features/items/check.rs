//! The check that a plan names for itself.

/// The check that a plan names: in a line such as "Check: `make test`", or in a list under "Validation commands".
pub fn named_in(plan: &str) -> Option<String> {
    let mut commands = Vec::new();
    let mut is_in_section = false;
    for line in plan.trim_start_matches('\u{feff}').lines() {
        let (label, rest) = line.split_once('`').unwrap_or((line, ""));
        let label = label.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let command = rest.split_once('`').map(|(command, _)| command.trim()).filter(|command| !command.is_empty());
        if line.starts_with('#') {
            is_in_section = label == "validation commands";
        } else if is_in_section || (label == "check" && line.contains(':') && !line.starts_with([' ', '\t', '-'])) {
            commands.extend(command);
        }
    }
    match commands[..] {
        [] => None,
        [only] => Some(only.to_owned()),
        _ => Some(crate::features::workflow::command_line::for_shell("sh", &commands.join(" && "))),
    }
}
