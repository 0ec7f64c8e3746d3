//! The status that the real terminal is told (OSC 7501): the child's, or ours where the child's would mislead.

const PREFIX: &str = "\x1b]7501;state=";
const CLEAR: &[u8] = b"\x1b]7501;state=clear\x1b\\";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum OwnStatus {
    Idle,
    Working,
    #[strum(serialize = "blocked:kind=question")]
    Blocked,
    Done,
    Error,
}

#[derive(Default)]
pub struct Status {
    /// The child reports only to a terminal that has said that it takes reports, so without one of its we make none.
    childs: Option<Vec<u8>>,
    own: Option<OwnStatus>,
}

impl Status {
    pub fn set_childs(&mut self, raw: &[u8], out: &mut Vec<u8>) {
        let before = self.report();
        self.childs = (!has_state(raw, "clear")).then(|| raw.to_vec());
        self.write_change(before, out);
    }

    pub fn set_own(&mut self, own: Option<OwnStatus>, out: &mut Vec<u8>) {
        if self.own != own {
            let before = self.report();
            self.own = own;
            self.write_change(before, out);
        }
    }

    /// Writes what sets the status, or takes it away.
    pub fn write(&self, on: bool, out: &mut Vec<u8>) {
        if let Some(report) = self.report() {
            out.extend_from_slice(if on { &report } else { CLEAR });
        }
    }

    fn write_change(&self, before: Option<Vec<u8>>, out: &mut Vec<u8>) {
        let now = self.report();
        if now != before {
            out.extend_from_slice(now.as_deref().unwrap_or(CLEAR));
        }
    }

    fn report(&self) -> Option<Vec<u8>> {
        let childs = self.childs.as_ref()?;
        let says_enough = |own: &OwnStatus| {
            has_state(childs, "blocked") || (has_state(childs, "working") && *own != OwnStatus::Blocked)
        };
        let own = self.own.filter(|own| !says_enough(own));
        Some(own.map_or_else(|| childs.clone(), |own| format!("{PREFIX}{own}:app=pi\x1b\\").into_bytes()))
    }
}

fn has_state(raw: &[u8], state: &str) -> bool {
    raw.strip_prefix(PREFIX.as_bytes()).is_some_and(|rest| rest.starts_with(state.as_bytes()))
}
