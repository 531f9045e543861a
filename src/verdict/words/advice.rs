//! The steps that fixes share. A path is offered only where it would pass.

use super::{accepted_statuses, path_of};
use crate::model::findings::{PATH_PLACEHOLDER, Step};
use crate::model::observation::{Clue, Outcome, PodName, RequestPath, Silence};
use crate::model::probers::{GOOGLE_HC, Prober};
use crate::model::text::{shell_word, yaml_string};
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;

/// The Service or Ingress annotation that sets the check's path, for other clouds.
const PATH_ANNOTATIONS: [(&str, &str, &str); 2] = [
    ("aws-elb", "ingress INGRESS", "alb.ingress.kubernetes.io/healthcheck-path"),
    (
        "azure-lb",
        "service SERVICE",
        "service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path",
    ),
];

/// Parts of the paths of other probes, and of pages that a probe is redirected to.
const NOT_READINESS: [&str; 6] = ["live", "start", "login", "signin", "sign_in", "auth"];

pub fn say(text: impl Into<String>) -> Step {
    Step::Say(text.into())
}

pub fn is_app_down(check: &Series) -> bool {
    match check.outcome {
        Outcome::Status(status) => status >= 499,
        outcome => outcome != Outcome::NoAnswer(Silence::NotHttp),
    }
}

/// Only `probe` sees both a redirect and the answer at its end.
pub fn followed_redirect(probe: &Series) -> bool {
    matches!((&probe.clue, probe.outcome), (Some(Clue::Redirect { .. }), Outcome::Status(200..300)))
}

pub struct Advisor<'a> {
    pub situation: &'a Situation<'a>,
    pub pod: &'a PodName,
    pub prober: &'static Prober,
}

impl Advisor<'_> {
    pub fn for_failure(&self, check: &Series) -> Vec<Step> {
        let (lb, path, ok) = (self.prober.label, path_of(check), accepted_statuses(self.prober));
        let is_on_readiness_path =
            check.path.as_ref().is_some_and(|path| self.situation.readiness_paths.contains(&path));
        let probe = self.situation.probe_for(Some(check));
        let is_treated_apart =
            is_on_readiness_path && probe.is_some_and(|probe| self.would_pass(probe) == Some(true));

        let advice = match (check.outcome, &check.clue) {
            (Outcome::NoAnswer(Silence::NotHttp), _) => String::from(
                "aim the check at a port that serves HTTP. This one speaks something else, such as \
                 gRPC without TLS. In a BackendConfig that is healthCheck.port; behind a Gateway, a \
                 HealthCheckPolicy can also make the check one of type GRPC or TCP.",
            ),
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

    pub fn for_path(&self, check: &Series) -> Vec<Step> {
        let ok = accepted_statuses(self.prober);
        let Some((path, probe)) = self.best_readiness_path() else {
            let mut steps = vec![say(format!(
                "give the check a path that answers {ok} without a login. Only you know which: \
                 put it in place of {PATH_PLACEHOLDER}."
            ))];
            steps.extend(self.set_path(PATH_PLACEHOLDER));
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

    /// Among assumed paths, one that is named like readiness, and then one that would pass.
    fn best_readiness_path(&self) -> Option<(&RequestPath, Option<&Series>)> {
        let with_probe = self.situation.readiness_paths.iter().map(|&path| {
            let mut probes = self.situation.kubelet.iter().copied();
            (path, probes.find(|probe| probe.path.as_ref() == Some(path)))
        });
        with_probe.min_by_key(|(path, probe)| {
            let would_fail = probe.is_some_and(|p| self.would_pass(p) == Some(false));
            let name = path.as_str().to_ascii_lowercase();
            let is_other = NOT_READINESS.iter().any(|word| name.contains(word));
            (!name.contains("read"), is_other, would_fail)
        })
    }

    pub fn set_path(&self, path: &str) -> Vec<Step> {
        if *self.prober != GOOGLE_HC {
            let known = PATH_ANNOTATIONS.iter().filter(|(name, ..)| *name == self.prober.name);
            return known.map(|(_, object, key)| self.annotate(object, key, path)).collect();
        }
        let name = config_name(self.situation.pod.workload.as_deref(), path);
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

    pub fn look_at_app(&self) -> Vec<Step> {
        vec![
            say(
                "the app itself is failing, and no setting of the check will help. Start with its \
                 events and its log:",
            ),
            self.kubectl("describe pod", self.pod_or_placeholder()),
        ]
    }

    pub fn pod_or_placeholder(&self) -> &str {
        Some(self.pod.pod())
            .filter(|name| self.pod.is_real() && !name.starts_with('-'))
            .unwrap_or("POD")
    }

    pub fn annotate(&self, object: &str, key: &str, value: &str) -> Step {
        self.kubectl(&format!("annotate {object}"), &format!("{key}={value}"))
    }

    pub fn kubectl(&self, command: &str, argument: &str) -> Step {
        let namespace = match self.pod.namespace() {
            "" => String::new(),
            namespace => format!(" -n {}", shell_word(namespace)),
        };
        Step::Run(format!("kubectl{namespace} {command} {}", shell_word(argument)))
    }
}

/// With no workload to name it after, the path keeps one app's fix from replacing another's.
fn config_name(workload: Option<&str>, path: &str) -> String {
    if let Some(workload) = workload.filter(|name| is_dns_label(name)) {
        return format!("{workload}-health-check");
    }
    let path = if path == PATH_PLACEHOLDER { String::new() } else { path.to_ascii_lowercase() };
    let words = path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(["health-check"].into_iter().chain(words)).join("-")
}

fn is_dns_label(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}
