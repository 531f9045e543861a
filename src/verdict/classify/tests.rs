use super::*;
use crate::model::observation::Mismatch;
use crate::model::probers::{GOOGLE_HC, Probers};

const ERROR: Outcome = Outcome::Protocol(Mismatch::PlainToTls);
const OK: Outcome = Outcome::Status(200);

/// Seconds, source, path and outcome. An empty source or path is none.
type Request = (f64, String, String, Outcome);

fn every(
    period: f64,
    from: f64,
    count: u32,
    source: &str,
    path: &str,
    outcome: Outcome,
) -> Vec<Request> {
    (0..count)
        .map(|n| (from + period * f64::from(n), source.into(), path.into(), outcome))
        .collect()
}

/// Users' requests through Google's front ends, at random moments.
fn users(seed: u64, rate: f64, count: u32, path: impl Fn(u32) -> String) -> Vec<Request> {
    let front_ends = [2.0, 3.0, 20.0, 250.0][seed as usize % 4];
    let (mut state, mut now) = (seed, 0.0);
    let mut random = move || {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 11) + 1) as f64 / (1u64 << 53) as f64
    };
    let request = |n| {
        now -= random().ln() / rate;
        (now, format!("35.191.9.{}", (random() * front_ends) as u8), path(n), OK)
    };
    (0..count).map(request).collect()
}

fn probers_on(path: &str, count: u32) -> Vec<Request> {
    let prober = |n| {
        every(15.0, f64::from(n * n), count, &format!("35.191.0.{n}"), path, Outcome::Status(302))
    };
    (1..=3).flat_map(prober).collect()
}

/// What is believed and how often, with times cut to whole seconds, or with no times.
fn believed(requests: &[Vec<Request>], readiness: &[&str], has_times: bool) -> Vec<String> {
    let mut requests = requests.concat();
    requests.sort_by(|a, b| a.0.total_cmp(&b.0));
    let readiness: Vec<_> = readiness.iter().map(RequestPath::new).collect();
    let (probers, mut classifier) = (Probers::new(&[]), Classifier::default());
    let mut counts = std::collections::BTreeMap::<String, u32>::new();
    for (seconds, source, path, outcome) in requests {
        let source = source.parse().ok();
        let prober = source.and_then(|source| probers.by_address(source));
        let observation = Observation {
            sender: prober.map(|prober| Sender { prober, evidence: Recognition::Address }),
            path: (!path.is_empty()).then(|| RequestPath::new(path)),
            source,
            ..Observation::new(Vantage::Log, outcome)
        };
        let at = has_times.then(|| Timestamp::from_second(1_790_000_000 + seconds as i64).unwrap());
        classifier.classify(
            &observation,
            at,
            PodContext { readiness_paths: &readiness, load_balancer: &GOOGLE_HC },
            &mut |AcceptedCheck { sender, observation, .. }| {
                let path = observation.path.as_ref().map_or("-", RequestPath::as_str);
                *counts
                    .entry(format!("{} {:?} {path}", sender.prober.name, sender.evidence))
                    .or_default() += 1;
            },
        );
    }
    counts.into_iter().map(|(what, count)| format!("{what} {count}")).collect()
}

#[test]
fn both_checkers_are_found_with_or_without_times() {
    let requests = [probers_on("/", 5), every(10.0, 0.0, 6, "10.0.2.1", "/healthz", OK)];
    for has_times in [true, false] {
        assert_eq!(
            believed(&requests, &[], has_times),
            ["google-hc Address / 15", "kube-probe Rhythm /healthz 6"]
        );
    }
}

#[test]
fn users_on_a_popular_path_are_not_checks() {
    for (seed, rate) in (1..25).zip([0.02, 0.2, 1.0, 3.0, 20.0].into_iter().cycle()) {
        for has_times in [true, false] {
            let requests = [users(seed, rate, 1000, |_| "/".into())];
            assert_eq!(believed(&requests, &[], has_times), [""; 0], "{rate} a second");
        }
    }
}

#[test]
fn a_flood_of_paths_hides_no_checker() {
    let flood = users(1, 200.0, 60_000, |n| format!("/health{}", n / 2));
    let requests = [flood, probers_on("/", 20), every(10.0, 0.0, 30, "10.0.2.1", "/x", OK)];
    let want = ["google-hc Address / 60", "kube-probe ReadinessPath /x 30"];
    assert_eq!(believed(&requests, &["/x"], true), want);
}

