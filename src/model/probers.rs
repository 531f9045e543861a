//! The health checkers, and how to recognise each.
//!
//! Everything in which load balancers differ is data here, so that the verdict names no vendor.

use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use super::requests::is_own_agent;
use ipnet::IpNet;
use probelens_parsers::agent_starts_with;

#[derive(Debug)]
pub struct Prober {
    /// The name in JSON and metrics.
    pub name: &'static str,
    /// The name in reports.
    pub label: &'static str,
    /// What a sentence calls it.
    pub title: &'static str,
    pub role: Role,
    /// The cloud whose Kubernetes controller sets it up.
    pub provider: Option<Provider>,
    /// How its user agent starts. Empty if it is not known to send one.
    pub agent: &'static str,
    /// The statuses that it accepts by default.
    pub success: &'static [RangeInclusive<u16>],
    /// Further statuses that may pass: another product with the same user agent accepts them, or
    /// it follows them to an answer that is not seen.
    pub may_accept: &'static [RangeInclusive<u16>],
    /// How long it waits for an answer by default, where that is known.
    pub timeout: Option<Duration>,
    pub follows_redirects: bool,
    /// Whether it can be told to use a method such as POST.
    pub can_post: bool,
    /// Where its checks come from.
    pub ranges: &'static [&'static str],
    /// Whether users' requests can come from its ranges too, so that an address proves nothing.
    pub relays_users: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    LoadBalancer,
    Kubelet,
}

/// The cloud that a cluster runs in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Provider {
    #[default]
    Gke,
    Aws,
    Azure,
}

impl Provider {
    pub const ALL: [Self; 3] = [Self::Gke, Self::Aws, Self::Azure];

    /// The value of `--provider`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gke => "gke",
            Self::Aws => "aws",
            Self::Azure => "azure",
        }
    }

    /// The checker that is expected on this cloud, until traffic shows another.
    pub fn prober(self) -> &'static Prober {
        match self {
            Self::Gke => &GOOGLE_HC,
            Self::Aws => &AWS_ELB,
            Self::Azure => &AZURE_LB,
        }
    }
}

