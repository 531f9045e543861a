//! The report as SARIF 2.1.0, which code scanning services take.

use std::collections::BTreeMap;

use crate::lb::Rule;
use crate::model::stages::Severity;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use super::View;
use super::annotations::{LineAnnotation, Location};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";

/// What a path in a URI cannot hold as it is.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

impl View<'_> {
    pub fn sarif(&self) -> Json {
        let annotations = self.annotations();
        let rules: BTreeMap<_, _> =
            annotations.iter().map(|one| (one.rule.code, one.rule)).collect();
        let errors = self.errors.iter().map(|error| notification("error", error));
        let notes = self.all_notes().into_iter().map(|note| notification("note", &note));
        json!({
            "$schema": SCHEMA,
            "version": "2.1.0",
            "runs": [{
                "tool": {"driver": {
                    "name": "probelens",
                    "version": env!("CARGO_PKG_VERSION"),
                    "rules": Vec::from_iter(rules.into_values().map(rule)),
                }},
                "invocations": [{
                    "executionSuccessful": self.errors.is_empty(),
                    "toolExecutionNotifications": Vec::from_iter(errors.chain(notes)),
                }],
                "results": Vec::from_iter(annotations.iter().map(result)),
            }],
        })
    }
}

fn rule(rule: &Rule) -> Json {
    json!({
        "id": rule.code,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.explanation},
        "help": {"text": rule.fix, "markdown": rule.fix},
        "defaultConfiguration": {"level": level(rule.severity)},
    })
}

fn result(annotation: &LineAnnotation) -> Json {
    let mut location =
        json!({"logicalLocations": [{"name": annotation.object, "kind": "resource"}]});
    if let Some(Location { file, line }) = &annotation.location {
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": utf8_percent_encode(file, ESCAPED).to_string()},
            "region": {"startLine": line},
        });
    }
    json!({
        "ruleId": annotation.rule.code,
        "level": level(annotation.finding.severity),
        "message": {"text": plain(&annotation.text())},
        "locations": [location],
        "partialFingerprints": {"probelensFinding/v1": annotation.fingerprint},
    })
}

fn notification(level: &str, text: &str) -> Json {
    json!({"level": level, "message": {"text": plain(text)}})
}

/// In a SARIF message, square brackets could make a link of text from a manifest.
fn plain(text: &str) -> String {
    text.replace("](", "] (")
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    }
}
