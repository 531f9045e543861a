//! The value of `--listen`.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use tokio::net::TcpListener;

/// `ADDRESS:PORT`, or a bare port for every address.
#[derive(Debug, Clone, Copy)]
pub enum Listen {
    Everywhere(u16),
    At(SocketAddr),
}

impl std::str::FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = text.trim_start_matches(':').parse().map(Self::Everywhere).ok();
        let address = || text.replace("localhost:", "127.0.0.1:").parse().map(Self::At).ok();
        port.or_else(address)
            .ok_or("expected a port, or an IP address and a port, such as 127.0.0.1:19400")
    }
}

impl std::fmt::Display for Listen {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Everywhere(port) => write!(f, "port {port}"),
            Self::At(address) => address.fmt(f),
        }
    }
}

impl Listen {
    pub async fn bind(self) -> io::Result<TcpListener> {
        match self {
            Self::At(address) => TcpListener::bind(address).await,
            // The first takes IPv4 too. The second is for a kernel without IPv6.
            Self::Everywhere(port) => {
                let both =
                    [(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()];
                TcpListener::bind::<&[SocketAddr]>(&both).await
            }
        }
    }
}
