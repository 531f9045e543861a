//! Sends one export over HTTP, and reads the collector's answer.

use std::error::Error;
use std::io::Write;

use bytes::Bytes;
use http::{HeaderValue, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceResponse,
};
use prost::Message;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::settings::OtlpSettings;
use crate::clients::tls;
use crate::model::text::printable;

const PROTOBUF: HeaderValue = HeaderValue::from_static("application/x-protobuf");
const MAX_ANSWER_BYTES: usize = 64 * 1024;
const MAX_MESSAGE_CHARS: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum OtlpError {
    #[error("there is no CA certificate to trust: set OTEL_EXPORTER_OTLP_CERTIFICATE")]
    NoSystemRoots,
    #[error("cannot read {path}: {cause}")]
    Certificate { path: String, cause: String },
    #[error("{0}")]
    Connection(String),
    #[error("no answer in time")]
    TimedOut,
    #[error("the collector answered {status}{}{message}", if message.is_empty() { "" } else { ": " })]
    Refused { status: StatusCode, message: String },
}

impl OtlpError {
    /// hyper's own errors say little, and leave the cause to their sources.
    pub fn connection(error: impl Error) -> Self {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        Self::Connection(causes.last().map_or_else(|| error.to_string(), ToString::to_string))
    }
}

/// The one field of `google.rpc.Status` that is of use. It is the body of a refusal.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "2")]
    message: String,
}

pub struct Transport {
    pub settings: OtlpSettings,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Transport {
    pub fn new(settings: OtlpSettings) -> Result<Self, OtlpError> {
        // With no idle connection kept, none can have gone stale by the next export.
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector(&settings)?);
        Ok(Self { settings, client })
    }

    /// Gives what the collector says that it rejected or warns of, which is empty for full success.
    pub async fn send(&self, export: Vec<u8>) -> Result<ExportMetricsPartialSuccess, OtlpError> {
        let response = self.client.request(self.request(export)?).await;
        let (head, body) = response.map_err(OtlpError::connection)?.into_parts();
        // The status stands, even if the body is too long or is cut off.
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await;
        let body = body.map(|body| body.to_bytes()).unwrap_or_default();
        if head.status.is_success() {
            let answer = ExportMetricsServiceResponse::decode(body).unwrap_or_default();
            let mut partial = answer.partial_success.unwrap_or_default();
            partial.error_message = self.safe_to_log(&partial.error_message);
            return Ok(partial);
        }
        // A proxy in front of the collector answers in text.
        let message = match head.headers.get(header::CONTENT_TYPE) {
            Some(kind) if kind == PROTOBUF => Status::decode(body).unwrap_or_default().message,
            _ => String::from_utf8_lossy(&body).into_owned(),
        };
        Err(OtlpError::Refused { status: head.status, message: self.safe_to_log(&message) })
    }

    fn request(&self, mut body: Vec<u8>) -> Result<Request<Full<Bytes>>, OtlpError> {
        let mut headers = self.settings.headers.clone();
        headers.insert(header::CONTENT_TYPE, PROTOBUF);
        if self.settings.gzip {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&body).map_err(OtlpError::connection)?;
            body = gzip.finish().map_err(OtlpError::connection)?;
            headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let request = Request::post(&self.settings.endpoint).body(Full::from(body));
        let mut request = request.map_err(OtlpError::connection)?;
        *request.headers_mut() = headers;
        Ok(request)
    }

    /// A collector that refuses a token may quote it, with or without its `Bearer`.
    fn safe_to_log(&self, message: &str) -> String {
        let values = self.settings.headers.values().filter_map(|value| value.to_str().ok());
        let secrets = values.filter_map(|value| value.split_whitespace().next_back());
        let hidden = secrets.fold(message.to_owned(), |text, secret| text.replace(secret, "***"));
        format!("{:.MAX_MESSAGE_CHARS$}", printable(hidden.trim()))
    }
}

fn connector(settings: &OtlpSettings) -> Result<HttpsConnector<HttpConnector>, OtlpError> {
    let builder = HttpsConnectorBuilder::new();
    let is_tls = settings.endpoint.scheme_str() == Some("https");
    let builder = match (is_tls, &settings.certificate) {
        (true, None) => builder
            .with_provider_and_native_roots(tls::provider())
            .map_err(|_| OtlpError::NoSystemRoots)?,
        (true, Some(path)) => builder.with_tls_config(trusting(read_roots(path)?)?),
        (false, _) => builder.with_tls_config(trusting(rustls::RootCertStore::empty())?),
    };
    Ok(builder.https_or_http().enable_http1().build())
}

fn trusting(roots: rustls::RootCertStore) -> Result<rustls::ClientConfig, OtlpError> {
    let config = rustls::ClientConfig::builder_with_provider(tls::provider());
    let config = config.with_safe_default_protocol_versions().map_err(OtlpError::connection)?;
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}

fn read_roots(path: &str) -> Result<rustls::RootCertStore, OtlpError> {
    let error = |cause: String| OtlpError::Certificate { path: path.to_owned(), cause };
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(found.map_err(|cause| error(cause.to_string()))?);
    if roots.is_empty() {
        return Err(error("it holds no certificate".to_owned()));
    }
    Ok(roots)
}
