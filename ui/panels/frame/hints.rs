//! Shows the keys that work right now: as a panel's last line, or as the list that `?` opens.

use ratatui::text::{Line, Span};

use crate::theme;
use crate::widgets::{self, Hint};

/// This follows each hint in the line. After the last one it is dropped, so it need not fit.
const GAP: &str = "  ";

/// Returns a line with as many of `hints` as fit. Each is cut at its first colon or comma, so that `e` with the label
/// "edit, also Enter" shows as "e edit".
pub fn hint_line(hints: &[Hint], with_help: bool, width: u16) -> Line<'static> {
    let help = Span::styled(if with_help { "? help" } else { "" }, theme::DIM);
    let mut line = Line::default();
    for hint in hints {
        let short = hint.label.split([':', ',']).next().unwrap_or_default();
        let keys = Span::styled(hint.keys.clone(), theme::accent());
        let label = Span::styled(format!(" {short}{GAP}"), theme::DIM);
        if line.width() + keys.width() + label.width() + help.width() >= usize::from(width) + GAP.len() {
            break;
        }
        line.extend([keys, label]);
    }
    if let Some(last) = line.spans.last_mut() {
        last.content = last.content.trim_end().to_owned().into();
    }
    widgets::ends(line.spans, help, width)
}

/// Returns a hint's row in the list that `?` opens.
pub fn help_row(Hint { keys, label }: &Hint) -> Line<'static> {
    Line::from(vec![Span::styled(format!("{keys:<10} "), theme::accent()), (*label).into()])
}
