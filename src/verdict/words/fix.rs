//! The fix for a fault, from traffic alone. It offers a path only where that path would pass.

use super::{accepted_statuses, path_of};
use crate::catalog::findings::traffic::{
    LB_FAILING, LB_FLAPPING, PATH_MISMATCH, UNREADY_BUT_LB_HEALTHY,
};
use crate::catalog::findings::{Fix, Severity, Step};
use crate::catalog::probers::{GOOGLE_HC, Prober};
use crate::observation::{Clue, Mismatch, Outcome, PodName, RequestPath, Silence};
use crate::text::{shell_word, yaml_string};
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Fault;

/// The Service or Ingress annotation that sets the check's path, for other clouds.
const PATH_ANNOTATIONS: [(&str, &str, &str); 2] = [
    ("aws-elb", "ingress INGRESS", "alb.ingress.kubernetes.io/healthcheck-path"),
    (
        "azure-lb",
        "service SERVICE",
        "service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path",
    ),
];

/// Stands for a path that only the user knows.
const UNKNOWN_PATH: &str = "/YOUR-HEALTH-PATH";

pub fn fix(fault: &Fault<'_>, situation: &Situation<'_>, pod: &PodName) -> Fix {
    let advisor = Advisor { situation, pod, prober: fault.prober };
    Fix(match fault.check {
        None => advisor.for_silence(fault.severity),
        Some(_) if *fault.kind == LB_FLAPPING => vec![say(LB_FLAPPING.remedy)],
        Some(check) if *fault.kind == PATH_MISMATCH => advisor.for_path(check),
        Some(check) if *fault.kind == UNREADY_BUT_LB_HEALTHY => advisor.for_unreadiness(check),
        Some(Series { outcome: Outcome::Protocol(mismatch), .. }) => {
            advisor.for_protocol(*mismatch)
        }
        Some(Series { outcome: Outcome::NoAnswer(Silence::NotHttp), .. }) => vec![say(
            "aim the check at a port that serves HTTP. This one speaks something else, such as \
             gRPC without TLS. In a BackendConfig that is healthCheck.port; behind a Gateway, a \
             HealthCheckPolicy can also make the check one of type GRPC or TCP.",
        )],
        Some(check) if *fault.kind == LB_FAILING && is_app_down(check) => advisor.look_at_app(),
        Some(check) => advisor.for_failure(check),
    })
}

fn say(text: impl Into<String>) -> Step {
    Step::Say(text.into())
}

fn is_app_down(check: &Series) -> bool {
    check.outcome.status().is_none_or(|status| status >= 499)
        || matches!(check.outcome, Outcome::Grpc { .. })
}

/// Only `probe` sees both a redirect and the answer at its end.
pub fn followed_redirect(probe: &Series) -> bool {
    matches!((&probe.clue, probe.outcome), (Some(Clue::Redirect { .. }), Outcome::Status(200..300)))
}

struct Advisor<'a> {
    situation: &'a Situation<'a>,
    pod: &'a PodName,
    prober: &'static Prober,
}

