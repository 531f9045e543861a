//! Builds the manifests that tests judge, as edits to one correct set-up.
//!
//! An edit names a place and a field in it. A place is a kind and then the keys and indexes that
//! lead into the first object of that kind, such as `Service.spec.ports.0`. `Service/api` picks an
//! object by its name, and `*` stands for every object. An edit panics unless it finds what it
//! expects, so that no test passes on a set-up other than the one that it describes.

mod lines;
mod web;
mod write;

use std::cell::OnceCell;
use std::fmt;

use serde_json::{Map, Value, json};

#[allow(unused_imports, reason = "each suite uses its own part")]
pub use lines::{Lines, web_file};
pub use web::*;

use super::injected::objects;

#[derive(Clone)]
pub struct Setup {
    objects: Vec<Value>,
    text: OnceCell<String>,
}

/// A value that is written in YAML, most often on one line.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error} in {text}"))
}

/// Whole objects.
impl Setup {
    pub fn of(objects: Vec<Value>) -> Self {
        Self { objects, text: OnceCell::new() }
    }

    pub fn parse(manifests: &str) -> Self {
        Self::of(objects(manifests))
    }

    pub fn text(&self) -> &str {
        self.text.get_or_init(|| write::documents(&self.objects))
    }

    /// Adds an object in the namespace `shop`, with a spec that is written in YAML.
    #[track_caller]
    pub fn and(self, api_version: &str, kind: &str, name: &str, spec: &str) -> Self {
        let metadata = json!({"name": name, "namespace": "shop"});
        self.and_object(
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": yaml(spec)}),
        )
    }

    pub fn and_object(self, object: Value) -> Self {
        self.and_all(Self::of(vec![object]))
    }

    pub fn and_all(self, more: Self) -> Self {
        Self::of([self.objects, more.objects].concat())
    }

    #[track_caller]
    pub fn without(self, kind: &str) -> Self {
        Self::of(self.split(kind).1)
    }

    #[track_caller]
    pub fn only(self, kind: &str) -> Self {
        Self::of(self.split(kind).0)
    }

    /// The objects of a kind, of which there must be one, and then the others.
    #[track_caller]
    fn split(self, kind: &str) -> (Vec<Value>, Vec<Value>) {
        let (found, others): (Vec<_>, _) =
            self.objects.into_iter().partition(|object| object["kind"] == kind);
        assert!(!found.is_empty(), "no {kind} in {others:?}");
        (found, others)
    }
}

/// Fields.
impl Setup {
    #[track_caller]
    pub fn get(&self, place: &str) -> &Value {
        let (positions, pointer) = self.locate(place);
        self.objects[positions[0]]
            .pointer(&pointer)
            .unwrap_or_else(|| panic!("no {place}:\n{self}"))
    }

    /// Changes a field that is there.
    #[track_caller]
    pub fn set(self, place: &str, key: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.edit(place, &format!("set {key}"), |fields| {
            fields.insert(key.to_owned(), value.clone()).is_some()
        })
    }

    /// Adds a field that is not there.
    #[track_caller]
    pub fn add(self, place: &str, key: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        self.edit(place, &format!("add {key}"), |fields| {
            fields.insert(key.to_owned(), value.clone()).is_none()
        })
    }

    #[track_caller]
    pub fn remove(self, place: &str, key: &str) -> Self {
        self.edit(place, &format!("remove {key}"), |fields| fields.shift_remove(key).is_some())
    }

    #[track_caller]
    pub fn rename(self, place: &str, key: &str, new_key: &str) -> Self {
        let value = self.get(place)[key].clone();
        self.remove(place, key).add(place, new_key, value)
    }

    /// Sets or adds each field of a mapping. One that is null is removed.
    #[track_caller]
    pub fn merge(mut self, place: &str, changes: &Value) -> Self {
        for (key, value) in changes.as_object().into_iter().flatten() {
            self = if value.is_null() {
                self.remove(place, key)
            } else if self.get(place).get(key).is_some() {
                self.set(place, key, value.clone())
            } else {
                self.add(place, key, value.clone())
            };
        }
        self
    }

    /// Adds an item at the end of a list that is there.
    #[track_caller]
    pub fn push(self, place: &str, key: &str, item: Value) -> Self {
        self.edit_list(place, key, |items| items.push(item.clone()))
    }

