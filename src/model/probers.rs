//! The health checkers, and how to recognise and grade each.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;
use probelens_parsers::agent_starts_with;

use crate::model::observation::Outcome;

#[derive(Debug)]
pub struct Prober {
    /// The name in JSON and metrics.
    pub name: &'static str,
    /// The name in reports.
    pub label: &'static str,
    /// What a sentence calls it.
    pub title: &'static str,
    pub role: Role,
    /// How its user agent starts.
    pub agent: &'static str,
    /// The statuses that it accepts.
    pub success: &'static [RangeInclusive<u16>],
    /// Where its checks come from. Only a hint: users' requests can come from there too.
    pub ranges: &'static [&'static str],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    LoadBalancer,
    Kubelet,
}

pub static GOOGLE_HC: Prober = Prober {
    name: "google-hc",
    label: "GoogleHC",
    title: "Google's health check",
    role: Role::LoadBalancer,
    agent: "GoogleHC/",
    success: &[200..=200],
    ranges: &["35.191.0.0/16", "130.211.0.0/22", "2600:2d00:1:b029::/64", "2600:2d00:1:1::/64"],
};

pub static KUBE_PROBE: Prober = Prober {
    name: "kube-probe",
    label: "kube-probe",
    title: "the kubelet's probe",
    role: Role::Kubelet,
    agent: "kube-probe/",
    success: &[200..=399],
    ranges: &[],
};

/// A load balancer that is known only by its user agent, and by default accepts only 200.
const OTHER: Prober = Prober {
    name: "",
    label: "",
    title: "",
    role: Role::LoadBalancer,
    agent: "",
    success: &[200..=200],
    ranges: &[],
};

/// Uptime monitors are left out: no traffic depends on what they find.
static BUILT_IN: &[&Prober] = &[
    &GOOGLE_HC,
    &KUBE_PROBE,
    &Prober {
        name: "aws-elb",
        label: "ELB-HealthChecker",
        title: "the AWS load balancer's health check",
        agent: "ELB-HealthChecker/",
        ..OTHER
    },
    &Prober {
        name: "azure-lb",
        label: "Azure Load Balancer",
        title: "Azure Load Balancer's health probe",
        agent: "Load Balancer Agent",
        ranges: &["168.63.129.16/32"],
        ..OTHER
    },
    &Prober {
        name: "azure-front-door",
        label: "Azure Front Door",
        title: "Azure Front Door's health probe",
        agent: "Edge Health Probe",
        ..OTHER
    },
    &Prober {
        name: "envoy-hc",
        label: "Envoy/HC",
        title: "Envoy's health check",
        agent: "Envoy/HC",
        ..OTHER
    },
    &Prober {
        name: "consul",
        label: "Consul",
        title: "Consul's health check",
        agent: "Consul Health Check",
        success: &[200..=299],
        ..OTHER
    },
    &Prober {
        name: "cloudflare-lb",
        label: "Cloudflare",
        title: "Cloudflare Load Balancing's monitor",
        agent: "Mozilla/5.0 (compatible; Cloudflare-Traffic-Manager/",
        ..OTHER
    },
    // Its two products accept different statuses. The wider rule raises no false alarm.
    &Prober {
        name: "alibaba-slb",
        label: "SLBHealthCheck",
        title: "Alibaba Cloud's health check",
        agent: "SLBHealthCheck",
        success: &[200..=399],
        ..OTHER
    },
];

impl Prober {
    /// Grades an outcome by this checker's own rule. `None` if the outcome is not known.
    pub fn passes(&self, outcome: Outcome) -> Option<bool> {
        match outcome {
            Outcome::Status(status) => Some(self.success.iter().any(|ok| ok.contains(&status))),
            Outcome::Grpc { serving } => Some(serving),
            Outcome::Connected => Some(true),
            Outcome::NoAnswer(_) | Outcome::Protocol(_) => Some(false),
            Outcome::NotLogged => None,
        }
    }

    pub fn sends_from(&self, address: IpAddr) -> bool {
        self.networks().any(|range| range.contains(&address.to_canonical()))
    }

    fn networks(&self) -> impl Iterator<Item = IpNet> {
        self.ranges.iter().filter_map(|range| range.parse().ok())
    }
}

/// The IPv4 ranges, which a firewall rule or a NetworkPolicy must admit.
pub fn google_ranges() -> impl Iterator<Item = IpNet> {
    GOOGLE_HC.networks().filter(|range| range.addr().is_ipv4())
}

impl PartialEq for Prober {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Prober {}

/// The checkers that one invocation looks for.
#[derive(Debug, Clone)]
pub struct Probers {
    all: Vec<&'static Prober>,
    ranges: Vec<(IpNet, &'static Prober)>,
}

impl Probers {
    /// The built-in checkers, with `lb_ranges` added to Google's.
    pub fn new(lb_ranges: &[IpNet]) -> Self {
        let all = BUILT_IN.to_vec();
        let built_in =
            all.iter().flat_map(|&prober| prober.networks().map(move |range| (range, prober)));
        let ranges = lb_ranges.iter().map(|&range| (range, &GOOGLE_HC)).chain(built_in).collect();
        Self { all, ranges }
    }

    /// Adds a load balancer, which replaces any of the same name.
    pub fn add(&mut self, prober: &'static Prober) {
        self.all.retain(|&known| known != prober);
        self.all.insert(0, prober);
        for (_, owner) in self.ranges.iter_mut().filter(|(_, owner)| *owner == prober) {
            *owner = prober;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static Prober> + '_ {
        self.all.iter().copied()
    }

    /// `agent` is the whole value of the user agent field.
    pub fn by_agent(&self, agent: &[u8]) -> Option<&'static Prober> {
        self.iter().find(|prober| agent_starts_with(agent, prober.agent))
    }

    pub fn by_address(&self, address: IpAddr) -> Option<&'static Prober> {
        let address = address.to_canonical();
        self.ranges.iter().find(|(range, _)| range.contains(&address)).map(|&(_, prober)| prober)
    }
}
