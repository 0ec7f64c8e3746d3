//! The bridge's source, put where pi can load it.

use std::io;
use std::path::{Path, PathBuf};

use crate::config::file;
use crate::text::Digest;

macro_rules! sources {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../assets/bridge/", $name)))),*] };
}

/// The first is the entry point, whose name pi shows in its list of extensions.
const SOURCES: &[(&str, &str)] = sources![
    "pi-suite.ts",
    "briefing.ts",
    "builtins.ts",
    "commands.ts",
    "delivery.ts",
    "editor.ts",
    "gate.ts",
    "link.ts",
    "protocol.ts",
    "shell.ts",
    "tools.ts"
];

/// Returns the entry point. The folder is named after the content, so pi can reuse what it compiled last time,
/// and a pi-suite of another version never changes it.
pub fn unpack(below: &Path) -> io::Result<PathBuf> {
    let digest = Digest::of(SOURCES.iter().map(|(_, source)| *source).collect::<String>());
    let folder = below.join(format!("bridge-{}", &digest.as_str()[..16]));
    for (name, source) in SOURCES {
        let fresh = |present: Option<String>| Ok((present.as_deref() != Some(source)).then(|| (*source).to_owned()));
        file::update(&folder.join(name), fresh).map_err(io::Error::other)?;
    }
    Ok(folder.join(SOURCES[0].0))
}
