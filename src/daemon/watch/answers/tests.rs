//! Plays pods to the schedule in simulated time. Every time is in seconds from the start.

use std::ops::Range;
use std::time::Duration;

use super::*;
use crate::daemon::watch::jitter::with_jitter;
use crate::k8s::Name;
use crate::model::observation::Outcome;
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;
use crate::model::requests::{Answer, Exchange, Request, RequestPlan};
use crate::yaml::Port;

/// What a pod answers at a time: a status, and after how long.
type App = dyn Fn(&AskedPod, u64) -> (u16, u64);

struct Scene {
    answers: Answers,
    start: Instant,
    second: u64,
    app: Box<App>,
    /// Each question that is out, with the time of its reply.
    out: Vec<(u64, Question)>,
    /// The name of each pod that has been asked, with the time.
    asked: Vec<(u64, String)>,
    gone: Vec<&'static str>,
}

fn backend(namespace: &str, service: &str, pods: Range<usize>) -> BackendPods {
    let plan = Arc::new(RequestPlan::new(Request::new(&GOOGLE_HC, Protocol::Http, 80, "/ready")));
    let transcript = |number| {
        let pod = AskedPod {
            namespace: namespace.to_owned(),
            name: format!("{service}-{number}"),
            address: [192, 0, 2, 1].into(),
            is_ready: true,
        };
        Transcript::new(pod, plan.clone())
    };
    let service = Name::new(namespace, service);
    let id = BackendId { service, port: Port::Number(80), controller: "", frontend: None };
    BackendPods { backend: id, transcripts: pods.map(transcript).collect() }
}

fn backends(namespace: &str, count: usize, pods: usize) -> Vec<BackendPods> {
    (0..count).map(|number| backend(namespace, &format!("app{number}"), 0..pods)).collect()
}

impl Scene {
    fn new(app: impl Fn(&AskedPod, u64) -> (u16, u64) + 'static) -> Self {
        Self {
            answers: Answers::default(),
            start: Instant::now(),
            second: 0,
            app: Box::new(app),
            out: Vec::new(),
            asked: Vec::new(),
            gone: Vec::new(),
        }
    }

    fn now(&self) -> Instant {
        self.start + Duration::from_secs(self.second)
    }

    fn set(&mut self, namespace: &str, backends: Vec<BackendPods>) {
        self.answers.set_pods(namespace, backends, self.now());
    }

    fn tick(&mut self) {
        let (now, second) = (self.now(), self.second);
        for mut question in self.answers.take_due(now, |pod| !self.gone.contains(&&*pod.name)) {
            let mut took = 0;
            for (place, asked) in question.pods.transcripts.iter_mut().enumerate() {
                asked.is_searched |= question.is_whole && place == 0;
                let (status, seconds) = (self.app)(&asked.pod, second);
                answer(asked, status);
                took = took.max(seconds);
                self.asked.push((second, asked.pod.name.clone()));
            }
            self.out.push((second + took, question));
        }
        for (_, question) in self.out.extract_if(.., |(at, _)| *at <= second) {
            self.answers.note(question, now);
        }
        self.second += 1;
    }

    fn run_to(&mut self, second: u64) {
        while self.second < second {
            self.tick();
        }
    }

    /// How many pods of a namespace are believed to pass, and how many to fail.
    fn counts(&self, namespace: &str) -> (usize, usize) {
        let all = Vec::from_iter(self.answers.of(namespace).into_values().flatten());
        let failing = all.iter().filter(|asked| asked.failure().is_some()).count();
        (all.len() - failing, failing)
    }
}

fn answer(asked: &mut Transcript, status: u16) {
    while let attempts @ [_, ..] = &asked.advance()[..] {
        let elapsed = with_jitter(Duration::from_millis(10));
        let result = Ok(Answer::new(Outcome::Status(status), elapsed));
        let exchange = |attempt| Exchange { attempt, result: result.clone() };
        asked.add(attempts.iter().cloned().map(exchange));
    }
}

fn status(fails: bool) -> (u16, u64) {
    (if fails { 503 } else { 200 }, 0)
}

