//! `/workflow` and `/workflow-stop`.

use super::Engine;
use super::commands::{COMMANDS, Refusal, choice};
use crate::pi::protocol::{Completion, Level};
use crate::text;
use crate::workflow::{Number, Program, Run, Source, Store, Workflow};

pub fn workflow(engine: &mut Engine, args: &str) -> Result<(), Refusal> {
    let mut words: Vec<&str> = args.split_whitespace().collect();
    let dry = words.extract_if(.., |word| *word == "--dry-run").count() > 0;
    // Only at either end, since a name may hold the word.
    let dry = dry
        || [0, words.len().saturating_sub(1)]
            .into_iter()
            .any(|at| words.get(at) == Some(&"dry") && !words.remove(at).is_empty());
    let (number, rounds) = match words[..] {
        ["list"] if !dry => return list(engine),
        ["pause"] if !dry => return engine.pause_run(false),
        ["pause", "now"] if !dry => return engine.pause_run(true),
        ["resume" | "retry"] if !dry => return engine.resume_run(false),
        ["skip"] if !dry => return engine.resume_run(true),
        [] => (Number(1), None),
        [ref name @ .., rounds] if !name.is_empty() && rounds.parse::<Number>().is_ok() => {
            let rounds = Workflow::check_rounds(rounds.parse()?).map_err(|error| Refusal::Usage(error.to_string()))?;
            (workflow_number(engine, &name.join(" "))?, Some(rounds))
        }
        _ => (workflow_number(engine, &words.join(" "))?, None),
    };

    let program = Program::resolve(engine.stores()?, number, rounds)?;
    if dry {
        engine.notify(Level::Info, &program.describe(program.answered_in(&engine.session)));
        return Ok(());
    }
    engine.start_program(program)
}

pub fn review(engine: &mut Engine, number: Number) -> Result<(), Refusal> {
    let program = Source::Review(number).resolve(engine.stores()?)?;
    engine.start_program(program)
}

fn workflow_number(engine: &Engine, word: &str) -> Result<Number, Refusal> {
    engine.stores()?.all_workflows()?;
    engine.stores()?.find_workflow(word).map_err(|unknown| {
        let siblings = COMMANDS.iter().filter_map(|command| command.name.strip_prefix("workflow-"));
        let forms = COMMANDS.iter().filter(|command| command.name == "workflow").flat_map(|command| command.forms);
        let meant = match text::nearest(word, siblings) {
            Some(sibling) => Some(format!("/workflow-{sibling}")),
            None => text::nearest(word, forms.map(|(form, _)| *form)).map(|form| format!("/workflow {form}")),
        };
        match meant {
            Some(meant) => Refusal::Because(format!("/workflow takes no \"{word}\". Did you mean {meant}?")),
            None => Refusal::Usage(unknown.to_string()),
        }
    })
}

fn list(engine: &mut Engine) -> Result<(), Refusal> {
    let workflows = engine.stores()?.all_workflows()?;
    let rows: Vec<_> =
        workflows.iter().map(|(number, it)| format!("{}: {}", it.title(*number), it.outline())).collect();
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
    match engine.stop_run(at_once) {
        Err(_) if ended_a_command => Ok(()),
        result => result,
    }
}

pub fn workflow_choices(engine: &Engine) -> Vec<Completion> {
    let workflows = engine.stores().ok().and_then(|stores| stores.all_workflows().ok()).into_iter().flatten();
    let both = |(number, workflow): (&Number, &Workflow)| {
        let about = format!("{}: {}", workflow.title(*number), workflow.outline());
        let names = [number.to_string()].into_iter().chain(workflow.name.clone());
        names.flat_map(|name| [choice(&name, &about), choice(format!("dry {name}"), &about)]).collect::<Vec<_>>()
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
    let entries = engine.stores().ok().and_then(|stores| stores.entries(store).ok()).into_iter().flatten();
    entries.map(|(number, text)| choice(number, text)).collect()
}
