//! The proxy's certificate, read again whenever its files change.

use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::Duration;

use anyhow::{Context, bail};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{Error, InconsistentKeys};

use super::TlsFiles;

const POLL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Certificate(RwLock<Arc<CertifiedKey>>);

#[derive(PartialEq, Eq)]
struct Pem {
    chain: Vec<u8>,
    key: Vec<u8>,
}

impl Certificate {
    pub fn watch(files: TlsFiles) -> anyhow::Result<Arc<Self>> {
        let pem = Pem::read(&files)?;
        let certificate = Arc::new(Self(RwLock::new(pem.parse(&files)?)));
        let weak = Arc::downgrade(&certificate);
        // Not on the proxy's thread, where a slow disk would hold up traffic.
        let thread = std::thread::Builder::new().name("certificate".into());
        thread.spawn(move || keep_fresh(&weak, &files, pem))?;
        Ok(certificate)
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        Some(self.0.read().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

fn keep_fresh(certificate: &Weak<Certificate>, files: &TlsFiles, first: Pem) {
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
            Err(error) => tracing::warn!("keeping the old certificate: {error:#}"),
        }
    }
}

impl Pem {
    fn read(files: &TlsFiles) -> anyhow::Result<Self> {
        let read = |path: &Path| {
            let bytes =
                std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            anyhow::Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
        };
        Ok(Self { chain: read(&files.certificate)?, key: read(&files.key)? })
    }

    /// The parser's own errors are left out, since they can quote the key.
    fn parse(&self, files: &TlsFiles) -> anyhow::Result<Arc<CertifiedKey>> {
        let (chain_file, key_file) = (files.certificate.display(), files.key.display());
        let chain = CertificateDer::pem_slice_iter(&self.chain).collect::<Result<Vec<_>, _>>();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        let chain = chain.with_context(|| format!("{chain_file} holds no PEM certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok();
        let key =
            key.with_context(|| format!("{key_file} holds no unencrypted PEM private key"))?;
        let key = any_supported_type(&key).ok().with_context(|| {
            format!("{key_file} must be RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519")
        })?;
        let certified = CertifiedKey::new(chain, key);
        if certified.keys_match() == Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) {
            bail!("{key_file} is not the key of the first certificate in {chain_file}");
        }
        Ok(Arc::new(certified))
    }
}
