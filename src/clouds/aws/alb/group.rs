//! The Ingresses that share one ALB. The controller builds one model of them all, so they must
//! agree, and a mistake in one stops the rest.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;

use super::class;
use super::member::{ADDRESS_TYPE, ATTRIBUTES, GROUP, LISTEN_PORTS, Member, SSL_REDIRECT};
use crate::clouds::aws::keys::ALB;
use crate::clouds::aws::security_groups::{GROUPS, MANAGES_RULES, OwnGroups};
use crate::clouds::common::{parse_list, parse_pairs};
use crate::findings::invalid_ingress;
use crate::k8s::{Frontend, Store};
use crate::lb::{Finding, Fix, Spot};
use crate::model::stages::Severity;

/// The settings of the whole load balancer, of which a group may have only one value.
const EXCLUSIVE: [&str; 10] = [
    "scheme",
    ADDRESS_TYPE,
    "load-balancer-name",
    "subnets",
    GROUPS,
    MANAGES_RULES,
    SSL_REDIRECT,
    "customer-owned-ipv4-pool",
    "wafv2-acl-arn",
    "shield-advanced-protection",
];

/// The same for each listener.
const EXCLUSIVE_BY_PORT: [&str; 3] = ["inbound-cidrs", "security-group-prefix-lists", "ssl-policy"];

/// Lists of pairs, which are merged key by key.
const MERGED: [(&str, &str); 2] = [(ATTRIBUTES, "loadBalancerAttributes"), ("tags", "tags")];

/// An Ingress of no named group is a group of its own.
#[derive(Debug)]
pub struct Group<'a> {
    pub name: Option<String>,
    members: Vec<Member<'a>>,
    /// What the members set of [`EXCLUSIVE`]. Where they disagree, the first counts here.
    settings: HashMap<&'static str, (Member<'a>, String)>,
    attributes: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Groups<'a> {
    store: &'a Store,
    /// It takes a walk through every namespace, so it is made only once a group is named.
    named: OnceCell<BTreeMap<String, Rc<Group<'a>>>>,
}

impl<'a> Groups<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, named: OnceCell::new() }
    }

    pub fn of(&self, member: Member<'a>) -> Rc<Group<'a>> {
        let named = member.setting(GROUP).and_then(|name| self.named().get(&name).cloned());
        named.unwrap_or_else(|| Rc::new(Group::new(None, vec![member])))
    }

    fn named(&self) -> &BTreeMap<String, Rc<Group<'a>>> {
        self.named.get_or_init(|| {
            let mut members: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for ingress in self.store.frontends().filter(|one| class::claims(self.store, one)) {
                let member = Member::of(self.store, ingress);
                if let Some(name) = member.setting(GROUP) {
                    members.entry(name).or_default().push(member);
                }
            }
            let group = |name: &str, members| Rc::new(Group::new(Some(name.to_owned()), members));
            members
                .into_iter()
                .map(|(name, members)| (name.clone(), group(&name, members)))
                .collect()
        })
    }
}

