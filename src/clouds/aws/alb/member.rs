//! What one Ingress asks of its load balancer. Its class's parameters beat its annotations.

use std::collections::BTreeMap;

use super::{actions, class};
use crate::clouds::aws::keys::ALB;
use crate::clouds::aws::security_groups::MANAGES_RULES;
use crate::clouds::common::{Annotation, Annotations, Constraint, Form};
use crate::findings::invalid_ingress;
use crate::k8s::{Frontend, Object, Store};
use crate::lb::{Finding, Fix, Spot};
use crate::model::phrases::joined;
use crate::model::stages::Severity;
use crate::yaml::{Change, Node};

pub const GROUP: &str = "group.name";
pub const ADDRESS_TYPE: &str = "ip-address-type";
pub const CERTIFICATE: &str = "certificate-arn";
pub const LISTEN_PORTS: &str = "listen-ports";
pub const SSL_REDIRECT: &str = "ssl-redirect";
pub const ATTRIBUTES: &str = "load-balancer-attributes";

const CONSTRAINTS: &[Constraint] = &[
    (GROUP, Form::Name),
    (GROUP, Form::Short(63)),
    ("group.order", Form::Number(-1000..=1000)),
    ("scheme", Form::OneOf(&["internal", "internet-facing"])),
    (ADDRESS_TYPE, Form::OneOf(&["ipv4", "dualstack", "dualstack-without-public-ipv4"])),
    ("load-balancer-name", Form::Short(32)),
    (SSL_REDIRECT, Form::Number(1..=65535)),
    ("inbound-cidrs", Form::Ranges),
    (ATTRIBUTES, Form::Pairs),
    ("tags", Form::Pairs),
    ("minimum-load-balancer-capacity", Form::Pairs),
    ("shield-advanced-protection", Form::Boolean),
    (MANAGES_RULES, Form::Boolean),
    ("mutual-authentication", Form::Json),
    ("jwt-validation", Form::Json),
];

/// An annotation, and where the class's parameters can set the same.
const IN_CLASS: [(&str, &[&str]); 10] = [
    (GROUP, &["group", "name"]),
    ("scheme", &["scheme"]),
    (ADDRESS_TYPE, &["ipAddressType"]),
    ("load-balancer-name", &["loadBalancerName"]),
    (SSL_REDIRECT, &["sslRedirectPort"]),
    ("inbound-cidrs", &["inboundCIDRs"]),
    ("ssl-policy", &["sslPolicy"]),
    ("subnets", &["subnets"]),
    (CERTIFICATE, &["certificateArn"]),
    (CERTIFICATE, &["certificateARNs"]),
];

/// For each port, whether it is for HTTPS.
pub type Listeners = BTreeMap<u16, bool>;

#[derive(Debug, Clone, Copy)]
pub struct Member<'a> {
    pub ingress: &'a Frontend,
    pub parameters: Option<&'a Object>,
    pub is_auto_mode: bool,
    /// Its class may have parameters that were not seen.
    is_class_unseen: bool,
}

impl<'a> Member<'a> {
    pub fn of(store: &'a Store, ingress: &'a Frontend) -> Self {
        Self {
            ingress,
            parameters: class::parameters(store, ingress),
            is_auto_mode: class::is_auto_mode(store, ingress),
            is_class_unseen: class::is_unseen(store, ingress),
        }
    }

