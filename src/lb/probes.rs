//! The probes of a backend's pods, and which of them says most about the app.

use super::{Spot, Target};
use crate::k8s::Pod;
use crate::k8s::pod_spec::{Container, Header, HttpGet, Probe};
use crate::model::observation::RequestPath;
use crate::yaml::Port;

/// Parts of the names of helpers that only watch the app or keep its files fresh.
const OBSERVERS: &[&str] = &[
    "collector",
    "datadog",
    "exporter",
    "filebeat",
    "fluent",
    "jaeger",
    "metrics",
    "otel",
    "probelens",
    "reloader",
    "vault-agent",
];

/// The same for helpers that a request can depend on.
const PROXIES_AND_STORES: &[&str] =
    &["istio-proxy", "linkerd-proxy", "memcached", "pgbouncer", "redis", "sql-proxy"];

/// One probe, with where it is.
#[derive(Debug, Clone, Copy)]
pub struct PodProbe<'a> {
    pub pod: &'a Pod,
    pub container: &'a Container,
    pub spec: &'a Probe,
}

/// What an exec probe gets from its own pod over plain HTTP.
#[derive(Debug, Clone)]
pub struct Fetched {
    pub port: u16,
    pub path: RequestPath,
}

impl<'a> PodProbe<'a> {
    pub fn all_of(pod: &'a Pod) -> impl Iterator<Item = Self> {
        pod.spec.probes().map(move |(container, spec)| Self { pod, container, spec })
    }

    pub fn spot(&self) -> Spot {
        Spot::new(&self.pod.object, self.spec.line)
    }

    pub fn is_readiness(&self) -> bool {
        self.spec.field == "readinessProbe"
    }

    pub fn http(&self) -> Option<&'a HttpGet> {
        self.spec.http.as_ref()
    }

    pub fn path(&self) -> Option<RequestPath> {
        self.http().map(|http| RequestPath::new(&http.target))
    }

    pub fn port(&self) -> Option<u16> {
        self.container.probed_port(self.spec)
    }

    /// The names of the headers that it sends, and that a check with this Host does not.
    pub fn headers_beyond(&self, checks_host: Option<&str>) -> Vec<String> {
        let is_beyond = |header: &&Header| match header.name.to_lowercase().as_str() {
            "accept" | "user-agent" => false,
            // A controller sends localhost where it knows no host.
            "host" => checks_host.is_none_or(|sent| {
                sent == "localhost" && header.value.split(':').next() != Some(sent)
            }),
            _ => true,
        };
        let headers = self.http().into_iter().flat_map(|http| &http.headers);
        headers.filter(is_beyond).map(|header| header.name.clone()).collect()
    }

    /// For an exec probe that runs curl or wget on one local URL, with no header or login.
    pub fn fetched(&self) -> Option<Fetched> {
        let words = self.spec.command.iter().flat_map(|word| word.split_whitespace());
        let words: Vec<_> = words.map(|word| word.trim_matches(['"', '\'', ';'])).collect();
        let is_client = |word: &&str| matches!(word.rsplit('/').next(), Some("curl" | "wget"));
        let sends_more = |word: &&str| {
            let flag = word.split('=').next().unwrap_or_default();
            word.starts_with("-H")
                || word.starts_with("-u")
                || ["--header", "--user"].contains(&flag)
        };
        if !words.iter().any(is_client) || words.iter().any(sends_more) {
            return None;
        }
        let [url] = &Vec::from_iter(words.into_iter().filter_map(local_url))[..] else {
            return None;
        };
        Some(url.clone())
    }

    /// The keys that lead to it in its workload.
    pub fn keys(&self) -> Vec<String> {
        let list = if self.container.is_native_sidecar { "initContainers" } else { "containers" };
        let index = self.container.index.to_string();
        let keys = [self.pod.template_path, &["spec", list, &index, self.spec.field]].concat();
        keys.into_iter().map(str::to_owned).collect()
    }

    /// Whether its container declares the port.
    pub fn serves(&self, target: &Port) -> bool {
        self.container.declared(target).is_some()
    }

    pub fn asks(&self, target: &Port) -> bool {
        self.port().is_some() && self.port() == self.pod.spec.port_number(target)
    }
}

impl<'a> Target<'a> {
    /// Every probe, those of the newest pod first. A fix should suit the pods that stay.
    pub fn probes(&self) -> impl Iterator<Item = PodProbe<'a>> {
        self.pods.iter().rev().flat_map(|pod| PodProbe::all_of(pod))
    }

    /// An HTTP probe of any kind on a port, which shows what that port speaks.
    pub fn http_probe_on(&self, port: Option<u16>) -> Option<(PodProbe<'a>, &'a HttpGet)> {
        let mut on_port = self.probes().filter(|probe| port.is_some() && probe.port() == port);
        on_port.find_map(|probe| Some((probe, probe.http()?)))
    }

    /// The readiness probe that says most about the app behind the Service's port.
    pub fn readiness_probe(&self) -> Option<PodProbe<'a>> {
        let target = &self.port.target;
        let is_of_app = |probe: &PodProbe| {
            probe.serves(target) || probe.asks(target) || !is_helper(probe.pod, probe.container)
        };
        let rank = |probe: &PodProbe| {
            let is_named_like_service = probe.pod.owner.name == self.service.object.name.name;
            (
                !probe.serves(target),
                !probe.asks(target),
                probe.http().is_none(),
                !is_named_like_service,
            )
        };
        self.probes().filter(PodProbe::is_readiness).filter(is_of_app).min_by_key(rank)
    }
}

/// `None` too for a URL with a query or a variable, which a check cannot copy.
fn local_url(word: &str) -> Option<Fetched> {
    let rest = word.strip_prefix("http://").unwrap_or(word);
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
    if !matches!(host, "localhost" | "127.0.0.1") || path.contains(['?', '$']) {
        return None;
    }
    Some(Fetched { port: port.parse().ok()?, path: RequestPath::new(path) })
}

/// Whether a container was added beside the app, so that its probes say nothing of the app.
pub fn is_helper(pod: &Pod, container: &Container) -> bool {
    is_observer(pod, container) || is_named_like(pod, container, PROXIES_AND_STORES)
}

/// Whether requests get by without this container.
pub fn is_observer(pod: &Pod, container: &Container) -> bool {
    is_named_like(pod, container, OBSERVERS)
}

/// Only whole words count, so that `hotel` is no `otel`. A pod's only container is its app.
fn is_named_like(pod: &Pod, container: &Container, helpers: &[&str]) -> bool {
    if pod.spec.containers.len() == 1 || container.name == pod.owner.name {
        return false;
    }
    let name = format!(
        "-{}-",
        container.name.replace("cloudsql", "cloud-sql").replace("fluentd", "fluent")
    );
    helpers.iter().any(|helper| name.contains(&format!("-{helper}-")))
}