#[test]
fn scrapers_pollers_and_monitors_are_not_checks() {
    let requests = [
        every(15.0, 0.0, 40, "10.0.2.1", "/metrics", OK),
        every(5.0, 0.0, 40, "10.0.3.7", "/api/jobs", OK),
        every(5.0, 0.0, 40, "35.191.0.9", "/api/inbox", OK),
        every(10.0, 0.0, 40, "203.0.113.1", "/healthz", OK),
    ];
    assert_eq!(believed(&requests, &[], true), [""; 0]);
}

#[test]
fn checks_through_node_ports_are_told_by_their_rhythm() {
    let node = |n: u8| every(60.0, 20.0 * f64::from(n), 4, &format!("10.132.0.2{n}"), "/", OK);
    assert_eq!(believed(&[node(0), node(1), node(2)], &[], true), ["google-hc Rhythm / 12"]);
}

#[test]
fn protocol_errors_need_a_range_or_a_rhythm() {
    let errors = |period, count, source| {
        believed(&[every(period, 0.0, count, source, "", ERROR)], &[], true)
    };
    assert_eq!(errors(0.0, 3, "35.191.0.1"), ["google-hc Address - 3"]);
    assert_eq!(errors(15.0, 5, ""), ["google-hc Rhythm - 5"]);
    for (period, count, source) in
        [(1.0, 2, "35.191.0.1"), (0.01, 50, ""), (15.0, 9, "203.0.113.9"), (15.0, 9, "10.0.3.7")]
    {
        assert_eq!(errors(period, count, source), [""; 0], "{source}");
    }
}

#[test]
fn a_bare_connection_is_believed_only_of_a_range() {
    let from = |source| believed(&[every(10.0, 0.0, 9, source, "", Outcome::Connected)], &[], true);
    assert_eq!(from("35.191.0.1"), ["google-hc Address - 9"]);
    assert_eq!(from("10.0.2.1"), [""; 0]);
}

#[test]
fn probers_that_swap_places_are_found_with_no_times() {
    let mut requests = Vec::new();
    for (round, prober) in (0..12u32).flat_map(|round| (0..5).map(move |prober| (round, prober))) {
        let moment = f64::from(15 * round) + f64::from((prober * (round % 4 + 1)) % 5) / 10.0;
        requests.push((moment, format!("35.191.0.{prober}"), "/".into(), OK));
    }
    assert_eq!(believed(&[requests], &[], false), ["google-hc Address / 60"]);
}

#[test]
fn any_path_is_believed_only_where_the_load_balancer_sends_nothing_else() {
    let checks = probers_on("/login", 12);
    assert_eq!(believed(std::slice::from_ref(&checks), &[], true), ["google-hc Address /login 36"]);
    let among_users = [checks, users(3, 2.0, 400, |n| format!("/{n}"))];
    assert_eq!(believed(&among_users, &[], true), ["google-hc Guess /login 36"]);
}

#[test]
fn one_tab_is_no_checker_on_any_path() {
    for path in ["/", "/api/status", "/healthz"] {
        let tab = every(5.0, 0.0, 60, "35.191.0.9", path, Outcome::Status(401));
        assert_eq!(believed(&[tab], &[], true), [""; 0], "{path}");
    }
}

#[test]
fn a_kubelet_is_found_at_any_private_address() {
    for has_times in [true, false] {
        let probes = every(10.0, 0.0, 9, "10.4.0.254", "/ready", OK);
        assert_eq!(believed(&[probes], &[], has_times), ["kube-probe Rhythm /ready 9"]);
    }
    let probe = |path| every(10.0, 0.0, 20, "192.168.7.33", path, OK);
    let neighbour = every(37.0, 0.0, 2, "192.168.9.2", "/ready", OK);
    assert_eq!(
        believed(&[probe("/ready"), probe("/ok"), neighbour], &[], true),
        ["kube-probe Rhythm /ok 20", "kube-probe Rhythm /ready 20"]
    );
}

#[test]
fn one_address_is_enough_for_a_range_that_relays_no_users() {
    let checks = every(5.0, 0.0, 20, "168.63.129.16", "/", Outcome::Status(404));
    assert_eq!(believed(&[checks], &[], true), ["azure-lb Address / 20"]);
}

#[test]
fn checks_that_each_come_from_a_new_address_are_told_by_their_rhythm() {
    let through = |addresses: u32| {
        let source = |n: u32| format!("35.191.0.{}", n * n / 3 % addresses);
        let check = |n: u32| (f64::from(5 * n), source(n), "/".into(), Outcome::Status(302));
        believed(&[(0..40).map(check).collect()], &[], true)
    };
    assert_eq!(through(251), ["google-hc Rhythm / 40"]);
    assert_eq!(through(2), [""; 0]);
}
