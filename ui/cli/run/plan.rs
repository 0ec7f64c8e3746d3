//! `pi-suite run PLAN.md`: the options for working through a plan item by item.

use std::collections::BTreeSet;

use pi_suite::features::agents::{CheckChoice, PlanRequest};
use pi_suite::features::conductor::listing::title_beside;
use pi_suite::features::items::setup::{Choices, SHOWN_ROUNDS, Work};
use pi_suite::features::plan::outline::MOST_ITEMS;
use pi_suite::features::workflow::{Amount, ItemPlan, Program, ReviewAfter, Tries, VerifierChoice};
use pi_suite::text;
use serde_json::{Value, json};

#[derive(clap::Args)]
#[command(next_help_heading = "For a plan")]
pub struct PlanOptions {
    /// The command that must pass before an item is ticked, such as "cargo test"
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Run no check, not even an item's own
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
    /// Start although the check fails already, and tell the agent so
    #[arg(long, conflicts_with = "no_check")]
    pub allow_red: bool,
    /// How long the check may take [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = parse_amount, conflicts_with = "no_check")]
    check_timeout: Option<Amount>,
    /// The model that verifies each item once its check has passed [default: the run's]
    #[arg(long, value_name = "MODEL")]
    verifier_model: Option<String>,
    /// Have no verifier. An item that changes nothing, or fails the tests as they were, is then not done
    #[arg(long, conflicts_with = "verifier_model")]
    no_verifier: bool,
    /// How many tries an item gets
    #[arg(long, value_name = "N", default_value_t = Tries::default().most)]
    #[arg(value_parser = clap::value_parser!(u8).range(1..=i64::from(Tries::LIMIT)))]
    tries: u8,
    /// Make the last try in a fresh context on this model
    #[arg(long, value_name = "MODEL")]
    escalate_model: Option<String>,
    /// Set an item aside once it has cost this much
    #[arg(long, value_name = "DOLLARS", value_parser = parse_amount)]
    max_item_cost: Option<Amount>,
    /// Do only these items, by the numbers that --dry-run shows, as in 3-5,8
    #[arg(long, value_name = "NUMBERS", value_parser = parse_numbers)]
    only: Option<BTreeSet<usize>>,
    /// Work on up to this many independent items at once, 1 to 16 [default: 1]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=i64::from(ItemPlan::MOST_JOBS)))]
    pub jobs: Option<u8>,
    /// Make one commit of each done item
    #[arg(long)]
    commit: bool,
    /// Give the agent and the check all of your rights
    #[arg(long)]
    no_sandbox: bool,
    /// Run this workflow's rounds once every item is done
    #[arg(long, value_name = "WORKFLOW")]
    review: Option<String>,
    /// Run this workflow's rounds on each item, before it is ticked
    #[arg(long, value_name = "WORKFLOW", conflicts_with = "review")]
    review_each: Option<String>,
}

impl PlanOptions {
    pub fn request(&self) -> PlanRequest {
        let check = match &self.check {
            Some(check) => CheckChoice::Given(check.clone()),
            None if self.no_check => CheckChoice::NoCheck,
            None => CheckChoice::PlansOwn,
        };
        let review = match (self.review.clone(), self.review_each.clone()) {
            (Some(workflow), _) => Some((workflow, ReviewAfter::WholePlan)),
            (None, each) => each.map(|workflow| (workflow, ReviewAfter::EachItem)),
        };
        PlanRequest {
            check,
            check_timeout: self.check_timeout,
            commits: self.commit,
            review,
            is_unconfined: self.no_sandbox,
            only: self.only.clone(),
            verifier: match self.verifier_model.clone() {
                Some(model) => VerifierChoice::Model(model),
                None if self.no_verifier => VerifierChoice::Off,
                None => VerifierChoice::RunsModel,
            },
            tries: Tries {
                most: self.tries,
                escalate_model: self.escalate_model.clone(),
                max_cost: self.max_item_cost,
            },
        }
    }
}

pub fn parse_amount(text: &str) -> Result<Amount, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Amount::try_from(text.parse::<f64>()?)?)
}

