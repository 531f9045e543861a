//! Reads the fields of a health check, and notes how to repair those that are wrong.

use std::ops::RangeInclusive;

use serde_json::Value as Json;

use crate::findings::invalid_health_check;
use crate::k8s::Object;
use crate::lb::fixes::likeness::typos;
use crate::lb::{Finding, Fix, Spot};
use crate::model::check::{PATH_PLACEHOLDER, query_of};
use crate::model::observation::RequestPath;
use crate::model::phrases::{one_of, whole_number};
use crate::yaml::{Change, Node};

/// What people write, having a probe or another API in mind, and what they mean.
const SYNONYMS: [(&str, &str); 9] = [
    ("path", "requestPath"),
    ("protocol", "type"),
    ("scheme", "type"),
    ("interval", "checkIntervalSec"),
    ("intervalSec", "checkIntervalSec"),
    ("periodSeconds", "checkIntervalSec"),
    ("timeout", "timeoutSec"),
    ("successThreshold", "healthyThreshold"),
    ("failureThreshold", "unhealthyThreshold"),
];

/// One mapping of an object.
pub struct Fields<'a> {
    object: &'a Object,
    pub node: &'a Node,
    path: Vec<&'a str>,
    findings: &'a mut Vec<Finding>,
}

impl<'a> Fields<'a> {
    pub fn new(object: &'a Object, path: &[&'a str], findings: &'a mut Vec<Finding>) -> Self {
        Self { object, node: object.tree.at(path), path: path.to_vec(), findings }
    }

    pub fn path_to(&self, key: &'a str) -> Vec<&'a str> {
        [&self.path[..], &[key]].concat()
    }

    /// Notes a field for which the controller refuses the whole object.
    pub fn refuse(&mut self, key: &'a str, fault: &str, advice: String, repair: Change) {
        let finding = self.finding(key, fault, Fix::saying(advice).edit(self.object, repair));
        self.findings.push(Finding { stops_sync: true, ..finding });
    }

    /// Notes a bad value, to be replaced by `meant` or else removed.
    pub fn replace(&mut self, key: &'a str, fault: &str, meant: Option<Json>) {
        let path = self.path_to(key);
        match meant {
            Some(value) => {
                self.refuse(key, fault, format!("Set `{key}`."), Change::set(&path, value))
            }
            None => self.refuse(key, fault, format!("Remove `{key}`."), Change::remove(&path)),
        }
    }

    /// Notes a bad value that only the user can correct.
    pub fn reject(&mut self, key: &'a str, fault: &str) {
        let finding = self.finding(key, fault, Fix::saying(format!("Correct `{key}`.")));
        self.findings.push(Finding { stops_sync: true, ..finding });
    }

    /// Notes a field that belongs at `to`.
    pub fn misplaced(&mut self, key: &'a str, to: &[&str]) {
        self.unknown(
            key,
            format!("Make it `{}`.", to.join(".")),
            Change::relocate(&self.path_to(key), to),
        );
    }

    fn unknown(&mut self, key: &'a str, advice: String, repair: Change) {
        let fix = Fix::saying(advice).edit(self.object, repair);
        self.findings.push(self.finding(key, "is not a field, so it has no effect", fix));
    }

    fn finding(&self, key: &'a str, fault: &str, fix: Fix) -> Finding {
        let message = format!("in {}, `{}` {fault}", self.object, self.path_to(key).join("."));
        let at = Spot::new(self.object, line_of(self.node, key));
        invalid_health_check::RULE.finding(at, message).fix(fix)
    }

    /// Notes every other field. `home` says where a field belongs that is known elsewhere.
    pub fn allow_only(
        &mut self,
        known: &[&'a str],
        home: impl Fn(&'a str) -> Option<Vec<&'a str>>,
    ) {
        for (key, _) in self.node.entries().filter(|(key, _)| !known.contains(key)) {
            let nearest = nearest(key, known).filter(|&near| self.node[near].is_null());
            match nearest.map(|near| self.path_to(near)).or_else(|| home(key)) {
                Some(to) => self.misplaced(key, &to),
                None => self.unknown(
                    key,
                    format!("Remove `{key}`. The fields are {}.", known.join(", ")),
                    Change::remove(&self.path_to(key)),
                ),
            }
        }
    }

    pub fn number(&mut self, key: &'a str, range: RangeInclusive<i64>) -> Option<i64> {
        let node = &self.node[key];
        let number = node.as_int().filter(|number| range.contains(number));
        if number.is_none() && !node.is_null() {
            let written = node.text().trim_end_matches('s').parse::<i64>().ok();
            // A time that is too long is cut to the limit, but no port stands in for another.
            let is_usable =
                |meant: &i64| meant >= range.start() && (key != "port" || meant <= range.end());
            let meant = written.filter(is_usable).map(|meant| meant.min(*range.end()).into());
            self.replace(
                key,
                &format!("must be {}, and is {}", whole_number(&range), node.to_json()),
                meant,
            );
        }
        number
    }

    /// One of `allowed`, spelt exactly so.
    pub fn one_of(&mut self, key: &'a str, allowed: &[&'static str]) -> Option<&'static str> {
        let node = &self.node[key];
        let meant = allowed.iter().copied().find(|value| value.eq_ignore_ascii_case(&node.text()));
        if node.is_null() || (meant.is_some() && meant == node.as_str()) {
            return meant;
        }
        self.replace(key, &format!("must be {}", one_of(allowed)), meant.map(Json::from));
        None
    }

    /// A string whose length is within the range.
    pub fn text(&mut self, key: &'a str, length: RangeInclusive<usize>) -> Option<String> {
        let node = &self.node[key];
        match node.as_str() {
            Some(text) if length.contains(&text.chars().count()) => return Some(text.to_owned()),
            Some(_) => {
                let fault = format!("must have {} to {} characters", length.start(), length.end());
                self.replace(key, &fault, None);
            }
            None if node.is_null() => {}
            None => self.replace(key, "must be a string, in quotes", Some(node.text().into())),
        }
        None
    }

    /// A path as it is written, with any query.
    pub fn path(&mut self, key: &'a str) -> Option<String> {
        if self.node[key].is_null() {
            return None;
        }
        // An empty path is set like any other, and is taken as `/`.
        let path = self.node[key].text();
        if path == PATH_PLACEHOLDER {
            let fix = Fix::saying("Replace it with a path that answers 200.")
                .edit(self.object, Change::set(&self.path_to(key), PATH_PLACEHOLDER));
            self.findings.push(self.finding(
                key,
                "is still the placeholder",
                fix.with_placeholder(),
            ));
        } else if !path.is_empty() && !path.starts_with('/') {
            let query = query_of(&path).map(|query| format!("?{query}")).unwrap_or_default();
            let meant = format!("{}{query}", RequestPath::new(&path));
            self.replace(key, "must start with a slash", Some(meant.into()));
            return None;
        }
        Some(path)
    }
}

/// Whether settings with these findings are applied at all.
pub fn are_accepted(findings: &[Finding]) -> bool {
    !findings.iter().any(|finding| finding.stops_sync)
}

/// Whether they set what their author meant, but for a path that is yet to be filled in.
pub fn are_as_meant(findings: &[Finding]) -> bool {
    findings.iter().all(|finding| finding.fix.has_placeholder)
}

/// The line of a field, or of its mapping if the field is absent.
pub fn line_of(mapping: &Node, key: &str) -> u32 {
    if mapping[key].is_null() { mapping.line } else { mapping[key].line }
}

/// The known key that a wrong one was most likely meant to be.
pub fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let meant =
        SYNONYMS.iter().find(|(written, _)| *written == key).map_or(key, |(_, meant)| meant);
    if let Some(exact) = known.iter().find(|known| **known == meant) {
        return Some(exact);
    }
    let plain = |key: &str| key.to_lowercase().replace(['_', '-'], "").replace("seconds", "sec");
    let distance = |known: &&str| typos(&plain(known), &plain(meant));
    known
        .iter()
        .copied()
        .min_by_key(distance)
        .filter(|near| distance(near) <= near.len().min(10) / 5)
}
