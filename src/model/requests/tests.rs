//! The routine and the search, against apps that are functions from a request to an answer.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;

use super::replay::MAX_REQUESTS;
use super::*;
use crate::model::observation::{Clue, Mismatch, Outcome, RequestPath, Silence};
use crate::model::probers::{GOOGLE_HC, KUBE_PROBE};
use crate::model::protocol::Protocol;

const QUICK: Duration = Duration::from_millis(5);

fn plan(check_path: &str, probe_path: Option<&str>) -> RequestPlan {
    let check = Request::new(&GOOGLE_HC, Protocol::Http, 8080, check_path);
    let probe = probe_path.map(|path| Request::new(&KUBE_PROBE, Protocol::Http, 8080, path));
    RequestPlan { probe, ..RequestPlan::new(check) }
}

fn status(status: u16) -> Answer {
    Answer::new(Outcome::Status(status), QUICK)
}

fn ok_if(condition: bool, otherwise: u16) -> Answer {
    status(if condition { 200 } else { otherwise })
}

fn path(path: &str) -> Variation {
    Variation::Path(path.to_owned())
}

fn unasked(plan: RequestPlan) -> Transcript {
    Transcript::new(AskedPod::at([192, 0, 2, 7].into()), Arc::new(plan))
}

/// Asks the pod that is searched for a fix. Gives the transcript, and how long it would have taken.
fn ask(plan: RequestPlan, app: impl FnMut(&Request) -> Answer) -> (Transcript, Duration) {
    complete(Transcript { is_searched: true, ..unasked(plan) }, app)
}

/// Asks any other pod of the backend.
fn ask_replica(plan: RequestPlan, app: impl FnMut(&Request) -> Answer) -> Transcript {
    complete(unasked(plan), app).0
}

fn complete(
    mut transcript: Transcript,
    mut app: impl FnMut(&Request) -> Answer,
) -> (Transcript, Duration) {
    let mut total = Duration::ZERO;
    loop {
        let attempts = transcript.advance();
        if attempts.is_empty() {
            return (transcript, total);
        }
        let mut longest = Duration::ZERO;
        for attempt in attempts {
            let mut answer = app(&attempt.request);
            if answer.elapsed > attempt.wait {
                answer = Answer::new(Outcome::NoAnswer(Silence::GaveUp), attempt.wait);
            }
            longest = longest.max(answer.elapsed);
            transcript.add([Exchange { attempt, result: Ok(answer) }]);
        }
        total += longest;
    }
}

#[track_caller]
fn failure(plan: RequestPlan, app: impl FnMut(&Request) -> Answer) -> Failure {
    match ask(plan, app).0.conclusion {
        Conclusion::Fails(failure) => *failure,
        other => panic!("{other:?}"),
    }
}

fn subjects(changes: &[Variation]) -> Vec<&str> {
    changes.iter().map(Variation::subject).collect()
}

fn purposes(transcript: &Transcript) -> Vec<Purpose> {
    transcript.exchanges.iter().map(|exchange| exchange.attempt.purpose).collect()
}

fn users_request() -> Request {
    let host = Some("shop.example.com".to_owned());
    Request { host, ..Request::new(&GOOGLE_HC, Protocol::Http, 8080, "/cart") }
}

#[test]
fn a_healthy_replica_gets_the_check_and_a_users_request() {
    let plan = RequestPlan { traffic: Some(users_request()), ..plan("/ready", Some("/ready")) };
    let transcript = ask_replica(plan, |_| status(200));
    assert_eq!(purposes(&transcript), [Purpose::Check, Purpose::Traffic]);
    assert_eq!(transcript.conclusion, Conclusion::Passes);
}

#[test]
fn a_failure_is_believed_only_if_it_comes_twice() {
    for first in [503, 429] {
        let mut answers = [status(first), status(200)].into_iter();
        let recovered = ask_replica(plan("/", None), |_| answers.next().unwrap());
        assert_eq!(recovered.conclusion, Conclusion::Passes);
        assert_eq!(recovered.of_check().unwrap().passes(), Some(true));

        let failing = ask_replica(plan("/", None), |_| status(first));
        assert_eq!(purposes(&failing), [Purpose::Check, Purpose::Again]);
        assert_eq!(failing.conclusion, Conclusion::Fails(Box::default()));
    }
}

#[test]
fn an_app_that_admits_only_the_exact_user_agent_passes() {
    let app = |it: &Request| ok_if(it.signature == Signature::ExactAgentHead, 403);
    let transcript = ask_replica(plan("/", None), app);
    assert_eq!(transcript.conclusion, Conclusion::Passes);
    assert_eq!(transcript.of_check().unwrap().attempt.purpose, Purpose::Agent);
}

#[test]
fn a_rejection_of_the_exact_user_agent_is_the_second_failure() {
    let transcript = ask_replica(plan("/", None), |_| status(403));
    assert_eq!(purposes(&transcript), [Purpose::Check, Purpose::Agent]);
    assert!(transcript.failure().is_some());
}

