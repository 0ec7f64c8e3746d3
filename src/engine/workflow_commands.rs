//! `/workflow` and `/workflow-stop`.

use super::Engine;
use super::commands::{COMMANDS, Refusal, choice};
use crate::pi::protocol::{Completion, Level};
use crate::text;
use crate::workflow::{Halt, Number, Program, Run, Store, Workflow, anchor};

pub fn workflow(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    let mut words: Vec<&str> = args.split_whitespace().collect();
    let dry = words.extract_if(.., |word| matches!(*word, "dry" | "--dry-run")).count() > 0;
    let (number, rounds) = match words[..] {
        ["list"] if !dry => return list(engine),
        ["resume"] if !dry => return engine.resume_run(),
        [] => (Number(1), None),
        [which] => (workflow_number(which)?, None),
        [which, rounds] => {
            (workflow_number(which)?, Some(rounds.parse().and_then(Workflow::check_rounds).map_err(Refusal::Usage)?))
        }
        _ => return Err(Refusal::Usage("Too many arguments".to_owned())),
    };
    let program = Program::resolve(engine.stores()?, number, rounds)?;
    let answered = anchor::already_answered(&engine.session, program.start_messages().map(|(_, text)| text));
    if dry {
        engine.notify(Level::Info, &program.describe(answered));
        return Ok(());
    }
    engine.start_run(Run::new(program, answered))
}

fn workflow_number(word: &str) -> Result<Number, Refusal> {
    word.parse().map_err(|not_a_number: String| {
        let siblings = COMMANDS.iter().filter_map(|command| command.name.strip_prefix("workflow-"));
        let forms = COMMANDS.iter().filter(|command| command.name == "workflow").flat_map(|command| command.forms);
        let meant = match text::nearest(word, siblings) {
            Some(sibling) => Some(format!("/workflow-{sibling}")),
            None => text::nearest(word, forms.map(|(form, _)| *form)).map(|form| format!("/workflow {form}")),
        };
        match meant {
            Some(meant) => Refusal::Because(format!("/workflow takes no \"{word}\". Did you mean {meant}?")),
            None => Refusal::Usage(not_a_number),
        }
    })
}

fn list(engine: &mut Engine) -> Result<(), Refusal> {
    let workflows = engine.stores()?.all_workflows()?;
    let rows: Vec<_> = workflows.iter().map(|(number, it)| format!("Workflow {number}: {}", it.outline())).collect();
    engine.notify(Level::Info, &if rows.is_empty() { "There are no workflows.".to_owned() } else { rows.join("\n") });
    Ok(())
}

pub fn stop(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    let at_once = match args {
        "" => false,
        "now" => true,
        other => return Err(Refusal::unknown(other)),
    };
    // Beside a run, a /cmd has no step to finish, so only "now" ends it.
    let ended_a_command = (at_once || !engine.run().is_some_and(Run::is_active)) && engine.kill_errands();
    match engine.halt_run(Halt::Stop, at_once) {
        Err(_) if ended_a_command => Ok(()),
        result => result,
    }
}

pub fn workflow_choices(engine: &Engine) -> Vec<Completion> {
    let workflows = engine.stores().and_then(|stores| stores.all_workflows()).into_iter().flatten();
    let both = |(number, workflow): (&Number, &Workflow)| {
        [choice(number, &workflow.outline()), choice(format!("dry {number}"), &workflow.outline())]
    };
    workflows.flat_map(both).collect()
}

pub fn message_choices(engine: &Engine) -> Vec<Completion> {
    entry_choices(engine, Store::Messages)
}

pub fn command_choices(engine: &Engine) -> Vec<Completion> {
    entry_choices(engine, Store::Commands)
}

fn entry_choices(engine: &Engine, store: Store) -> Vec<Completion> {
    let entries = engine.stores().and_then(|stores| stores.entries(store)).into_iter().flatten();
    entries.map(|(number, text)| choice(number, text)).collect()
}
