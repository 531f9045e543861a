//! The small commands, and what all commands share.

use std::process::Stdio;

use crate::support::command::{binary, probelens};
use crate::support::fixture;

#[test]
fn the_demo_finds_the_fault_and_then_sees_it_fixed() {
    let story = probelens(&["demo"]).success();
    let places =
        ["critical[status-mismatch]", "requestPath: /healthz", "agree", "resolved[path-mismatch]"]
            .map(|text| story.find(text).unwrap_or_else(|| panic!("no {text} in {story}")));
    assert!(places.is_sorted(), "{story}");
}

#[test]
fn the_demo_also_finds_the_fault_of_an_app_that_logs_nothing() {
    let story = probelens(&["demo"]).success();
    let (_, silent_part) = story.split_once("no log").expect(&story);
    assert!(silent_part.contains("critical[status-mismatch]"), "{story}");
}

#[test]
fn explain_has_an_entry_for_every_code_that_it_lists() {
    let index = probelens(&["explain"]).success();
    let rows = index.lines().skip(1).take_while(|line| !line.is_empty());
    let codes: Vec<_> = rows.filter_map(|row| row.split_whitespace().next()).collect();
    assert!(codes.contains(&"lb-silent"), "{index}");
    for code in codes {
        assert!(probelens(&["explain", code]).success().contains("What to do"));
    }
}

#[test]
fn explain_takes_every_alert_an_events_reason_and_a_reason_for_unknown() {
    let rules = include_str!("../../deploy/alerts/rules.yaml");
    let alerts = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: "));
    let alerts = Vec::from_iter(alerts);
    assert!(alerts.len() >= 10, "{alerts:?}");
    for name in alerts.into_iter().chain(["LbSilent", "CheckersAgree", "no-user-agent"]) {
        assert!(probelens(&["explain", name]).success().contains("What to do"), "{name}");
    }
    let entry = |name| probelens(&["explain", name]).success();
    assert_eq!(entry("ProbelensCheckSilent"), entry("lb-silent"));
    assert_eq!(entry("PathMismatch"), entry("path-mismatch"));
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    for (args, cause) in [
        (&["explain", "lb-silnet"][..], "did you mean `lb-silent`"),
        (&["analyze", "--window", "5"], "with a unit"),
        (&["analyze", "--lb-range", "10.0.0/8"], "--lb-range"),
        (&["run"], "nothing to watch"),
        (&["run", "--log", "a[.log"], "--log"),
        (&["run", "--log", "a.log", "--listen", "nowhere"], "expected a port"),
    ] {
        let refused = probelens(args);
        assert_eq!((refused.code, refused.stdout.as_str()), (2, ""), "{args:?}");
        assert!(refused.stderr.contains(cause), "{}", refused.stderr);
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let log = fixture("cases/auth-wall/fixed.log");
    for args in [&["analyze", &log][..], &["parse", &log], &["explain"], &["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = binary().args(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()), "{args:?}");
    }
}

#[test]
fn every_flag_of_run_has_a_variable() {
    let help = probelens(&["run", "--help"]).success();
    let flags =
        help.lines().filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next());
    let variables: Vec<_> =
        flags.map(|flag| format!("PROBELENS_{}", flag.to_uppercase().replace('-', "_"))).collect();
    assert!(variables.len() > 10, "{help}");
    for variable in variables {
        assert!(help.contains(&format!("{variable}=")), "{variable}");
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(probelens(&["completions", shell]).success().contains("readiness-path"));
    }
}
