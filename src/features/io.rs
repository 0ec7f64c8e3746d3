//! The small settings files that several features keep.

use std::path::PathBuf;

use super::Problem;
use super::work::{Holds, Lane, Work};
use crate::config::prefs::{self, Prefs};
use crate::config::trust::Subject;

/// This file in the state folder lists what the user has been told once.
const SAID_FILE: &str = "said.json";

pub fn read_prefs(path: PathBuf) -> Work<Prefs, Problem> {
    Work::new("read settings", Lane::Files, move |_, _| Ok(prefs::read(&path)?)).holding(Holds::Commands)
}

pub fn write_prefs(path: PathBuf, changes: Prefs) -> Work<(), Problem> {
    Work::new("write settings", Lane::Files, move |_, _| Ok(prefs::set(&path, &changes)?)).holding(Holds::Commands)
}

pub fn trust(subject: Subject) -> Work<(), Problem> {
    Work::new("remember consent", Lane::Files, move |place, _| Ok(subject.trust(&place.paths)?))
        .holding(Holds::Commands)
}

/// Notes that the user is told of these topics, and gives whether any of them is new.
pub fn note_as_said(topics: Vec<String>) -> Work<bool, Problem> {
    Work::new("note as said", Lane::Files, move |place, _| {
        let path = place.paths.state.join(SAID_FILE);
        let said = prefs::read(&path).unwrap_or_default();
        if topics.iter().all(|topic| said.contains_key(topic)) {
            return Ok(false);
        }
        // If this fails, the topics are only told again.
        let _ = prefs::set(&path, &topics.into_iter().map(|topic| (topic, true.into())).collect());
        Ok(true)
    })
}
