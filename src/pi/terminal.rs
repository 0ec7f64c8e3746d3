//! What pi concludes about a terminal from its variables.

use serde::{Deserialize, Serialize};

/// A terminal that resumes programs (OSC 7577) puts a secret here, with which a program signs its command.
pub const RESUME_TOKEN_VARIABLE: &str = "OSC7577_TOKEN";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageProtocol {
    Kitty,
    Iterm2,
}

impl ImageProtocol {
    /// The protocol that a pi with our variables would use. Terminals are not asked, since some print the question.
    pub fn of_this_terminal() -> Option<Self> {
        Self::named_by(|name| std::env::var(name).unwrap_or_default().to_lowercase())
    }

    /// `variable` gives a value in lower case, and an empty one for a variable that is not set.
    fn named_by(variable: impl Fn(&str) -> String) -> Option<Self> {
        const KITTY_PROGRAMS: [&str; 6] = ["kitty", "ghostty", "wezterm", "warpterminal", "herdr", "rex"];
        const KITTY_MARKS: [&str; 5] = [
            "KITTY_WINDOW_ID",
            "GHOSTTY_RESOURCES_DIR",
            "WEZTERM_PANE",
            "WARP_SESSION_ID",
            "WARP_TERMINAL_SESSION_UUID",
        ];
        let is_set = |name: &str| !variable(name).is_empty();
        let (term, program) = (variable("TERM"), variable("TERM_PROGRAM"));
        match variable("PI_IMAGE_PROTOCOL").as_str() {
            "kitty" => return Some(Self::Kitty),
            "iterm2" => return Some(Self::Iterm2),
            "none" | "0" => return None,
            _ => {}
        }
        if is_set("TMUX") || term.starts_with("tmux") || term.starts_with("screen") {
            None
        } else if KITTY_PROGRAMS.contains(&program.as_str())
            || KITTY_MARKS.into_iter().any(is_set)
            || term.contains("ghostty")
            || (program == "orca" && variable("ORCA_IMAGE_PROTOCOL") == "kitty")
        {
            Some(Self::Kitty)
        } else {
            (program == "iterm.app" || is_set("ITERM_SESSION_ID")).then_some(Self::Iterm2)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplexer_hides_the_terminal_and_pis_variable_overrides_both() {
        for (variables, protocol) in [
            ("TERM=xterm-256color", None),
            ("KITTY_WINDOW_ID=1", Some(ImageProtocol::Kitty)),
            ("TERM=xterm-ghostty", Some(ImageProtocol::Kitty)),
            ("TERM_PROGRAM=orca", None),
            ("TERM_PROGRAM=iterm.app", Some(ImageProtocol::Iterm2)),
            ("KITTY_WINDOW_ID=1 TMUX=/s", None),
            ("ITERM_SESSION_ID=1 TERM=screen", None),
            ("TMUX=/s PI_IMAGE_PROTOCOL=iterm2", Some(ImageProtocol::Iterm2)),
            ("WEZTERM_PANE=1 PI_IMAGE_PROTOCOL=none", None),
        ] {
            let variable = |name: &str| {
                let value = variables.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
                value.unwrap_or_default().to_owned()
            };
            assert_eq!(ImageProtocol::named_by(variable), protocol, "{variables}");
        }
    }
}
