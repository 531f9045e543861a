//! The words for the steps of a fix that only GKE has.

use crate::lb::gke::{Advice, FirewallPort};
use crate::model::findings::Step;
use crate::model::text::shell_word;
use crate::render::causes::phrases::checker_ranges;

pub fn advice(advice: &Advice) -> Vec<Step> {
    let sentence = match advice {
        Advice::ThroughNodePort(port) => {
            format!("The check goes through nodes, so it names the nodePort, {port}.")
        }
        Advice::PodPortNeedsNeg => "A check reaches a port of the pod only through a NEG, which \
                                    needs a VPC-native cluster."
            .to_owned(),
        Advice::CopyConfig(name) => {
            format!("Other backends use the BackendConfig {name}, so this one gets a copy of it.")
        }
        Advice::ConfigIsUnseen(name) => {
            format!("The BackendConfig {name} was not seen: set that under its spec.healthCheck.")
        }
        Advice::SplitService => "One policy holds for every port of a Service, and another port \
                                 needs a different check. So first give this port a Service of its \
                                 own, and name that in the route."
            .to_owned(),
        Advice::SetAppProtocol(protocol) => {
            format!("Set the Service port's appProtocol to {protocol}.")
        }
        Advice::SetAppProtocols { port_name, protocol, is_name_new: true } => {
            format!(
                "Name the Service's port {port_name}, and give that name {protocol} in \
                 app-protocols."
            )
        }
        Advice::SetAppProtocols { port_name, protocol, is_name_new: false } => {
            format!("In app-protocols, set the port `{port_name}` to {protocol}.")
        }
        Advice::AddNetworkPolicy => {
            "Admit Google's ranges with a further NetworkPolicy.".to_owned()
        }
        Advice::AdmitProxySubnet => "Users' traffic comes from your proxy-only subnet, which must \
                                     be admitted too."
            .to_owned(),
        Advice::OpenFirewall => {
            "Let Google's checkers through the firewall. Put the cluster's VPC network in place \
             of NETWORK, and on Shared VPC run this in the host project:"
                .to_owned()
        }
        Advice::FirewallRule { name, ports } => {
            return vec![Step::Run(firewall_command(name, ports))];
        }
        Advice::AttachToYourService => "Apply that, and attach it to your Service:".to_owned(),
        Advice::IfServiceHasConfig => "If the Service has a BackendConfig already, add the \
                                       healthCheck to that one. Behind a Gateway, set requestPath \
                                       in a HealthCheckPolicy instead. `probelens check` prints \
                                       either with the real names."
            .to_owned(),
        Advice::IfConfigSetsType => "If a BackendConfig sets healthCheck.type, change that too. \
                                     Behind a Gateway, set the port's appProtocol instead. \
                                     `probelens check` prints the fix with the real names."
            .to_owned(),
        Advice::IfFirewallIsOpen => "If the firewall is open, `probelens check` finds a \
                                     NetworkPolicy or a wrong port, and in a cluster also a \
                                     protocol error that leaves no log line."
            .to_owned(),
        Advice::DescribeBackend { name, is_regional } => {
            let scope = scope_flag(*is_regional);
            let why = "Its description names its Service. Run `check` on the cluster, or with \
                       that Service in the input:";
            let command = format!(
                "gcloud compute backend-services describe {scope} --format='value(description)' {}",
                shell_word(name.trim_start_matches('-'))
            );
            return vec![Step::Say(why.to_owned()), Step::Run(command)];
        }
        Advice::CompareLiveCheck { name, is_regional } => {
            let scope = scope_flag(*is_regional);
            let name = shell_word(name);
            let why = "The live check may be older than the probe. Save it, and run this again \
                       with `--health-check check.json`:";
            let command = format!(
                "gcloud compute health-checks describe {name} {scope} --format=json > check.json"
            );
            return vec![Step::Say(why.to_owned()), Step::Run(command)];
        }
    };
    vec![Step::Say(sentence)]
}

fn firewall_command(name: &str, ports: &[FirewallPort]) -> String {
    let port = |port: &FirewallPort| match port {
        FirewallPort::Known(number) => format!("tcp:{number}"),
        FirewallPort::UnknownPodPort => "tcp:PORT".to_owned(),
        FirewallPort::AnyNodePort => "tcp:30000-32767".to_owned(),
    };
    format!(
        "gcloud compute firewall-rules create {} --network=NETWORK \\\n  \
         --source-ranges={} --allow={}",
        shell_word(name),
        checker_ranges(),
        Vec::from_iter(ports.iter().map(port)).join(","),
    )
}

fn scope_flag(is_regional: bool) -> &'static str {
    if is_regional { "--region=REGION" } else { "--global" }
}