fn parse_numbers(text: &str) -> Result<BTreeSet<usize>, String> {
    let mut numbers = BTreeSet::new();
    for part in text.split(',').map(str::trim) {
        let (first, last) = part.split_once(['-', '–']).unwrap_or((part, part));
        match (first.trim().parse::<usize>(), last.trim().parse::<usize>()) {
            (Ok(first), Ok(last)) if first <= last && last <= MOST_ITEMS => numbers.extend(first..=last),
            _ => return Err(format!("{part:?} is neither an item's number nor a range such as 3-5")),
        }
    }
    Ok(numbers)
}

/// The text and the JSON of a dry run.
pub fn describe(work: &Work, choices: &Choices, program: &Program) -> (String, Value) {
    let check = choices.check.as_deref().map(str::trim);
    let mut lines = vec![format!("{}, dry run: nothing is sent or run.", program.title)];
    lines.push(format!("check: {}", check.map_or("none named".to_owned(), text::spelt_out)));
    lines.push(match &choices.verifier {
        VerifierChoice::RunsModel => "verifier: the run's model".to_owned(),
        VerifierChoice::Model(model) => format!("verifier: {}", text::spelt_out(model)),
        VerifierChoice::Off => "verifier: none".to_owned(),
    });
    lines.extend(program.describe_fallbacks());
    let specifications = program.source.item_plan().into_iter().flat_map(|plan| &plan.specifications);
    let names: Vec<_> = specifications.filter_map(|path| Some(path.file_name()?.to_string_lossy())).collect();
    if !names.is_empty() {
        lines.push(format!("beside the plan: {}", text::inert(&names.join(", "))));
    }
    let chosen: BTreeSet<usize> = work.chosen_items(choices.only.as_ref()).iter().map(|(number, _)| *number).collect();
    let mut items = Vec::new();
    for (number, entry) in work.open_items() {
        let is_left_out = !chosen.contains(&number);
        let left_out = if is_left_out { " [left out]" } else { "" };
        lines.push(format!(
            "{number:>3}  {}{}{left_out}",
            text::preview(title_beside(number, &entry.title), 100),
            entry.remarks_in_brackets()
        ));
        let own_check = entry.own_check.as_deref().filter(|_| choices.runs_own_checks);
        lines.extend(own_check.map(|own| format!("     check: {}", text::spelt_out(own))));

        let needed: Vec<usize> = entry.depends_on.iter().map(|at| at + 1).collect();
        let mut item = json!({"number": number, "title": entry.title, "dependsOn": needed});
        for (field, value) in [
            ("check", own_check.map(Value::from)),
            ("sharesCommitWith", entry.passes_with.map(|last| json!(last + 1))),
            ("forPerson", entry.is_for_person.then_some(json!(true))),
            ("leftOut", is_left_out.then_some(json!(true))),
        ] {
            if let Some(value) = value {
                item[field] = value;
            }
        }
        items.push(item);
    }
    let finished = work.listing.entries.len() - items.len();
    let left_out =
        if items.len() > chosen.len() { format!(", {} left out", items.len() - chosen.len()) } else { String::new() };
    lines.push(format!("{} to do{left_out}, {finished} finished already", text::count(chosen.len(), "item")));
    let jobs = choices.amendment.jobs.filter(|jobs| *jobs > 1).or_else(|| work.proposed_jobs());
    let rounds = jobs.map(|jobs| work.rounds(choices.only.as_ref(), jobs.into()));
    if let Some((jobs, rounds)) = jobs.zip(rounds.as_ref()) {
        let numbers = |round: &Vec<usize>| round.iter().map(ToString::to_string).collect::<Vec<_>>().join(" + ");
        let more = if rounds.len() == SHOWN_ROUNDS { ", …" } else { "" };
        lines.push(format!(
            "with --jobs {jobs}: {}{more}",
            rounds.iter().map(numbers).collect::<Vec<_>>().join(", then ")
        ));
    }
    let event = json!({
        "event": "plan",
        "together": rounds,
        "plan": program,
        "check": check,
        "items": items,
        "finished": finished,
        "warnings": work.listing.warnings,
        "ambiguous": work.listing.is_ambiguous,
    });
    (lines.join("\n"), event)
}