impl Advisor<'_> {
    fn for_failure(&self, check: &Series) -> Vec<Step> {
        let (lb, path, ok) = (self.prober.label, path_of(check), accepted_statuses(self.prober));
        let is_on_readiness_path =
            check.path.as_ref().is_some_and(|path| self.situation.readiness_paths.contains(&path));
        let probe = self.situation.probe_for(Some(check));
        let is_treated_apart =
            is_on_readiness_path && probe.is_some_and(|probe| self.would_pass(probe) == Some(true));

        let advice = match (check.outcome, &check.clue) {
            (_, Some(Clue::HostRefused)) => self.allow_host(path),
            (Outcome::NoAnswer(Silence::Refused), _) => return self.look_at_app(),
            _ if check.path.is_some() && !is_on_readiness_path => return self.for_path(check),
            (Outcome::Status(400 | 421), _) if is_treated_apart => self.allow_host(path),
            (_, Some(Clue::RedirectToHttps)) => format!(
                "exempt {path} from the redirect to HTTPS. {lb} follows no redirect, and sends no \
                 X-Forwarded-Proto header."
            ),
            _ if is_app_down(check) => return self.look_at_app(),
            _ if is_treated_apart => format!(
                "the path is right, but the app answers {lb} differently from the kubelet. Look \
                 for a rule on the client's address, the Host header or the user agent, and \
                 exempt {path} from it."
            ),
            _ => format!(
                "make {path} answer {ok}, with no login and no redirect. The check asks for the \
                 readiness path already, so setting that path again would change nothing."
            ),
        };
        vec![say(advice)]
    }

    /// Whether the load balancer would pass where this probe asks.
    fn would_pass(&self, probe: &Series) -> Option<bool> {
        self.prober.passes(probe.outcome).map(|passes| passes && !followed_redirect(probe))
    }

    fn allow_host(&self, path: &str) -> String {
        format!(
            "let the app answer {path} whatever the Host header is. {} sends an IP address as \
             Host, and the app's list of allowed hosts is the likely cause.",
            self.prober.label
        )
    }

    fn for_path(&self, check: &Series) -> Vec<Step> {
        let ok = accepted_statuses(self.prober);
        let Some((path, probe)) = self.best_readiness_path() else {
            let mut steps = vec![say(format!(
                "give the check a path that answers {ok} without a login. Only you know which: \
                 put it in place of {UNKNOWN_PATH}."
            ))];
            steps.extend(self.set_path(UNKNOWN_PATH));
            return steps;
        };
        let mut advice = match probe.filter(|p| self.would_pass(p) == Some(false)) {
            Some(probe) => format!(
                "first make {path} answer {ok}: it answers {} now, which would fail the check. \
                 Only then point the check at it.",
                if followed_redirect(probe) {
                    "a redirect".into()
                } else {
                    probe.outcome.to_string()
                }
            ),
            None => format!("point the check at {path}."),
        };
        if *self.prober == GOOGLE_HC {
            advice += " Editing the probe will not do it: GKE reads the probe only once.";
        }
        if let Some((probed, checked)) =
            probe.and_then(|p| p.endpoint.port).zip(check.endpoint.port)
            && probed != checked
        {
            advice += &format!(
                " The probe uses port {probed} and the check {checked}: if only {probed} serves \
                 {path}, set the check's port too."
            );
        }
        [vec![say(advice)], self.set_path(path.as_str())].concat()
    }

    /// Among assumed paths, one that would pass, and then one that is named like readiness.
    fn best_readiness_path(&self) -> Option<(&RequestPath, Option<&Series>)> {
        let with_probe = self.situation.readiness_paths.iter().map(|&path| {
            let mut probes = self.situation.kubelet.iter().copied();
            (path, probes.find(|probe| probe.path.as_ref() == Some(path)))
        });
        with_probe.min_by_key(|(path, probe)| {
            let would_fail = probe.is_some_and(|p| self.would_pass(p) == Some(false));
            let name = path.as_str().to_ascii_lowercase();
            let is_other_probe = name.contains("live") || name.contains("start");
            (would_fail, !name.contains("read"), is_other_probe)
        })
    }

    fn set_path(&self, path: &str) -> Vec<Step> {
        if *self.prober != GOOGLE_HC {
            let known = PATH_ANNOTATIONS.iter().filter(|(name, ..)| *name == self.prober.name);
            return known.map(|(_, object, key)| self.annotate(object, key, path)).collect();
        }
        let name = self.situation.pod.workload.as_deref().filter(|name| is_dns_label(name));
        let name = name.map_or("health-check".into(), |name| format!("{name}-health-check"));
        let namespace = match self.pod.namespace() {
            "" => String::new(),
            namespace => format!("  namespace: {}\n", yaml_string(namespace)),
        };
        vec![
            Step::Yaml(format!(
                "apiVersion: cloud.google.com/v1\nkind: BackendConfig\nmetadata:\n  name: {name}\n\
                 {namespace}spec:\n  healthCheck:\n    requestPath: {}\n",
                yaml_string(path)
            )),
            say("Apply that, and attach it to your Service:"),
            self.annotate(
                "service SERVICE",
                "cloud.google.com/backend-config",
                &format!(r#"{{"default":"{name}"}}"#),
            ),
            say("If the Service has a BackendConfig already, add the healthCheck to that one. \
                 Behind a Gateway, set requestPath in a HealthCheckPolicy instead. \
                 `probelens check` prints either with the real names."),
        ]
    }

    fn for_unreadiness(&self, check: &Series) -> Vec<Step> {
        let paths = &self.situation.readiness_paths;
        let failing = self.situation.probe_for(Some(check)).and_then(|probe| probe.path.as_ref());
        match failing.or(paths.first().copied()).filter(|&path| Some(path) != check.path.as_ref()) {
            Some(path) => {
                let advice = format!(
                    "find out why the pod is not ready. Once {path} answers {} again, point the \
                     check at it, so that the two fail together.",
                    accepted_statuses(self.prober)
                );
                [vec![say(advice)], self.set_path(path.as_str())].concat()
            }
            None => self.look_at_app(),
        }
    }

    fn for_protocol(&self, mismatch: Mismatch) -> Vec<Step> {
        let (protocol, or_else) = match mismatch {
            Mismatch::PlainToTls => ("HTTPS", ""),
            Mismatch::TlsToPlain => ("HTTP", ""),
            Mismatch::NoHttp2 => ("HTTPS", "make the app offer h2 in ALPN. Or else "),
        };
        let advice = format!("{or_else}tell the load balancer that this port speaks {protocol}.");
        if *self.prober != GOOGLE_HC {
            return vec![say(advice)];
        }
        vec![
            say(advice + " Give the Service's port a name, since GKE ignores a number here:"),
            self.annotate(
                "service SERVICE --overwrite",
                "cloud.google.com/app-protocols",
                &format!(r#"{{"PORT-NAME":"{protocol}"}}"#),
            ),
            say(
                "If a BackendConfig sets healthCheck.type, change that too. Behind a Gateway, set \
                 the port's appProtocol instead. `probelens check` prints the fix with the real names.",
            ),
        ]
    }

    fn for_silence(&self, severity: Severity) -> Vec<Step> {
        if severity == Severity::Info && !self.situation.expects_lb() {
            return vec![say(
                "nothing, if no load balancer is meant to check this pod. If one is, pass \
                 --expect-lb, and run `probelens check` to see what stops it.",
            )];
        }
        if self.situation.readiness(None).is_some_and(|readiness| !readiness.is_ready) {
            let why = "make the pod ready first. Through a NodePort, checks reach only ready pods.";
            return vec![say(why), self.kubectl("describe pod", self.pod_or_placeholder())];
        }
        if *self.prober != GOOGLE_HC {
            return vec![say(
                "let the load balancer reach this port: check firewalls and NetworkPolicies.",
            )];
        }
        vec![
            say(
                "let Google's checkers reach the pod's port, or the nodePort if the Service has no NEG:",
            ),
            Step::Run(
                "gcloud compute firewall-rules create allow-health-checks --network=NETWORK \\\n  \
                 --source-ranges=35.191.0.0/16,130.211.0.0/22 --allow=tcp:PORT"
                    .into(),
            ),
            say(
                "If the firewall is open, `probelens check` finds a NetworkPolicy or a wrong port, \
                 and `probelens probe URL` a protocol error that leaves no log line.",
            ),
        ]
    }

    fn look_at_app(&self) -> Vec<Step> {
        vec![
            say(
                "the app itself is failing, and no setting of the check will help. Start with its \
                 events and its log:",
            ),
            self.kubectl("describe pod", self.pod_or_placeholder()),
        ]
    }

    fn pod_or_placeholder(&self) -> &str {
        Some(self.pod.pod())
            .filter(|name| self.pod.is_real() && !name.starts_with('-'))
            .unwrap_or("POD")
    }

    fn annotate(&self, object: &str, key: &str, value: &str) -> Step {
        self.kubectl(&format!("annotate {object}"), &format!("{key}={value}"))
    }

    fn kubectl(&self, command: &str, argument: &str) -> Step {
        let namespace = match self.pod.namespace() {
            "" => String::new(),
            namespace => format!(" -n {}", shell_word(namespace)),
        };
        Step::Run(format!("kubectl{namespace} {command} {}", shell_word(argument)))
    }
}

fn is_dns_label(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
