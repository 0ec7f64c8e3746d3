//! `pi-suite run PLAN.md`: the options for working through a plan item by item.

use pi_suite::features::agents::{CheckChoice, PlanRequest};
use pi_suite::features::items::setup::{Choices, Work};
use pi_suite::features::workflow::{Amount, Budget, Program, ReviewAfter, Tries, VerifierChoice};
use pi_suite::text;

#[derive(clap::Args)]
#[command(next_help_heading = "For a plan")]
pub struct PlanOptions {
    /// The command that must pass before an item is ticked, such as "cargo test"
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Run no check, not even an item's own
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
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
    /// Pause once the run has cost this much
    #[arg(long, value_name = "DOLLARS", value_parser = parse_amount)]
    max_cost: Option<Amount>,
    /// Pause once the run has used this many tokens
    #[arg(long, value_name = "TOKENS", value_parser = parse_amount)]
    max_tokens: Option<Amount>,
    /// Pause once the run has taken this long
    #[arg(long, value_name = "MINUTES", value_parser = parse_amount)]
    max_minutes: Option<Amount>,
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
        let budget = Budget { tokens: self.max_tokens, cost: self.max_cost, minutes: self.max_minutes };
        PlanRequest {
            check,
            check_timeout: self.check_timeout,
            commits: self.commit,
            review,
            budget,
            is_unconfined: self.no_sandbox,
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

fn parse_amount(text: &str) -> Result<Amount, Box<dyn std::error::Error + Send + Sync>> {
    Ok(Amount::try_from(text.parse::<f64>()?)?)
}

/// The text and the JSON of a dry run.
pub fn describe(work: &Work, choices: &Choices, program: &Program) -> (String, serde_json::Value) {
    let check = choices.check.as_deref().map(str::trim);
    let mut lines = vec![format!("{}, dry run: nothing is sent or run.", program.title)];
    lines.push(format!("check: {}", check.map_or("none named".to_owned(), text::spelt_out)));
    lines.push(match &choices.verifier {
        VerifierChoice::RunsModel => "verifier: the run's model".to_owned(),
        VerifierChoice::Model(model) => format!("verifier: {}", text::spelt_out(model)),
        VerifierChoice::Off => "verifier: none".to_owned(),
    });
    let mut items = Vec::new();
    for (number, entry) in work.open_items() {
        let title = &entry.title;
        let needed: Vec<usize> = entry.depends_on.iter().map(|at| at + 1).collect();
        let after = needed.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
        let after = if needed.is_empty() { after } else { format!(" [after {after}]") };
        lines.push(format!("{number:>3}  {}{after}", text::preview(title, 100)));
        let mut item = serde_json::json!({"number": number, "title": title, "dependsOn": needed});
        if let Some(own) = entry.own_check.as_deref().filter(|_| choices.runs_own_checks) {
            lines.push(format!("     check: {}", text::spelt_out(own)));
            item["check"] = own.into();
        }
        items.push(item);
    }
    let finished = work.listing.entries.len() - items.len();
    lines.push(format!("{} to do, {finished} finished already", text::count(items.len(), "item")));
    let event =
        serde_json::json!({"event": "plan", "plan": program, "check": check, "items": items, "finished": finished});
    (lines.join("\n"), event)
}
