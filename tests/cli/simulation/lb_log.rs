//! Simulated logs of a load balancer whose cause is known, and how often `analyze` names another.

use super::traffic::Random;
use crate::support::command::probelens_with_input;
use crate::support::lb_log::{FORMATS, Outcome, Request};

/// Each is the `reason` to be found, but for the first.
const CAUSES: [&str; 7] =
    ["healthy", "nothing-healthy", "bad-pod", "rollout", "keep-alive", "timeout", "app"];
const REQUESTS: usize = 2500;

/// A Deployment behind a load balancer, with one fault.
struct Site {
    cause: &'static str,
    replicas: u8,
    seconds: f64,
    fault_starts: f64,
    /// The share of requests that the fault can reach, which it fails.
    share: f64,
    /// How the bad pod fails.
    of_bad_pod: Outcome,
    /// The time between one pod's replacement and the next. Any site may be rolled out.
    rollout_step: Option<f64>,
    /// For how long the load balancer goes on sending to a pod that has stopped.
    lag: f64,
}

impl Site {
    fn new(cause: &'static str, random: &mut Random) -> Self {
        let seconds = random.between(900.0, 3600.0);
        let is_rolled_out = cause == "rollout" || (cause != "bad-pod" && random.fraction() < 0.3);
        let failures =
            [Outcome::Refused, Outcome::Closed, Outcome::TimedOut, Outcome::Answered(500)];
        Self {
            cause,
            replicas: random.between(2.0, 11.0) as u8,
            seconds,
            fault_starts: seconds * random.between(0.1, 0.4),
            share: match cause {
                "bad-pod" => random.between(0.3, 1.0),
                "keep-alive" => random.between(0.003, 0.02),
                _ => random.between(0.01, 0.1),
            },
            of_bad_pod: random.pick(&failures),
            rollout_step: is_rolled_out.then(|| random.between(10.0, 40.0)),
            lag: if cause == "rollout" { random.between(10.0, 45.0) } else { 0.0 },
        }
    }

    fn request(&self, second: f64, random: &mut Random) -> Request {
        let replica = random.between(0.0, self.replicas.into()) as u8;
        let stop = self.rollout_step.map(|step| self.fault_starts + step * f64::from(replica));
        let since_stop = stop.map(|stop| second - stop).filter(|since| *since >= 0.0);
        let is_replaced = since_stop.is_some_and(|since| since >= self.lag);

        let since_fault = second - self.fault_starts;
        let is_hit = random.fraction() < self.share;
        let outcome = match self.cause {
            "nothing-healthy" if (0.0..self.share * 4000.0).contains(&since_fault) => {
                Outcome::NoPod
            }
            "bad-pod" if replica == 0 && since_fault > 0.0 && is_hit => self.of_bad_pod,
            // The connections that were open are cut first.
            "rollout" if since_stop.is_some_and(|since| since < 2.0) => Outcome::Closed,
            "rollout" if since_stop.is_some() && !is_replaced => Outcome::Refused,
            "keep-alive" if is_hit => Outcome::Closed,
            "timeout" if is_hit => Outcome::TimedOut,
            "app" if is_hit => Outcome::Answered(500),
            // No app is without a stray error.
            _ if random.fraction() < 0.0005 => Outcome::Answered(500),
            _ => Outcome::Answered(random.pick(&[200, 200, 200, 302, 404])),
        };
        Request { second, pod: replica + if is_replaced { 101 } else { 1 }, outcome }
    }

    /// A log of only errors cannot show that other pods served.
    fn allows(&self, found: &str, has_only_errors: bool) -> bool {
        let of_one_replica = match self.of_bad_pod {
            Outcome::Refused => "unreachable",
            Outcome::Closed => "closed",
            Outcome::TimedOut => "timeout",
            _ => "app",
        };
        found == self.cause
            || (self.cause == "healthy" && found == "app")
            || (self.cause == "bad-pod" && has_only_errors && found == of_one_replica)
    }
}

#[test]
fn the_cause_in_a_load_balancers_log_is_wrong_in_under_two_of_a_hundred() {
    let seeds = std::env::var("SIMULATION_RUNS").map_or(18, |runs| runs.parse().unwrap());
    let (mut logs, mut mistakes) = (0, Vec::new());

    for (cause, seed) in CAUSES.into_iter().flat_map(|it| (0..seeds).map(move |seed| (it, seed))) {
        let mut random = Random(seed);
        let site = Site::new(cause, &mut random);
        let request = |_| site.request(random.between(0.0, site.seconds), &mut random);
        let mut requests = Vec::from_iter((0..REQUESTS).map(request));
        // `gcloud logging read` gives the newest first.
        requests.sort_by(|one, other| other.second.total_cmp(&one.second));

        let has_only_errors = seed % 2 == 1;
        requests.retain(|request| request.is_error() || !has_only_errors);
        if requests.is_empty() {
            continue;
        }

        let format = FORMATS[seed as usize % FORMATS.len()];
        let report =
            probelens_with_input(&["analyze", "--format=json"], format.write(&requests)).json();
        let findings = report["backends"][0]["findings"].as_array().unwrap();
        let reasons = Vec::from_iter(findings.iter().map(|it| it["reason"].as_str().unwrap()));

        // A second cause beside the right one would send its reader astray too.
        let is_right = site.allows(reasons.first().unwrap_or(&"healthy"), has_only_errors)
            && reasons.iter().skip(1).all(|reason| *reason == "app");
        logs += 1;
        if !is_right {
            mistakes.push(format!("{cause}, seed {seed}, {format:?}: {reasons:?}"));
        }
    }

    eprintln!("{} of {logs} wrong\n{}", mistakes.len(), mistakes.join("\n"));
    assert!(mistakes.len() * 50 < logs);
}