#[test]
fn a_blip_never_counts_whenever_it_comes() {
    for begins in 0..70 {
        let mut scene = Scene::new(move |_, second| status((begins..begins + 3).contains(&second)));
        scene.set("shop", backends("shop", 1, 12));
        while scene.second < 90 {
            scene.tick();
            assert_eq!(scene.counts("shop").1, 0, "a blip at {begins}");
        }
        assert_eq!(scene.counts("shop"), (12, 0));
    }
}

#[test]
fn an_outage_shows_in_all_pods_at_once_and_clears_within_seconds() {
    let mut scene = Scene::new(|_, second| status((10..600).contains(&second)));
    scene.set("shop", backends("shop", 1, 12));
    while scene.counts("shop").1 == 0 {
        assert!(scene.second < 10 + 70);
        scene.tick();
    }
    assert_eq!(scene.counts("shop"), (0, 12));
    scene.run_to(600 + 13);
    assert_eq!(scene.counts("shop"), (12, 0));
}

#[test]
fn one_bad_pod_of_a_thousand_shows_within_two_minutes_however_they_are_grouped() {
    for (count, pods) in [(1, 1000), (100, 10), (1000, 1)] {
        let bad = format!("app{}-{}", count - 1, pods - 1);
        let mut scene = Scene::new(move |pod, second| status(pod.name == bad && second >= 30));
        scene.set("shop", backends("shop", count, pods));
        scene.run_to(30);
        assert_eq!(scene.counts("shop"), (1000, 0));
        scene.run_to(30 + 120);
        assert_eq!(scene.counts("shop"), (999, 1), "{count} backends");
    }
}

#[test]
fn a_large_cluster_is_asked_at_the_steady_rate_and_every_backend_has_its_turn() {
    let mut scene = Scene::new(|_, _| status(false));
    scene.set("shop", backends("shop", 500, 10));
    scene.run_to(70);
    assert_eq!(scene.counts("shop"), (5000, 0));
    scene.run_to(120);
    scene.asked.clear();
    scene.run_to(140);
    assert_eq!(scene.asked.len(), 20 * ROUTINE_PODS_A_SECOND);
    let services = scene.asked.iter().map(|(_, pod)| pod.split_once('-').unwrap().0);
    assert_eq!(std::collections::BTreeSet::from_iter(services).len(), 500);
}

#[test]
fn replicas_that_answer_alike_keep_one_copy_of_that() {
    let mut scene = Scene::new(|_, _| status(false));
    scene.set("shop", backends("shop", 1, 12));
    scene.tick();
    let all = Vec::from_iter(scene.answers.of("shop").into_values().flatten());
    assert!(Arc::ptr_eq(&all[1].exchanges, &all[11].exchanges));
}

#[test]
fn the_slow_pods_of_one_namespace_hold_up_no_other() {
    let mut scene = Scene::new(|pod, _| (200, if pod.namespace == "slow" { 275 } else { 0 }));
    scene.set("slow", backends("slow", 100, 10));
    scene.run_to(10);
    assert_eq!(scene.asked.len(), MAX_PODS_IN_NAMESPACE);
    scene.set("shop", backends("shop", 1, 2));
    scene.tick();
    assert_eq!(scene.counts("shop"), (2, 0));
}

#[test]
fn a_new_pod_is_asked_alone_and_one_that_has_gone_is_asked_nothing() {
    let mut scene = Scene::new(|_, _| status(false));
    scene.set("shop", vec![backend("shop", "web", 0..2)]);
    scene.run_to(10);
    scene.set("shop", vec![backend("shop", "web", 0..3)]);
    scene.run_to(20);
    assert_eq!(scene.asked[2..], [(10, "web-2".to_owned())]);
    assert_eq!(scene.counts("shop"), (3, 0));

    scene.gone.push("web-1");
    scene.asked.clear();
    scene.run_to(200);
    let was_asked = |name| scene.asked.iter().any(|(_, pod)| pod == name);
    assert_eq!(["web-0", "web-1", "web-2"].map(was_asked), [true, false, true]);
}
