//! Reads a controller's settings from annotations, and writes them back.

use std::ops::RangeInclusive;

use super::{Constraint, Form, parse_statuses};
use crate::findings::invalid_annotation;
use crate::k8s::Object;
use crate::k8s::conventions::parse_boolean;
use crate::lb::fixes::Fix;
use crate::lb::{Finding, Spot};
use crate::model::check::{PATH_PLACEHOLDER, Statuses};

use crate::model::stages::Severity;
use crate::yaml::Change;

/// The annotations with one prefix. Reading a bad value notes a finding, and gives `None`.
#[derive(Debug)]
pub struct Annotations<'a> {
    prefix: &'static str,
    /// Where a key that is not set yet is written.
    default_place: &'a Object,
    /// Where two have a key, the earlier one is the stronger, and its value counts.
    objects: Vec<&'a Object>,
    /// The controller stops at a bad value, and does not only ignore it.
    is_strict: bool,
    /// A sentence on what such a value then leads to.
    consequence: &'static str,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone)]
pub struct Annotation<'a> {
    pub object: &'a Object,
    /// With its prefix.
    pub key: String,
    pub text: String,
    pub line: u32,
}

impl<'a> Annotations<'a> {
    pub fn new(prefix: &'static str, object: &'a Object) -> Self {
        Self {
            prefix,
            default_place: object,
            objects: vec![object],
            is_strict: true,
            consequence: "Its controller then cannot apply the load balancer's settings",
            findings: Vec::new(),
        }
    }

    /// Lets another object's annotations win, key by key.
    pub fn overridden_by(mut self, object: &'a Object, is_default_place: bool) -> Self {
        self.objects.insert(0, object);
        Self { default_place: if is_default_place { object } else { self.default_place }, ..self }
    }

    pub fn ending_in(self, consequence: &'static str) -> Self {
        Self { consequence, ..self }
    }

