//! Reads the fields of a health check, and notes how to repair those that are wrong.

use std::ops::RangeInclusive;

use serde_json::Value as Json;

use super::settings::Flaw;
use crate::lb::gke::fixes::Change;
use crate::model::findings::PATH_PLACEHOLDER;
use crate::model::observation::RequestPath;
use crate::yaml::Node;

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

    pub fn flaw(&mut self, key: &'a str, fault: &str, advice: String, repair: Change) -> &mut Flaw {
        let line = if self.node[key].is_null() { self.node.line } else { self.node[key].line };
        let message = format!("`{}` {fault}", self.path_to(key).join("."));
        self.flaws.push_mut(Flaw { line, message, is_fatal: true, advice, repair })
    }

    pub fn replace(&mut self, key: &'a str, fault: &str, value: Option<Json>) {
        let path = self.path_to(key);
        match value {
            Some(value) => {
                self.flaw(key, fault, format!("Set `{key}`."), Change::set(&path, value))
            }
            None => self.flaw(key, fault, format!("Remove `{key}`."), Change::remove(&path)),
        };
    }

    /// Notes a field that belongs at `to`.
    pub fn misplaced(&mut self, key: &'a str, to: &[&str]) {
        let repair = Change::relocate(&self.path_to(key), to);
        let advice = format!("Make it `{}`.", to.join("."));
        self.flaw(key, "is not a field, so it has no effect", advice, repair).is_fatal = false;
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
                None => {
                    let advice = format!("Remove `{key}`. The fields are {}.", known.join(", "));
                    let repair = Change::remove(&self.path_to(key));
                    self.flaw(key, "is not a field, so it has no effect", advice, repair)
                        .is_fatal = false;
                }
            }
        }
    }

    pub fn number(&mut self, key: &'a str, range: RangeInclusive<i64>) -> Option<i64> {
        let node = &self.node[key];
        let number = node.as_int().filter(|number| range.contains(number));
        if number.is_none() && !node.is_null() {
            let (least, most) = range.into_inner();
            let limit = if most == i64::MAX { "up".to_owned() } else { format!("to {most}") };
            let meant = node
                .text()
                .trim_end_matches('s')
                .parse::<i64>()
                .ok()
                .filter(|&meant| meant >= least);
            let meant = meant.filter(|&meant| key != "port" || meant <= most);
            let fault =
                format!("must be a whole number from {least} {limit}, and is {}", node.to_json());
            self.replace(key, &fault, meant.map(|meant| meant.min(most).into()));
        }
        number
    }

    pub fn port(&mut self) -> Option<u16> {
        self.number("port", 1..=65535).and_then(|port| port.try_into().ok())
    }

    pub fn request_path(&mut self) -> Option<String> {
        const KEY: &str = "requestPath";
        let path = Some(self.node[KEY].text()).filter(|path| !path.is_empty())?;
        if path == PATH_PLACEHOLDER {
            let advice = "Replace it with a path that answers 200.".to_owned();
            let repair = Change::set(&self.path_to(KEY), PATH_PLACEHOLDER.into());
            self.flaw(KEY, "is still the placeholder", advice, repair).is_fatal = false;
        } else if !path.starts_with('/') {
            self.replace(
                KEY,
                "must start with a slash",
                Some(RequestPath::new(&path).as_str().into()),
            );
            return None;
        }
        Some(path)
    }
}

/// The known key that a wrong one was most likely meant to be.
pub fn nearest<'a>(key: &str, known: &[&'a str]) -> Option<&'a str> {
    let meant =
        SYNONYMS.iter().find(|(written, _)| *written == key).map_or(key, |(_, meant)| meant);
    let plain = |key: &str| key.to_lowercase().replace(['_', '-'], "").replace("seconds", "sec");
    let distance = |known: &&str| strsim::osa_distance(&plain(known), &plain(meant));
    known
        .iter()
        .copied()
        .min_by_key(distance)
        .filter(|near| distance(near) <= near.len().min(10) / 5)
}
