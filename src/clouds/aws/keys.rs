//! The annotations by which each kind of load balancer sets the same things, and their limits.

use std::ops::RangeInclusive;

use crate::clouds::common::{Annotation, Annotations, foreign_key, key_findings};
use crate::k8s::Object;
use crate::lb::Finding;
use crate::model::check::Timing;

#[derive(Debug)]
pub struct AnnotationKeys {
    pub prefix: &'static str,
    /// Where the controller reads them, as the end of a sentence.
    pub read_for: &'static str,
    pub target_type: &'static str,
    pub success_codes: &'static str,
    pub interval: &'static str,
    pub timeout: &'static str,
    pub thresholds: [&'static str; 2],
    pub limits: Limits,
    /// The older cloud provider reads them, which knows neither ports' names nor statuses.
    pub is_of_cloud_provider: bool,
}

/// What AWS allows in the check of one kind of load balancer.
#[derive(Debug)]
pub struct Limits {
    pub interval_seconds: RangeInclusive<i64>,
    pub timeout_seconds: RangeInclusive<i64>,
    /// By how many seconds the interval must exceed the timeout.
    pub interval_margin: i64,
    pub thresholds: RangeInclusive<i64>,
    pub statuses: RangeInclusive<u16>,
}

const ALB_LIMITS: Limits = Limits {
    interval_seconds: 5..=300,
    timeout_seconds: 2..=120,
    interval_margin: 1,
    thresholds: 2..=10,
    statuses: 200..=499,
};

pub const PATH: &str = "healthcheck-path";
pub const PORT: &str = "healthcheck-port";
pub const PROTOCOL: &str = "healthcheck-protocol";
pub const TRAFFIC_PORT: &str = "traffic-port";

pub const ALB: AnnotationKeys = AnnotationKeys {
    prefix: "alb.ingress.kubernetes.io/",
    read_for: "for an ALB",
    target_type: "target-type",
    success_codes: "success-codes",
    interval: "healthcheck-interval-seconds",
    timeout: "healthcheck-timeout-seconds",
    thresholds: ["healthy-threshold-count", "unhealthy-threshold-count"],
    limits: ALB_LIMITS,
    is_of_cloud_provider: false,
};

pub const NLB: AnnotationKeys = AnnotationKeys {
    prefix: "service.beta.kubernetes.io/aws-load-balancer-",
    read_for: "for an NLB",
    target_type: "nlb-target-type",
    success_codes: "healthcheck-success-codes",
    interval: "healthcheck-interval",
    timeout: "healthcheck-timeout",
    thresholds: ["healthcheck-healthy-threshold", "healthcheck-unhealthy-threshold"],
    limits: Limits { interval_margin: 0, statuses: 200..=599, ..ALB_LIMITS },
    is_of_cloud_provider: false,
};

pub const PROVIDER_NLB: AnnotationKeys = AnnotationKeys { is_of_cloud_provider: true, ..NLB };

pub const CLASSIC: AnnotationKeys =
    AnnotationKeys { limits: Limits { timeout_seconds: 2..=60, ..ALB_LIMITS }, ..PROVIDER_NLB };

impl Limits {
    /// The nearest timing that AWS accepts.
    pub fn fit(&self, timing: Timing) -> Timing {
        let within =
            |seconds: i64, range: &RangeInclusive<i64>| seconds.clamp(*range.start(), *range.end());
        let timeout_seconds = within(timing.timeout_seconds, &self.timeout_seconds);
        let interval = timing.interval_seconds.max(timeout_seconds + self.interval_margin);
        Timing { interval_seconds: within(interval, &self.interval_seconds), timeout_seconds }
    }
}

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
