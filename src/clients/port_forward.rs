//! A port-forward to one port of a pod, which carries one connection.

use futures_util::FutureExt;
use k8s_openapi::api::core::v1::Pod;
use kube::api::Portforwarder;
use tokio::io::DuplexStream;

use super::kubernetes::ApiError;

/// The tunnel closes when this is dropped.
pub struct PortForward {
    forwarder: Portforwarder,
    port: u16,
}

/// What the container runtime reported about its own connection to the app.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ForwardError {
    /// Nothing listens on that port of the pod's loopback address.
    Refused,
    /// The app reset the connection.
    Reset,
    /// The runtime could not try, for example because the pod has gone.
    Failed(String),
}

impl PortForward {
    /// Opens the tunnel. That succeeds even if nothing listens: see [`Self::error`].
    pub async fn open(
        client: &kube::Client,
        namespace: &str,
        pod: &str,
        port: u16,
    ) -> Result<(Self, DuplexStream), ApiError> {
        let pods = kube::Api::<Pod>::namespaced(client.clone(), namespace);
        let mut this = Self { forwarder: pods.portforward(pod, &[port]).await?, port };
        match this.forwarder.take_stream(port) {
            Some(stream) => Ok((this, stream)),
            None => Err(ApiError::Unreachable("the port-forward has no stream".to_owned())),
        }
    }

    /// Why the stream ended, if the runtime has said. It says so before it closes the stream.
    pub fn error(&mut self) -> Option<ForwardError> {
        let message = self.forwarder.take_error(self.port)?.now_or_never()??;
        Some(ForwardError::read(message))
    }
}

impl Drop for PortForward {
    fn drop(&mut self) {
        self.forwarder.abort();
    }
}

impl ForwardError {
    /// The protocol has only free text, which ends in the operating system's own words.
    fn read(message: String) -> Self {
        let text = message.to_lowercase();
        if text.contains("connection refused") {
            Self::Refused
        } else if text.contains("connection reset") || text.contains("broken pipe") {
            Self::Reset
        } else {
            Self::Failed(message)
        }
    }
}
