//! Rows of text that fit their width. Whatever comes from users, files or the model passes through here.

use pi_suite::text;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Widget};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::theme;

/// The start of `text` on one line of at most `width` columns.
pub fn fit(text: &str, width: usize) -> String {
    cut(&text::preview(text, width + 1), width)
}

fn cut(line: &str, width: usize) -> String {
    if line.width() <= width {
        return line.to_owned();
    }
    let mut start = String::new();
    let mut used = 0;
    for cluster in line.graphemes(true) {
        used += cluster.width();
        // The last column is kept for the ellipsis.
        if used >= width {
            break;
        }
        start.push_str(cluster);
    }
    if width > 0 {
        start.push('…');
    }
    start
}

/// `text` as lines of at most `width` columns, each after `indent`.
pub fn wrap(text: &str, width: u16, indent: &str, style: Style) -> Vec<Line<'static>> {
    let options = textwrap::Options::new(usize::from(width).max(indent.width() + 2))
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        .initial_indent(indent)
        .subsequent_indent(indent);
    textwrap::wrap(&text::inert(text), options).into_iter().map(|line| Line::styled(line.into_owned(), style)).collect()
}

/// A row of `width` columns with `right` at its end. What does not fit is cut from the end of `left`.
pub fn ends(left: Vec<Span<'static>>, right: Span<'static>, width: u16) -> Line<'static> {
    let gap = usize::from(right.width() > 0);
    let mut room = usize::from(width).saturating_sub(right.width() + gap);
    let mut spans = Vec::new();
    for span in left {
        let span = Span::styled(cut(&text::inert(&span.content).replace('\n', " "), room), span.style);
        room -= span.width();
        spans.push(span);
    }
    spans.extend([Span::raw(" ".repeat(room + gap)), right]);
    Line::from(spans)
}

/// A row of `width` columns. What does not fit is cut from its end.
pub fn row(spans: Vec<Span<'static>>, width: u16) -> Line<'static> {
    ends(spans, Span::default(), width)
}

/// Splits `area` into its first `rows` rows, or as many as it has, and the rest.
pub fn split_top(area: Rect, rows: usize) -> (Rect, Rect) {
    let height = area.height.min(rows.try_into().unwrap_or(u16::MAX));
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

/// Splits `area` into the rest, and its last `rows` rows or as many as it has.
pub fn split_bottom(area: Rect, rows: usize) -> (Rect, Rect) {
    split_top(area, usize::from(area.height).saturating_sub(rows))
}

/// Draws these lines at the bottom of `area`, in at most half of it, and returns the rest.
pub fn draw_footer(lines: Vec<Line<'static>>, area: Rect, buffer: &mut Buffer) -> Rect {
    let (rest, footer) = split_bottom(area, lines.len().min(usize::from(area.height / 2)));
    draw_lines(lines, footer, buffer);
    rest
}

/// Draws what a panel says in place of its content, such as how to fill it.
pub fn draw_advice(text: &str, area: Rect, buffer: &mut Buffer) {
    draw_lines(wrap(text, area.width, "", theme::DIM), area, buffer);
}

pub fn draw_lines<'a>(lines: impl IntoIterator<Item = Line<'a>>, area: Rect, buffer: &mut Buffer) {
    for (line, row) in lines.into_iter().zip(area.rows()) {
        line.render(row, buffer);
    }
}

/// Clears `area`, draws a titled box around it, and returns the inside. A focused box is heavy as well as coloured.
pub fn frame(title: &str, focused: bool, area: Rect, buffer: &mut Buffer) -> Rect {
    let (border, style) =
        if focused { (BorderType::Thick, theme::accent()) } else { (BorderType::Rounded, theme::DIM) };
    let title = format!(" {} ", fit(title, usize::from(area.width).saturating_sub(4)));
    let block = Block::bordered().border_type(border).border_style(style).padding(Padding::horizontal(1));
    let block = block.title(Span::styled(title, theme::STRONG.not_dim()));
    let inside = block.inner(area).intersection(area);
    Clear.render(area, buffer);
    block.render(area, buffer);
    inside
}

/// The selected row stands out most in the panel that has the focus.
pub fn selected_if(selected: bool, focused: bool, mut line: Line<'static>) -> Line<'static> {
    if selected {
        for span in &mut line.spans {
            span.style = if focused { theme::SELECTED } else { span.style.underlined() };
        }
    }
    line
}

/// Splits `area` into a list of `items` and, where there is room, a place below it for the selected one's text.
pub fn with_detail(area: Rect, items: usize) -> (Rect, Rect) {
    let least_detail = if area.height >= 16 { area.height / 4 } else { 0 };
    split_top(area, items.min(usize::from(area.height - least_detail)))
}

/// Draws as much of the start of `text` as fits, below a rule.
pub fn draw_detail(text: &str, area: Rect, buffer: &mut Buffer) {
    let head = &text[..text.floor_char_boundary(area.area() as usize * 4)];
    draw_below_rule(wrap(head, area.width, "", theme::PLAIN), area, buffer);
}

pub fn draw_below_rule(lines: impl IntoIterator<Item = Line<'static>>, area: Rect, buffer: &mut Buffer) {
    if area.height >= 2 {
        let rule = Line::styled("─".repeat(area.width.into()), theme::DIM);
        draw_lines([rule].into_iter().chain(lines), area, buffer);
    }
}