    /// Reads keys whose bad values the controller ignores.
    pub fn leniently<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let was_strict = std::mem::replace(&mut self.is_strict, false);
        let value = read(self);
        self.is_strict = was_strict;
        value
    }

    pub fn get(&self, key: &str) -> Option<Annotation<'a>> {
        let key = format!("{}{key}", self.prefix);
        self.objects.iter().find_map(|object| Annotation::on(object, &key))
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.get(key).map(|annotation| annotation.text)
    }

    pub fn spot(&self, key: &str) -> Option<Spot> {
        self.get(key).map(|annotation| annotation.spot())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.text(key).and_then(|text| parse_boolean(&text)) == Some(true)
    }

    /// Notes each key whose value is not of its form. Without its value such a key could open the
    /// load balancer to anyone, so the fix never removes it.
    pub fn hold_to<'c>(&mut self, constraints: impl IntoIterator<Item = &'c Constraint>) {
        for (key, form) in constraints {
            self.hold(key, form);
        }
    }

    pub fn hold(&mut self, key: &str, form: &Form) {
        let Some(annotation) = self.get(key).filter(|it| !form.admits(&it.text)) else { return };
        let correction = form.meant_by(&annotation.text).map(|value| annotation.set(value));
        let fix = Fix::saying("Correct the annotation.").and(correction.unwrap_or_default());
        self.note(&annotation, &format!("must be {}", form.describe()), fix);
    }

    pub fn has_fatal_finding(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Critical)
    }

    /// One of `allowed`, spelt exactly so.
    pub fn one_of(&mut self, key: &str, allowed: &'static [&'static str]) -> Option<&'static str> {
        in_any_case(&self.of_form(key, &Form::OneOf(allowed))?, allowed)
    }

    pub fn one_of_any_case(
        &mut self,
        key: &str,
        allowed: &'static [&'static str],
    ) -> Option<&'static str> {
        in_any_case(&self.text(key)?, allowed).or_else(|| self.one_of(key, allowed))
    }

    pub fn number(&mut self, key: &str, range: RangeInclusive<i64>) -> Option<i64> {
        self.of_form(key, &Form::Number(range))?.parse().ok()
    }

    fn of_form(&mut self, key: &str, form: &Form) -> Option<String> {
        let annotation = self.get(key)?;
        if form.admits(&annotation.text) {
            return Some(annotation.text);
        }
        // Where the controller ignores a number, its default is safer than the nearest that it takes.
        let is_default_kept = !self.is_strict && annotation.text.parse::<i64>().is_ok();
        let meant = form.meant_by(&annotation.text).filter(|_| !is_default_kept);
        self.refuse(&annotation, &form.describe(), meant);
        None
    }

    /// A list of statuses and ranges, such as `200,300-399`.
    pub fn statuses(&mut self, key: &str, within: RangeInclusive<u16>) -> Option<Statuses> {
        let annotation = self.get(key)?;
        let statuses = parse_statuses(&annotation.text, &within);
        statuses.map_err(|expected| self.refuse(&annotation, &expected, None)).ok()
    }

    /// As written, with any query.
    pub fn path(&mut self, key: &str) -> Option<String> {
        let annotation = self.get(key)?;
        if annotation.text.starts_with('/') && annotation.text != PATH_PLACEHOLDER {
            return Some(annotation.text);
        }
        // The query can hold a secret, so it is left out of the message and the fix.
        let path = annotation.text.split('?').next().unwrap_or_default().trim();
        if path == PATH_PLACEHOLDER {
            let fix = Fix::saying("Replace it with a path that answers 200.").with_placeholder();
            self.note(&annotation, "is still the placeholder", fix);
        } else {
            let fix = Fix::saying("Correct the annotation.")
                .and(annotation.set(format!("/{}", path.trim_start_matches('/'))));
            self.note(&annotation, "must be a path that starts with a slash", fix);
        }
        None
    }

    /// Notes a bad value. With no value that was `meant`, the fix removes the annotation.
    pub fn refuse(&mut self, annotation: &Annotation<'_>, expected: &str, meant: Option<String>) {
        let correction = meant.map_or_else(|| annotation.remove(), |value| annotation.set(value));
        let fault = format!("must be {expected}, and is \"{}\"", annotation.text);
        self.note(annotation, &fault, Fix::saying("Correct the annotation.").and(correction));
    }

    /// Notes a bad value. `fault` follows the key in a sentence.
    pub fn note(&mut self, annotation: &Annotation<'_>, fault: &str, fix: Fix) {
        let (severity, result) = if self.is_strict {
            (Severity::Critical, self.consequence)
        } else {
            (Severity::Warning, "Its controller will not use it")
        };
        let message = format!("in {}, {} {fault}. {result}", annotation.object, annotation.key);
        self.findings.push(annotation.invalid("malformed", message).severity(severity).fix(fix));
    }

    /// The object whose annotation a fix for this key changes. That is the default place, unless a
    /// stronger object sets the key. A weaker one is left alone, since it may cover other backends.
    fn place_of(&self, key: &str) -> &'a Object {
        let key = format!("{}{key}", self.prefix);
        let is_place = |object: &&Object| {
            std::ptr::eq(*object, self.default_place) || Annotation::on(object, &key).is_some()
        };
        self.objects.iter().copied().find(is_place).unwrap_or(self.default_place)
    }

    pub fn set(&self, key: &str, value: impl ToString) -> Fix {
        annotate(self.place_of(key), &format!("{}{key}", self.prefix), value.to_string())
    }
}

impl<'a> Annotation<'a> {
    pub fn on(object: &'a Object, key: &str) -> Option<Self> {
        let node = &object.annotations()[key];
        (!node.is_null()).then(|| Self {
            object,
            key: key.to_owned(),
            text: node.text(),
            line: node.line,
        })
    }

    pub fn spot(&self) -> Spot {
        Spot::new(self.object, self.line)
    }

    pub fn invalid(&self, reason: &'static str, message: String) -> Finding {
        invalid_annotation::RULE.finding(self.spot(), message).reason(reason)
    }

    pub fn set(&self, value: impl ToString) -> Fix {
        annotate(self.object, &self.key, value.to_string())
    }

    pub fn remove(&self) -> Fix {
        Fix::of_edit(self.object, Change::remove(&["metadata", "annotations", &self.key]))
    }

    /// Gives its value to another key, on this object or another.
    pub fn move_to(&self, object: &Object, key: &str) -> Fix {
        self.remove().and(annotate(object, key, self.text.clone()))
    }
}

fn annotate(object: &Object, key: &str, value: String) -> Fix {
    Fix::of_edit(object, Change::set(&["metadata", "annotations", key], value))
}

fn in_any_case(text: &str, allowed: &[&'static str]) -> Option<&'static str> {
    allowed.iter().copied().find(|value| value.eq_ignore_ascii_case(text.trim()))
}
