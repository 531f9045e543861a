//! The protocols that a checker can speak to a pod.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    Http,
    Https,
    /// HTTP/2 over TLS.
    Http2,
    Tcp,
    Grpc,
    /// A TLS handshake and no more, as a Classic Load Balancer checks.
    Ssl,
}

impl Protocol {
    /// Those that probelens can speak, and that settings can name.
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
            Self::Ssl => "SSL",
        }
    }

    pub fn is_tls(self) -> bool {
        matches!(self, Self::Https | Self::Http2 | Self::Ssl)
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

/// The header of the PROXY protocol, by which a connection starts with the name of its client.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProxyHeader {
    /// A line of text, as Google sends it.
    V1,
    /// Binary, as an NLB sends it.
    V2,
}
