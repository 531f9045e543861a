//! A fix changes only its own fields, at once and at the next deploy by kubectl, Kustomize or Helm.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::gke;
use crate::cluster::apiserver::{ApiServer, ready_status};
use crate::support::command::{Finished, finish};
use crate::support::folder::{add_files, folder_of};
use crate::support::setup::{BACKEND_CONFIG, Setup, web};

const FIX: &str = "probelens check -n shop --probe never --print-fix";

const SECRET: &str = "iap: {enabled: true, oauthclientCredentials: {secretName: iap, \
    clientSecret: hunter2}}";

struct Shop {
    api: ApiServer,
    source: TempDir,
}

impl Shop {
    /// The source has the objects as a kustomization and as a chart.
    fn deployed_by(deploy: &str, setup: &Setup) -> Self {
        let source = folder_of(&[
            ("k8s/app.yaml", setup.text()),
            ("k8s/kustomization.yaml", "resources: [app.yaml]\n"),
            ("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}\n"),
            ("chart/templates/app.yaml", setup.text()),
        ]);
        let shop = Self { api: gke(), source };
        shop.run(deploy).success();

        let template = setup.get("Deployment.spec.template");
        let metadata =
            json!({"name": "web-0", "namespace": "shop", "labels": template["metadata"]["labels"]});
        shop.api.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}).to_string());
        shop.api.set_status("shop", "pod/web-0", ready_status());
        shop
    }

    fn run(&self, script: &str) -> Finished {
        let binaries = std::path::Path::new(env!("CARGO_BIN_EXE_probelens")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.current_dir(self.source.path()).env("PATH", path).env("HOME", self.api.folder());
        finish(shell.env("KUBECONFIG", self.api.admin_kubeconfig()).args(["-ec", script]), "")
    }

    fn get(&self, object: &str) -> Value {
        serde_json::from_str(&self.api.kubectl(&["get", "-n", "shop", object, "-o", "json"]))
            .unwrap()
    }

    fn has_fault(&self) -> bool {
        self.run("probelens check -n shop --probe never").code == 1
    }

    /// What other tools and people do to a Service after it is deployed.
    fn add_to_service(&self) {
        let added = json!({"metadata": {"annotations": {"example.com/team": "a"}, "finalizers": ["example.com/keep"]}});
        self.api.kubectl(&[
            "patch",
            "-n",
            "shop",
            "service/web",
            "--type=merge",
            "-p",
            &added.to_string(),
        ]);
    }

    fn assert_service_is_whole(&self) {
        let service = self.get("service/web");
        assert_eq!(service["metadata"]["annotations"]["example.com/team"], "a");
        assert_eq!(service["metadata"]["finalizers"], json!(["example.com/keep"]));
        assert!(service["metadata"]["annotations"]["cloud.google.com/neg"].is_string());
        assert_eq!(service["spec"]["ports"][0]["targetPort"], 8080);
    }
}

#[test]
fn kubectl_and_kustomize_keep_what_others_set_with_and_without_the_fix_in_git() {
    for deploy in ["kubectl apply -f k8s/app.yaml", "kustomize build k8s | kubectl apply -f -"] {
        let shop = Shop::deployed_by(deploy, &web().health_port());
        shop.add_to_service();

        shop.run(&format!("{FIX} | kubectl apply -f -")).success();
        assert!(!shop.has_fault());
        shop.assert_service_is_whole();

        shop.run(deploy).success();
        assert!(shop.has_fault(), "the source lacks the fix");
        shop.assert_service_is_whole();

        shop.run("probelens check -f k8s --diff | git apply").success();
        shop.run(deploy).success();
        assert!(!shop.has_fault());
        shop.assert_service_is_whole();
    }
}

