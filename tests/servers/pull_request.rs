//! What `check` gives a pull request, held to the published SARIF schema and to actionlint.

use std::process::Command;

use crate::support::command::{finish, probelens};
use crate::support::repository_file;

const VALIDATE: &str = "import json, sys, jsonschema
jsonschema.validate(json.load(sys.stdin), json.load(open(sys.argv[1])), format_checker=jsonschema.FormatChecker())";

/// `.ci/install` puts the schema beside the programs that it installs.
fn is_valid_sarif(document: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap();
    let mut places =
        std::env::split_paths(&path).map(|folder| folder.join("../../sarif/schema.json"));
    let schema = places.find(|place| place.exists()).expect("the SARIF schema; run .ci/install");
    finish(Command::new("python3").args(["-c", VALIDATE]).arg(schema), document).code == 0
}

#[test]
fn the_sarif_validates_with_findings_without_them_and_after_an_error() {
    for input in ["tests/fixtures/cases", "tests/fixtures/manifests/web.yaml", "absent.yaml"] {
        let sarif =
            probelens(&["check", "--format=sarif", "-f", repository_file(input).to_str().unwrap()])
                .stdout;
        assert!(is_valid_sarif(&sarif), "{sarif}");
        assert!(!is_valid_sarif(&sarif.replace("\"driver\"", "\"pilot\"")), "the schema must bite");
    }
}

#[test]
fn the_workflow_in_the_manual_passes_actionlint() {
    let page = std::fs::read_to_string(repository_file("docs/pull-requests.md")).unwrap();
    let workflow = page.split("```").find_map(|block| block.strip_prefix("yaml\n")).unwrap();
    assert!(workflow.contains("probelens check"));
    finish(Command::new("actionlint").arg("-"), workflow).success();
}
