//! Real etcd and kube-apiserver on loopback, with RBAC and Pod Security on. No controller runs.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::etcd::Etcd;
use crate::support::command::{Finished, finish};
use crate::support::process::{Process, free_port};
use crate::support::{repository_file, unwrapped, wait_until};

pub const ADMIN_TOKEN: &str = "admin-token";
/// A user with no rights until a test binds a role to it.
pub const LIMITED_USER: &str = "limited";
const LIMITED_TOKEN: &str = "limited-token";

const AUDIT_POLICY: &str = "apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, userGroups: [system:masters]}
  - level: Metadata
";

/// Every connection to a node or a pod is asked of a socket in the server's folder.
const EGRESS: &str = "apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - name: cluster
    connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: egress.sock}}}
";

const NO_ACCOUNTS: &str = "--disable-admission-plugins=ServiceAccount";

pub struct ApiServer {
    // In the order in which they must stop.
    server: Option<Process>,
    etcd: Etcd,
    folder: TempDir,
    flags: &'static [&'static str],
    pub port: u16,
}

impl ApiServer {
    /// Pods need no ServiceAccount, since no controller makes each namespace's.
    pub fn start() -> Self {
        Self::start_with(&[NO_ACCOUNTS])
    }

    /// For pods whose addresses are made up. The server dials none itself, not even for
    /// `pods/proxy`: it asks `probing/kubelet.py`, as a managed cluster's asks Konnectivity.
    pub fn start_with_egress_proxy() -> Self {
        Self::start_with(&[NO_ACCOUNTS, "--egress-selector-config-file=egress.yaml"])
    }

    /// Pods get an account and its token, as in a real cluster. The test must create the account.
    pub fn start_with_accounts() -> Self {
        Self::start_with(&[])
    }

    fn start_with(flags: &'static [&'static str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        write("accounts.key", &key.serialize_pem());
        write("accounts.pub", &key.public_key_pem());
        let admin = format!("{ADMIN_TOKEN},admin,1,\"system:masters\"");
        write("tokens.csv", &format!("{admin}\n{LIMITED_TOKEN},{LIMITED_USER},2\n"));

        write("audit.yaml", AUDIT_POLICY);
        write("egress.yaml", EGRESS);

        let etcd = Etcd::start();
        let mut this = Self { server: None, etcd, folder, flags, port: free_port() };
        this.kubeconfig_for("admin", json!({"token": ADMIN_TOKEN}));
        this.resume();
        wait_until("the default namespace", || {
            this.try_kubectl(&["get", "ns/default"], "").code == 0
        });
        this
    }

    /// Ends the API server at once, as an outage would. Its data stays.
    pub fn stop(&mut self) {
        let mut server = self.server.take().expect("a running server");
        server.signal(Signal::KILL);
        server.wait();
    }

    /// Freezes the API server, or with `false` lets it go on. Its connections stay open meanwhile.
    pub fn set_frozen(&self, is_frozen: bool) {
        let signal = if is_frozen { Signal::STOP } else { Signal::CONT };
        self.server.as_ref().expect("a running server").signal(signal);
    }

    /// Starts the API server on the same data, port and certificate, and waits until it is ready.
    pub fn resume(&mut self) {
        let mut command = Command::new("kube-apiserver");
        command.current_dir(&self.folder).args([
            &format!("--etcd-servers=http://127.0.0.1:{}", self.etcd.port),
            &format!("--secure-port={}", self.port),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=certs",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--audit-policy-file=audit.yaml",
            "--audit-log-path=audit.log",
            "--service-cluster-ip-range=10.0.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
        ]);
        command.args(self.flags);
        let mut server = Process::serve(&mut command, self.port);
        wait_until("the API server to be ready", || {
            server.assert_running();
            self.try_kubectl(&["get", "--raw=/readyz"], "").code == 0
        });
        self.server = Some(server);
    }

