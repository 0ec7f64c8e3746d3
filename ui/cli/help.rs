//! The text of `pi-suite --help`. clap cannot group subcommands, so their lines are put together here.

use clap::Command;

struct Job {
    heading: &'static str,
    subcommands: &'static [&'static str],
    examples: &'static [(&'static str, &'static str)],
}

const JOBS: [Job; 4] = [
    Job {
        heading: "Work with the agent",
        subcommands: &["tui"],
        examples: &[
            ("pi-suite tui --demo", "Try it with a scripted model, in a throwaway project"),
            ("pi-suite", "Work in this folder. Ctrl+\\ or F2 opens the menu"),
            ("pi-suite \"fix the tests\"", "Start with a prompt"),
            ("pi-suite -c", "Continue the last conversation. All of pi's options work"),
            ("pi-suite --plan", "Agree on a plan before anything is changed"),
        ],
    },
    Job {
        heading: "Hand work over",
        subcommands: &["run", "worktree", "wal"],
        examples: &[
            ("pi-suite run PLAN.md --check 'make test' --commit --detach", ""),
            ("", "Do a plan item by item, in the background"),
            ("pi-suite run 2", "Run workflow 2"),
        ],
    },
    Job {
        heading: "Come back to it",
        subcommands: &["ls", "attach", "report", "item", "stop"],
        examples: &[("pi-suite item retry 4 'Use port 8080'", ""), ("", "Have item 4 mended, checked and committed")],
    },
    Job { heading: "Set up", subcommands: &["doctor", "setup", "completions"], examples: &[] },
];

pub fn with_grouped_help(command: Command) -> Command {
    let mut lines = vec!["{about}\n\nUsage: pi-suite [PI'S OPTIONS] [PROMPT]\n       pi-suite COMMAND".to_owned()];
    for job in &JOBS {
        lines.push(format!("\n{}:", job.heading));
        for subcommand in job.subcommands.iter().filter_map(|name| command.find_subcommand(name)) {
            let about = subcommand.get_about().map(ToString::to_string).unwrap_or_default();
            lines.push(format!("  {:<12} {about}", subcommand.get_name()));
        }
        if !job.examples.is_empty() {
            lines.push(String::new());
        }
        for (example, meaning) in job.examples {
            lines.push(format!("    {example:<26} {meaning}").trim_end().to_owned());
        }
    }
    lines.push("\npi-suite COMMAND --help says more, and pi-suite --version gives the version.\n".to_owned());
    command.help_template(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_subcommand_is_listed() {
        let mut command = with_grouped_help(crate::cli::Cli::command());
        let help = command.render_help().to_string();
        for name in command.get_subcommands().map(Command::get_name).filter(|name| *name != "help") {
            assert!(help.contains(&format!("\n  {name} ")), "{name}");
        }
    }
}
