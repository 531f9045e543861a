//! The standard `OTEL_*` variables.
//!
//! As the specification asks, a bad or unsupported value gives a warning and counts as unset.
//! Exiting would put a sidecar in a crash loop. No warning shows a value that could hold a secret.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use percent_encoding::percent_decode_str;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq)]
pub struct OtlpSettings {
    pub endpoint: Uri,
    pub headers: HeaderMap,
    pub interval: Duration,
    /// `Duration::MAX` for none.
    pub timeout: Duration,
    pub gzip: bool,
    /// A PEM file of the CA certificates to trust, in place of the system's.
    pub certificate: Option<String>,
    /// Of two with one key, the later wins.
    pub resource_attributes: Vec<(String, String)>,
}

/// Reads variables, and collects what is wrong with them.
pub struct Variables<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    pub warnings: Vec<String>,
}

/// What a value means, or the end of a sentence that says why it is ignored.
type ValueResult<T> = Result<T, &'static str>;

impl<'a> Variables<'a> {
    pub fn new(lookup: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self { lookup, warnings: Vec::new() }
    }

    /// `None` if the export is off, as it is until an endpoint is set.
    pub fn settings(&mut self) -> Option<OtlpSettings> {
        let is_disabled = self.read("OTEL_SDK_DISABLED", boolean) == Some(true);
        if is_disabled || self.read("OTEL_METRICS_EXPORTER", names_otlp) == Some(false) {
            return None;
        }
        let endpoint = self.read("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", url).or_else(|| {
            let with_path = |base: &str| url(&format!("{}/v1/metrics", base.trim_end_matches('/')));
            self.read("OTEL_EXPORTER_OTLP_ENDPOINT", with_path)
        })?;
        self.warn_of_unsupported();

        let request_timeout = self.option("TIMEOUT", timeout).unwrap_or(DEFAULT_TIMEOUT);
        let export_timeout = self.read("OTEL_METRIC_EXPORT_TIMEOUT", timeout);
        let mut resource_attributes =
            self.read("OTEL_RESOURCE_ATTRIBUTES", attributes).unwrap_or_default();
        let service_name = self.read("OTEL_SERVICE_NAME", text);
        resource_attributes.extend(service_name.map(|name| ("service.name".to_owned(), name)));
        Some(OtlpSettings {
            endpoint,
            headers: self.option("HEADERS", headers).unwrap_or_default(),
            interval: self
                .read("OTEL_METRIC_EXPORT_INTERVAL", interval)
                .unwrap_or(DEFAULT_INTERVAL),
            timeout: request_timeout.min(export_timeout.unwrap_or(Duration::MAX)),
            gzip: self.option("COMPRESSION", is_gzip).unwrap_or_default(),
            certificate: self.option("CERTIFICATE", text),
            resource_attributes,
        })
    }

    fn warn_of_unsupported(&mut self) {
        let only = |supported: &'static str, why: &'static str| {
            move |value: &str| if value.eq_ignore_ascii_case(supported) { Ok(()) } else { Err(why) }
        };
        self.option(
            "PROTOCOL",
            only("http/protobuf", "probelens sends only http/protobuf, usually to port 4318"),
        );
        self.read(
            "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE",
            only("cumulative", "probelens sends only cumulative sums"),
        );
        self.read(
            "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION",
            only("explicit_bucket_histogram", "probelens sends only explicit buckets"),
        );
        for name in ["CLIENT_CERTIFICATE", "CLIENT_KEY"] {
            self.option::<()>(name, |_| Err("probelens sends no client certificate"));
        }
    }

    /// An option of the exporter, whose form for metrics wins over its general one.
    fn option<T>(&mut self, name: &str, parse: impl Fn(&str) -> ValueResult<T>) -> Option<T> {
        self.read(&format!("OTEL_EXPORTER_OTLP_METRICS_{name}"), &parse)
            .or_else(|| self.read(&format!("OTEL_EXPORTER_OTLP_{name}"), &parse))
    }

    fn read<T>(&mut self, name: &str, parse: impl Fn(&str) -> ValueResult<T>) -> Option<T> {
        let value = (self.lookup)(name).filter(|value| !value.trim().is_empty())?;
        let parsed = parse(value.trim());
        parsed.map_err(|why| self.warnings.push(format!("{name} is ignored: {why}"))).ok()
    }
}

fn text(value: &str) -> ValueResult<String> {
    Ok(value.to_owned())
}

fn boolean(value: &str) -> ValueResult<bool> {
    value.to_ascii_lowercase().parse().map_err(|_| "it must be true or false")
}

/// `/metrics` is always served, so `prometheus` only turns the push off.
fn names_otlp(list: &str) -> ValueResult<bool> {
    let names = |wanted: &str| list.split(',').any(|name| name.trim().eq_ignore_ascii_case(wanted));
    if names("otlp") {
        Ok(true)
    } else if ["none", "prometheus", "console", "logging"].into_iter().any(names) {
        Ok(false)
    } else {
        Err("it must be otlp, prometheus or none")
    }
}

