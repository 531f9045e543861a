//! The proxy's certificate, read again whenever its files change.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Duration;

use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{Error, InconsistentKeys};

use super::TlsFiles;

const POLL: Duration = Duration::from_secs(1);

/// The PEM parser's own errors are left out, since they can quote the key.
#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{0} holds no PEM certificate")]
    NoCertificate(PathBuf),
    #[error("{0} holds no unencrypted PEM private key")]
    NoKey(PathBuf),
    #[error("{0} must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")]
    UnsupportedKey(PathBuf),
    #[error("{} is not the key of the first certificate in {}", .0.key.display(), .0.certificate.display())]
    WrongKey(TlsFiles),
    #[error("cannot watch the certificate: {0}")]
    Thread(io::Error),
}

#[derive(Debug)]
pub struct Certificate(RwLock<Arc<CertifiedKey>>);

#[derive(PartialEq, Eq)]
struct Pem {
    chain: Vec<u8>,
    key: Vec<u8>,
}

impl Certificate {
    pub fn watch(files: TlsFiles) -> Result<Arc<Self>, CertificateError> {
        let pem = Pem::read(&files)?;
        let certificate = Arc::new(Self(RwLock::new(pem.parse(&files)?)));
        let weak = Arc::downgrade(&certificate);
        // Not on the proxy's thread, where a slow disk would hold up traffic.
        let thread = std::thread::Builder::new().name("certificate".into());
        thread
            .spawn(move || reload_on_change(&weak, &files, pem))
            .map_err(CertificateError::Thread)?;
        Ok(certificate)
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

fn reload_on_change(certificate: &Weak<Certificate>, files: &TlsFiles, first: Pem) {
    let mut last = Some(first);
    loop {
        std::thread::sleep(POLL);
        let Some(certificate) = certificate.upgrade() else { return };
        let pem = Pem::read(files);
        if pem.as_ref().ok() == last.as_ref() {
            continue;
        }
        last = None;
        match pem.and_then(|pem| last.insert(pem).parse(files)) {
            Ok(fresh) => {
                *certificate.0.write().unwrap_or_else(PoisonError::into_inner) = fresh;
                tracing::info!("reloaded {}", files.certificate.display());
            }
            Err(error) => tracing::warn!("keeping the old certificate: {error}"),
        }
    }
}

impl Pem {
    fn read(files: &TlsFiles) -> Result<Self, CertificateError> {
        let read = |path: &Path| {
            let bytes = std::fs::read(path)
                .map_err(|cause| CertificateError::Read { path: path.to_owned(), cause })?;
            Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
        };
        Ok(Self { chain: read(&files.certificate)?, key: read(&files.key)? })
    }

    fn parse(&self, files: &TlsFiles) -> Result<Arc<CertifiedKey>, CertificateError> {
        let chain = match CertificateDer::pem_slice_iter(&self.chain).collect::<Result<Vec<_>, _>>()
        {
            Ok(chain) if !chain.is_empty() => chain,
            _ => return Err(CertificateError::NoCertificate(files.certificate.clone())),
        };
        let key = PrivateKeyDer::from_pem_slice(&self.key)
            .map_err(|_| CertificateError::NoKey(files.key.clone()))?;
        let key = any_supported_type(&key)
            .map_err(|_| CertificateError::UnsupportedKey(files.key.clone()))?;
        let certified = CertifiedKey::new(chain, key);
        if certified.keys_match() == Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) {
            return Err(CertificateError::WrongKey(files.clone()));
        }
        Ok(Arc::new(certified))
    }
}