impl FromStr for Provider {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_named = |provider: &Self| provider.name().eq_ignore_ascii_case(text);
        Self::ALL.into_iter().find(is_named).ok_or("expected gke, aws or azure")
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The defaults of a load balancer of which only the user agent is known.
pub const GENERIC_LOAD_BALANCER: Prober = Prober {
    name: "",
    label: "",
    title: "",
    role: Role::LoadBalancer,
    provider: None,
    agent: "",
    success: &[200..=200],
    may_accept: &[],
    timeout: None,
    follows_redirects: false,
    can_post: true,
    ranges: &[],
    relays_users: true,
};

pub static GOOGLE_HC: Prober = Prober {
    name: "google-hc",
    label: "GoogleHC",
    title: "Google's health check",
    provider: Some(Provider::Gke),
    agent: "GoogleHC/",
    timeout: Some(Duration::from_secs(15)),
    can_post: false,
    ranges: &["35.191.0.0/16", "130.211.0.0/22", "2600:2d00:1:b029::/64", "2600:2d00:1:1::/64"],
    ..GENERIC_LOAD_BALANCER
};

/// Its timeout is each probe's own setting, so none is assumed.
pub static KUBE_PROBE: Prober = Prober {
    name: "kube-probe",
    label: "kube-probe",
    title: "the kubelet's probe",
    role: Role::Kubelet,
    agent: "kube-probe/",
    success: &[200..=399],
    follows_redirects: true,
    can_post: false,
    ..GENERIC_LOAD_BALANCER
};

/// An ALB accepts 200 and waits 5 s. An NLB accepts 200 to 399 and waits 10 s.
pub static AWS_ELB: Prober = Prober {
    name: "aws-elb",
    label: "ELB-HealthChecker",
    title: "the AWS load balancer's health check",
    provider: Some(Provider::Aws),
    agent: "ELB-HealthChecker/",
    may_accept: &[201..=399],
    timeout: Some(Duration::from_secs(10)),
    ..GENERIC_LOAD_BALANCER
};

/// It waits for as long as its interval, and never for more than 30 s.
pub static AZURE_LB: Prober = Prober {
    name: "azure-lb",
    label: "Azure Load Balancer",
    title: "Azure Load Balancer's health probe",
    provider: Some(Provider::Azure),
    agent: "Load Balancer Agent",
    timeout: Some(Duration::from_secs(30)),
    ranges: &["168.63.129.16/32"],
    relays_users: false,
    ..GENERIC_LOAD_BALANCER
};

/// No user agent is known for it, so it is never recognised in traffic.
pub static AZURE_APP_GATEWAY: Prober = Prober {
    name: "azure-app-gateway",
    label: "Application Gateway",
    title: "Application Gateway's health probe",
    provider: Some(Provider::Azure),
    success: &[200..=399],
    timeout: Some(Duration::from_secs(30)),
    ..GENERIC_LOAD_BALANCER
};

/// Which statuses it accepts by default is not published.
pub static AZURE_AGC: Prober = Prober {
    name: "azure-agc",
    label: "Application Gateway for Containers",
    title: "the health probe of Application Gateway for Containers",
    provider: Some(Provider::Azure),
    agent: "Microsoft-Azure-Application-LB/AGC",
    may_accept: &[201..=399],
    timeout: Some(Duration::from_secs(30)),
    ..GENERIC_LOAD_BALANCER
};

/// Uptime monitors are left out: no traffic depends on what they find.
static BUILT_IN: &[&Prober] = &[
    &GOOGLE_HC,
    &KUBE_PROBE,
    &AWS_ELB,
    &AZURE_LB,
    &AZURE_AGC,
    &Prober {
        name: "azure-front-door",
        label: "Azure Front Door",
        title: "Azure Front Door's health probe",
        agent: "Edge Health Probe",
        ..GENERIC_LOAD_BALANCER
    },
    &Prober {
        name: "envoy-hc",
        label: "Envoy/HC",
        title: "Envoy's health check",
        agent: "Envoy/HC",
        ..GENERIC_LOAD_BALANCER
    },
    &Prober {
        name: "consul",
        label: "Consul",
        title: "Consul's health check",
        agent: "Consul Health Check",
        success: &[200..=299],
        may_accept: &[300..=399],
        follows_redirects: true,
        ..GENERIC_LOAD_BALANCER
    },
    &Prober {
        name: "cloudflare-lb",
        label: "Cloudflare",
        title: "Cloudflare Load Balancing's monitor",
        agent: "Mozilla/5.0 (compatible; Cloudflare-Traffic-Manager/",
        ..GENERIC_LOAD_BALANCER
    },
    // Its two products accept different statuses. The wider rule raises no false alarm.
    &Prober {
        name: "alibaba-slb",
        label: "SLBHealthCheck",
        title: "Alibaba Cloud's health check",
        agent: "SLBHealthCheck",
        success: &[200..=399],
        ..GENERIC_LOAD_BALANCER
    },
];

impl Prober {
    /// The kubelet and the clouds' checkers never send HEAD. So probelens can, where it must use
    /// their exact user agent, and still be told from them.
    pub fn may_send_head(&self) -> bool {
        self.role == Role::LoadBalancer && self.provider.is_none()
    }

    pub fn sends_from(&self, address: IpAddr) -> bool {
        self.networks().any(|range| range.contains(&address.to_canonical()))
    }

    /// What a firewall rule or a NetworkPolicy must admit.
    pub fn ipv4_ranges(&self) -> impl Iterator<Item = IpNet> {
        self.networks().filter(|range| range.addr().is_ipv4())
    }

