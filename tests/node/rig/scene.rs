//! A test's own Kubernetes namespace on the shared node.

use serde_json::{Value, json};

use super::api::{self, members};
use super::app::App;
use super::daemons::{self, LogsOnFailure, print_end};
use super::users::Users;
use super::wait;
use crate::manual;
use crate::support::command::{Finished, finish};
use crate::support::metrics::Metrics;

/// Selects the pods of an [`App`].
pub const WEB: &str = "app=web";

/// Its pods are deleted when it is dropped, after their logs are shown if the test failed.
pub struct Scene {
    pub namespace: &'static str,
    _logs: LogsOnFailure,
}

impl Scene {
    pub fn new(namespace: &'static str) -> Self {
        super::enter();
        api::kubectl(&["create", "namespace", namespace], "").success();
        Self { namespace, _logs: LogsOnFailure }
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args, "").success()
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.try_kubectl(&["apply", "-f", "-"], manifests).success();
    }

    /// Applies the Ingress only once a pod exists, so that there is a probe for the check to copy.
    #[track_caller]
    pub fn deploy(&self, app: &App) {
        self.apply(&app.workload());
        wait::until("a pod to be created", || self.pods(WEB), |pods| !pods.is_empty());
        self.apply(&app.manifests());
    }

    /// Attaches a BackendConfig with this `healthCheck` to the Service.
    #[track_caller]
    pub fn configure_check(&self, settings: &Value) {
        let config = json!({
            "apiVersion": "cloud.google.com/v1", "kind": "BackendConfig",
            "metadata": {"name": "web"}, "spec": {"healthCheck": settings},
        });
        self.apply(&config.to_string());
        let annotation = r#"cloud.google.com/backend-config={"default": "web"}"#;
        self.kubectl(&["annotate", "service/web", annotation]);
    }

    /// Waits until every pod of `web` is of the latest version and Ready, and the others have gone.
    #[track_caller]
    pub fn wait_for_rollout(&self) {
        let path = format!("/apis/apps/v1/namespaces/{}/deployments/web", self.namespace);
        let look = || (api::object(&path), self.pods(WEB).len());
        wait::until("the rollout", look, |(deployment, pods)| {
            let (wanted, status) = (&deployment["spec"]["replicas"], &deployment["status"]);
            status["observedGeneration"] == deployment["metadata"]["generation"]
                && ["replicas", "updatedReplicas", "readyReplicas"]
                    .iter()
                    .all(|n| status[n] == *wanted)
                && wanted == pods
        });
    }

    #[track_caller]
    pub fn roll_out_again(&self) {
        self.kubectl(&["rollout", "restart", "deploy/web"]);
        self.wait_for_rollout();
    }

    pub fn pods(&self, labels: &str) -> Vec<Value> {
        let path = format!("/api/v1/namespaces/{}/pods?labelSelector={labels}", self.namespace);
        members(&api::object(&path)["items"]).to_vec()
    }

    #[track_caller]
    pub fn ready_pod(&self, labels: &str) -> Pod {
        let is_ready = |pod: &Value| api::has_condition(pod, "Ready");
        let look = || self.pods(labels).into_iter().find(is_ready);
        let pod =
            wait::until(&format!("a Ready pod with {labels}"), look, Option::is_some).unwrap();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        Pod {
            namespace: self.namespace,
            name: text(&pod["metadata"]["name"]),
            address: text(&pod["status"]["podIP"]),
        }
    }

    /// Waits until the load balancer has recorded `HEALTHY` or `UNHEALTHY` on the Ingress.
    #[track_caller]
    pub fn wait_for_health(&self, state: &str) {
        let look =
            || self.ingress()["metadata"]["annotations"]["ingress.kubernetes.io/backends"].take();
        wait::until(&format!("the backend to be {state}"), look, |recorded| {
            recorded.as_str().is_some_and(|text| text.contains(&format!("\"{state}\"")))
        });
    }

    #[track_caller]
    pub fn users(&self) -> Users {
        let look = || self.ingress()["status"]["loadBalancer"]["ingress"][0]["ip"].take();
        Users::of(wait::until("the Ingress's address", look, Value::is_string).as_str().unwrap())
    }

    /// Waits for the outage that probelens is for: the pods are Ready, and users are turned away.
    #[track_caller]
    pub fn wait_for_outage(&self) -> Users {
        self.wait_for_rollout();
        self.wait_for_health("UNHEALTHY");
        let users = self.users();
        users.wait_until_turned_away();
        users
    }

    pub fn check(&self, args: &[&str]) -> Finished {
        finish(api::as_admin("probelens").args(["check", "-n", self.namespace]).args(args), "")
    }

    /// Runs `check` until it exits with `status`, and its report's one backend is as wanted. The node
    /// can be too busy to answer in time, and a user would then run it again too.
    #[track_caller]
    pub fn check_until(&self, status: i32, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let backend = |report: &Finished| report.json()["backends"][0].take();
        let look = || self.check(&["deploy/web", "--format=json"]);
        let what = format!("check to exit {status} with the wanted report");
        backend(&wait::until(&what, look, |it| it.code == status && is_wanted(&backend(it))))
    }

    /// Runs `check` until it exits with `status` and reports this code, and gives the finding.
    #[track_caller]
    pub fn wait_for_finding(&self, status: i32, code: &str) -> Value {
        let backend = self.check_until(status, |backend| finding(backend, code).is_some());
        finding(&backend, code).unwrap().clone()
    }

    /// Applies what `--print-fix` prints, as it is.
    #[track_caller]
    pub fn apply_printed_fix(&self) {
        let look = || self.check(&["deploy/web", "--print-fix"]);
        let has_object = |fix: &Finished| fix.stdout.lines().any(|it| it.starts_with("kind:"));
        self.apply(&wait::until("a fix", look, has_object).stdout);
    }

    /// Applies a finding's manifests, and then runs its commands.
    #[track_caller]
    pub fn follow(&self, finding: &Value) {
        for manifest in members(&finding["manifests"]) {
            self.apply(manifest.as_str().unwrap());
        }
        for command in members(&finding["commands"]) {
            manual::run(command.as_str().unwrap()).success();
        }
    }

    /// Waits for an Event that probelens has raised on an object of this kind.
    #[track_caller]
    pub fn wait_for_event(&self, kind: &str, is_wanted: impl Fn(&Value) -> bool) {
        let path = format!(
            "/api/v1/namespaces/{}/events?fieldSelector=source=probelens,involvedObject.kind={kind}",
            self.namespace
        );
        wait::until(
            &format!("an Event on the {kind}"),
            || api::object(&path),
            |events| members(&events["items"]).iter().any(&is_wanted),
        );
    }

    fn ingress(&self) -> Value {
        api::object(&format!(
            "/apis/networking.k8s.io/v1/namespaces/{}/ingresses/web",
            self.namespace
        ))
    }

    fn try_kubectl(&self, args: &[&str], input: &str) -> Finished {
        api::kubectl(&[&["-n", self.namespace], args].concat(), input)
    }

    fn print_pods(&self) {
        let show = |args: &[&str]| {
            let Finished { stdout, stderr, .. } = self.try_kubectl(args, "");
            print_end(&format!("kubectl {}", args.join(" ")), &(stdout + &stderr));
        };
        show(&["get", "pods", "--output=wide"]);
        show(&["events"]);
        // Other tests' pods can crowd these lines out of the log's end.
        let (log, own) = (daemons::log("kubelet"), format!("pod=\"{}/", self.namespace));
        let lines: Vec<_> = log.lines().filter(|line| line.contains(&own)).collect();
        print_end("kubelet, of these pods", &lines.join("\n"));
        for pod in self.pods("") {
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            for list in ["initContainers", "containers", "ephemeralContainers"] {
                for container in members(&pod["spec"][list]) {
                    let container = container["name"].as_str().unwrap_or_default();
                    show(&["logs", name, "-c", container, "--request-timeout=30s"]);
                }
            }
        }
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_pods();
        }
        // Other tests need the node's time, so nothing waits for a pod's own shutdown.
        self.try_kubectl(&["delete", "ingress,deploy,daemonset", "--all"], "");
        self.try_kubectl(&["delete", "pods", "--all", "--now", "--wait=false"], "");
    }
}

pub struct Pod {
    namespace: &'static str,
    pub name: String,
    pub address: String,
}

impl Pod {
    /// Its present state.
    pub fn object(&self) -> Value {
        api::object(&format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name))
    }

    /// Waits until the probelens in it exports what is wanted.
    #[track_caller]
    pub fn wait_for_metrics(&self, what: &str, is_wanted: impl Fn(&Metrics) -> bool) -> Metrics {
        let url = format!("http://{}:19400/metrics", self.address);
        wait::until(what, || Metrics::parse(&api::fetch(&url).unwrap_or_default()), is_wanted)
    }
}

/// The finding with this code, of a backend in a JSON report.
pub fn finding<'a>(backend: &'a Value, code: &str) -> Option<&'a Value> {
    members(&backend["findings"]).iter().find(|finding| finding["code"] == code)
}