    #[track_caller]
    pub fn prepend(self, place: &str, key: &str, item: Value) -> Self {
        self.edit_list(place, key, |items| items.insert(0, item.clone()))
    }

    /// Changes every value that equals `old`, of which there must be one.
    #[track_caller]
    pub fn substitute(mut self, old: impl Into<Value>, new: impl Into<Value>) -> Self {
        let (old, new) = (old.into(), new.into());
        let count: usize = self.objects.iter_mut().map(|one| substitute(one, &old, &new)).sum();
        assert_ne!(count, 0, "no {old} in\n{self}");
        Self::of(self.objects)
    }

    #[track_caller]
    fn edit_list(self, place: &str, key: &str, change: impl Fn(&mut Vec<Value>)) -> Self {
        self.edit(place, &format!("add to {key}"), |fields| {
            fields.get_mut(key).and_then(Value::as_array_mut).map(&change).is_some()
        })
    }

    /// `change` says whether it found what it expected.
    #[track_caller]
    fn edit(
        mut self,
        place: &str,
        action: &str,
        change: impl Fn(&mut Map<String, Value>) -> bool,
    ) -> Self {
        let (positions, pointer) = self.locate(place);
        for position in positions {
            let fields =
                self.objects[position].pointer_mut(&pointer).and_then(Value::as_object_mut);
            assert!(fields.is_some_and(&change), "cannot {action} in {place}:\n{self}");
        }
        Self::of(self.objects)
    }

    /// The positions of a place's objects, and the JSON pointer to it in each.
    #[track_caller]
    fn locate(&self, place: &str) -> (Vec<usize>, String) {
        let mut parts = place.split('.');
        let wanted = parts.next().unwrap();
        let pointer = parts.map(|part| format!("/{part}")).collect();
        if wanted == "*" {
            return ((0..self.objects.len()).collect(), pointer);
        }
        let is_wanted = |object: &Value| match wanted.split_once('/') {
            Some((kind, name)) => object["kind"] == kind && object["metadata"]["name"] == name,
            None => object["kind"] == wanted,
        };
        let Some(position) = self.objects.iter().position(is_wanted) else {
            panic!("no {wanted} in\n{self}");
        };
        (vec![position], pointer)
    }
}

/// Gives the number of values that it has changed.
fn substitute(value: &mut Value, old: &Value, new: &Value) -> usize {
    match value {
        _ if value == old => {
            *value = new.clone();
            1
        }
        Value::Array(items) => items.iter_mut().map(|item| substitute(item, old, new)).sum(),
        Value::Object(fields) => fields.values_mut().map(|one| substitute(one, old, new)).sum(),
        _ => 0,
    }
}

impl AsRef<[u8]> for Setup {
    fn as_ref(&self) -> &[u8] {
        self.text().as_bytes()
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

/// Every finding of a report as `SEVERITY CODE [REASON]`, sorted. Nearly every set-up lacks a preStop
/// delay, which has tests of its own, so that is left out.
pub fn findings(report: &Value) -> Vec<String> {
    let lists = report["backends"].as_array().unwrap().iter().chain([report]);
    let all = lists.flat_map(|holder| holder["findings"].as_array().unwrap());
    let all = all.filter(|found| found["code"] != "no-drain-delay");
    let words = |found: &Value| {
        ["severity", "code", "reason"].map(|key| found[key].as_str().unwrap_or("")).join(" ")
    };
    let mut findings: Vec<_> = all.map(|found| words(found).trim().to_owned()).collect();
    findings.sort();
    findings
}

/// An nginx log of three minutes, with each `(agent, path, status)` every ten seconds.
pub fn access_log(checks: &[(&str, &str, u16)]) -> String {
    let line = |second: u32, (agent, path, status): &(&str, &str, u16)| {
        let time = format!("11/Mar/2026:08:{:02}:{:02} +0000", second / 60, second % 60);
        format!("10.8.0.1 - - [{time}] \"GET {path} HTTP/1.1\" {status} 2 \"-\" \"{agent}\"\n")
    };
    (0..180)
        .step_by(10)
        .flat_map(|second| checks.iter().map(move |check| line(second, check)))
        .collect()
}
