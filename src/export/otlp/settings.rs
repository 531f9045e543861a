//! The standard `OTEL_*` variables. No error shows a value that could hold a secret.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::percent_decode_str;

#[derive(Debug, PartialEq)]
pub struct Settings {
    pub endpoint: Uri,
    pub headers: HeaderMap,
    pub interval: Duration,
    pub timeout: Duration,
    pub gzip: bool,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub certificate: Option<String>,
}

impl Settings {
    /// `None` if the export is off, as it is until an endpoint is set.
    pub fn read(env: impl Fn(&str) -> Option<String>) -> anyhow::Result<Option<Self>> {
        let get = |name: &str| {
            let value = env(name)?.trim().to_owned();
            (!value.is_empty()).then(|| (name.to_owned(), value))
        };
        let option = |name| {
            get(&format!("OTEL_EXPORTER_OTLP_METRICS_{name}"))
                .or_else(|| get(&format!("OTEL_EXPORTER_OTLP_{name}")))
        };
        let is_off = get("OTEL_SDK_DISABLED").is_some_and(|(_, v)| v.eq_ignore_ascii_case("true"))
            || get("OTEL_METRICS_EXPORTER").is_some_and(|(_, v)| !v.contains("otlp"));
        let Some((name, url)) = option("ENDPOINT").filter(|_| !is_off) else { return Ok(None) };

        if let Some((name, protocol)) = option("PROTOCOL").filter(|(_, p)| p != "http/protobuf") {
            bail!("{name} is {protocol}, and probelens sends only http/protobuf (port 4318)");
        }
        let gzip = match option("COMPRESSION") {
            Some((name, value)) if value != "none" && value != "gzip" => {
                bail!("{name} must be gzip or none")
            }
            compression => compression.is_some_and(|(_, value)| value == "gzip"),
        };
        Ok(Some(Self {
            endpoint: endpoint(&name, &url)?,
            headers: option("HEADERS").map_or(Ok(HeaderMap::new()), |(n, v)| headers(&n, &v))?,
            interval: milliseconds(get("OTEL_METRIC_EXPORT_INTERVAL"), 60_000)?,
            timeout: milliseconds(option("TIMEOUT"), 10_000)?,
            gzip,
            certificate: option("CERTIFICATE").map(|(_, path)| path),
        }))
    }
}

fn endpoint(name: &str, url: &str) -> anyhow::Result<Uri> {
    let is_base = !name.contains("METRICS");
    let url =
        if is_base { format!("{}/v1/metrics", url.trim_end_matches('/')) } else { url.into() };
    let uri = url.parse::<Uri>().ok();
    uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
        .with_context(|| format!("{name} must be a URL that starts with http:// or https://"))
}

fn headers(name: &str, list: &str) -> anyhow::Result<HeaderMap> {
    let header = |entry: &str| {
        let (key, value) = entry.split_once('=')?;
        let value: Vec<u8> = percent_decode_str(value.trim()).collect();
        let mut value = HeaderValue::from_bytes(&value).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(key.trim()).ok()?, value))
    };
    let entries = list.split(',').filter(|entry| !entry.trim().is_empty()).zip(1..);
    entries
        .map(|(entry, n)| {
            header(entry).with_context(|| format!("entry {n} of {name} is not KEY=VALUE"))
        })
        .collect()
}

fn milliseconds(variable: Option<(String, String)>, default: u64) -> anyhow::Result<Duration> {
    let Some((name, value)) = variable else { return Ok(Duration::from_millis(default)) };
    let milliseconds = value.parse::<u32>().unwrap_or(0);
    ensure!(milliseconds > 0, "{name} must be a number of milliseconds above 0, not {value}");
    Ok(Duration::from_millis(milliseconds.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318/");

    fn read(env: &[(&str, &str)]) -> anyhow::Result<Option<Settings>> {
        Settings::read(|name| env.iter().find(|(key, _)| *key == name).map(|(_, v)| (*v).into()))
    }

    #[test]
    fn it_is_off_until_an_endpoint_is_set_and_can_be_turned_off_again() {
        for env in [
            &[][..],
            &[(BASE.0, "")],
            &[BASE, ("OTEL_SDK_DISABLED", "TRUE")],
            &[BASE, ("OTEL_METRICS_EXPORTER", "none")],
        ] {
            assert_eq!(read(env).unwrap(), None, "{env:?}");
        }
    }

    #[test]
    fn the_metrics_endpoint_wins_and_is_used_unchanged() {
        let endpoint = |env| read(env).unwrap().unwrap().endpoint.to_string();
        assert_eq!(endpoint(&[BASE]), "http://collector:4318/v1/metrics");
        let own = [BASE, ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "https://other/push")];
        assert_eq!(endpoint(&own), "https://other/push");
    }

    #[test]
    fn a_bad_value_is_named_and_a_secret_is_not_shown() {
        let error = |variable| read(&[variable, BASE]).unwrap_err().to_string();
        assert_eq!(
            error(("OTEL_EXPORTER_OTLP_HEADERS", "a=b,Bearer secret")),
            "entry 2 of OTEL_EXPORTER_OTLP_HEADERS is not KEY=VALUE"
        );
        assert!(error(("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")).contains("only http/protobuf"));
        assert!(error(("OTEL_METRIC_EXPORT_INTERVAL", "5s")).contains("milliseconds"));
        assert!(error((BASE.0, "collector:4318")).contains("must be a URL"));
    }
}
