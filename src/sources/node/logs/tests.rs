//! Real folders, polled step by step.

use std::fs;
use std::io::Write;
use std::sync::Mutex;

use tempfile::TempDir;
use tokio::sync::watch::Sender;

use super::*;
use crate::model::probers::Probers;
use crate::sources::handle::{SourceKind, Update, UpdateSink};
use crate::sources::node::Namespaces;
use crate::sources::node::pods::PodRecord;
use crate::verdict::{PodFacts, SourceState};

const CHECK: &str = "2026-03-11T08:14:07Z stdout F 35.191.3.4 - - [11/Mar/2026:08:14:07 +0000] \
                     \"GET / HTTP/1.1\" 200 1 \"-\" \"GoogleHC/1.0\"\n";

/// What the source has said so far.
#[derive(Debug, Default)]
struct Reported {
    checks: BTreeMap<PodName, u64>,
    states: BTreeMap<PodName, SourceState>,
    error: Option<String>,
}

impl UpdateSink for Mutex<Reported> {
    fn apply(&self, _: SourceKind, update: Update) {
        let mut reported = self.lock().unwrap();
        match update {
            Update::Observation { pod, .. } => {
                *reported.checks.entry(pod.unwrap()).or_default() += 1;
            }
            Update::State { pod, state } => drop(reported.states.insert(pod.unwrap(), state)),
            Update::PodRemoved(pod) => {
                reported.checks.remove(&pod);
                reported.states.remove(&pod);
            }
            Update::Status { error, .. } => reported.error = error,
            Update::Facts { .. } | Update::Failed { .. } | Update::LinesRead(_) => {}
        }
    }
}

struct Node {
    reported: Arc<Mutex<Reported>>,
    root: TempDir,
    logs: PodLogs,
    store: Sender<PodStore>,
    now: Instant,
}

impl Node {
    fn with_logs(logs: &[&str]) -> Self {
        let root = tempfile::tempdir().unwrap();
        logs.iter().for_each(|log| append(&root, log, CHECK));
        let store = Sender::default();
        let own_pod = PodName::new("monitoring", "agent");
        let filter = PodFilter { namespaces: Namespaces::default(), own_pod };
        let reported = Arc::<Mutex<Reported>>::default();
        let handle = SourceHandle::new(SourceKind::PodLogs, reported.clone());
        let settings = Arc::new(LogSettings::new(Probers::new(&[])));
        let logs =
            PodLogs::new(root.path().into(), filter, store.subscribe(), settings, handle).unwrap();
        Self { reported, root, logs, store, now: Instant::now() }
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
        self.store.send_replace(PodStore { pods, listed_at: Some(self.now) });
    }

    /// Each watched pod with its count of checks, after so many scans.
    fn after(&mut self, scans: u32) -> Vec<String> {
        for _ in 0..scans {
            self.now += SCAN_INTERVAL;
            self.logs.poll(self.now, &mut vec![0; 64 * 1024]);
        }
        let reported = self.reported.lock().unwrap();
        let row =
            |pod: &PodName| format!("{} {}", pod.pod(), reported.checks.get(pod).unwrap_or(&0));
        let mut rows: Vec<_> = reported.states.keys().map(row).collect();
        rows.sort();
        rows
    }

    fn trouble(&self) -> Option<String> {
        self.reported.lock().unwrap().error.clone()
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
    assert_eq!(node.reported.lock().unwrap().states.keys().next().unwrap().namespace(), "shop");
}

#[test]
fn the_store_tells_a_deleted_pod_from_one_that_it_has_not_heard_of_yet() {
    let mut node = Node::with_logs(&["shop_gone_1/app/0.log", "shop_web_2/app/0.log"]);
    node.list(&[("web", "2")]);
    node.write("shop_new_3/app/0.log", 3);
    assert_eq!(node.after(1), ["new 3", "web 1"]);
    node.store.send_modify(|store| store.pods.clear());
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
    assert!(node.reported.lock().unwrap().states[&PodName::new("shop", "web")].is_stalled);
}
