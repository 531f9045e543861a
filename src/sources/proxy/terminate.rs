//! Terminates TLS, so that the tap can read the checks inside.
//!
//! The handshake with the app comes first, so that the client gets the protocol that the app chose.
//! Where the proxy cannot complete it, the client's own handshake is relayed unchanged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustls::client::{ResolvesClientCert, Resumption};
use rustls::pki_types::ServerName;
use rustls::server::{Accepted, Acceptor};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, ServerConfig, SignatureScheme};
use tokio::net::TcpStream;
use tokio_rustls::{StartHandshake, TlsConnector, client, server};

use super::certificate::Certificate;
use super::tapped::Tapped;
use super::{ProxyError, TlsFiles};
use crate::clients::unverified;
use crate::decode::tap::offers_only_http2;
use crate::model::observation::{Mismatch, Outcome};

const CLIENT_HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
/// What waits in TLS for a slow reader: one record, where the default is four.
const SEND_BUFFER_BYTES: usize = 16 * 1024;

pub struct Terminator {
    to_client: ServerConfig,
    to_app: ClientConfig,
}

pub enum Handshake {
    Done(Box<(Tapped<server::TlsStream<TcpStream>>, client::TlsStream<TcpStream>)>),
    /// The client has been sent nothing. Also holds the app's connection, if that is unused.
    Declined(Box<Tapped<TcpStream>>, Option<TcpStream>),
    /// The client left while the app was silent.
    Abandoned,
    /// The client did not accept the proxy's side.
    Failed,
}

impl Terminator {
    pub fn new(files: TlsFiles) -> Result<Self, ProxyError> {
        let mut to_app = unverified::client_config()?;
        // A resumed session would not show whether the app asks for a client certificate.
        to_app.resumption = Resumption::disabled();
        let to_client = ServerConfig::builder_with_provider(to_app.crypto_provider().clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Certificate::watch(files)?);
        Ok(Self { to_client, to_app })
    }

    pub async fn handshake(&self, mut client: Tapped<TcpStream>, app: TcpStream) -> Handshake {
        let Some(hello) = read_hello(&mut client).await else {
            return Handshake::Declined(Box::new(client), Some(app));
        };
        let offers: Vec<_> =
            hello.client_hello().alpn().into_iter().flatten().map(<[u8]>::to_vec).collect();
        let needs_http2 = offers_only_http2(&offers);
        let name = hello.client_hello().server_name().map(str::to_owned);
        let read = client.ahead().len();
        let app = tokio::select! {
            app = self.connect_tls(app, name, offers) => app,
            () = client.until_closed() => return Handshake::Abandoned,
        };
        // Bytes after the hello are early data, which only the app can read.
        let has_early_data = client.ahead().len() != read;
        let mut app = match app {
            Some(app) if !has_early_data => app,
            _ => return Handshake::Declined(Box::new(client), None),
        };

        let chosen = app.get_ref().1.alpn_protocol();
        let (client, mut tap) = client.into_parts();
        tap.enter_tls();
        if needs_http2 && chosen.is_none() {
            tap.feed(|tap, _| tap.conclude(Outcome::Protocol(Mismatch::NoHttp2)));
        }
        let mut config = self.to_client.clone();
        config.alpn_protocols.extend(chosen.map(<[u8]>::to_vec));
        let accept = StartHandshake::from_parts(hello, client).into_stream(Arc::new(config));
        match tokio::time::timeout(CLIENT_HANDSHAKE_TIMEOUT, accept).await {
            Ok(Ok(mut client)) => {
                client.get_mut().1.set_buffer_limit(Some(SEND_BUFFER_BYTES));
                app.get_mut().1.set_buffer_limit(Some(SEND_BUFFER_BYTES));
                Handshake::Done(Box::new((Tapped::new(client, tap), app)))
            }
            _ => Handshake::Failed,
        }
    }

    /// `None` if the app does not complete the handshake, or wants to know who the client is.
    async fn connect_tls(
        &self,
        app: TcpStream,
        name: Option<String>,
        offers: Vec<Vec<u8>>,
    ) -> Option<client::TlsStream<TcpStream>> {
        let name = match name {
            Some(name) => ServerName::try_from(name).ok()?,
            None => app.peer_addr().ok()?.ip().into(),
        };
        let asked = Arc::new(CertificateRequest::default());
        let mut config = self.to_app.clone();
        config.alpn_protocols = offers;
        config.client_auth_cert_resolver = asked.clone();
        let app = TlsConnector::from(Arc::new(config)).connect(name, app).await.ok()?;
        if asked.0.load(Ordering::Relaxed) { None } else { Some(app) }
    }
}

async fn read_hello(client: &mut Tapped<TcpStream>) -> Option<Accepted> {
    let mut acceptor = Acceptor::default();
    let mut read = 0;
    loop {
        let mut unread = &client.ahead()[read..];
        while !unread.is_empty() {
            read += acceptor.read_tls(&mut unread).ok().filter(|&count| count > 0)?;
        }
        if let Some(hello) = acceptor.accept().ok()? {
            return Some(hello);
        }
        if !client.read_ahead().await {
            return None;
        }
    }
}

/// Notes whether the app asked for a client certificate.
#[derive(Debug, Default)]
struct CertificateRequest(AtomicBool);

impl ResolvesClientCert for CertificateRequest {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.0.store(true, Ordering::Relaxed);
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}
