//! The parts that every report is made of.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use textwrap::core::Word;

use super::{Block, FixText};
use crate::model::stages::Severity;
use crate::model::text::printable;

/// Prose is wrapped here. What is meant for pasting never is.
const WIDTH: usize = 100;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
const CODE: Style = AnsiColor::Cyan.on_default();

/// Styles untrusted text.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

/// A wrapped paragraph that starts with a styled label, which may be empty. Ends in a newline.
pub fn paragraph(style: Style, label: &str, text: &str, indent: &str) -> String {
    let line = format!("{} {}", printable(label), printable(text));
    let options = textwrap::Options::new(WIDTH)
        .subsequent_indent(indent)
        .break_words(false)
        .word_separator(textwrap::WordSeparator::Custom(words))
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    let wrapped = textwrap::fill(line.trim_start(), options);
    match wrapped.strip_prefix(label) {
        Some(rest) => format!("{}{rest}\n", paint(style, label)),
        None => wrapped + "\n",
    }
}

/// What stands in backticks is one word, so that it can be copied from one line.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let is_paired = line.matches('`').count().is_multiple_of(2);
    let mut is_in_code = false;
    let ends_word = move |character| {
        is_in_code ^= is_paired && character == '`';
        character == ' ' && !is_in_code
    };
    Box::new(line.split_inclusive(ends_word).map(Word::from))
}

/// `critical[status-mismatch]: ...`
pub fn finding(severity: Severity, code: &str, message: &str) -> String {
    let style = match severity {
        Severity::Critical => BAD.bold(),
        Severity::Warning => DOUBTFUL.bold(),
        Severity::Info => BOLD,
    };
    paragraph(style, &format!("{severity}[{code}]:"), message, "  ")
}

/// `Fix: ...` with that label, and a blank line between its blocks.
pub fn fix(label: &str, fix: &FixText) -> String {
    let block = |(index, block): (usize, &Block)| match block {
        Block::Say(text) => paragraph(BOLD, if index == 0 { label } else { "" }, text, ""),
        Block::Yaml(text) | Block::Run(text) => code(text),
    };
    fix.0.iter().enumerate().map(block).collect::<Vec<_>>().join("\n")
}

/// Text to paste, indented. A document separator stays at the margin, where YAML needs it.
pub fn code(text: &str) -> String {
    let line = |line| format!("{}{}\n", if line == "---" { "" } else { "  " }, paint(CODE, line));
    text.lines().map(line).collect()
}

/// An indented table with aligned columns. A column that is empty in every row is left out.
pub fn table(header: &[&str], rows: &[Vec<(Style, String)>]) -> String {
    let header: Vec<_> = header.iter().map(|&title| (DIM, title.to_owned())).collect();
    let width = |cell: &(Style, String)| printable(&cell.1).chars().count();
    let widest = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(width).max();
    let columns: Vec<_> = (0..header.len())
        .filter_map(|column| {
            let widest = widest(column).filter(|&widest| widest > 0)?;
            Some((column, widest.max(width(&header[column]))))
        })
        .collect();

    let mut text = String::new();
    let has_titles = header.iter().any(|(_, title)| !title.is_empty());
    for row in has_titles.then_some(&header).into_iter().chain(rows) {
        let mut padding = 2;
        for &(column, column_width) in &columns {
            let cell = row.get(column).filter(|cell| !cell.1.is_empty());
            if let Some((style, content)) = cell {
                text += &(" ".repeat(padding) + &paint(*style, content));
                padding = 0;
            }
            padding += column_width - cell.map_or(0, width) + 3;
        }
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_never_ends_inside_code() {
        let text = format!("{}`probelens check --cloud` now", "word ".repeat(17));
        assert!(paragraph(PLAIN, "", &text, "").ends_with("word\n`probelens check --cloud` now\n"));
    }
}
