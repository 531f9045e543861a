//! Pushes the metrics over OTLP/HTTP.
//!
//! Every export holds the whole state, so a failed one is neither queued nor retried. A failure
//! is counted, and logged when it begins, changes and ends.

mod encode;
mod settings;
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use prometheus::{IntCounter, Registry};
use prost::Message;

use super::Exported;
use crate::model::observation::PodName;
use crate::sources::register;
use encode::{Encoder, Nanos};
use settings::{OtlpSettings, Variables};
use transport::{OtlpError, Transport};

/// A dead collector may delay the exit by this much.
const FLUSH_DEADLINE: Duration = Duration::from_secs(3);

pub struct Exporter {
    transport: Transport,
    encoder: Encoder,
    state: Arc<dyn Exported>,
    failures: IntCounter,
    rejected_points: IntCounter,
    last_warning: Option<String>,
}

impl Exporter {
    /// `None` unless the environment turns the export on. What is wrong with it is logged.
    pub fn from_env(
        state: Arc<dyn Exported>,
        own_pod: &PodName,
        registry: &Registry,
    ) -> prometheus::Result<Option<Self>> {
        let lookup = |name: &str| std::env::var(name).ok();
        let mut variables = Variables::new(&lookup);
        let settings = variables.settings();
        variables.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let Some(settings) = settings else { return Ok(None) };

        let encoder = Encoder::new(resource_attributes(own_pod, &settings), now());
        let transport = match Transport::new(settings) {
            Ok(transport) => transport,
            Err(error) => {
                tracing::warn!("the OTLP export is off: {error}");
                return Ok(None);
            }
        };
        let counter = |name, help| register(registry, IntCounter::new(name, help)?);
        Ok(Some(Self {
            transport,
            encoder,
            state,
            failures: counter("probelens_otlp_failures_total", "OTLP exports that failed.")?,
            rejected_points: counter(
                "probelens_otlp_rejected_points_total",
                "Data points that the collector rejected in an export that it took.",
            )?,
            last_warning: None,
        }))
    }

    pub async fn export_forever(&mut self) {
        loop {
            tokio::time::sleep(self.transport.settings.interval).await;
            self.export(self.transport.settings.timeout).await;
        }
    }

    pub async fn flush(mut self) {
        self.export(self.transport.settings.timeout.min(FLUSH_DEADLINE)).await;
    }

    async fn export(&mut self, timeout: Duration) {
        let state = self.state.clone();
        let families = tokio::task::spawn_blocking(move || state.metrics()).await;
        let body = self.encoder.encode(&families.unwrap_or_default(), now()).encode_to_vec();
        let answer = tokio::time::timeout(timeout, self.transport.send(body)).await;

        let host = self.transport.settings.endpoint.host().unwrap_or_default();
        let warning = match answer.unwrap_or(Err(OtlpError::TimedOut)) {
            Err(error) => {
                self.failures.inc();
                Some(format!("cannot export to {host} over OTLP: {error}"))
            }
            Ok(partial) if partial.rejected_data_points > 0 => {
                self.rejected_points.inc_by(partial.rejected_data_points.unsigned_abs());
                Some(format!("{host} rejects part of the OTLP export: {}", partial.error_message))
            }
            Ok(partial) if !partial.error_message.is_empty() => {
                Some(format!("{host} warns of the OTLP export: {}", partial.error_message))
            }
            Ok(_) => None,
        };
        if warning != self.last_warning {
            match &warning {
                Some(warning) => tracing::warn!("{warning}"),
                None => tracing::info!("the OTLP export to {host} works now"),
            }
            self.last_warning = warning;
        }
    }
}

fn now() -> Nanos {
    jiff::Timestamp::now().as_nanosecond().try_into().unwrap_or_default()
}

/// What probelens knows of where it runs. The user's attributes override it.
fn resource_attributes(pod: &PodName, settings: &OtlpSettings) -> BTreeMap<String, String> {
    let known = [
        ("service.name", "probelens"),
        ("service.version", env!("CARGO_PKG_VERSION")),
        ("service.instance.id", &pod.to_string()),
        ("k8s.namespace.name", pod.namespace()),
        ("k8s.pod.name", if pod.is_real() { pod.pod() } else { "" }),
    ];
    let known = known.into_iter().filter(|(_, value)| !value.is_empty());
    let known = known.map(|(key, value)| (key.to_owned(), value.to_owned()));
    known.chain(settings.resource_attributes.iter().cloned()).collect()
}
