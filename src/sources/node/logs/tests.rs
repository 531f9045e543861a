//! Real folders, polled step by step.

use std::fs;
use std::io::Write;

use tempfile::TempDir;
use tokio::sync::watch::Sender;

use super::*;
use crate::model::probers::Probers;
use crate::sources::node::pods::PodRecord;
use crate::verdict::{PodFacts, VerdictConfig};

const CHECK: &str = "2026-03-11T08:14:07Z stdout F 35.191.3.4 - - [11/Mar/2026:08:14:07 +0000] \
                     \"GET / HTTP/1.1\" 200 1 \"-\" \"GoogleHC/1.0\"\n";

struct Node {
    root: TempDir,
    logs: PodLogs,
    roster: Sender<Roster>,
    now: Instant,
}

impl Node {
    fn with_logs(logs: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        logs.iter().for_each(|log| append(&root, log, CHECK));
        let roster = Sender::default();
        let own = PodName::new("monitoring", "agent");
        let monitor = Arc::new(Monitor::new(VerdictConfig::default(), own, None).unwrap());
        let settings = Arc::new(LogSettings::new(Probers::new(&[])));
        let (path, all) = (root.path().into(), Namespaces::default());
        let logs = PodLogs::new(path, all, roster.subscribe(), settings, monitor).unwrap();
        Self { root, logs, roster, now: Instant::now() }
    }

    fn write(&self, log: &str, checks: usize) {
        append(&self.root, log, &CHECK.repeat(checks));
    }

    fn list(&self, pods: &[(&str, &str)]) {
        let record = |uid: &str| PodRecord {
            uid: uid.to_owned(),
            facts: PodFacts { expects_lb: true, ..PodFacts::default() },
            ..PodRecord::default()
        };
        let pods = pods.iter().map(|(pod, uid)| (PodName::new("shop", pod), record(uid))).collect();
        self.roster.send_replace(Roster { pods, listed_at: Some(self.now) });
    }

    /// Each exported pod with its count of checks, after so many scans.
    fn after(&mut self, scans: u32) -> Vec<String> {
        for _ in 0..scans {
            self.now += SCAN_INTERVAL;
            self.logs.poll(self.now, &mut vec![0; 64 * 1024]);
        }
        let targets = self.logs.monitor.snapshot().targets.into_iter();
        let count =
            |checks: &[crate::verdict::CheckRow]| checks.iter().map(|c| c.count).sum::<u64>();
        let mut rows: Vec<_> =
            targets.map(|t| format!("{} {}", t.name.pod(), count(&t.checks))).collect();
        rows.sort();
        rows
    }

    fn trouble(&self) -> Option<String> {
        self.logs.monitor.snapshot().sources.remove(0).error
    }
}

fn append(root: &TempDir, log: &str, text: &str) {
    let path = root.path().join(log);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let mut file = fs::OpenOptions::new().create(true).append(true).open(path).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

#[test]
fn no_run_of_a_container_is_passed_over_and_none_from_before_the_start_is_read() {
    let mut node = Node::with_logs(&["shop_web_1/app/8.log", "shop_web_1/app/9.log"]);
    assert_eq!(node.after(1), ["web 1"]);
    node.write("shop_web_1/app/9.log", 1);
    node.write("shop_web_1/app/10.log", 10);
    node.write("shop_web_1/app/11.log", 100);
    assert_eq!(node.after(3), ["web 112"]);
}

#[test]
fn a_log_that_the_kubelet_clears_away_is_no_trouble() {
    let mut node = Node::with_logs(&["shop_web_1/app/0.log", "shop_web_1/setup/0.log"]);
    node.after(1);
    fs::remove_file(node.root.path().join("shop_web_1/setup/0.log")).unwrap();
    for _ in 0..5 {
        node.after(1);
        assert_eq!(node.trouble(), None);
    }
}

#[test]
fn a_noisy_pod_does_not_hold_up_the_others() {
    let mut node = Node::with_logs(&["shop_noisy_1/app/0.log", "shop_quiet_2/app/0.log"]);
    node.after(1);
    let noise = format!("2026-03-11T08:14:07Z stdout F {}\n", "x".repeat(1000)).repeat(3000);
    append(&node.root, "shop_noisy_1/app/0.log", &(noise + CHECK));
    node.write("shop_quiet_2/app/0.log", 1);
    assert_eq!(node.after(1), ["noisy 1", "quiet 2"]);
    assert_eq!(node.after(3), ["noisy 2", "quiet 2"]);
}

#[test]
fn neither_its_own_pod_nor_one_with_a_sidecar_is_read() {
    let mut node = Node::with_logs(&[
        "monitoring_agent_1/renamed/0.log",
        "shop_agent_2/app/0.log",
        "shop_injected_3/app/0.log",
        "shop_injected_3/probelens/0.log",
    ]);
    assert_eq!(node.after(2), ["agent 1"]);
    assert_eq!(node.logs.monitor.snapshot().targets[0].name.namespace(), "shop");
}

#[test]
fn the_roster_tells_a_deleted_pod_from_one_that_it_has_not_heard_of_yet() {
    let mut node = Node::with_logs(&["shop_gone_1/app/0.log", "shop_web_2/app/0.log"]);
    node.list(&[("web", "2")]);
    node.write("shop_new_3/app/0.log", 3);
    assert_eq!(node.after(1), ["new 3", "web 1"]);
    node.roster.send_modify(|roster| roster.pods.clear());
    assert_eq!(node.after(1), ["new 3"]);
}

#[test]
fn a_pod_that_comes_back_under_its_name_starts_afresh() {
    let mut node = Node::with_logs(&["shop_db-0_old/app/0.log"]);
    node.list(&[("db-0", "old")]);
    assert_eq!(node.after(1), ["db-0 1"]);
    node.write("shop_db-0_new/app/0.log", 5);
    node.list(&[("db-0", "new")]);
    assert_eq!(node.after(2), ["db-0 5"]);
    fs::remove_dir_all(node.root.path().join("shop_db-0_old")).unwrap();
    assert_eq!(node.after(1), ["db-0 5"]);
}

#[test]
fn an_unreadable_log_is_trouble_and_not_silence() {
    let mut node = Node::with_logs(&["shop_web_1/app/0.log/in-a-folder"]);
    node.list(&[("web", "1")]);
    assert_eq!(node.after(1), ["web 0"]);
    assert!(node.trouble().unwrap().contains("shop_web_1/app/0.log"));
    let doubt = node.logs.monitor.snapshot().targets[0].doubt;
    assert_eq!(doubt, Some(crate::verdict::UnknownReason::SourceStalled));
}
