//! etcd, the API server, the controllers and the scheduler. They need no node of their own, so they
//! run outside the guest at full speed.

use std::fs;

use serde_json::json;

use super::{api, daemons, file, wait};

const TOKEN: &str = "admin-token";

const API_SERVER: &[&str] = &[
    "--etcd-servers=http://127.0.0.1:2379",
    "--bind-address=192.0.2.1",
    "--advertise-address=192.0.2.1",
    "--service-cluster-ip-range=10.96.0.0/24",
    "--tls-cert-file=api.crt",
    "--tls-private-key-file=api.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-key-file=api.key",
    "--service-account-signing-key-file=api.key",
    "--service-account-issuer=https://kubernetes.default.svc",
    // No resolver knows the node's name.
    "--kubelet-preferred-address-types=InternalIP",
];
const AS_SOLE_CLIENT: &[&str] =
    &["--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0"];
const CONTROLLERS: &[&str] = &[
    "--root-ca-file=ca.crt",
    "--service-account-private-key-file=api.key",
    // On a busy machine the guest reports late, which must not make its pods unready.
    "--node-monitor-grace-period=1h",
];

const BACKEND_CONFIGS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backendconfigs.cloud.google.com
spec:
  group: cloud.google.com
  scope: Namespaced
  names: {kind: BackendConfig, plural: backendconfigs}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
";

/// The guest gets a copy of the kubeconfig, so it names no other file.
pub fn write_credentials() {
    let write = |name, text: &str| fs::write(file(name), text).unwrap();

    let mut authority = rcgen::CertificateParams::default();
    authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let key = rcgen::KeyPair::generate().unwrap();
    let authority = rcgen::CertifiedIssuer::self_signed(authority, key).unwrap();
    write("ca.crt", &authority.pem());

    // Pods reach the API server at the first address of the Services' range.
    let server = rcgen::CertificateParams::new(["192.0.2.1".into(), "10.96.0.1".into()]).unwrap();
    let key = rcgen::KeyPair::generate().unwrap();
    write("api.crt", &server.signed_by(&key, &authority).unwrap().pem());
    write("api.key", &(key.serialize_pem() + &key.public_key_pem()));
    write("tokens.csv", &format!("{TOKEN},admin,1,system:masters\n"));

    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "rig",
        "users": [{"name": "admin", "user": {"token": TOKEN}}],
        "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "admin"}}],
    });
    write("kubeconfig", &config.to_string());
    let authority = format!("--certificate-authority={}", file("ca.crt").display());
    let cluster = ["--server=https://192.0.2.1:6443", &authority, "--embed-certs"];
    api::kubectl(&[&["config", "set-cluster", "rig"], &cluster[..]].concat(), "").success();
}

pub fn start() {
    daemons::start("etcd", "etcd", &["--data-dir=etcd", "--unsafe-no-fsync"]);
    daemons::start("api-server", "kube-apiserver", API_SERVER);
    daemons::start("api-proxy", "kubectl", &["proxy", "--kubeconfig=kubeconfig"]);
    wait::until("the API server", || api::text("/readyz"), Option::is_some);

    api::kubectl(&["apply", "-f", "-"], BACKEND_CONFIGS).success();
    daemons::start(
        "controllers",
        "kube-controller-manager",
        &[AS_SOLE_CLIENT, CONTROLLERS].concat(),
    );
    daemons::start("scheduler", "kube-scheduler", AS_SOLE_CLIENT);
    let served = || api::text("/apis/cloud.google.com/v1/backendconfigs");
    wait::until("BackendConfigs to be served", served, Option::is_some);
}