fn is_gzip(value: &str) -> ValueResult<bool> {
    match value.to_ascii_lowercase().as_str() {
        "gzip" => Ok(true),
        "none" => Ok(false),
        _ => Err("it must be gzip or none"),
    }
}

fn url(value: &str) -> ValueResult<Uri> {
    let uri = value.parse::<Uri>().ok();
    uri.filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
        .ok_or("it must be a URL that starts with http:// or https://")
}

fn timeout(value: &str) -> ValueResult<Duration> {
    match value.parse::<u32>() {
        Ok(0) => Ok(Duration::MAX),
        Ok(milliseconds) => Ok(Duration::from_millis(milliseconds.into())),
        Err(_) => Err("it must be a number of milliseconds"),
    }
}

fn interval(value: &str) -> ValueResult<Duration> {
    let duration = timeout(value).ok().filter(|duration| *duration != Duration::MAX);
    duration.ok_or("it must be a number of milliseconds above 0")
}

const NOT_PAIRS: &str = "it must be KEY=VALUE pairs, percent-encoded and separated by commas";

fn pairs(list: &str) -> impl Iterator<Item = Option<(&str, &str)>> {
    list.split(',').filter(|entry| !entry.trim().is_empty()).map(|entry| {
        let (key, value) = entry.split_once('=')?;
        Some((key.trim(), value.trim())).filter(|(key, _)| !key.is_empty())
    })
}

fn headers(list: &str) -> ValueResult<HeaderMap> {
    let header = |(key, value): (&str, &str)| {
        let value: Vec<u8> = percent_decode_str(value).collect();
        let mut value = HeaderValue::from_bytes(&value).ok()?;
        value.set_sensitive(true);
        Some((HeaderName::try_from(key).ok()?, value))
    };
    pairs(list).map(|pair| pair.and_then(header).ok_or(NOT_PAIRS)).collect()
}

fn attributes(list: &str) -> ValueResult<Vec<(String, String)>> {
    let decode = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
    let attribute = |(key, value)| decode(key).zip(decode(value));
    pairs(list).map(|pair| pair.and_then(attribute).ok_or(NOT_PAIRS)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector:4318/");

    fn read(env: &[(&str, &str)]) -> (Option<OtlpSettings>, Vec<String>) {
        let lookup = |name: &str| Some(env.iter().find(|(key, _)| *key == name)?.1.to_owned());
        let mut variables = Variables::new(&lookup);
        (variables.settings(), variables.warnings)
    }

    fn settings(env: &[(&str, &str)]) -> OtlpSettings {
        let (settings, warnings) = read(&[env, &[BASE]].concat());
        assert_eq!(warnings, [""; 0]);
        settings.unwrap()
    }

    #[test]
    fn it_is_off_until_an_endpoint_is_set_and_can_be_turned_off_again() {
        for env in [
            &[][..],
            &[(BASE.0, "")],
            &[BASE, ("OTEL_SDK_DISABLED", "TRUE")],
            &[BASE, ("OTEL_METRICS_EXPORTER", "None")],
        ] {
            assert_eq!(read(env), (None, vec![]), "{env:?}");
        }
    }

    #[test]
    fn the_metrics_endpoint_wins_and_is_used_unchanged() {
        assert_eq!(settings(&[]).endpoint, "http://collector:4318/v1/metrics");
        let own = [("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "https://other/push")];
        assert_eq!(settings(&own).endpoint, "https://other/push");
    }

    #[test]
    fn enums_ignore_case_and_a_timeout_of_zero_is_none() {
        let settings = settings(&[
            ("OTEL_METRICS_EXPORTER", "prometheus, OTLP"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "HTTP/Protobuf"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "GZIP"),
            ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "Cumulative"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
        ]);
        assert!(settings.gzip);
        assert_eq!(settings.timeout, Duration::MAX);
    }

    #[test]
    fn resource_attributes_are_percent_decoded() {
        let settings = settings(&[("OTEL_RESOURCE_ATTRIBUTES", "team = a%2Cb%20c,k%3D=1,")]);
        let want = [("team", "a,b c"), ("k=", "1")].map(|(key, value)| (key.into(), value.into()));
        assert_eq!(settings.resource_attributes, want);
    }

    #[test]
    fn a_bad_value_is_named_and_ignored_and_never_shown() {
        for variable in [
            ("OTEL_EXPORTER_OTLP_HEADERS", "a=b,Bearer secret"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "-1"),
            ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "/key.pem"),
            ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "collector:4318"),
            ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "delta"),
            ("OTEL_METRIC_EXPORT_INTERVAL", "5s"),
            ("OTEL_METRICS_EXPORTER", "otpl"),
            ("OTEL_RESOURCE_ATTRIBUTES", "a=%FF"),
            ("OTEL_SDK_DISABLED", "yes"),
        ] {
            let (got, warnings) = read(&[variable, BASE]);
            assert_eq!(got, Some(settings(&[])), "{variable:?}");
            let [warning] = &warnings[..] else { panic!("{variable:?}: {warnings:?}") };
            assert!(warning.starts_with(variable.0) && !warning.contains(variable.1), "{warning}");
        }
    }
}
