//! The annotations by which an ALB and an NLB set the same things.

use std::ops::RangeInclusive;

use crate::clouds::common::{Annotation, Annotations, foreign_key, key_findings};
use crate::k8s::Object;
use crate::lb::Finding;

#[derive(Debug)]
pub struct AnnotationKeys {
    pub prefix: &'static str,
    /// Where the controller reads them, as the end of a sentence.
    pub read_for: &'static str,
    pub target_type: &'static str,
    pub success_codes: &'static str,
    pub interval: &'static str,
    pub timeout: &'static str,
    /// By how many seconds the interval must exceed the timeout.
    pub interval_margin: i64,
    pub thresholds: [&'static str; 2],
    pub allowed_statuses: RangeInclusive<u16>,
}

pub const PATH: &str = "healthcheck-path";
pub const PORT: &str = "healthcheck-port";
pub const PROTOCOL: &str = "healthcheck-protocol";
pub const TRAFFIC_PORT: &str = "traffic-port";

pub static ALB: AnnotationKeys = AnnotationKeys {
    prefix: "alb.ingress.kubernetes.io/",
    read_for: "for an ALB",
    target_type: "target-type",
    success_codes: "success-codes",
    interval: "healthcheck-interval-seconds",
    timeout: "healthcheck-timeout-seconds",
    interval_margin: 1,
    thresholds: ["healthy-threshold-count", "unhealthy-threshold-count"],
    allowed_statuses: 200..=499,
};

pub static NLB: AnnotationKeys = AnnotationKeys {
    prefix: "service.beta.kubernetes.io/aws-load-balancer-",
    read_for: "for an NLB",
    target_type: "nlb-target-type",
    success_codes: "healthcheck-success-codes",
    interval: "healthcheck-interval",
    timeout: "healthcheck-timeout",
    interval_margin: 0,
    thresholds: ["healthcheck-healthy-threshold", "healthcheck-unhealthy-threshold"],
    allowed_statuses: 200..=599,
};

impl AnnotationKeys {
    /// In the same order for both kinds.
    fn all(&self) -> [&'static str; 9] {
        let [healthy, unhealthy] = self.thresholds;
        [
            PATH,
            PORT,
            PROTOCOL,
            self.target_type,
            self.success_codes,
            self.interval,
            self.timeout,
            healthy,
            unhealthy,
        ]
    }

    pub fn full(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// `further` are the keys that only this kind has.
    pub fn misspelt(&self, object: &Object, further: &[&'static str]) -> Vec<Finding> {
        key_findings(object, self.prefix, &[&self.all(), further].concat())
    }

    /// Finds the other kind's keys on an object, under the other's prefix or under this one's.
    pub fn foreign(&self, other: &Self, object: &Object, own: &Annotations<'_>) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (key, others_key) in self.all().into_iter().zip(other.all()) {
            let with_own_prefix = (key != others_key).then(|| self.full(others_key));
            for written in [Some(other.full(others_key)), with_own_prefix].into_iter().flatten() {
                let Some(annotation) = Annotation::on(object, &written) else { continue };
                let is_set = own.get(key).is_some();
                findings.push(foreign_key(
                    &annotation,
                    other.read_for,
                    object,
                    &self.full(key),
                    is_set,
                ));
            }
        }
        findings
    }
}
