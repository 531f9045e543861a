//! Findings as a pull request shows them: each alone, at a line of a file.

use super::View;
use crate::lb::{Finding, Rule};
use crate::model::stages::Severity;
use crate::model::text::printable;
use crate::render::FindingText;

pub struct LineAnnotation {
    pub rule: &'static Rule,
    pub finding: FindingText,
    /// The backend that it is about, or else its object.
    pub subject: String,
    pub object: String,
    pub location: Option<Location>,
    /// It stays the same while lines move.
    pub fingerprint: String,
}

pub struct Location {
    pub file: String,
    pub line: u32,
}

impl View<'_> {
    /// The worst first, since GitHub shows only the first ten of each severity.
    pub(super) fn annotations(&self) -> Vec<LineAnnotation> {
        let mut annotations = Vec::new();
        for frontend in &self.report.frontends {
            let subject = frontend.object.to_string();
            let findings = frontend.findings.iter();
            annotations.extend(
                findings.map(|one| self.annotation(one, &subject, frontend.folder.as_deref())),
            );
        }
        for backend in &self.report.backends {
            let subject = backend.id.to_string();
            let findings = backend.findings.iter();
            annotations.extend(
                findings.map(|one| self.annotation(one, &subject, backend.folder.as_deref())),
            );
        }
        annotations.sort_by_key(|one| std::cmp::Reverse(one.finding.severity));
        annotations
    }

    /// GitHub Actions' workflow commands, a line each, and then the headline.
    pub fn github(&self) -> String {
        let mut text = String::new();
        for error in self.errors {
            text += &command("error", &[("title", "probelens")], error);
        }
        for annotation in self.annotations() {
            let name = match annotation.finding.severity {
                Severity::Critical => "error",
                Severity::Warning => "warning",
                Severity::Info => "notice",
            };
            let line = annotation.location.as_ref().map(|location| location.line.to_string());
            let mut properties = Vec::new();
            properties.extend(
                annotation.location.as_ref().map(|location| ("file", location.file.as_str())),
            );
            properties.extend(line.as_deref().map(|line| ("line", line)));
            properties.push(("title", annotation.rule.code));
            text += &command(name, &properties, &annotation.text());
        }
        if !self.errors.is_empty() && self.report.frontends.is_empty() {
            return text;
        }
        let summary = [self.summary().1].into_iter().chain(self.all_notes());
        text + &command("notice", &[("title", "probelens")], &Vec::from_iter(summary).join("\n"))
    }

    fn annotation(&self, finding: &Finding, subject: &str, folder: Option<&str>) -> LineAnnotation {
        let object = finding.at.object.to_string();
        let parts = [
            finding.rule.code,
            finding.reason.unwrap_or_default(),
            &object,
            subject,
            folder.unwrap_or_default(),
        ];
        LineAnnotation {
            fingerprint: parts.join("|"),
            rule: finding.rule,
            finding: FindingText::of(finding, self.kubectl),
            subject: subject.to_owned(),
            object,
            location: location(finding),
        }
    }
}

impl LineAnnotation {
    pub fn text(&self) -> String {
        let FindingText { message, fix, .. } = &self.finding;
        let fix = if fix.0.is_empty() { String::new() } else { format!("\n\nFix: {fix}") };
        format!("{}: {message}{fix}", self.subject)
    }
}

/// Helm's output is not in the repository, and its lines are not those of the template.
fn location(finding: &Finding) -> Option<Location> {
    if let Some(template) = &finding.at.object.template {
        return Some(Location { file: template.to_string(), line: 1 });
    }
    let place = finding.at.place().filter(|place| &*place.file != "<stdin>")?;
    Some(Location { file: place.file.trim_start_matches("./").to_owned(), line: place.line })
}

/// Every line break is escaped, so that no text from a manifest can start a command of its own.
fn command(name: &str, properties: &[(&str, &str)], message: &str) -> String {
    let escape = |text: &str| {
        let lines = text.lines().map(|line| printable(line).replace('%', "%25"));
        Vec::from_iter(lines).join("%0A")
    };
    let property = |(key, value): &(&str, &str)| {
        format!("{key}={}", escape(value).replace(':', "%3A").replace(',', "%2C"))
    };
    let properties = Vec::from_iter(properties.iter().map(property)).join(",");
    format!("::{name} {properties}::{}\n", escape(message))
}
