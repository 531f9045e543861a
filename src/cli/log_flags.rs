//! The flags that say how to recognise checkers in a log.

use std::ops::RangeInclusive;

use ipnet::IpNet;
use probelens_parsers::Role as Field;

use crate::decode::logs::LogSettings;
use crate::model::probers::{GENERIC_LOAD_BALANCER, KUBE_PROBE, Prober, Probers, Provider};

const FIELDS: [(&str, Field); 6] = [
    ("method", Field::Method),
    ("path", Field::Target),
    ("status", Field::Status),
    ("user-agent", Field::Agent),
    ("source", Field::Source),
    ("time", Field::Time),
];

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Recognising checkers")]
pub struct LogFlags {
    /// A further address range that the load balancer's checks come from (repeats)
    #[arg(long, value_name = "CIDR", env = "PROBELENS_LB_RANGE", value_delimiter = ',')]
    lb_range: Vec<IpNet>,

    /// The JSON or logfmt key of a field that is not recognised, such as status=res.rc (repeats).
    /// FIELD is method, path, status, user-agent, source or time
    #[arg(long, value_name = "FIELD=KEY", env = "PROBELENS_LOG_KEY", value_delimiter = ',')]
    #[arg(value_parser = parse_key)]
    log_key: Vec<(Field, String)>,

    /// A further load balancer: its name, how its user agent starts, and the statuses that it
    /// accepts if not only 200, such as edge=EdgeCheck/:200-299+401 (repeats)
    #[arg(long, value_name = "NAME=AGENT[:STATUSES]", env = "PROBELENS_PROBER")]
    #[arg(value_delimiter = ',', value_parser = parse_prober)]
    prober: Vec<&'static Prober>,
}

impl LogFlags {
    pub fn settings(&self) -> LogSettings {
        self.settings_on(None)
    }

    /// `--lb-range` adds to the ranges of this cloud's load balancer.
    pub fn settings_on(&self, provider: Option<Provider>) -> LogSettings {
        let mut probers = Probers::on(provider.unwrap_or_default(), &self.lb_range);
        self.prober.iter().for_each(|prober| probers.add(prober));
        let mut settings = LogSettings::new(probers);
        self.log_key.iter().for_each(|(field, key)| settings.add_key(*field, key));
        settings
    }
}

fn parse_key(text: &str) -> Result<(Field, String), String> {
    let (name, key) = text
        .split_once('=')
        .filter(|(_, key)| !key.is_empty())
        .ok_or("expected FIELD=KEY, such as status=res.rc")?;
    match FIELDS.iter().find(|&&(known, _)| known == name.replace('_', "-")) {
        Some(&(_, field)) => Ok((field, key.to_owned())),
        None => {
            Err(format!("the field must be one of {}", FIELDS.map(|(name, _)| name).join(", ")))
        }
    }
}

/// The prober is leaked, since it lives as long as the built-in ones do.
fn parse_prober(text: &str) -> Result<&'static Prober, String> {
    let (name, rest) =
        text.split_once('=').ok_or("expected NAME=AGENT, such as edge=EdgeCheck/")?;
    let (agent, statuses) = rest.rsplit_once(':').unwrap_or((rest, "200"));
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if name.is_empty() || !name.chars().all(is_plain) {
        return Err("the name must be lower-case letters, digits and dashes".into());
    }
    if name == KUBE_PROBE.name {
        return Err("the kubelet is not a load balancer, and its rule is fixed".into());
    }
    if agent.len() < 3 || !agent.chars().all(|c| c.is_ascii_graphic() || c == ' ') {
        return Err("the user agent must be at least three printable ASCII characters".into());
    }
    let success: Option<Vec<_>> = statuses.split('+').map(parse_statuses).collect();
    let success = success.ok_or("the statuses after the last colon must be like 200-299+401")?;
    // A built-in checker whose rule is replaced still belongs to its cloud, and gets that cloud's advice.
    let built_in = Probers::new(&[]).iter().find(|prober| prober.name == name);
    let name = &*name.to_owned().leak();
    Ok(Box::leak(Box::new(Prober {
        name,
        label: name,
        title: format!("{name}'s health check").leak(),
        provider: built_in.and_then(|prober| prober.provider),
        timeout: built_in.and_then(|prober| prober.timeout),
        agent: agent.to_owned().leak(),
        success: success.leak(),
        ..GENERIC_LOAD_BALANCER
    })))
}

fn parse_statuses(text: &str) -> Option<RangeInclusive<u16>> {
    let (low, high) = text.split_once('-').unwrap_or((text, text));
    let (low, high) = (low.parse().ok()?, high.parse().ok()?);
    (100 <= low && low <= high && high <= 599).then_some(low..=high)
}
