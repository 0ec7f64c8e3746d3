//! The bridge's source, put where pi can load it.

use std::io;
use std::path::{Path, PathBuf};

use crate::config::file;
use crate::text::Digest;

macro_rules! sources {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../../assets/bridge/", $name)))),*] };
}

/// The first is the entry point, whose name pi shows in its list of extensions. `protocol.ts` holds only types, so pi
/// never loads it.
const SOURCES: &[(&str, &str)] = sources![
    "pi-suite.ts",
    "builtins.ts",
    "calls.ts",
    "commands.ts",
    "conversation.ts",
    "delivery.ts",
    "editor.ts",
    "gate.ts",
    "launcher.ts",
    "link.ts",
    "models.ts",
    "provider.ts",
    "requests.ts",
    "shell.ts",
    "tool-endings.ts",
    "tools.ts",
    "trust.ts",
    "turns.ts"
];

const FOLDER_PREFIX: &str = "bridge-";

/// Returns the entry point. The folder is named after the content, so pi can reuse what it compiled last time,
/// and a pi-suite of another version never changes it.
pub fn unpack(below: &Path) -> io::Result<PathBuf> {
    let digest = Digest::of(SOURCES.iter().map(|(_, source)| *source).collect::<String>());
    let folder = below.join(format!("{FOLDER_PREFIX}{}", &digest.as_str()[..16]));
    for (name, source) in SOURCES {
        let fresh = |present: Option<String>| Ok((present.as_deref() != Some(source)).then(|| (*source).to_owned()));
        file::update(&folder.join(name), fresh).map_err(io::Error::other)?;
    }
    Ok(folder.join(SOURCES[0].0))
}

/// Whether `path` is one that [`unpack`] may have returned.
pub fn is_entry_point(path: &Path) -> bool {
    let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
    path.ends_with(SOURCES[0].0) && folder.to_string_lossy().starts_with(FOLDER_PREFIX)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jiff::Timestamp;
    use serde_json::{Value, json};

    use crate::engine::tests::sim::result_of;
    use crate::engine::{Effect, Engine, Event};
    use crate::features::workflow::Stores;
    use crate::pi::protocol::ToBridge;
    use crate::pi::protocol::reference::{questions, typescript_type};

    fn empty_stores() -> Arc<Stores> {
        Arc::new(Stores::parse("/stores".as_ref(), |_| Ok("{}".to_owned())))
    }

    /// Returns the TypeScript type of each reply that the engine gives to `message`.
    fn reply_types(engine: &mut Engine, message: Value) -> Vec<String> {
        let mut events = vec![Event::Bridge(serde_json::from_value(message).unwrap())];
        let mut types = Vec::new();
        while let Some(event) = events.pop() {
            for effect in engine.handle(event, Timestamp::UNIX_EPOCH) {
                match effect {
                    Effect::Bridge(ToBridge::Reply { value, .. }) => types.push(typescript_type(&value)),
                    Effect::Work(ticket, errand) => {
                        events.push(Event::Finished(ticket, result_of(errand.name, &empty_stores())));
                    }
                    _ => {}
                }
            }
        }
        types
    }

    #[test]
    fn each_question_gets_one_reply_of_the_type_that_the_bridge_expects() {
        for (mut question, expected) in questions() {
            let mut engine = Engine::new(true);
            let session = json!({"type": "session", "id": "a", "cwd": "/p", "agent_dir": "/a", "one_shot": false,
                                 "idle": true, "position": {}, "lines": []});
            reply_types(&mut engine, session);
            question["id"] = json!(1);
            assert_eq!(reply_types(&mut engine, question.clone()), [expected], "{question}");
        }
    }
}
