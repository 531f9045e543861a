//! Reads the Prometheus text format.

use std::collections::BTreeMap;

pub const REQUESTS: &str = "probelens_requests_total";
pub const GOOGLE: (&str, &str) = ("prober", "google-hc");
pub const KUBELET: (&str, &str) = ("prober", "kube-probe");

#[derive(Debug, Clone, PartialEq)]
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

#[derive(Debug)]
pub struct Metrics(pub Vec<Sample>);

impl Metrics {
    pub fn parse(text: &str) -> Self {
        Self(text.lines().filter(|line| !line.starts_with('#')).map(parse_sample).collect())
    }

    /// The samples of a metric that have all of these labels.
    pub fn matching(&self, name: &str, labels: &[(&str, &str)]) -> Vec<&Sample> {
        let has = |sample: &Sample, &(key, value): &(&str, &str)| {
            sample.labels.get(key).map_or("", String::as_str) == value
        };
        let is_match = |s: &&Sample| s.name == name && labels.iter().all(|label| has(s, label));
        self.0.iter().filter(is_match).collect()
    }

    /// Zero if nothing matches.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.matching(name, labels).iter().map(|sample| sample.value).sum()
    }
}

fn parse_sample(line: &str) -> Sample {
    let (series, value) = line.rsplit_once(' ').unwrap();
    let (name, mut rest) = series.split_once('{').unwrap_or((series, ""));
    let mut labels = BTreeMap::new();
    while let Some((key, _)) = rest.split_once('=') {
        // A label's value is escaped as a JSON string is.
        let quoted = &rest[key.len() + 1..];
        let mut strings = serde_json::Deserializer::from_str(quoted).into_iter::<String>();
        labels.insert(key.to_owned(), strings.next().unwrap().unwrap());
        rest = &quoted[strings.byte_offset() + 1..];
    }
    Sample { name: name.to_owned(), labels, value: value.parse().unwrap() }
}