    fn networks(&self) -> impl Iterator<Item = IpNet> {
        self.ranges.iter().filter_map(|range| range.parse().ok())
    }
}

/// The built-in checker of this name.
pub fn named(name: &str) -> Option<&'static Prober> {
    BUILT_IN.iter().copied().find(|prober| prober.name == name)
}

/// A built-in checker in JSON, by its name.
pub mod by_name {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Prober;

    pub fn serialize<S: Serializer>(prober: &Prober, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(prober.name)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<&'static Prober, D::Error> {
        super::named(&String::deserialize(source)?)
            .ok_or_else(|| D::Error::custom("an unknown checker"))
    }
}

impl PartialEq for Prober {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || self.name == other.name
    }
}

impl Eq for Prober {}

/// The checkers that one invocation looks for.
#[derive(Debug, Clone)]
pub struct Probers {
    all: Vec<&'static Prober>,
    /// As numbers, which are far quicker to compare than an [`IpNet`].
    v4_ranges: Vec<(RangeInclusive<u32>, &'static Prober)>,
    v6_ranges: Vec<(RangeInclusive<u128>, &'static Prober)>,
}

impl Probers {
    /// The built-in checkers, with `lb_ranges` added to those of the default cloud's.
    pub fn new(lb_ranges: &[IpNet]) -> Self {
        Self::on(Provider::default(), lb_ranges)
    }

    /// The built-in checkers, with `lb_ranges` added to those of this cloud's.
    pub fn on(provider: Provider, lb_ranges: &[IpNet]) -> Self {
        let all = BUILT_IN.to_vec();
        let built_in =
            all.iter().flat_map(|&prober| prober.networks().map(move |range| (range, prober)));
        let given = lb_ranges.iter().map(|&range| (range, provider.prober()));
        let (mut v4_ranges, mut v6_ranges) = (Vec::new(), Vec::new());
        for (range, prober) in given.chain(built_in) {
            match range {
                IpNet::V4(v4) => {
                    v4_ranges.push((v4.network().into()..=v4.broadcast().into(), prober))
                }
                IpNet::V6(v6) => {
                    v6_ranges.push((v6.network().into()..=v6.broadcast().into(), prober))
                }
            }
        }
        Self { all, v4_ranges, v6_ranges }
    }

    /// Adds a load balancer, which replaces any of the same name.
    pub fn add(&mut self, prober: &'static Prober) {
        self.all.retain(|&known| known != prober);
        self.all.insert(0, prober);
        let v4_owners = self.v4_ranges.iter_mut().map(|(_, owner)| owner);
        let v6_owners = self.v6_ranges.iter_mut().map(|(_, owner)| owner);
        for owner in v4_owners.chain(v6_owners).filter(|owner| **owner == prober) {
            *owner = prober;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &'static Prober> + '_ {
        self.all.iter().copied()
    }

    /// `agent` starts with the user agent. probelens's own requests are no checker's.
    pub fn by_agent(&self, agent: &[u8]) -> Option<&'static Prober> {
        let prober = self.iter().find(|prober| agent_starts_with(agent, prober.agent))?;
        // Where a log does not delimit the field, the rest of the line follows it.
        let rest = agent.get(prober.agent.len()..)?;
        let version = rest.split(|byte| b" \t\",".contains(byte)).next()?;
        if is_own_agent(version) { None } else { Some(prober) }
    }

    #[inline]
    pub fn by_address(&self, address: IpAddr) -> Option<&'static Prober> {
        match address.to_canonical() {
            IpAddr::V4(v4) => owner_of(v4.into(), &self.v4_ranges),
            IpAddr::V6(v6) => owner_of(v6.into(), &self.v6_ranges),
        }
    }
}

#[inline]
fn owner_of<T: Ord>(
    address: T,
    ranges: &[(RangeInclusive<T>, &'static Prober)],
) -> Option<&'static Prober> {
    ranges.iter().find(|(range, _)| range.contains(&address)).map(|&(_, prober)| prober)
}
