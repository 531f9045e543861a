//! The ways to a pod's port.

use std::io;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::clients::kubernetes::ApiError;
use crate::clients::port_forward::PortForward;
use crate::model::observation::Silence;
use crate::model::requests::{AskedPod, Obstacle};

/// Long enough for a lost first packet to be sent again.
const DIRECT_TIMEOUT: Duration = Duration::from_secs(3);
const PORT_FORWARD_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub enum PodRoute {
    /// To the pod's own address, from inside the cluster.
    Direct,
    /// Through the API server, to the pod's loopback address.
    PortForward(kube::Client),
    /// To an address that the user gave, which stands for the pod.
    Via(IpAddr),
}

pub(super) trait ByteStream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> ByteStream for T {}

pub(super) struct PodConnection {
    pub stream: Box<dyn ByteStream>,
    pub port_forward: Option<PortForward>,
    /// How long the route itself took to set up, which no checker would have had to wait.
    pub setup: Duration,
}

pub(super) enum DialError {
    /// A checker would have met the same.
    App(Silence),
    Route(Obstacle),
}

impl PodConnection {
    /// The most that the route adds to an answer. That is one round trip, and opening a
    /// port-forward takes at least as long.
    pub fn transit(&self) -> Duration {
        self.setup
    }
}

impl PodRoute {
    pub(super) async fn connect(
        &self,
        pod: &AskedPod,
        port: u16,
        wait: Duration,
    ) -> Result<PodConnection, DialError> {
        let stream = match self {
            Self::PortForward(client) => {
                return forward(client, pod, port).await.map_err(DialError::Route);
            }
            Self::Direct => timeout(DIRECT_TIMEOUT, TcpStream::connect((pod.address, port)))
                .await
                .map_err(|_| DialError::Route(Obstacle::Dropped))?,
            Self::Via(address) => timeout(wait, TcpStream::connect((*address, port)))
                .await
                .map_err(|_| DialError::App(Silence::GaveUp))?,
        };
        match stream {
            Ok(stream) => Ok(PodConnection {
                stream: Box::new(stream),
                port_forward: None,
                setup: Duration::ZERO,
            }),
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                Err(DialError::App(Silence::Refused))
            }
            Err(error) => Err(DialError::Route(Obstacle::Unreachable(error.to_string()))),
        }
    }
}

async fn forward(
    client: &kube::Client,
    pod: &AskedPod,
    port: u16,
) -> Result<PodConnection, Obstacle> {
    let start = Instant::now();
    let opening = PortForward::open(client, &pod.namespace, &pod.name, port);
    match timeout(PORT_FORWARD_TIMEOUT, opening).await {
        Ok(Ok((port_forward, stream))) => Ok(PodConnection {
            stream: Box::new(stream),
            port_forward: Some(port_forward),
            setup: start.elapsed(),
        }),
        Ok(Err(ApiError::Forbidden(_))) => Err(Obstacle::Forbidden("portforward")),
        Ok(Err(error)) => Err(Obstacle::Unreachable(error.to_string())),
        Err(_) => Err(Obstacle::Unreachable("the port-forward did not open in time".to_owned())),
    }
}
