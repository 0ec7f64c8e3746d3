//! The thread that stores and loads reports, and starts the user's `notify` program.

mod notify;
pub mod store;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use self::store::ReportStore;
use crate::config::paths::Paths;
use crate::config::settings::CommandLine;
use crate::engine::Event;
use crate::features::report::{Report, ReportJob};
use crate::os::Environment;
use crate::os::wake::Waker;

type Task = (ReportJob, Environment);

pub struct ReportWorker {
    /// This is `None` once the worker has been told to finish.
    running: Option<(Sender<Task>, JoinHandle<()>)>,
    /// Results do not go through the inbox, where a sender may have to wait, because the loop waits for this worker.
    results: Receiver<Event>,
}

impl ReportWorker {
    pub fn start(paths: &Paths, notify: Option<CommandLine>, waker: Waker) -> Self {
        let (queue, jobs) = mpsc::channel();
        let (sender, results) = mpsc::channel();
        let worker = Worker {
            store: ReportStore::new(paths),
            notify,
            results: Results { sender, waker },
            pruned_for: None,
            has_told_of_store: false,
            has_told_of_notify: Arc::default(),
        };
        let thread = thread::spawn(move || worker.work(&jobs));
        Self { running: Some((queue, thread)), results }
    }

    pub fn queue(&self, job: ReportJob, environment: Environment) {
        if let Some((queue, _)) = &self.running {
            let _ = queue.send((job, environment));
        }
    }

    pub fn take_results(&self) -> Vec<Event> {
        self.results.try_iter().collect()
    }

    /// Waits until the reports are stored, and each `notify` program has ended or has used up its time.
    pub fn finish(&mut self) {
        if let Some((queue, thread)) = self.running.take() {
            drop(queue);
            let _ = thread.join();
        }
    }
}

#[derive(Clone)]
struct Results {
    sender: Sender<Event>,
    waker: Waker,
}

impl Results {
    fn send(&self, event: Event) {
        let _ = self.sender.send(event);
        self.waker.wake();
    }
}

struct Worker {
    store: ReportStore,
    notify: Option<CommandLine>,
    results: Results,
    /// Old reports are removed once for each run. This is the id of the last such run.
    pruned_for: Option<String>,
    has_told_of_store: bool,
    has_told_of_notify: Arc<AtomicBool>,
}

impl Worker {
    fn work(mut self, jobs: &Receiver<Task>) {
        let mut notifiers: Vec<JoinHandle<()>> = Vec::new();
        while let Ok(first) = jobs.recv() {
            let mut batch = [first].into_iter().chain(jobs.try_iter()).peekable();
            while let Some((job, environment)) = batch.next() {
                match job {
                    ReportJob::Save(report) => {
                        let is_outdated =
                            matches!(batch.peek(), Some((ReportJob::Save(next), _)) if next.id == report.id);
                        if !is_outdated {
                            self.save(&report);
                        }
                    }
                    ReportJob::MarkRead(report) => self.tell_if_failed(self.store.mark_read(&report)),
                    ReportJob::Load(purpose) => {
                        self.results.send(Event::Reports(purpose, self.store.of_project(&environment.folder)));
                    }
                    ReportJob::Notify(event) => {
                        notifiers.retain(|notifier| !notifier.is_finished());
                        notifiers.extend(self.start_notifier(event, environment));
                    }
                }
            }
        }
        for notifier in notifiers {
            let _ = notifier.join();
        }
    }

    fn save(&mut self, report: &Report) {
        self.tell_if_failed(self.store.save(report));
        if self.pruned_for.as_ref() != Some(&report.id) {
            self.pruned_for = Some(report.id.clone());
            self.store.prune();
        }
    }

    fn tell_if_failed(&mut self, result: io::Result<()>) {
        if let Err(error) = result
            && !self.has_told_of_store
        {
            self.has_told_of_store = true;
            let folder = self.store.folder().display().to_string();
            self.results.send(Event::Trouble(format!("The report cannot be stored in {folder}: {error}.")));
        }
    }

    fn start_notifier(&self, event: serde_json::Value, environment: Environment) -> Option<JoinHandle<()>> {
        let command_line = self.notify.clone()?;
        let results = self.results.clone();
        let has_told = Arc::clone(&self.has_told_of_notify);
        Some(thread::spawn(move || {
            if let Err(error) = notify::run(&command_line, &event, &environment)
                && !has_told.swap(true, Ordering::SeqCst)
            {
                results.send(Event::Trouble(format!("The notify program of settings.json {error}")));
            }
        }))
    }
}
