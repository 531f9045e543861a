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
use crate::model::probing::{Inquiry, Obstacle};

/// Long enough for a lost first packet to be sent again.
const DIRECT_TIMEOUT: Duration = Duration::from_secs(3);
const PORT_FORWARD_TIMEOUT: Duration = Duration::from_secs(10);
/// The most of an answer's delay that is put down to a port-forward.
const MAX_TRANSIT: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub enum Route {
    /// To the pod's own address, from inside the cluster.
    Direct,
    /// Through the API server, to the pod's loopback address.
    PortForward(kube::Client),
    /// To an address that the user gave, which stands for the pod.
    Via(IpAddr),
}

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(super) struct Connection {
    pub stream: Box<dyn Stream>,
    pub port_forward: Option<PortForward>,
    /// How long the route itself took to set up, which no checker would have had to wait.
    pub setup: Duration,
}

pub(super) enum ConnectError {
    /// A checker would have met the same.
    App(Silence),
    Route(Obstacle),
}

impl Connection {
    /// Setting a port-forward up takes at least one round trip, so it bounds what one costs.
    pub fn transit(&self) -> Duration {
        self.setup.min(MAX_TRANSIT)
    }
}

impl Route {
    pub(super) async fn connect(
        &self,
        inquiry: &Inquiry,
        port: u16,
        wait: Duration,
    ) -> Result<Connection, ConnectError> {
        let stream = match self {
            Self::PortForward(client) => {
                return forward(client, inquiry, port).await.map_err(ConnectError::Route);
            }
            Self::Direct => timeout(DIRECT_TIMEOUT, TcpStream::connect((inquiry.address, port)))
                .await
                .map_err(|_| ConnectError::Route(Obstacle::Dropped))?,
            Self::Via(address) => timeout(wait, TcpStream::connect((*address, port)))
                .await
                .map_err(|_| ConnectError::App(Silence::GaveUp))?,
        };
        match stream {
            Ok(stream) => Ok(Connection {
                stream: Box::new(stream),
                port_forward: None,
                setup: Duration::ZERO,
            }),
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                Err(ConnectError::App(Silence::Refused))
            }
            Err(error) => Err(ConnectError::Route(Obstacle::Unreachable(error.to_string()))),
        }
    }
}

async fn forward(
    client: &kube::Client,
    inquiry: &Inquiry,
    port: u16,
) -> Result<Connection, Obstacle> {
    let start = Instant::now();
    let opening = PortForward::open(client, &inquiry.namespace, &inquiry.pod, port);
    match timeout(PORT_FORWARD_TIMEOUT, opening).await {
        Ok(Ok((port_forward, stream))) => Ok(Connection {
            stream: Box::new(stream),
            port_forward: Some(port_forward),
            setup: start.elapsed(),
        }),
        Ok(Err(ApiError::Forbidden(_))) => Err(Obstacle::Forbidden),
        Ok(Err(error)) => Err(Obstacle::Unreachable(error.to_string())),
        Err(_) => Err(Obstacle::Unreachable("the port-forward did not open in time".to_owned())),
    }
}
