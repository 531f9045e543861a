//! The TLS handshake of one request, and what its failure says of the app.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustls::AlertDescription::{
    HandshakeFailure, InsufficientSecurity, NoApplicationProtocol, ProtocolVersion,
};
use rustls::Error::{AlertReceived, InvalidMessage, PeerIncompatible};
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, ReadBuf};
use tokio_rustls::TlsConnector;

use super::route::ByteStream;
use crate::clients::unverified::{self, SeenCertificate};
use crate::model::observation::Mismatch;
use crate::model::requests::Certificate;

pub struct Session {
    pub stream: Box<dyn ByteStream>,
    pub is_http2: bool,
    pub certificate: Option<Certificate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HandshakeError {
    Mismatch(Mismatch),
    /// The app ended it with an alert.
    Alert,
    /// A real checker, which knows more versions and ciphers, may well get through.
    NothingInCommon,
    Closed,
}

/// An address as the server's name means that no SNI is sent.
pub async fn handshake(
    stream: Box<dyn ByteStream>,
    name: ServerName<'static>,
    offers: &[&str],
) -> Result<Session, HandshakeError> {
    let seen = SeenCertificate::default();
    let mut config =
        unverified::client_config_noting(seen.clone()).map_err(|_| HandshakeError::Closed)?;
    config.alpn_protocols = offers.iter().map(|offer| offer.as_bytes().to_vec()).collect();
    let connecting = TlsConnector::from(Arc::new(config)).connect(name.clone(), stream);
    let stream = connecting.await.map_err(|error| match unverified::tls_error(&error) {
        Some(InvalidMessage(_)) => HandshakeError::Mismatch(Mismatch::TlsToPlain),
        Some(AlertReceived(NoApplicationProtocol)) => HandshakeError::Mismatch(Mismatch::NoHttp2),
        // After its certificate, the same alert means that it wants one of the client's.
        Some(AlertReceived(HandshakeFailure | InsufficientSecurity | ProtocolVersion))
        | Some(PeerIncompatible(_))
            if seen.get().is_none() =>
        {
            HandshakeError::NothingInCommon
        }
        Some(AlertReceived(_)) => HandshakeError::Alert,
        _ => HandshakeError::Closed,
    })?;
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let (reader, writer) = tokio::io::split(stream);
    Ok(Session {
        stream: Box::new(tokio::io::join(WithoutCloseNotify(reader), writer)),
        is_http2,
        certificate: seen.get().and_then(|certificate| describe(certificate, &name)),
    })
}

fn describe(certificate: &CertificateDer<'_>, name: &ServerName<'_>) -> Option<Certificate> {
    let certificate = webpki::EndEntityCert::try_from(certificate).ok()?;
    // With no such list the common name counts, which webpki does not read.
    let lists_names = certificate.valid_dns_names().next().is_some();
    matches!(name, ServerName::DnsName(_)).then(|| Certificate {
        is_self_signed: certificate.issuer() == certificate.subject(),
        is_for_other_names: lists_names
            && certificate.verify_is_valid_for_subject_name(name).is_err(),
    })
}

/// Many servers just close the connection, and Go takes that for the end of the stream.
struct WithoutCloseNotify<R>(R);

impl<R: AsyncRead + Unpin> AsyncRead for WithoutCloseNotify<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer).map(|result| match result {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            other => other,
        })
    }
}
