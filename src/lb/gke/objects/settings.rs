//! What a BackendConfig or a HealthCheckPolicy says about the check.

use std::fmt;

use serde::Serialize;

use crate::k8s::Object;
use crate::lb::gke::fixes::Change;
use crate::yaml::Node;

#[derive(Debug)]
pub struct Settings {
    pub object: Object,
    pub overrides: Overrides,
    pub flaws: Vec<Flaw>,
}

/// The fields that are set, and valid.
#[derive(Debug, Default)]
pub struct Overrides {
    pub protocol: Option<Protocol>,
    pub path: Option<String>,
    pub port: Option<u16>,
    pub interval_seconds: Option<i64>,
    pub timeout_seconds: Option<i64>,
    pub lines: Lines,
}

#[derive(Debug, Default)]
pub struct Lines {
    pub protocol: u32,
    pub path: u32,
    pub port: u32,
    pub timing: u32,
}

/// A field that is unknown or has a bad value.
#[derive(Debug)]
pub struct Flaw {
    pub line: u32,
    pub message: String,
    /// False where the field is only ignored.
    pub is_fatal: bool,
    pub advice: String,
    pub repair: Change,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    Http,
    Https,
    Http2,
    Tcp,
    Grpc,
}

impl Protocol {
    pub const ALL: [Self; 5] = [Self::Http, Self::Https, Self::Http2, Self::Tcp, Self::Grpc];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|protocol| protocol.name() == name)
    }

    /// The protocol that a misspelt name most likely means.
    pub fn meant_by(name: &str) -> Option<Self> {
        let name = name.trim().to_uppercase().replace('/', "");
        Self::named(if name == "H2" { "HTTP2" } else { &name })
    }

    pub fn over(is_tls: bool) -> Self {
        if is_tls { Self::Https } else { Self::Http }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "HTTP",
            Self::Https => "HTTPS",
            Self::Http2 => "HTTP2",
            Self::Tcp => "TCP",
            Self::Grpc => "GRPC",
        }
    }

    /// The key of its block in a HealthCheckPolicy.
    pub fn block(self) -> String {
        format!("{}HealthCheck", self.name().to_lowercase())
    }

    pub fn is_tls(self) -> bool {
        matches!(self, Self::Https | Self::Http2)
    }

    pub fn has_paths(self) -> bool {
        matches!(self, Self::Http | Self::Https | Self::Http2)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Lines {
    /// From the mappings that hold the timing, the type, and the path and port.
    pub fn of(timing: &Node, config: &Node, request: &Node) -> Self {
        let line = |node: &Node, key| if node[key].is_null() { node.line } else { node[key].line };
        let timing_key =
            if timing["timeoutSec"].is_null() { "checkIntervalSec" } else { "timeoutSec" };
        Self {
            protocol: line(config, "type"),
            path: line(request, "requestPath"),
            port: line(request, "port"),
            timing: line(timing, timing_key),
        }
    }
}