impl<'a> Group<'a> {
    /// `error_of` gives the first mistake of one member that stops the controller.
    pub fn findings(
        &self,
        error_of: impl Fn(Member<'a>) -> Option<Finding>,
    ) -> Vec<(&'a Frontend, Finding)> {
        let mut findings = self.listener_findings();
        if self.members.len() == 1 {
            return findings;
        }
        let conflicts = self.conflicts();
        let own_errors = self.members.iter().filter_map(|&one| Some((one, error_of(one)?)));
        let errors = Vec::from_iter(conflicts.iter().cloned().chain(own_errors));
        if let Some((culprit, error)) = errors.first() {
            let at_fault =
                BTreeSet::from_iter(errors.iter().map(|(one, _)| &one.ingress.object.name));
            let others =
                self.members.iter().filter(|one| !at_fault.contains(&one.ingress.object.name));
            findings.extend(others.map(|one| (one.ingress, self.blocked(one, culprit, error))));
        }
        findings.extend(conflicts.into_iter().map(|(member, finding)| (member.ingress, finding)));
        findings
    }

    fn new(name: Option<String>, members: Vec<Member<'a>>) -> Self {
        let first_of = |key| members.iter().find_map(|one| Some((key, (*one, one.setting(key)?))));
        let settings = EXCLUSIVE.into_iter().filter_map(first_of).collect();
        let lists = members.iter().filter_map(|one| parse_pairs(&one.setting(ATTRIBUTES)?));
        Self { name, settings, attributes: lists.flatten().collect(), members }
    }

    pub fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|(_, value)| value.as_str())
    }

    /// An attribute of the load balancer, as the members' annotations set it.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.attributes.get(key).map(String::as_str)
    }

    pub fn own_security_groups(&self) -> Option<OwnGroups> {
        let member_with = |key| self.settings.get(key).map(|(member, _)| member.annotations());
        let groups = member_with(GROUPS)?;
        OwnGroups::of(&groups, member_with(MANAGES_RULES).as_ref().unwrap_or(&groups))
    }

    /// Weighs a finding that something is not set, since what was not seen may set it.
    pub fn unless_set_elsewhere(&self, member: &Member<'_>, mut finding: Finding) -> Finding {
        let Some(name) = &self.name else { return member.unless_set_by_class(finding) };
        finding.message +=
            &format!(". That does not hold if an unseen Ingress of the group {name} sets it");
        finding.severity(Severity::Info)
    }

    /// A redirect with no listener to go to, and a listener with no certificate.
    fn listener_findings(&self) -> Vec<(&'a Frontend, Finding)> {
        let all: Option<Vec<_>> = self.members.iter().map(Member::listeners).collect();
        let Some(all) = all else { return Vec::new() };
        let tls_ports = all.iter().flatten().filter(|(_, is_tls)| **is_tls);
        let tls_ports = BTreeSet::from_iter(tls_ports.map(|(port, _)| port.to_string()));
        let mut findings = Vec::new();
        if let Some((member, port)) = self.settings.get(SSL_REDIRECT)
            && port.parse::<u16>().is_ok()
            && !tls_ports.contains(port)
        {
            let fault = format!("redirects to port {port}, where the ALB has no HTTPS listener");
            let fix = format!("Add that listener to {}.", ALB.full(LISTEN_PORTS));
            let finding = refusal(member, SSL_REDIRECT, "listener", &fault).fix(Fix::saying(fix));
            findings.push((member.ingress, self.unless_set_elsewhere(member, finding)));
        }
        // With none given, the controller looks for a certificate of the Ingress's hosts.
        let may_have_certificate = |member: &Member<'_>| {
            let spec = &member.ingress.object.tree["spec"];
            member.has_certificate()
                || spec["rules"].items().iter().any(|rule| !rule["host"].text().is_empty())
                || spec["tls"].items().iter().any(|tls| !tls["hosts"].items().is_empty())
        };
        if let [member] = &self.members[..]
            && !tls_ports.is_empty()
            && !may_have_certificate(member)
        {
            let fault =
                "has an HTTPS listener, and neither a certificate nor a host to find one by";
            let fix = Fix::saying(format!("Set {}.", ALB.full("certificate-arn")));
            let finding = refusal(member, LISTEN_PORTS, "listener", fault).fix(fix);
            findings.push((member.ingress, self.unless_set_elsewhere(member, finding)));
        }
        findings
    }

    /// Each is with the later of two members that disagree.
    fn conflicts(&self) -> Vec<(Member<'a>, Finding)> {
        let mut first_claims: HashMap<String, (&Member<'a>, BTreeSet<String>)> = HashMap::default();
        let mut conflicts = Vec::new();
        for member in &self.members {
            let mut told = BTreeSet::new();
            for Claim { subject, key, value } in self.claims_of(member) {
                let (first, known) =
                    first_claims.entry(subject.clone()).or_insert_with(|| (member, value.clone()));
                if *known != value && told.insert(key) {
                    let fault = format!(
                        "and {} share the group {}, and disagree on {subject}",
                        first.ingress.object,
                        self.name.as_deref().unwrap_or_default()
                    );
                    let fix = Fix::saying("Keep that setting in only one of them.");
                    conflicts.push((*member, refusal(member, key, "group", &fault).fix(fix)));
                }
            }
        }
        conflicts
    }

    fn claims_of(&self, member: &Member<'_>) -> Vec<Claim> {
        let claim = |subject, key, value: &str| Claim {
            subject,
            key,
            value: parse_list(value).map(str::to_owned).collect(),
        };
        let mut claims = Vec::new();
        for key in EXCLUSIVE {
            let value = member.setting(key).filter(|value| !value.is_empty());
            claims.extend(value.map(|value| claim(key.to_owned(), key, &value)));
        }
        for (key, field) in MERGED {
            let of_class = member.parameters.map_or(&[][..], |it| it.tree["spec"][field].items());
            let pairs = member.setting(key).and_then(|list| parse_pairs(&list)).unwrap_or_default();
            for (name, value) in pairs {
                if !of_class.iter().any(|pair| pair["key"].text() == name) {
                    claims.push(claim(format!("{name} in {key}"), key, &value));
                }
            }
        }
        for (port, is_tls) in member.listeners().unwrap_or_default() {
            claims.push(claim(
                format!("the protocol of port {port}"),
                LISTEN_PORTS,
                &is_tls.to_string(),
            ));
            for key in EXCLUSIVE_BY_PORT.into_iter().filter(|&key| is_tls || key != "ssl-policy") {
                let value = member.setting(key).filter(|value| !value.is_empty());
                claims
                    .extend(value.map(|value| claim(format!("{key} of port {port}"), key, &value)));
            }
            // A listener that only redirects has no default backend.
            let has_rules = is_tls || self.setting(SSL_REDIRECT).is_none();
            if has_rules && member.ingress.has_default_backend() {
                let owner = member.ingress.object.name.to_string();
                claims.push(claim(format!("the default backend of port {port}"), GROUP, &owner));
            }
        }
        claims
    }

    fn blocked(&self, member: &Member<'_>, culprit: &Member<'_>, error: &Finding) -> Finding {
        let message = format!(
            "a mistake in {} stops the ALB of the whole group {}, so no change to {} is applied. \
             The mistake is that {}",
            culprit.ingress.object,
            self.name.as_deref().unwrap_or_default(),
            member.ingress.object,
            error.headline().0
        );
        let fix = format!("First fix what `{}` reports for {}.", error.rule.code, error.at.object);
        let finding = invalid_ingress::RULE.finding(spot_of(member, GROUP), message);
        finding.reason("stopped").severity(Severity::Warning).fix(Fix::saying(fix))
    }
}

/// One thing that a member says of the load balancer.
struct Claim {
    subject: String,
    /// The annotation that says it.
    key: &'static str,
    /// The order of a list does not count.
    value: BTreeSet<String>,
}

fn spot_of(member: &Member<'_>, key: &str) -> Spot {
    member.annotations().spot(key).unwrap_or_else(|| Spot::new(&member.ingress.object, 0))
}

fn refusal(member: &Member<'_>, key: &str, reason: &'static str, fault: &str) -> Finding {
    let message =
        format!("{} {fault}. The controller then stops updating the ALB", member.ingress.object);
    invalid_ingress::RULE.finding(spot_of(member, key), message).reason(reason)
}
