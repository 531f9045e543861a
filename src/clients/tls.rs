//! The cryptography behind all TLS.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub fn provider() -> Arc<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum algorithms, but is small and needs no cmake"
    )]
    Arc::new(rustls::crypto::ring::default_provider())
}
