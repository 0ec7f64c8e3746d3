//! The real pi for the tests, fetched once by the product's own installer.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use pi_suite::config::paths::Paths;
use pi_suite::pi::install::{Pi, Search};
use semver::Version;

/// Exactly this version of pi, and never one that the machine has.
pub fn installed(version: Version) -> Pi {
    static KNOWN: Mutex<BTreeMap<Version, Result<Pi, String>>> = Mutex::new(BTreeMap::new());
    let install = || {
        let paths = Paths::under(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("pi"));
        let search = Search { named: None, users_pi: false, private: version.clone(), ..Search::of_user() };
        search.install(&paths, &mut |line| eprintln!("{line}")).map_err(|error| error.to_string())
    };
    let pi =
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(version.clone()).or_insert_with(install).clone();
    pi.unwrap_or_else(|error| panic!("the tests need pi {version}:\n{error}"))
}
