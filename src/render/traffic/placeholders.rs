//! The YAML and the commands for an intent, where the objects' names are not known.

use crate::model::findings::{PATH_PLACEHOLDER, Step};
use crate::model::intent::{AppChange, Intent, PathChoice};
use crate::model::probers::{Prober, Provider, google_ranges};
use crate::model::text::{shell_word, yaml_string};

/// The Service or Ingress annotation that sets the check's path, for other clouds.
const PATH_ANNOTATIONS: [(&str, &str, &str); 2] = [
    ("aws-elb", "ingress INGRESS", "alb.ingress.kubernetes.io/healthcheck-path"),
    (
        "azure-lb",
        "service SERVICE",
        "service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path",
    ),
];

/// What follows the advice. `namespace` is empty if it is not known.
pub fn steps(
    intent: &Intent,
    prober: &Prober,
    namespace: &str,
    workload: Option<&str>,
) -> Vec<Step> {
    let is_gke = prober.provider == Some(Provider::Gke);
    match intent {
        Intent::SetCheck(change) => {
            let path = change.path.as_ref().map_or(PATH_PLACEHOLDER, PathChoice::as_str);
            if is_gke {
                return backend_config(path, namespace, workload);
            }
            let known = PATH_ANNOTATIONS.iter().filter(|(name, ..)| *name == prober.name);
            known.map(|(_, object, key)| annotate(namespace, object, key, path)).collect()
        }
        Intent::AdmitCheckers if is_gke => firewall_rule(),
        Intent::SpeakTls(false) if is_gke => app_protocol("HTTP", namespace),
        Intent::SpeakTls(true) | Intent::ChangeApp(AppChange::OfferHttp2) if is_gke => {
            app_protocol("HTTPS", namespace)
        }
        _ => Vec::new(),
    }
}

fn backend_config(path: &str, namespace: &str, workload: Option<&str>) -> Vec<Step> {
    let name = config_name(workload, path);
    let namespace_line = match namespace {
        "" => String::new(),
        namespace => format!("  namespace: {}\n", yaml_string(namespace)),
    };
    vec![
        Step::Yaml(format!(
            "apiVersion: cloud.google.com/v1\nkind: BackendConfig\nmetadata:\n  name: {name}\n\
             {namespace_line}spec:\n  healthCheck:\n    requestPath: {}\n",
            yaml_string(path)
        )),
        say("Apply that, and attach it to your Service:"),
        annotate(
            namespace,
            "service SERVICE",
            "cloud.google.com/backend-config",
            &format!(r#"{{"default":"{name}"}}"#),
        ),
        say("If the Service has a BackendConfig already, add the healthCheck to that one. \
             Behind a Gateway, set requestPath in a HealthCheckPolicy instead. \
             `probelens check` prints either with the real names."),
    ]
}

fn app_protocol(protocol: &str, namespace: &str) -> Vec<Step> {
    vec![
        annotate(
            namespace,
            "service SERVICE --overwrite",
            "cloud.google.com/app-protocols",
            &format!(r#"{{"PORT-NAME":"{protocol}"}}"#),
        ),
        say("If a BackendConfig sets healthCheck.type, change that too. Behind a Gateway, set \
             the port's appProtocol instead. `probelens check` prints the fix with the real names."),
    ]
}

fn firewall_rule() -> Vec<Step> {
    vec![
        Step::Run(format!(
            "gcloud compute firewall-rules create allow-health-checks --network=NETWORK \\\n  \
             --source-ranges={} --allow=tcp:PORT",
            Vec::from_iter(google_ranges().map(|range| range.to_string())).join(",")
        )),
        say("If the firewall is open, `probelens check` finds a NetworkPolicy or a wrong port, \
             and `probelens probe URL` a protocol error that leaves no log line."),
    ]
}

fn say(text: &str) -> Step {
    Step::Say(text.to_owned())
}

fn annotate(namespace: &str, object: &str, key: &str, value: &str) -> Step {
    kubectl(namespace, &format!("annotate {object}"), &format!("{key}={value}"))
}

pub fn kubectl(namespace: &str, command: &str, argument: &str) -> Step {
    let namespace = match namespace {
        "" => String::new(),
        namespace => format!(" -n {}", shell_word(namespace)),
    };
    Step::Run(format!("kubectl{namespace} {command} {}", shell_word(argument)))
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
