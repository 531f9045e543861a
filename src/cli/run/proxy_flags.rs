//! The flags of `run` for proxy sources.

use tokio::task::JoinHandle;

use super::Wiring;

#[derive(Debug, clap::Args)]
pub struct ProxyFlags {}

impl ProxyFlags {
    /// Whether they name a source.
    pub fn is_given(&self) -> bool {
        false
    }

    /// Starts the sources. Their tasks end soon after `wiring.stop`.
    pub async fn start(self, _wiring: &Wiring) -> anyhow::Result<Vec<JoinHandle<()>>> {
        Ok(Vec::new())
    }
}