#[test]
fn the_answer_to_any_head_says_nothing_of_the_check() {
    for to_head in [200, 405] {
        let app = |it: &Request| match it.signature {
            Signature::MarkedAgent => status(404),
            Signature::MarkedHead | Signature::ExactAgentHead => status(to_head),
        };
        let transcript = ask_replica(plan("/", None), app);
        assert!(transcript.failure().is_some(), "{to_head}");
        assert_eq!(transcript.of_check().unwrap().answer(), Some(&status(404)));
    }
}

#[test]
fn a_refused_host_is_compared_with_the_pods_address() {
    let plan = RequestPlan { traffic: Some(users_request()), ..plan("/", None) };
    let transcript = ask_replica(plan, |it| ok_if(it.host.is_none(), 400));
    assert_eq!(purposes(&transcript), [Purpose::Check, Purpose::Traffic, Purpose::OtherHost]);
}

#[test]
fn a_passing_check_costs_two_requests_and_a_third_if_it_may_be_stale() {
    let app = |request: &Request| ok_if(request.target == "/ready", 404);
    let mut plan = plan("/ready", Some("/ready"));
    assert_eq!(ask(plan.clone(), app).0.exchanges.len(), 2);
    plan.may_be_stale = true;
    let (transcript, _) = ask(plan, app);
    assert_eq!(transcript.conclusion, Conclusion::Passes);
    assert_eq!(transcript.exchange(Purpose::Root).unwrap().passes(), Some(false));
}

#[test]
fn only_the_difference_that_matters_is_the_cause() {
    let mut plan = plan("/", Some("/ready"));
    let probe = plan.probe.as_mut().unwrap();
    probe.port = 9000;
    probe.add_header("X-Probe", "1");
    let found = failure(plan.clone(), |it| ok_if(it.target == "/ready", 404));
    assert_eq!(found.solution.unwrap().changes, [path("/ready")]);
    let found = failure(plan, |it| ok_if(it.target == "/ready" && it.port == 9000, 404));
    assert_eq!(found.solution.unwrap().changes, [path("/ready"), Variation::Port(9000)]);
}

#[test]
fn a_header_or_an_agent_is_a_cause_but_no_solution() {
    let mut plan = plan("/ready", Some("/ready"));
    for name in ["X-Idle", "X-Key", "X-Other"] {
        plan.probe.as_mut().unwrap().add_header(name, "secret");
    }
    let has = |request: &Request, name: &str| request.headers.iter().any(|it| it.name == name);
    let found = failure(plan.clone(), |it| ok_if(has(it, "X-Key"), 401));
    assert_eq!((subjects(&found.cause), &found.solution), (vec!["X-Key"], &None));
    assert!(!format!("{found:?}").contains("secret"));
    let found = failure(plan.clone(), |it| ok_if(it.checker_agent().starts_with("kube"), 401));
    assert_eq!(subjects(&found.cause), ["User-Agent"]);
    let found = failure(plan, |it| ok_if(has(it, "X-Key") && has(it, "X-Other"), 401));
    assert_eq!(subjects(&found.cause), ["X-Idle", "X-Key", "X-Other"]);
}

#[test]
fn a_host_is_a_solution_only_where_a_manifest_can_set_it() {
    let mut plan = plan("/", None);
    plan.host_names = vec!["shop.example.com".to_owned()];
    let app = |it: &Request| match it.host.as_deref() {
        Some("shop.example.com") => ok_if(it.target == "/health", 404),
        _ => Answer { clue: Some(Clue::HostRefused), ..status(400) },
    };
    let found = failure(plan.clone(), app);
    assert_eq!((subjects(&found.cause), &found.solution), (vec!["Host", "path"], &None));
    plan.abilities.host = true;
    let solution = failure(plan, app).solution.unwrap();
    assert_eq!(solution.changes, [Variation::Host("shop.example.com".to_owned()), path("/health")]);
}

#[test]
fn a_name_that_the_probe_and_the_ingress_share_does_not_crowd_out_the_next() {
    let mut plan = plan("/", Some("/"));
    plan.probe.as_mut().unwrap().add_header("Host", "old.example.com");
    plan.host_names = vec!["old.example.com".to_owned(), "new.example.com".to_owned()];
    let found = failure(plan, |it| ok_if(it.host.as_deref() == Some("new.example.com"), 400));
    assert_eq!(found.cause, [Variation::Host("new.example.com".to_owned())]);
}

#[test]
fn a_guessed_path_is_checked_against_one_that_cannot_exist() {
    let solution = failure(plan("/", None), |it| ok_if(it.target == "/health", 404)).solution;
    let want = Solution { changes: vec![path("/health")], is_guess: true, answers_any_path: false };
    assert_eq!(solution, Some(want));
    let solution = failure(plan("/", None), |it| ok_if(it.target != "/", 302)).solution;
    assert!(solution.unwrap().answers_any_path);
}

