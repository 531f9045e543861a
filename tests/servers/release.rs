//! The scripts that pack a release.

use std::fs;

use serde_json::{Value, json};

use crate::support::command::{finish, tool};

#[test]
fn the_release_archive_holds_a_working_plugin() {
    let folder = tempfile::tempdir().unwrap();
    let mut pack = tool("deploy/pack-release");
    let archive =
        finish(pack.arg(env!("CARGO_BIN_EXE_probelens")).arg(folder.path()), "").success();
    let unpack = ["--extract", "--strip-components=1", "--file", archive.trim()];
    finish(tool("tar").args(unpack).current_dir(&folder), "").success();

    let path = format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap());
    let help =
        finish(tool("kubectl").env("PATH", path).args(["probelens", "--help"]), "").success();
    assert!(help.contains("probelens"), "{help}");
    for file in [
        "LICENSE",
        "completions/probelens.bash",
        "completions/_probelens",
        "completions/probelens.fish",
    ] {
        assert!(fs::metadata(folder.path().join(file)).unwrap().len() > 1000, "{file}");
    }
}

#[test]
fn a_release_names_its_own_image_runbook_and_archives() {
    let folder = tempfile::tempdir().unwrap();
    let version = env!("CARGO_PKG_VERSION");
    let archive = |platform| format!("probelens-{version}-{platform}.tar.gz");
    for platform in ["darwin-arm64", "linux-amd64"] {
        fs::write(folder.path().join(archive(platform)), platform).unwrap();
    }
    let places = ["https://git.test/team/probelens", "registry.test/team/probelens"];
    finish(tool("deploy/finish-release").arg(folder.path()).args(places), "").success();

    let chart = folder.path().join(format!("probelens-{version}.tgz"));
    let mut helm = tool("helm");
    helm.args(["template", "--set=monitoring.managedPrometheus=true"]).arg(chart);
    let rendered = finish(&mut helm, "").success();
    assert!(rendered.contains(&format!("image: \"registry.test/team/probelens:{version}\"")));
    assert!(rendered.contains(&format!("{}/blob/v{version}/docs/runbook.md#", places[0])));

    let verified =
        finish(tool("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&folder), "");
    assert_eq!(verified.success().lines().count(), 4);
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    let manifest: Value = serde_saphyr::from_str(&read("probelens.yaml")).unwrap();
    let mac = &manifest["spec"]["platforms"][0];
    let name = archive("darwin-arm64");
    assert_eq!(mac["selector"]["matchLabels"], json!({"os": "darwin", "arch": "arm64"}));
    assert_eq!(mac["uri"], format!("{}/releases/download/v{version}/{name}", places[0]));
    assert!(read("SHA256SUMS").contains(&format!("{}  {name}", mac["sha256"].as_str().unwrap())));
}

#[test]
fn a_static_binary_is_not_packed() {
    let folder = tempfile::tempdir().unwrap();
    // glibc's own ldconfig is always linked statically.
    let refused = finish(tool("deploy/pack-release").arg("/sbin/ldconfig").arg(folder.path()), "");
    assert!(refused.code == 1 && refused.stderr.contains("name lookup"), "{refused:?}");
}
