//! `pi-suite ls`: the user's agents in all projects.

use std::path::Path;
use std::process::ExitCode;

use jiff::SignedDuration;
use pi_suite::config::paths::Paths;
use pi_suite::detach::{self, ListedAgent};
use pi_suite::text;
use unicode_width::UnicodeWidthStr;

use super::{Failure, print};

const HEADINGS: [&str; 6] = ["NAME", "STATE", "STEP", "TIME", "COST", "PROJECT"];
const MAX_STEP_CHARACTERS: usize = 32;

pub fn run(json: bool) -> Result<ExitCode, Failure> {
    let paths = Paths::of_user()?;
    let list = detach::list(&paths);
    for error in &list.unreadable {
        eprintln!("pi-suite: {}", text::inert(&error.to_string()));
    }
    if json {
        for agent in &list.agents {
            print(&(serde_json::to_string(agent)? + "\n"))?;
        }
    } else if list.agents.is_empty() {
        eprintln!("No agent is running, and no run waits for you.");
    } else {
        print(&(table(&list.agents, &paths.home).join("\n") + "\n"))?;
        for agent in &list.agents {
            if let Some(command) = &agent.resume {
                print(&text::inert(&format!("\nTo go on with {}:\n  {command}\n", agent.name)))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A line of headings, and then one line for each agent.
pub fn table(agents: &[ListedAgent], home: &Path) -> Vec<String> {
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    rows.extend(agents.iter().map(|agent| cells(agent, home)));
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..HEADINGS.len() {
        let width = rows.iter().map(|row| row[column].width()).max().unwrap_or_default();
        for (line, row) in lines.iter_mut().zip(&rows) {
            line.push_str(&row[column]);
            if column + 1 < HEADINGS.len() {
                line.push_str(&" ".repeat(width - row[column].width() + 2));
            }
        }
    }
    lines
}

fn cells(agent: &ListedAgent, home: &Path) -> [String; 6] {
    let state = match &agent.ending {
        Some(ending) => format!("{ending}, unread"),
        None if agent.attached => format!("{}, attached", agent.state),
        None => agent.state.to_string(),
    };
    let project = agent.project.strip_prefix(home).map_or(agent.project.clone(), |below| Path::new("~").join(below));
    [
        text::inert(&agent.name),
        state,
        text::preview(agent.step.as_deref().unwrap_or("-"), MAX_STEP_CHARACTERS),
        text::duration(SignedDuration::try_from_secs_f64(agent.seconds).unwrap_or_default()),
        format!("${:.2}", agent.cost),
        text::spelt_out(&project.display().to_string()),
    ]
}
