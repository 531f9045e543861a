//! Finds the mistake behind a YAML error, which the parser often meets some lines later.

use super::node::Invalid;

/// `source` is the broken document, which starts on `first_line`.
pub fn explain(source: &str, first_line: u32, error: Invalid) -> Invalid {
    let lines = || (first_line..=error.line + 1).zip(source.lines());
    // Braces further up may be text in a ConfigMap, so only the lines at the error count.
    let nearby = lines().filter(|(line, _)| line + 1 >= error.line);
    let anywhere = lines().find_map(|(line, text)| Some((line, mistaken_line(text)?)));
    let found = anywhere.or_else(|| {
        nearby.into_iter().find_map(|(line, text)| Some((line, mistake_within(text)?)))
    });
    found.map_or(error, |(line, cause)| Invalid { line, cause: cause.to_owned() })
}

const TEMPLATE: &str = "this is a template that has not been rendered. \
Pipe it in, as in `helm template CHART | probelens check -f -`";

fn mistaken_line(line: &str) -> Option<&'static str> {
    let line = line.trim_end();
    let is_dashes = line.chars().all(|c| matches!(c, '-' | '–' | '—'));
    if is_dashes && !matches!(line, "" | "-" | "---") {
        Some("documents are separated by exactly three dashes, `---`")
    } else if line.starts_with("<<<<<<< ") {
        Some("a merge conflict has not been resolved")
    } else if line.starts_with("```") {
        Some("a Markdown code fence is not YAML")
    } else {
        (line.starts_with("{{") || line.starts_with("{%")).then_some(TEMPLATE)
    }
}

fn mistake_within(line: &str) -> Option<&'static str> {
    let indentation = &line[..line.len() - line.trim_start().len()];
    if line.contains("{{") {
        Some(TEMPLATE)
    } else if indentation.contains('\t') {
        Some("YAML is indented with spaces, and this line has a tab")
    } else if indentation.contains('\u{a0}') {
        Some("this line is indented with no-break spaces, as text pasted from a web page can be")
    } else if line.contains(":\u{a0}") || line.trim_start().starts_with("-\u{a0}") {
        Some("this line has a no-break space where YAML needs a plain one")
    } else if line.trim() == "---" && !indentation.is_empty() {
        Some("`---` separates documents only at the start of a line")
    } else {
        None
    }
}
