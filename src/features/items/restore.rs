//! Brings the work of an item that was set aside into the user's files.

use super::io;
use crate::checkpoint::AnyChange;
use crate::engine::queue::Owner;
use crate::features::{Context, Features, Problem, Show};
use crate::pi::protocol::Level;
use crate::text;

const OWNER: Owner = Owner("the item that is restored");

/// `name` is such as "Item 2 (Parse dates)". Notices are shown over the panels, which may cover pi's transcript.
pub fn restore(features: &mut Features, cx: &mut Context, name: &str, work: &[AnyChange]) -> Result<(), Problem> {
    let [AnyChange::Trees(change)] = work else {
        // Version 2 of pi-suite kept an item's work in checkpoints.
        let spans =
            work.iter().filter_map(|change| if let AnyChange::Span(span) = change { Some(span.clone()) } else { None });
        return features.timeline.restore_item(cx, name, &spans.collect::<Vec<_>>());
    };
    let name = name.to_owned();
    cx.request(OWNER, io::restore(change.clone()), move |_, cx, restored| {
        let (level, text) = match restored {
            Ok(0) => (Level::Info, format!("Your files have the changes of {name} already.")),
            Ok(files) => {
                (Level::Info, format!("Brought back the changes of {name}: {} put back.", text::count(files, "file")))
            }
            Err(problem) if cx.is_interactive() => (Level::Error, problem.to_string()),
            Err(problem) => return cx.report(Err(problem)),
        };
        cx.show(Show::Notice(level, text::inert(&text)));
    });
    Ok(())
}
