//! The flags of `run` for packet capture.

use std::sync::Arc;

use clap::builder::BoolishValueParser;

use super::SourceContext;
use crate::sources::capture;
use crate::sources::handle::SourceKind;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Packet capture")]
pub struct CaptureFlags {
    /// Read the checks from this pod's packets, or with --node-name from every pod's. Needs NET_RAW
    #[arg(long, env = "PROBELENS_CAPTURE", value_parser = BoolishValueParser::new())]
    capture: bool,
}

impl CaptureFlags {
    /// Whether they name a source.
    pub fn is_given(&self) -> bool {
        self.capture
    }

    /// Must be called before any other source starts a thread, which would keep the capability.
    pub fn start(self, context: &SourceContext) -> anyhow::Result<()> {
        if !self.is_given() {
            return Ok(());
        }
        let probers = Arc::new(context.settings.probers.clone());
        let handle = context.queued_handle(SourceKind::Capture);
        let node = context.node_pods(SourceKind::Capture);
        if let Some(task) =
            capture::start(probers, handle, node, context.registry(), context.stop.clone())?
        {
            context.supervisor.adopt(SourceKind::Capture, task);
        }
        Ok(())
    }
}
