//! `check` in a pull request: its formats, what makes it fail, and baselines.

use serde_json::{Value, json};

use crate::support::check::check;
use crate::support::command::{Finished, binary, finish, probelens};
use crate::support::repository_file;
use crate::support::setup::{Setup, findings, web, web_file};

/// Runs in a folder that holds the manifests under `name`, and the baseline as `base.json`.
fn check_file(name: &str, manifests: &str, baseline: &[u8], flags: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), manifests).unwrap();
    std::fs::write(folder.path().join("base.json"), baseline).unwrap();
    finish(binary().current_dir(folder.path()).args(["check", "-f", name]).args(flags), "")
}

fn renamed(setup: Setup, name: &str) -> String {
    setup.substitute("web", name).set("Ingress.metadata", "name", name).to_string()
}

#[test]
fn fail_on_critical_lets_a_warning_pass_and_still_prints_it() {
    let warned = check(web().health_port(), &["--fail-on=critical"]);
    assert!(warned.success().contains("warning[probe-not-adopted]"));
    assert_eq!(check(web().tls_probe(), &["--fail-on=critical"]).code, 1);
}

#[test]
fn strict_takes_what_the_input_lacks_to_be_missing() {
    let dangling = web().annotate("backend-config", r#"{"default":"gone"}"#);
    let found =
        |flags: &[&str]| findings(&check(&dangling, &[flags, &["--format=json"]].concat()).json());
    assert_eq!(found(&[]), ["info missing-backend-config"]);
    assert_eq!(found(&["--strict"]), ["critical missing-backend-config"]);
    assert_eq!(check(web(), &["--strict"]).code, 0);
    assert_eq!(
        check(web().http_policy("requestPath: /ready").without("Gateway"), &["--strict"]).code,
        0
    );
}

#[test]
fn a_baseline_survives_moved_lines_and_excuses_nothing_new() {
    let old = web().health_port().to_string();
    let baseline = check_file("app.yaml", &old, b"", &["--format=json"]).stdout;
    let against = |manifests: &str| {
        check_file("moved.yaml", manifests, baseline.as_bytes(), &["--baseline=base.json"])
    };

    let moved = against(&format!("# One\n# Two\n{old}")).success();
    assert!(moved.starts_with("Nothing new in 1 backend. The baseline has 1 finding"), "{moved}");

    let with_another = against(&format!("{old}\n---\n{}", renamed(web().health_port(), "api")));
    assert!(
        with_another.code == 1 && with_another.stdout.contains("shop/api:80 is at risk"),
        "{with_another:?}"
    );
    assert_eq!(with_another.stdout.matches("warning[").count(), 1, "{with_another:?}");

    let milder = baseline.replace(r#""warning""#, r#""info""#);
    assert_eq!(check_file("app.yaml", &old, milder.as_bytes(), &["--baseline=base.json"]).code, 1);
}

#[test]
fn a_baseline_of_any_release_opens_however_it_was_saved() {
    let manifests = web().health_port().to_string();
    for name in ["unversioned.json", "version-1.json"] {
        let saved = std::fs::read_to_string(repository_file("tests/fixtures/baselines").join(name))
            .unwrap();
        let utf16 = format!("\u{feff}{saved}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [saved.clone().into_bytes(), saved.replace('\n', "\r\n").into_bytes(), utf16] {
            check_file("app.yaml", &manifests, &bytes, &["--baseline=base.json"]).success();
        }
    }
    for (text, want) in [
        ("", "not the output of"),
        (r#"{"targets": []}"#, "not the output of"),
        (r#"{"version": 99}"#, "format version 99"),
    ] {
        let refused =
            check_file("app.yaml", &manifests, text.as_bytes(), &["--baseline=base.json"]);
        assert!(
            refused.code == 2
                && refused.stderr.contains("base.json")
                && refused.stderr.contains(want),
            "{refused:?}"
        );
    }
}

#[test]
fn sarif_places_each_finding_and_keeps_its_fingerprint_when_lines_move() {
    let result = |manifests: &str| -> Value {
        let sarif = check_file("my app.yaml", manifests, b"", &["--format=sarif"]).json();
        let rules = sarif["runs"][0]["tool"]["driver"]["rules"].as_array().unwrap();
        assert!(rules.iter().any(|rule| rule["id"] == "probe-not-adopted"));
        sarif["runs"][0]["results"][0].clone()
    };
    let manifests = web_file().health_port().text();
    let first = result(&manifests);
    assert_eq!(first["level"], "warning");
    assert_eq!(
        first["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "my%20app.yaml"}, "region": {"startLine": 18}})
    );
    assert_eq!(
        result(&format!("\n\n{manifests}"))["partialFingerprints"],
        first["partialFingerprints"]
    );
}

#[test]
fn text_from_a_manifest_cannot_start_a_workflow_command() {
    let hostile = web_file().health_port().set(15, r#"- name: "a\n::add-mask::b%0A""#);
    let printed = check_file("a,b.yaml", &hostile.text(), b"", &["--format=github"]);
    let lines: Vec<_> = printed.stdout.lines().filter(|line| !line.contains("no-drain")).collect();
    assert_eq!((printed.code, lines.len()), (1, 2), "{printed:?}");
    assert!(
        lines[0].starts_with(
            "::warning file=a%2Cb.yaml,line=18,title=probe-not-adopted::shop/web:80: "
        )
    );
    assert!(lines[0].contains("b%250A") && lines[1].starts_with("::notice title=probelens::"));
}

#[test]
fn helms_output_is_annotated_at_its_template() {
    let rendered = web_file().health_port().before(2, "# Source: shop/templates/app.yaml\n").text();
    let printed = check(rendered, &["--format=github"]).stdout;
    assert!(printed.starts_with("::warning file=shop/templates/app.yaml,line=1,"), "{printed}");
}

#[test]
fn a_format_for_programs_always_gives_a_document() {
    for arguments in
        [&["check", "-f", "absent.yaml"][..], &["check"], &["check", "-f", "-", "bad/target"]]
    {
        let json = probelens(&[arguments, &["--format=json"]].concat());
        assert_eq!((json.code, &json.json()["backends"]), (2, &json!([])));
        assert_eq!(json.json()["errors"].as_array().unwrap().len(), 1);
        let github = probelens(&[arguments, &["--format=github"]].concat()).stdout;
        assert!(github.starts_with("::error") && github.lines().count() == 1, "{github}");
        let sarif = probelens(&[arguments, &["--format=sarif"]].concat()).json();
        assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"], false);
    }
}

#[test]
fn with_forty_services_the_worst_leads_and_one_cause_is_told_once() {
    let mut apps: Vec<_> =
        (0..39).map(|number| renamed(web().health_port(), &format!("app{number}"))).collect();
    apps.push(renamed(web().tls_probe(), "zulu"));
    let report = check(apps.join("\n---\n"), &[]).stdout;
    let lines = Vec::from_iter(report.lines());
    assert_eq!(lines[0], "1 of 40 backends fails, and 39 are at risk");
    assert!(lines[3].contains("shop/zulu:80"), "{report}");
    let first_in_full = lines.iter().find(|line| line.starts_with("shop/")).unwrap();
    assert!(first_in_full.starts_with("shop/zulu:80 fails: "), "{report}");
    assert_eq!(report.matches("\nFix:").count(), 2, "{report}");
    assert!((0..39).all(|number| report.contains(&format!("shop/app{number}:80"))), "{report}");
}

fn against_baseline_of(old: &Setup, new: &Setup) -> Finished {
    let baseline = check_file("app.yaml", old.text(), b"", &["--format=json"]).stdout;
    check_file("app.yaml", new.text(), baseline.as_bytes(), &["--baseline=base.json"])
}

#[test]
fn a_known_finding_hides_no_other_of_its_code() {
    let pairs = [
        ("requestPath: /up", "requestPath: /readyz"),
        ("requestPath: /ready, protocol: HTTP", "requestPath: /ready, unhealthyThreshold: 50"),
    ];
    for (old, new) in pairs {
        let found = against_baseline_of(&web().health_check(old), &web().health_check(new));
        assert_eq!(found.code, 1, "{found:?}");
    }
}

#[test]
fn no_report_fails_against_its_own_baseline() {
    for (manifests, findings) in crate::support::scenarios::faulty() {
        assert_ne!(against_baseline_of(&manifests, &manifests).code, 1, "{findings}");
    }
}

#[test]
fn moving_the_probe_under_a_copied_check_fails_until_the_path_is_set() {
    let moved = web().probe("httpGet: {path: /up, port: 8080}");
    let stale = against_baseline_of(&web(), &moved);
    assert!(stale.code == 1 && stale.stdout.contains("would stay on /ready"), "{stale:?}");
    against_baseline_of(&web(), &moved.health_check("requestPath: /up")).success();
}
