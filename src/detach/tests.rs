use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::mpsc;

use super::registry::{Clock, Registration, Status};
use super::*;
use crate::features::report::Report;
use crate::features::report::tests::report;

const STILL: Clock = Clock { seconds: 5.0, running_since: None };

fn status(project: &Path, conversation: &str, state: State) -> Status {
    Status {
        name: name_for(project, conversation),
        project: project.to_owned(),
        conversation: Some(conversation.to_owned()),
        session_file: None,
        state,
        step: None,
        cost: 0.0,
        is_attached: false,
        is_worker: false,
    }
}

fn register(paths: &Paths, spare: &Path, status: Status) -> Registration {
    Registration::new(paths, spare, status, STILL, drop).unwrap()
}

fn states(paths: &Paths) -> Vec<State> {
    list(paths).agents.iter().map(|agent| agent.state).collect()
}

#[test]
fn a_name_is_one_plain_word_whatever_the_folder_is_called() {
    for (folder, stem) in [("/a/shop", "shop-"), ("/", "agent-"), ("/a/--my app;\x1b", "my-app-"), ("/a/.dot", "dot-")]
    {
        let name = name_for(Path::new(folder), "id");
        assert_eq!(&name[..name.len() - 4], stem);
    }
}

#[test]
fn the_folder_is_made_private_and_a_long_path_moves_only_the_socket() {
    let home = tempfile::tempdir().unwrap();
    let paths = Paths::under(&home.path().join("long".repeat(30)));
    let folder = registry::folder(&paths);
    fs::create_dir_all(&folder).unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o777)).unwrap();
    let registration = register(&paths, home.path(), status(home.path(), "a", State::Idle));
    assert_eq!(fs::metadata(&folder).unwrap().permissions().mode() & 0o777, 0o700);
    live(&paths).agents[0].connect().unwrap();
    drop(registration);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn an_exited_agent_is_listed_until_it_is_read_or_dismissed_and_keeps_its_name() {
    let home = tempfile::tempdir().unwrap();
    let paths = Paths::under(home.path());
    let store = ReportStore::new(&paths);
    let save = |second, conversation, outcome| {
        let report = Report { project: home.path().join("shop"), ..report(second, conversation, outcome) };
        store.save(&report).unwrap();
        report
    };
    save(1, "a", Outcome::Paused);
    let finished = save(2, "a", Outcome::Failed);
    save(3, "b", Outcome::Running);
    assert_eq!(states(&paths), [State::Interrupted, State::Finished]);
    assert!(matches!(find(&paths, "shop"), Err(AgentError::Ambiguous { .. })));

    let name = name_for(&finished.project, "a");
    let registration = register(&paths, home.path(), status(&finished.project, "a", State::Idle));
    assert_eq!(states(&paths), [State::Finished, State::Interrupted]);
    assert!(find(&paths, &name).unwrap().is_live());
    drop(registration);

    store.mark_read(&finished).unwrap();
    find(&paths, "shop").unwrap().dismiss(&paths).unwrap();
    assert_eq!(states(&paths), []);
    assert_eq!(find(&paths, &name).unwrap().outcome, Some(Outcome::Failed));
}

#[test]
fn a_watcher_hears_of_a_change_and_of_a_host_that_is_killed() {
    let home = tempfile::tempdir().unwrap();
    let paths = Paths::under(home.path());
    let mut registration = register(&paths, home.path(), status(home.path(), "a", State::Idle));
    let folder = registry::folder(&paths);
    fs::copy(registry::live_files(&folder).remove(0), folder.join("other.json")).unwrap();
    let others_lock = File::create(folder.join("other.lock")).unwrap();
    others_lock.lock().unwrap();

    let (sender, changes) = mpsc::channel();
    let _watcher = watch(&paths, move || sender.send(()).unwrap_or_default()).unwrap();
    let next_change = || changes.recv_timeout(Duration::from_secs(30)).unwrap();
    // A kill releases the lock, and touches no file.
    others_lock.unlock().unwrap();
    next_change();
    assert_eq!(states(&paths), [State::Idle]);

    registration.update(status(home.path(), "a", State::Working), STILL);
    next_change();
    while states(&paths) != [State::Working] {
        next_change();
    }
}
