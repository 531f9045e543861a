//! The manual keeps up with the program.

use std::fs;
use std::path::PathBuf;

use crate::support::command::{probelens, probelens_with_input};
use crate::support::repository_file;

fn pages() -> Vec<(PathBuf, String)> {
    let docs = repository_file("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.chain(
        ["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(repository_file),
    );
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let anchor_of = |heading: &str| {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    for (page, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_anchor()), "{page:?}: {link}");
        }
    }
}

#[test]
fn every_flag_is_in_the_manual() {
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let commands =
        ["analyze", "capture", "check", "demo", "inject", "parse", "probe", "run", "watch"];
    for command in commands {
        let help = probelens(&[command, "--help"]).success();
        let flags = help.lines().filter_map(|line| line.strip_prefix("      --"));
        for flag in flags.filter_map(|rest| rest.split([' ', '[']).next()) {
            assert!(manual.contains(&format!("--{flag}")), "{command} --{flag}");
        }
    }
}

#[test]
fn check_takes_every_kind_that_the_k9s_plugin_offers() {
    let plugin = fs::read_to_string(repository_file("deploy/k9s/plugins.yaml")).unwrap();
    let (scopes, _) = plugin.split_once("scopes: [").unwrap().1.split_once(']').unwrap();
    let is_refused = |kind: &str| {
        let report = probelens_with_input(&["check", "-f", "-", &format!("{kind}/web")], "");
        report.stderr.contains("expected KIND/NAME")
    };
    assert!(is_refused("configmaps"));
    for kind in scopes.split(", ") {
        assert!(!is_refused(kind), "{kind}");
    }
}