    pub fn annotations(&self) -> Annotations<'a> {
        Annotations::new(ALB.prefix, &self.ingress.object)
    }

    /// The value in effect. A list has commas between its items.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.of_class(key).or_else(|| self.annotation(key).map(|annotation| annotation.text))
    }

    /// The annotation, unless it has no effect.
    pub fn annotation(&self, key: &str) -> Option<Annotation<'a>> {
        let is_read = self.of_class(key).is_none() && !(self.is_auto_mode && key == GROUP);
        self.annotations().get(key).filter(|_| is_read)
    }

    fn of_class(&self, key: &str) -> Option<String> {
        let spec = &self.parameters?.tree["spec"];
        let fields = IN_CLASS.iter().filter(|(annotation, _)| *annotation == key);
        let node = fields.map(|(_, path)| spec.at(path)).find(|node| !node.is_null())?;
        let is_list = node.to_json().is_array();
        let text =
            if is_list { joined(node.items().iter().map(Node::text), ",") } else { node.text() };
        Some(text).filter(|text| !text.is_empty())
    }

    /// Weighs a finding that something is not set, since a class that was not seen may set it.
    pub fn unless_set_by_class(&self, mut finding: Finding) -> Finding {
        if !self.is_class_unseen {
            return finding;
        }
        finding.message += ". That does not hold if its IngressClass, which was not seen, sets it";
        finding.severity(Severity::Warning)
    }

    pub fn has_certificate(&self) -> bool {
        self.setting(CERTIFICATE).is_some_and(|list| !list.is_empty())
    }

    /// `None` if the annotation cannot be read.
    pub fn listeners(&self) -> Option<Listeners> {
        let Some(text) = self.setting(LISTEN_PORTS) else {
            return Some([if self.has_certificate() { (443, true) } else { (80, false) }].into());
        };
        let entries: Vec<BTreeMap<String, u16>> = serde_json::from_str(&text).ok()?;
        let listener = |(protocol, port): (String, u16)| match protocol.as_str() {
            "HTTP" | "HTTPS" if port > 0 => Some((port, protocol == "HTTPS")),
            _ => None,
        };
        let listeners: Listeners =
            entries.into_iter().flatten().map(listener).collect::<Option<_>>()?;
        Some(listeners).filter(|listeners| !listeners.is_empty())
    }

    /// What the controller refuses in this Ingress, whatever the others of its group say.
    pub fn refusals(&self) -> Vec<Finding> {
        let mut annotations = self.annotations();
        annotations.hold_to(CONSTRAINTS.iter().filter(|(key, _)| self.annotation(key).is_some()));
        if let (Some(annotation), None) = (annotations.get(LISTEN_PORTS), self.listeners()) {
            let fault = r#"must be a list such as [{"HTTP":80},{"HTTPS":443}]"#;
            annotations.note(&annotation, fault, Fix::saying("Correct the annotation."));
        }
        actions::hold(&mut annotations, self.ingress);
        annotations.findings.extend(self.refused_paths());
        annotations.findings
    }

    fn refused_paths(&self) -> Vec<Finding> {
        let object = &self.ingress.object;
        let spec = &object.tree["spec"];
        let refusal = |node: &Node, reason, fault: String, fix| {
            let message = format!("{object} {fault}. Its controller then stops updating the ALB");
            invalid_ingress::RULE
                .finding(Spot::new(object, node.line), message)
                .reason(reason)
                .fix(fix)
        };
        let mut findings = Vec::new();
        let mut backends = vec![&spec["defaultBackend"]];
        for (rule_index, rule) in spec["rules"].items().iter().enumerate() {
            for (index, path) in rule["http"]["paths"].items().iter().enumerate() {
                backends.push(&path["backend"]);
                let (written, kind) = (path["path"].text(), path["pathType"].text());
                if matches!(kind.as_str(), "Prefix" | "Exact") && written.contains(['*', '?']) {
                    let [rule_index, index] = [rule_index, index].map(|it| it.to_string());
                    let at = ["spec", "rules", &rule_index, "http", "paths", &index, "pathType"];
                    let fix = Fix::saying("Give it the pathType ImplementationSpecific.")
                        .edit(object, Change::set(&at, "ImplementationSpecific"));
                    let fault = format!("has a wildcard in the {kind} path {written}");
                    findings.push(refusal(path, "wildcard-path", fault, fix));
                }
            }
        }
        for backend in backends.into_iter().filter(|it| !it["resource"].is_null()) {
            let fault = "has a backend that is not a Service".to_owned();
            findings.push(refusal(
                backend,
                "resource-backend",
                fault,
                Fix::saying("Name a Service."),
            ));
        }
        findings
    }
}