#[test]
fn a_health_path_is_preferred_to_a_login_page_and_an_added_slash_to_both() {
    for (asked, location, want) in [("/", "/login", "/ping"), ("/ok", "/ok/", "/ok/")] {
        let clue = Clue::Redirect { host: None, path: RequestPath::new(location) };
        let found = failure(plan(asked, None), |it| match it.target.as_str() {
            "/login" | "/ok/" | "/ping" => status(200),
            _ => Answer { clue: Some(clue.clone()), ..status(302) },
        });
        assert_eq!(found.cause, [path(want)]);
    }
}

#[test]
fn the_protocol_is_fixed_before_the_path() {
    let found = failure(plan("/", None), |it| match it.protocol {
        Protocol::Https => ok_if(it.target == "/healthz", 404),
        _ => Answer::new(Outcome::Protocol(Mismatch::PlainToTls), QUICK),
    });
    assert_eq!(found.spoken, Some(Protocol::Https));
    assert_eq!(found.cause, [Variation::Protocol(Protocol::Https), path("/healthz")]);
}

#[test]
fn an_app_that_says_it_is_unwell_is_not_given_a_path_that_hides_it() {
    for probe in [None, Some("/ready")] {
        let found = failure(plan("/ready", probe), |it| ok_if(it.target != "/ready", 503));
        assert!(found.app_fails && found.solution.is_none(), "{found:?}");
    }
}

#[test]
fn an_answer_is_slow_only_if_it_is_late_twice() {
    let mut plan = plan("/", None);
    plan.check.timeout = Duration::from_secs(1);
    let late = Answer::new(Outcome::Status(200), Duration::from_millis(2200));
    let solution = failure(plan.clone(), |_| late.clone()).solution.unwrap();
    assert_eq!(solution.changes, [Variation::Timeout(Duration::from_secs(5))]);
    let mut answers = [late, status(200)].into_iter();
    assert_eq!(ask(plan, |_| answers.next().unwrap()).0.conclusion, Conclusion::Passes);
}

#[test]
fn a_pod_that_hangs_costs_two_timeouts() {
    for probe in [None, Some("/ready")] {
        let hang = |_: &Request| Answer::new(Outcome::Status(200), Duration::MAX);
        let (transcript, total) = ask(plan("/", probe), hang);
        assert_eq!(total, 2 * transcript.plan.check.timeout);
    }
}

#[test]
fn a_wait_shorter_than_the_checkers_judges_nothing() {
    let mut plan = plan("/", None);
    plan.check.timeout = Duration::from_secs(120);
    let (transcript, _) = ask(plan, |_| Answer::new(Outcome::Status(200), Duration::MAX));
    assert_eq!(transcript.conclusion, Conclusion::Unknown);
}

fn any_answer() -> impl Strategy<Value = Answer> {
    let statuses = [200, 204, 301, 400, 403, 404, 503].map(Outcome::Status);
    let silences = [Silence::Refused, Silence::Closed, Silence::NotHttp].map(Outcome::NoAnswer);
    let outcomes = [&statuses[..], &silences, &[Outcome::Protocol(Mismatch::PlainToTls)]].concat();
    let clues = vec![None, None, Some(Clue::HostRefused), Some(Clue::RedirectToHttps)];
    let millis = vec![5, 5, 5, 5, 5, 5, 1500, 100_000];
    (prop::sample::select(outcomes), prop::sample::select(clues), prop::sample::select(millis))
        .prop_map(|(outcome, clue, millis)| Answer {
            clue,
            ..Answer::new(outcome, Duration::from_millis(millis))
        })
}

proptest! {
    #[test]
    fn whatever_the_app_does_the_requests_are_few_and_a_solution_was_seen_to_pass(
        answers in prop::collection::vec(any_answer(), MAX_REQUESTS),
    ) {
        let mut plan = plan("/", Some("/ready"));
        plan.check.timeout = Duration::from_secs(1);
        plan.traffic = Some(users_request());
        plan.may_be_stale = true;
        plan.other_ports = vec![1, 2, 3, 4];
        plan.host_names = vec!["a.example.com".to_owned(), "b.example.com".to_owned()];
        for name in ["Host", "A", "B", "C", "D"] {
            plan.probe.as_mut().unwrap().add_header(name, "x");
        }
        let mut answers = answers.into_iter();
        let (transcript, _) = ask(plan, |_| answers.next().expect("too many requests"));
        if let Some(solution) = transcript.failure().and_then(|failure| failure.solution.as_ref()) {
            let fixed = transcript.plan.check.with(&solution.changes);
            prop_assert_eq!(transcript.passes(&fixed), Some(true));
        }
    }
}

#[test]
fn a_slow_route_neither_fails_a_check_nor_passes_it() {
    let check = Request::new(&crate::model::probers::KUBE_PROBE, Protocol::Http, 8080, "/");
    let passes = |elapsed, transit| {
        let answer = Answer::new(Outcome::Status(200), Duration::from_millis(elapsed));
        check.passes(&Answer { transit: Duration::from_millis(transit), ..answer })
    };
    assert_eq!(passes(1200, 300), Some(true));
    assert_eq!(passes(3200, 3000), None);
    assert_eq!(passes(3200, 300), Some(false));
}
