//! The flags of `run` for the proxy.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::builder::BoolishValueParser;

use super::SourceContext;
use crate::cli::probe::duration;
use crate::sources::handle::SourceKind;
use crate::sources::proxy::{self, ClientAddress, ProxyConfig, Route, TlsFiles};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "The proxy")]
pub struct ProxyFlags {
    /// Relay a port to the app and read the checks in passing, as in 8081=127.0.0.1:8080 (repeats)
    #[arg(long, value_name = "LISTEN=UPSTREAM", env = "PROBELENS_PROXY", value_delimiter = ',')]
    proxy: Vec<Route>,

    /// Terminate TLS with this PEM certificate chain, to read the checks inside
    #[arg(long, value_name = "FILE", env = "PROBELENS_PROXY_TLS_CERT")]
    #[arg(requires_all = ["proxy", "proxy_tls_key"])]
    proxy_tls_cert: Option<PathBuf>,

    /// The certificate's PEM key
    #[arg(long, value_name = "FILE", env = "PROBELENS_PROXY_TLS_KEY", requires = "proxy_tls_cert")]
    proxy_tls_key: Option<PathBuf>,

    /// Tell the app the client's address
    #[arg(long, value_name = "HOW", env = "PROBELENS_PROXY_CLIENT_ADDRESS", requires = "proxy")]
    proxy_client_address: Option<ClientAddress>,

    /// Reset new connections, other than health checks, while this many are open
    #[arg(long, value_name = "COUNT", env = "PROBELENS_PROXY_MAX_CONNECTIONS")]
    #[arg(default_value = "10000")]
    proxy_max_connections: NonZeroUsize,

    /// How long open connections have to finish after SIGTERM
    #[arg(long, value_name = "DURATION", env = "PROBELENS_PROXY_DRAIN", default_value = "25s")]
    #[arg(value_parser = duration)]
    proxy_drain: Duration,

    /// After SIGTERM, accept connections for as long as the app does, within --proxy-drain
    #[arg(long, env = "PROBELENS_PROXY_OUTLIVE_APP", value_parser = BoolishValueParser::new())]
    proxy_outlive_app: bool,
}

impl ProxyFlags {
    /// Whether they name a source.
    pub fn is_given(&self) -> bool {
        !self.proxy.is_empty()
    }

    /// Starts the proxy. Its task ends when it has drained, after `context.stop`.
    pub fn start(self, context: &SourceContext) -> anyhow::Result<()> {
        if !self.is_given() {
            return Ok(());
        }
        let tls = self.proxy_tls_cert.zip(self.proxy_tls_key);
        let config = ProxyConfig {
            routes: self.proxy,
            probers: Arc::new(context.settings.probers.clone()),
            tls: tls.map(|(certificate, key)| TlsFiles { certificate, key }),
            client_address: self.proxy_client_address,
            max_connections: self.proxy_max_connections.get(),
            drain: self.proxy_drain,
            outlive_app: self.proxy_outlive_app,
        };
        let handle = context.queued_handle(SourceKind::Proxy);
        let drained = proxy::start(config, handle, context.registry(), context.stop.clone())?;
        context.supervisor.adopt(SourceKind::Proxy, tokio::spawn(drained));
        Ok(())
    }
}
