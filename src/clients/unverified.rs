//! TLS to the app as the checkers speak it: encrypted, with any certificate accepted.

use std::sync::{Arc, OnceLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

/// No signature is checked, so any may be offered, whether or not rustls could check it.
const FURTHER_SCHEMES: [SignatureScheme; 4] = [
    SignatureScheme::ECDSA_NISTP521_SHA512,
    SignatureScheme::ED448,
    SignatureScheme::RSA_PKCS1_SHA1,
    SignatureScheme::ECDSA_SHA1_Legacy,
];

/// Holds the server's own certificate once it has been sent, even if the handshake then fails.
pub type SeenCertificate = Arc<OnceLock<CertificateDer<'static>>>;

pub fn client_config() -> Result<ClientConfig, Error> {
    client_config_noting(SeenCertificate::default())
}

pub fn client_config_noting(seen: SeenCertificate) -> Result<ClientConfig, Error> {
    let provider = crate::clients::tls::provider();
    let mut schemes = provider.signature_verification_algorithms.supported_schemes();
    schemes.extend(FURTHER_SCHEMES);
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyCertificate { schemes, seen }))
        .with_no_client_auth())
}

/// The TLS error inside a failed handshake, if TLS was the cause.
pub fn tls_error(error: &std::io::Error) -> Option<&Error> {
    error.get_ref()?.downcast_ref()
}

/// Signatures go unchecked too. They prove nothing under an unknown certificate, and checking them
/// would reject the version 1 certificates that `openssl x509 -req` makes.
#[derive(Debug)]
struct AnyCertificate {
    schemes: Vec<SignatureScheme>,
    seen: SeenCertificate,
}

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.seen.get_or_init(|| certificate.clone().into_owned());
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }
}
