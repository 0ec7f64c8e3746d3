//! Work outside the engine. A feature's `io` module says what is to be done, a thread does it, and the typed result
//! goes to the one closure that was given with the request.

use std::any::{self, Any, TypeId};
use std::collections::HashMap;
use std::fmt::{self, Debug};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Context, Features};
use crate::config::paths::Paths;
use crate::config::settings::Settings;
use crate::os::Environment;
use crate::os::worker::{Crash, contain};
use crate::pi::args::Args;
use crate::pi::install::Pi;

/// What is to be done with a result or an answer, once it has come.
pub type Then<T> = Box<dyn FnOnce(&mut Features, &mut Context, T)>;

/// Each lane is a thread, which does its work in the order of the requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane {
    Files,
    Checkpoints,
    Reports,
    /// The journal and the locks of a plan's run.
    Journal,
    /// The workspace and the process of the worker with this number.
    Worker(usize),
    /// The work gets a thread of its own.
    Apart,
}

/// What waits until a piece of work is done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holds {
    Nothing,
    /// The work counts as going on, so pi-suite does not end by itself.
    Exit,
    /// The user's later commands wait too, and so see its effect.
    Commands,
}

/// Work that gives a `T`, or fails with an `E`.
pub struct Work<T, E> {
    pub(super) errand: Errand,
    pub(super) holds: Holds,
    result: PhantomData<(T, E)>,
}

impl<T: Send + 'static, E: From<Crash> + Send + 'static> Work<T, E> {
    /// `name` is for the debug log. If `perform` panics, the result is an error that gives the panic's message.
    pub fn new(
        name: &'static str,
        lane: Lane,
        perform: impl FnOnce(&Workplace, &mut Kept) -> Result<T, E> + Send + 'static,
    ) -> Self {
        let perform = move |place: &Workplace, kept: &mut Kept| {
            let result = contain(|| perform(place, kept)).unwrap_or_else(|crash| {
                *kept = Kept::default();
                Err(crash.into())
            });
            Finished::of(result)
        };
        Self { errand: Errand { name, lane, perform: Box::new(perform) }, holds: Holds::Exit, result: PhantomData }
    }

    pub fn holding(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }
}

/// A piece of work as the agent sees it, with the type of its result hidden.
pub struct Errand {
    pub name: &'static str,
    pub lane: Lane,
    pub perform: Box<PerformErrand>,
}

type PerformErrand = dyn FnOnce(&Workplace, &mut Kept) -> Finished + Send;

impl Debug for Errand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The result of an [`Errand`], on its way back to the engine.
#[derive(Debug)]
pub struct Finished {
    pub is_ok: bool,
    result: Box<dyn Any + Send>,
}

impl Finished {
    pub fn of<T: Send + 'static, E: Send + 'static>(result: Result<T, E>) -> Self {
        Self { is_ok: result.is_ok(), result: Box::new(result) }
    }

    pub(super) fn into_result<T: 'static, E: From<Crash> + 'static>(self) -> Result<T, E> {
        match self.result.downcast() {
            Ok(result) => *result,
            Err(_) => Err(Crash(format!("a result is no {}", any::type_name::<T>())).into()),
        }
    }
}

/// Where work is done. It describes the agent at the moment of the request.
pub struct Workplace {
    /// Its folder is the one that pi works in.
    pub environment: Environment,
    pub paths: Paths,
    pub settings: Settings,
    pub pi: Pi,
    pub pi_args: Args,
    /// pi's own folder, which is known once it has opened a conversation.
    pub agent_dir: Option<PathBuf>,
    pub session_file: Option<PathBuf>,
    /// A private folder that is removed when pi-suite ends.
    pub scratch: PathBuf,
    /// The file in which the agent notes when its tools could write.
    pub activity_log: PathBuf,
    /// The agent is on the user's list of agents.
    pub is_listed: bool,
    /// The agent's name on that list, and the folders that hold it.
    pub agent_name: String,
    pub list_paths: Paths,
    pub courier: Courier,
}

/// What a lane keeps from one piece of work to the next, such as a watcher. It has one value of each type.
#[derive(Default)]
pub struct Kept(HashMap<TypeId, Box<dyn Any>>);

impl Kept {
    pub fn get_or_insert_with<T: 'static>(&mut self, new: impl FnOnce() -> T) -> &mut T {
        let value = self.0.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(new()));
        value.downcast_mut().expect("each value is kept under its own type")
    }
}

/// Something that nobody has requested, such as a watched file's change. It says which feature it is for.
pub struct News(pub Box<TellNews>);

type TellNews = dyn FnOnce(&mut Features, &mut Context) + Send;

impl Debug for News {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("News")
    }
}

/// Takes news from any thread to the engine.
#[derive(Clone)]
pub struct Courier(pub Arc<dyn Fn(News) + Send + Sync>);

impl Courier {
    pub fn send(&self, tell: impl FnOnce(&mut Features, &mut Context) + Send + 'static) {
        (self.0)(News(Box::new(tell)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::NoCheckpoint;

    #[test]
    fn work_that_panics_gives_an_error_with_the_cause_and_its_lane_starts_afresh() {
        let place = Workplace {
            environment: Environment { folder: PathBuf::new(), env: Vec::new() },
            paths: Paths::under("/home".as_ref()),
            settings: Settings::default(),
            pi: Pi { program: PathBuf::new(), leading_args: Vec::new(), version: semver::Version::new(1, 0, 0) },
            agent_dir: None,
            session_file: None,
            scratch: PathBuf::new(),
            activity_log: PathBuf::new(),
            is_listed: false,
            pi_args: Args::default(),
            agent_name: String::new(),
            list_paths: Paths::under("/home".as_ref()),
            courier: Courier(Arc::new(drop)),
        };
        let mut kept = Kept::default();
        let work = Work::<(), NoCheckpoint>::new("scan", Lane::Checkpoints, |_, kept| {
            kept.get_or_insert_with(|| "half done");
            panic!("the pack is torn")
        });
        let error = (work.errand.perform)(&place, &mut kept).into_result::<(), NoCheckpoint>().unwrap_err();
        assert_eq!(error.to_string(), "A checkpoint failed: pi-suite met a fault of its own (the pack is torn).");
        assert_eq!(*kept.get_or_insert_with(|| "fresh"), "fresh");
    }
}
