//! The status line.

use pi_suite::features::checklist::settings::DisplayMode;
use pi_suite::features::plan::{PlanPhase, ShellGuard};
use pi_suite::features::run::{RunState, latest, retries_at};
use pi_suite::os::process::Ending;
use pi_suite::text;
use ratatui::text::{Line, Span};

use crate::panels::{View, run};
use crate::{theme, widgets};

/// What the status line says that the engine does not know.
pub struct StatusFacts<'a> {
    pub demo: bool,
    pub menu_keys: &'a str,
    /// How many lines the pane is scrolled back.
    pub scrolled: usize,
    pub crash: Option<&'a Ending>,
}

pub fn line(view: View, status: &StatusFacts, width: u16) -> Line<'static> {
    if let Some(ending) = status.crash {
        let cause = Span::styled(format!(" pi {ending} "), theme::error().reversed());
        return widgets::row(vec![cause, " Enter: restart it here · Ctrl+C: quit".into()], width);
    }
    let keys = if width < 100 { status.menu_keys.rsplit(" or ").next().unwrap_or_default() } else { status.menu_keys };
    if view.features.serving.is_worker() {
        let is_paused = view.features.runs.run().is_some_and(|run| matches!(run.state, RunState::Paused(_)));
        let advice = if is_paused {
            " paused: /workflow resume goes on"
        } else {
            " in a private copy · type to steer · Esc pauses"
        };
        let left = vec![Span::styled(" WORKER ", theme::accent().reversed()), advice.into()];
        return widgets::ends(left, Span::styled(format!("{keys}: back "), theme::STRONG), width);
    }
    let mut parts = Vec::new();
    if status.demo {
        parts.push(Span::styled("DEMO: scripted model", theme::warning()));
    }
    let plan = view.features.plan.state();
    match (plan.phase, view.features.plan.shell_guard()) {
        (PlanPhase::Idle, _) => {}
        (PlanPhase::Executing, _) => parts.push(Span::styled(format!("plan {}", plan.fraction()), theme::accent())),
        (PlanPhase::Planning(_), guard) => {
            let guard = match guard {
                ShellGuard::Unknown => "",
                ShellGuard::BashOff => ": bash is off",
                ShellGuard::Sandboxed => ": sandboxed",
                ShellGuard::NoSandbox => ": allowlist only",
                ShellGuard::BashReplaced => ": allowlist only, an extension runs bash",
            };
            parts.push(Span::styled(format!(" PLAN{guard} "), theme::accent().reversed()));
        }
    }
    parts.extend(
        view.features.plan.review_is_awaited().then(|| Span::styled("waits for your review", theme::warning())),
    );
    parts.extend(
        view.features
            .plan
            .pending_switch()
            .map(|on| format!("plan mode {} after this turn", if on { "on" } else { "off" }).into()),
    );
    let waiting: Vec<_> = view.features.agents.rows().into_iter().flatten().filter(|row| row.needs_user()).collect();
    match waiting[..] {
        [] => {}
        [only] => parts.push(Span::styled(format!("{} needs you: /agents", only.name()), theme::warning())),
        _ => parts.push(Span::styled(format!("{} agents need you: /agents", waiting.len()), theme::warning())),
    }
    if status.scrolled > 0 {
        parts.push(Span::styled(format!("↑ {} lines back", status.scrolled), theme::warning()));
    }
    if let Some(run) = latest(view.features) {
        let (mark, colour) = run::badge(run.state());
        let step = run.step_label().filter(|_| run.is_active()).map(|label| format!(" · {label}")).unwrap_or_default();
        parts.push(Span::styled(format!("{mark} {} {}{step}", run.program().title, run.stage()), colour));
    }
    if let Some(time) = retries_at(view.features) {
        let left = text::duration(view.now.duration_until(time));
        parts.push(Span::styled(format!("again in {left}"), theme::warning()));
    }
    let (list, settings) = (view.features.checklist.shown_list(), view.features.checklist.settings());
    if !list.tasks.is_empty() && settings.display_mode != DisplayMode::Hidden {
        parts.push(list.summary(settings.icon_set).into());
    }
    parts.extend(
        view.features.timeline.checkpoint_progress().map(|(done, all)| format!("checkpoint {done}/{all} files").into()),
    );
    parts.extend(
        view.features.manual_steps.running_command().map(|line| format!("running {}", widgets::fit(line, 30)).into()),
    );
    if let Some((waiter, holder)) = view.engine.queue().who_waits() {
        parts.push(Span::styled(format!("{waiter} waits for {holder}"), theme::warning()));
    }
    let usage = view.engine.session().usage();
    if usage.tokens > 0 {
        parts.push(Span::styled(usage.to_string(), theme::DIM));
    }
    let separators = [" "].into_iter().chain(std::iter::repeat(" · ")).map(|gap| Span::styled(gap, theme::DIM));
    let left = separators.zip(parts).flat_map(<[Span; 2]>::from).collect();
    widgets::ends(left, Span::styled(format!("{keys}: menu "), theme::DIM), width)
}
