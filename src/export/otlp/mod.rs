//! Pushes the metrics over OTLP/HTTP.
//!
//! Every export holds the whole state, so a failed one is neither queued nor retried.

mod encode;
mod settings;

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytes::Bytes;
use http::{HeaderValue, Request, header};
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use opentelemetry::KeyValue;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::resource::{EnvResourceDetector, TelemetryResourceDetector};
use prometheus::IntCounter;
use prost::Message;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::metrics;
use crate::daemon::Monitor;
use encode::{Encoder, Nanos};
use settings::Settings;

/// A dead collector may delay the exit by this much.
const FLUSH_DEADLINE: Duration = Duration::from_secs(3);

pub struct Exporter {
    settings: Settings,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    encoder: RefCell<Encoder>,
    monitor: Arc<Monitor>,
    failures: IntCounter,
    is_failing: Cell<bool>,
}

impl Exporter {
    /// `None` unless the environment turns the export on.
    pub fn from_env(monitor: &Arc<Monitor>) -> anyhow::Result<Option<Self>> {
        let Some(settings) = Settings::read(|name| std::env::var(name).ok())? else {
            return Ok(None);
        };
        let failures =
            IntCounter::new("probelens_otlp_failures_total", "OTLP exports that failed.")?;
        monitor.counters.registry.register(Box::new(failures.clone()))?;
        // With no idle connection kept, none can have gone stale by the next export.
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector(&settings)?);
        let encoder = RefCell::new(Encoder::new(&resource(monitor), now()));
        let (monitor, is_failing) = (monitor.clone(), Cell::new(false));
        Ok(Some(Self { settings, client, encoder, monitor, failures, is_failing }))
    }

    pub async fn export_forever(&self) {
        loop {
            tokio::time::sleep(self.settings.interval).await;
            self.export(self.settings.timeout).await;
        }
    }

    pub async fn flush(self) {
        self.export(self.settings.timeout.min(FLUSH_DEADLINE)).await;
    }

    async fn export(&self, timeout: Duration) {
        let result = tokio::time::timeout(timeout, self.send()).await.context("no answer in time");
        let result = result.and_then(|sent| sent);
        self.failures.inc_by(u64::from(result.is_err()));
        let host = self.settings.endpoint.host().unwrap_or_default();
        match (self.is_failing.replace(result.is_err()), result) {
            (false, Err(error)) => tracing::warn!("cannot export to {host} over OTLP: {error:#}"),
            (true, Ok(())) => tracing::info!("the OTLP export to {host} works now"),
            _ => {}
        }
    }

    async fn send(&self) -> anyhow::Result<()> {
        let message = self.encoder.borrow_mut().encode(&metrics::gather(&self.monitor), now());
        let mut body = message.encode_to_vec();
        drop(message);
        let mut request = Request::post(&self.settings.endpoint);
        if self.settings.gzip {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&body)?;
            body = gzip.finish()?;
            request = request.header(header::CONTENT_ENCODING, "gzip");
        }
        let mut request = request.body(Full::from(body))?;
        request.headers_mut().extend(self.settings.headers.clone());
        let protobuf = HeaderValue::from_static("application/x-protobuf");
        request.headers_mut().insert(header::CONTENT_TYPE, protobuf);

        let status = self.client.request(request).await?.status();
        ensure!(status.is_success(), "the collector answered {status}");
        Ok(())
    }
}

fn now() -> Nanos {
    jiff::Timestamp::now().as_nanosecond().try_into().unwrap_or_default()
}

/// What probelens knows of where it runs, overridden by `OTEL_RESOURCE_ATTRIBUTES` and `OTEL_SERVICE_NAME`.
fn resource(monitor: &Monitor) -> Resource {
    let pod = monitor.own_pod();
    let known = [
        ("service.name", "probelens"),
        ("service.version", env!("CARGO_PKG_VERSION")),
        ("service.instance.id", &pod.to_string()),
        ("k8s.namespace.name", pod.namespace()),
        ("k8s.pod.name", if pod.is_real() { pod.pod() } else { "" }),
    ];
    let known = known.into_iter().filter(|(_, value)| !value.is_empty());
    let service_name = std::env::var("OTEL_SERVICE_NAME").ok().filter(|name| !name.is_empty());
    Resource::builder_empty()
        .with_attributes(known.map(|(key, value)| KeyValue::new(key, value.to_owned())))
        .with_detectors(&[
            Box::new(TelemetryResourceDetector),
            Box::new(EnvResourceDetector::new()),
        ])
        .with_attributes(service_name.map(|name| KeyValue::new("service.name", name)))
        .build()
}

fn connector(settings: &Settings) -> anyhow::Result<HttpsConnector<HttpConnector>> {
    let builder = HttpsConnectorBuilder::new();
    let builder = if settings.endpoint.scheme_str() == Some("https")
        && settings.certificate.is_none()
    {
        builder.with_provider_and_native_roots(crate::clients::tls::provider()).context(
            "no certificate authority to trust for OTLP: set OTEL_EXPORTER_OTLP_CERTIFICATE",
        )?
    } else {
        let mut roots = rustls::RootCertStore::empty();
        if let Some(path) = &settings.certificate {
            let found = CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>);
            roots.add_parsable_certificates(found.with_context(|| format!("cannot read {path}"))?);
            ensure!(!roots.is_empty(), "{path} holds no certificate");
        }
        let config = rustls::ClientConfig::builder_with_provider(crate::clients::tls::provider())
            .with_safe_default_protocol_versions()?;
        builder.with_tls_config(config.with_root_certificates(roots).with_no_client_auth())
    };
    Ok(builder.https_or_http().enable_http1().build())
}
