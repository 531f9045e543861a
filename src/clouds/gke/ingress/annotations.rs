//! The Service annotations that GKE's Ingress controller reads. Each holds JSON.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Map, Value as Json, json};

use crate::k8s::{Frontend, Object, Service, ServicePort, Store};
use crate::lb::Target;
use crate::model::protocol::Protocol;
use crate::yaml::{Node, parse_value};

type Entries = Map<String, Json>;

#[derive(Debug)]
pub struct Family {
    /// The first that is present counts.
    pub keys: &'static [&'static str],
    /// The one to write where there is none yet.
    pub usual_key: &'static str,
    /// What is wrong with well-formed JSON, if anything.
    fault: fn(&Entries) -> Option<AnnotationFault>,
    /// The nearest valid value to what was written, which may be no mapping at all.
    repair: fn(Json, &Target<'_>) -> Json,
}

pub static BACKEND_CONFIG: Family = Family {
    keys: &["cloud.google.com/backend-config", "beta.cloud.google.com/backend-config"],
    usual_key: "cloud.google.com/backend-config",
    fault: |entries| {
        let (default, ports) = (field(entries, "default"), field(entries, "ports"));
        let names = ports.as_object().map(|ports| ports.values().collect::<Vec<_>>());
        let is_typed = is_text_or_null(default)
            && (ports.is_null()
                || names.iter().any(|names| names.iter().all(|name| is_text_or_null(name))));
        let is_empty = default.as_str().is_none_or(str::is_empty)
            && names.is_none_or(|names| names.is_empty());
        (!is_typed || is_empty).then_some(AnnotationFault::NamesNoConfig)
    },
    repair: |written, target| repair_configs(written, target.service),
};

pub static APP_PROTOCOLS: Family = Family {
    keys: &["service.alpha.kubernetes.io/app-protocols", "cloud.google.com/app-protocols"],
    usual_key: "cloud.google.com/app-protocols",
    fault: |entries| {
        let is_valid = |value: &&Json| {
            value.as_str().and_then(Protocol::named).is_some_and(Protocol::has_paths)
        };
        let bad = entries.values().find(|value| !is_valid(value))?;
        Some(AnnotationFault::UnknownProtocol(bad.clone()))
    },
    repair: |written, target| {
        let meant = |value: &Json| match value.as_str().and_then(Protocol::meant_by) {
            Some(Protocol::Grpc) => Protocol::Http2,
            meant => meant.filter(|meant| meant.has_paths()).unwrap_or(Protocol::Http),
        };
        match &written {
            Json::Object(entries) => {
                entries.iter().map(|(name, value)| (name, meant(value).name())).collect()
            }
            other => json!({&target.port.name: meant(other).name()}),
        }
    },
};

pub static NEG: Family = Family {
    keys: &["cloud.google.com/neg"],
    usual_key: "cloud.google.com/neg",
    fault: |entries| {
        let ingress = field(entries, "ingress");
        if !ingress.is_null() && !ingress.is_boolean() {
            return Some(AnnotationFault::NotABoolean);
        }
        let is_valid = match field(entries, "exposed_ports") {
            Json::Object(ports) => ports.iter().all(|(port, group)| is_exposed_port(port, group)),
            other => other.is_null(),
        };
        (!is_valid).then_some(AnnotationFault::BadExposedPorts)
    },
    repair: |written, _| {
        let mut entries = written.as_object().cloned().unwrap_or_default();
        let is_off = [json!(false), json!("false")].contains(field(&entries, "ingress"));
        let exposed = valid_exposed_ports(field(&entries, "exposed_ports"));
        entries.retain(|key, _| key == "zones");
        if !exposed.is_empty() {
            entries.insert("exposed_ports".to_owned(), exposed.into());
        }
        entries.insert("ingress".to_owned(), json!(!is_off));
        entries.into()
    },
};

pub static FAMILIES: [&Family; 3] = [&BACKEND_CONFIG, &APP_PROTOCOLS, &NEG];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AnnotationFault {
    NotAString,
    NotJson,
    NamesNoConfig,
    UnknownProtocol(Json),
    NotABoolean,
    BadExposedPorts,
}

/// The end of a sentence that starts with the annotation's key.
impl fmt::Display for AnnotationFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAString => {
                "must be a string: put its JSON in single quotes. Kubernetes refuses the Service \
                 as it is"
            }
            Self::NotJson => "is not a JSON object",
            Self::NamesNoConfig => "must name BackendConfigs under `default` or `ports`",
            Self::UnknownProtocol(value) => {
                return write!(f, "allows only HTTP, HTTPS and HTTP2, and has {value}");
            }
            Self::NotABoolean => "needs `true` without quotes",
            Self::BadExposedPorts => {
                r#"needs `exposed_ports` as a mapping by port number, such as {"80":{}}"#
            }
        })
    }
}

/// One annotation as it was found.
#[derive(Debug)]
pub struct Annotation<'a> {
    pub key: &'static str,
    pub node: &'a Node,
    /// Its entries, or what is wrong with it.
    pub entries: Result<Entries, AnnotationFault>,
}