#[test]
fn helm_keeps_the_fix_and_adopts_its_new_object() {
    let deploy = "helm upgrade --install -n shop prod chart";
    let shop = Shop::deployed_by(deploy, &web().health_port());
    shop.add_to_service();
    let fix = shop.run(&format!("{FIX} > fix.yaml"));
    assert!(fix.stderr.contains("Helm release prod owns Service shop/web"), "{fix:?}");

    let patch = r#"{"spec":{"selector":{"app":"web","track":"stable"}}}"#;
    shop.api.kubectl(&["patch", "-n", "shop", "service/web", "-p", patch]);
    shop.run("kubectl label -n shop pod/web-0 track=stable; kubectl apply -f fix.yaml").success();
    assert_eq!(shop.get("service/web")["spec"]["selector"]["track"], "stable");

    // Helm 4 applies on the server, where the patch above holds the selector.
    shop.run(r#"kubectl patch -n shop service/web -p '{"spec":{"selector":{"track":null}}}'"#)
        .success();
    shop.run(deploy).success();
    assert!(!shop.has_fault());

    shop.run("probelens check -f k8s --fix").success();
    let fixed = std::fs::read_to_string(shop.source.path().join("k8s/app.yaml")).unwrap();
    add_files(&shop.source, &[("chart/templates/app.yaml", &fixed)]);
    shop.run(deploy).success();
    assert!(shop.run("helm get manifest -n shop prod").success().contains("kind: BackendConfig"));
    assert!(!shop.has_fault());
    shop.assert_service_is_whole();
}

#[test]
fn a_field_is_removed_whoever_set_it() {
    let misspelt = "cloud.google.com/backendconfig";
    let setup = web().health_check("requestPath: /ready").rename(
        "Service.metadata.annotations",
        BACKEND_CONFIG,
        misspelt,
    );
    for deploy in ["kubectl create -f k8s/app.yaml", "kubectl apply -f k8s/app.yaml"] {
        let shop = Shop::deployed_by(deploy, &setup);
        shop.add_to_service();
        shop.run(&format!("{FIX} | kubectl apply -f -")).success();

        let annotations = &shop.get("service/web")["metadata"]["annotations"];
        assert!(
            annotations[misspelt].is_null() && annotations[BACKEND_CONFIG].is_string(),
            "{annotations}"
        );
        shop.assert_service_is_whole();
    }
}

#[test]
fn no_secret_is_printed_and_none_is_lost() {
    let own = web().backend_config(&format!("{{{SECRET}, healthCheck: {{requestPath: /old}}}}"));
    let other = own.clone().only("Service").set("Service.metadata", "name", "api").set(
        "Service.spec",
        "selector",
        json!({"app": "api"}),
    );
    let shared = own.clone().and_all(other).default_backend("api", "number: 80");
    let cases = [("create", &own, true), ("apply", &own, false), ("create", &shared, false)];

    for (verb, setup, has_manifest) in cases {
        let shop = Shop::deployed_by(&format!("kubectl {verb} -f k8s/app.yaml"), setup);
        let fix = shop.run(FIX);
        let report = shop.run("probelens check -n shop --probe never --format json");
        assert!(!format!("{fix:?}{report:?}").contains("hunter2"), "{fix:?}");
        assert_eq!(!fix.stdout.is_empty(), has_manifest, "{fix:?}");

        if has_manifest {
            shop.api.apply(&fix.stdout);
        } else {
            let backends = report.json()["backends"].as_array().unwrap().clone();
            let web = backends.iter().find(|backend| backend["service"] == "shop/web").unwrap();
            for commands in web["findings"][0]["commands"].as_array().unwrap() {
                shop.run(commands.as_str().unwrap()).success();
            }
        }
        let configs = shop.get("backendconfigs")["items"].as_array().unwrap().clone();
        let fixed =
            configs.iter().find(|config| config["spec"]["healthCheck"]["requestPath"] == "/ready");
        assert_eq!(
            fixed.unwrap()["spec"]["iap"]["oauthclientCredentials"]["clientSecret"],
            "hunter2"
        );
    }
}