    pub fn restart(&mut self) {
        self.stop();
        self.resume();
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn admin_kubeconfig(&self) -> String {
        self.file("admin.kubeconfig")
    }

    pub fn limited_kubeconfig(&self) -> String {
        self.kubeconfig_for(LIMITED_USER, json!({"token": LIMITED_TOKEN}))
    }

    /// With a real token of a ServiceAccount, which must exist.
    pub fn service_account_kubeconfig(&self, namespace: &str, name: &str) -> String {
        let token = self.kubectl(&["create", "token", name, "-n", namespace]);
        self.kubeconfig_for(&format!("{namespace}-{name}"), json!({"token": token.trim()}))
    }

    /// Writes a kubeconfig whose one context is `name`, and gives its path.
    pub fn kubeconfig_for(&self, name: &str, user: Value) -> String {
        let cluster = json!({
            "server": format!("https://127.0.0.1:{}", self.port),
            "certificate-authority": self.file("certs/apiserver.crt"),
        });
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": name,
            "clusters": [{"name": "loopback", "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": {"cluster": "loopback", "user": name}}],
        });
        let path = self.file(&format!("{name}.kubeconfig"));
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// Runs kubectl as the admin.
    pub fn try_kubectl(&self, args: &[&str], input: &str) -> Finished {
        let mut command = Command::new("kubectl");
        command.env("KUBECONFIG", self.admin_kubeconfig()).env("KUBECACHEDIR", self.file("cache"));
        finish(command.args(args), input)
    }

    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args, "").success()
    }

    /// Applies YAML or JSON, and gives the server's warnings, such as Pod Security's.
    #[track_caller]
    pub fn apply(&self, manifests: &str) -> String {
        let applied = self.try_kubectl(&["apply", "-f", "-"], manifests);
        assert_eq!(applied.code, 0, "{}\n{manifests}", applied.stderr);
        applied.stderr
    }

    /// Merges `status` into an object's, as its controller would. `object` is `KIND/NAME`.
    #[track_caller]
    pub fn set_status(&self, namespace: &str, object: &str, status: Value) {
        let patch = json!({"status": status}).to_string();
        let how = ["--subresource=status", "--type=merge", "-p", &patch];
        self.kubectl(&[&["patch", object, "-n", namespace][..], &how].concat());
    }

    /// Applies CustomResourceDefinitions, and waits until they are served.
    #[track_caller]
    pub fn install_crds(&self, manifests: &str) {
        self.apply(manifests);
        let wait = ["wait", "--for=condition=Established", "crd", "--all", "--timeout=60s"];
        // kubectl fails at once on a definition that has no conditions yet.
        wait_until("the definitions to be served", || self.try_kubectl(&wait, "").code == 0);
    }

    /// Registers a Node whose kubelet is a stand-in on a loopback port.
    pub fn add_node(&self, name: &str, spec: Value, kubelet_port: u16) {
        let node =
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec});
        self.apply(&node.to_string());
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
        });
        self.set_status("default", &format!("node/{name}"), status);
    }

    /// The Events of probelens, sorted, each as this field of its object, its type and its reason.
    pub fn events(&self, field: &str) -> Vec<String> {
        let columns = format!("--output=custom-columns=:.involvedObject.{field},:.type,:.reason");
        // The API server raises Events of its own, as when it repairs an address.
        let own = "--field-selector=source=probelens";
        let table = self.kubectl(&["get", "events", "-A", "--no-headers", own, &columns]);
        let mut rows: Vec<_> = table.lines().map(unwrapped).collect();
        rows.sort();
        rows
    }

    /// How many requests with this verb for this resource have come, from anyone but the admin.
    pub fn audited(&self, verb: &str, resource: &str) -> usize {
        let log = std::fs::read_to_string(self.file("audit.log")).unwrap_or_default();
        let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let is_match = |entry: &Value| {
            entry["stage"] == "RequestReceived"
                && entry["verb"] == verb
                && entry["objectRef"]["resource"] == resource
        };
        entries.filter(is_match).count()
    }

    fn file(&self, name: &str) -> String {
        self.folder().join(name).display().to_string()
    }
}

/// The status of a pod on loopback that has long been Ready.
pub fn ready_status() -> Value {
    let since = "2026-01-01T00:00:00Z";
    json!({
        "phase": "Running", "startTime": since,
        "podIP": "127.0.0.1", "podIPs": [{"ip": "127.0.0.1"}],
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}],
    })
}

/// A CustomResourceDefinition. With no schema, it accepts any content.
pub fn definition(api_version: &str, kind: &str, scope: &str, schema: Option<Value>) -> String {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = match kind.to_lowercase() {
        kind if kind.ends_with("ss") => kind + "es",
        kind if kind.ends_with('s') => kind,
        kind => kind + "s",
    };
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"openAPIV3Schema": schema.unwrap_or(open)});
    let approval = json!({"api-approved.kubernetes.io": "unapproved, a test's own"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": approval},
        "spec": {
            "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
    .to_string()
}

/// The text of a published schema. They are others' work, so they are not in the repository.
#[track_caller]
pub fn published_schema(file: &str) -> String {
    let folder = std::env::var_os("PROBELENS_TEST_CRDS").map(PathBuf::from);
    let path = folder.unwrap_or_else(|| repository_file("../shared/crds")).join(file);
    std::fs::read_to_string(&path).unwrap_or_else(|error| {
        panic!("cannot read {}: {error}. PROBELENS_TEST_CRDS names its folder", path.display())
    })
}