impl Family {
    pub fn read<'a>(&self, object: &'a Object) -> Option<Annotation<'a>> {
        let annotations = object.annotations();
        let key = *self.keys.iter().find(|key| !annotations[key].is_null())?;
        let node = &annotations[key];
        // Go reads `null` as a mapping with nothing in it.
        let parse =
            |text| serde_json::from_str::<Option<Entries>>(text).map(Option::unwrap_or_default);
        let entries = match node.as_str().map(parse) {
            None => Err(AnnotationFault::NotAString),
            Some(Err(_)) => Err(AnnotationFault::NotJson),
            Some(Ok(entries)) => (self.fault)(&entries).map_or(Ok(entries), Err),
        };
        Some(Annotation { key, node, entries })
    }

    /// `None` if the annotation is absent or cannot be read.
    pub fn entries(&self, object: &Object) -> Option<Entries> {
        self.read(object)?.entries.ok()
    }

    /// Whether it is on the Ingress, where GKE does not read it, and is no mere copy of what one of
    /// its Services has.
    pub fn is_only_on(&self, ingress: &Frontend, store: &Store) -> bool {
        let Some(misplaced) = self.read(&ingress.object) else { return false };
        let services = ingress.backends.iter().filter_map(|it| store.services().get(&it.service));
        let mut placed = services.filter_map(|service| self.read(&service.object));
        !placed.any(|annotation| annotation.entries == misplaced.entries)
    }

    /// What the author of `text` most likely meant. Null if that cannot be told.
    pub fn meant_by(&self, text: &str, target: &Target<'_>) -> Json {
        if let Ok(entries) = serde_json::from_str(text)
            && (self.fault)(&entries).is_none()
        {
            return entries.into();
        }
        (self.repair)(read_leniently(text), target)
    }
}

impl Annotation<'_> {
    pub fn names_something(&self) -> bool {
        !strings(&read_leniently(&self.node.text())).is_empty()
    }
}

/// YAML forgives the usual slips: single or no quotes, and a trailing comma.
fn read_leniently(text: &str) -> Json {
    let text = text.replace(['“', '”'], "\"").replace("\\\"", "\"").replace(':', ": ");
    let unclosed = text.matches('{').count().saturating_sub(text.matches('}').count());
    let written = parse_value(&(text.trim().trim_matches('\'').to_owned() + &"}".repeat(unclosed)));
    written.map_or(Json::Null, |node| node.to_json())
}

/// The controller is written in Go, whose JSON ignores the case of a field's name.
pub fn field<'a>(entries: &'a Entries, name: &str) -> &'a Json {
    let found = entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&Json::Null, |(_, value)| value)
}

fn is_text_or_null(json: &Json) -> bool {
    json.is_string() || json.is_null()
}

fn is_exposed_port(port: &str, group: &Json) -> bool {
    let has_valid_name = |group: &Entries| is_text_or_null(field(group, "name"));
    port.parse::<i32>().is_ok()
        && (group.is_null() || group.as_object().is_some_and(has_valid_name))
}

/// What can be kept of `exposed_ports`, which people also write as a list.
fn valid_exposed_ports(written: &Json) -> Entries {
    let mut ports = match written {
        Json::Array(ports) => {
            let key = |port: &Json| port.as_str().map_or_else(|| port.to_string(), str::to_owned);
            ports.iter().map(|port| (key(port), json!({}))).collect()
        }
        other => other.as_object().cloned().unwrap_or_default(),
    };
    ports.retain(|port, group| is_exposed_port(port, group));
    ports
}

fn strings(json: &Json) -> BTreeSet<&str> {
    match json {
        Json::Object(entries) => entries.values().flat_map(strings).collect(),
        Json::Array(items) => items.iter().flat_map(strings).collect(),
        _ => BTreeSet::from_iter(json.as_str().filter(|text| !text.is_empty())),
    }
}

/// A config that may be meant for one port must not become the default of all, since it can hold
/// IAP or a security policy.
fn repair_configs(written: Json, service: &Service) -> Json {
    let names = Vec::from_iter(strings(&written));
    let names_a_port = has_port_as_key(&written, service);
    if let Some(entries) = written.as_object() {
        if (BACKEND_CONFIG.fault)(entries).is_none() {
            return written;
        }
        if entries.values().all(Json::is_string) && (entries.len() > 1 || names_a_port) {
            return json!({"ports": entries});
        }
        if let Some(ports) = under_misspelt_ports(entries)
            && !names.is_empty()
        {
            return json!({"ports": ports});
        }
    }
    match names[..] {
        [name] if !names_a_port => json!({"default": name}),
        _ => Json::Null,
    }
}

fn has_port_as_key(json: &Json, service: &Service) -> bool {
    let is_port = |key: &str| service.ports.iter().any(|port| port.is_written_as(key));
    match json {
        Json::Object(entries) => {
            entries.iter().any(|(key, value)| is_port(key) || has_port_as_key(value, service))
        }
        Json::Array(items) => items.iter().any(|item| has_port_as_key(item, service)),
        _ => false,
    }
}

/// The names by port, where they are all that is written.
fn under_misspelt_ports(entries: &Entries) -> Option<&Entries> {
    let [(key, value)] = Vec::from_iter(entries)[..] else { return None };
    let names = value.as_object()?;
    let is_by_port = !key.eq_ignore_ascii_case("default") && names.values().all(Json::is_string);
    is_by_port.then_some(names)
}

pub fn asks_for_negs(service: &Object) -> bool {
    NEG.entries(service).is_some_and(|entries| field(&entries, "ingress") == true)
}

/// The BackendConfig that a valid annotation gives a port. The first entry that is there counts, so
/// an empty one exempts its port from the default.
pub fn backend_config_for<'a>(entries: &'a Entries, port: &ServicePort) -> Option<&'a str> {
    let ports = field(entries, "ports");
    let own = ports.get(&port.name).or_else(|| ports.get(port.number.to_string()));
    own.unwrap_or(field(entries, "default")).as_str().filter(|name| !name.is_empty())
}
