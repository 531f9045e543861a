//! Reads the fields of a health check, and notes how to repair those that are wrong.

use std::ops::RangeInclusive;

use serde_json::Value as Json;

use crate::lb::fixes::likeness::typos;
use crate::lb::query_of;
use crate::lb::settings::{FieldFault, Flaw, Lines};
use crate::model::findings::PATH_PLACEHOLDER;
use crate::model::observation::RequestPath;
use crate::yaml::edit::keys;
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
    pub node: &'a Node,
    path: Vec<&'a str>,
    flaws: &'a mut Vec<Flaw>,
}

impl<'a> Fields<'a> {
    pub fn new(tree: &'a Node, path: &[&'a str], flaws: &'a mut Vec<Flaw>) -> Self {
        Self { node: tree.at(path), path: path.to_vec(), flaws }
    }

    pub fn path_to(&self, key: &'a str) -> Vec<&'a str> {
        [&self.path[..], &[key]].concat()
    }

    pub fn flaw(&mut self, key: &'a str, fault: FieldFault, repair: Change) {
        let line = line_of(self.node, key);
        self.flaws.push(Flaw { line, field: keys(&self.path_to(key)), fault, repair });
    }

    /// Notes a bad value, to be replaced by `meant` or else removed.
    pub fn replace(&mut self, key: &'a str, fault: FieldFault, meant: Option<Json>) {
        let path = self.path_to(key);
        let repair = meant.map_or_else(|| Change::remove(&path), |value| Change::set(&path, value));
        self.flaw(key, fault, repair);
    }

    /// Notes a field that belongs at `to`.
    pub fn misplaced(&mut self, key: &'a str, to: &[&str]) {
        let repair = Change::relocate(&self.path_to(key), to);
        self.flaw(key, FieldFault::Misplaced { belongs_at: keys(to) }, repair);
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
                None => self.replace(key, FieldFault::Unknown { fields: keys(known) }, None),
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
            self.replace(key, FieldFault::OutOfRange { range, written: node.to_json() }, meant);
        }
        number
    }

    pub fn port(&mut self) -> Option<u16> {
        self.number("port", 1..=65535).and_then(|port| port.try_into().ok())
    }

    pub fn request_path(&mut self) -> Option<String> {
        const KEY: &str = "requestPath";
        if self.node[KEY].is_null() {
            return None;
        }
        // An empty path is set like any other, and Google takes it as `/`.
        let path = self.node[KEY].text();
        if path == PATH_PLACEHOLDER {
            self.replace(KEY, FieldFault::Placeholder, Some(PATH_PLACEHOLDER.into()));
        } else if !path.is_empty() && !path.starts_with('/') {
            let query = query_of(&path).map(|query| format!("?{query}")).unwrap_or_default();
            let meant = format!("{}{query}", RequestPath::new(&path).as_str());
            self.replace(KEY, FieldFault::NoLeadingSlash, Some(meant.into()));
            return None;
        }
        Some(path)
    }
}

/// From the mappings that hold the timing, the type, and the path and port.
pub fn lines(timing: &Node, config: &Node, request: &Node) -> Lines {
    let timing_key = if timing["timeoutSec"].is_null() { "checkIntervalSec" } else { "timeoutSec" };
    Lines {
        protocol: line_of(config, "type"),
        path: line_of(request, "requestPath"),
        port: line_of(request, "port"),
        timing: line_of(timing, timing_key),
    }
}

/// The line of a field, or of its mapping if the field is absent.
fn line_of(mapping: &Node, key: &str) -> u32 {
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
