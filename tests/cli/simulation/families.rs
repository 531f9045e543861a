//! The kinds of set-up that are simulated. Their truths are model-labelled.

use super::traffic::Log;
use crate::support::http::GOOGLE_HC;

/// `unknown` is a right answer only where a log may be unable to settle the question.
#[derive(Clone, Copy)]
pub enum Truth {
    Healthy,
    HealthyOrUnknown,
    Broken,
    BrokenOrUnknown,
}

pub struct Family {
    pub name: &'static str,
    pub truth: Truth,
    pub write: fn(&mut Log),
}

pub static FAMILIES: &[Family] = &[
    Family { name: "healthy", truth: Truth::Healthy, write: healthy },
    Family {
        name: "checked every five minutes",
        truth: Truth::Healthy,
        write: |log| {
            log.probes(log.whole());
            log.checks_every(300.0, "/ready", log.whole());
            log.flags.push("--expect-lb");
        },
    },
    Family {
        name: "no user agents",
        truth: Truth::Healthy,
        write: |log| {
            healthy(log);
            log.has_agents = false;
        },
    },
    Family {
        name: "fixed five minutes ago",
        truth: Truth::Healthy,
        write: |log| {
            let fixed = log.end - 300.0;
            log.probes(log.whole());
            log.checks("/", 0.0..fixed);
            log.checks("/ready", fixed..log.end);
            log.answer(302, |it, _| it.path == "/");
        },
    },
    Family {
        name: "one ragged outage, now over",
        truth: Truth::Healthy,
        write: |log| {
            healthy(log);
            let over = log.end - log.random.between(60.0, 240.0);
            let edge = log.random.between(2.0, 15.0);
            let depth = |second: f64| (second - (over - 90.0)).min(over - second) / edge;
            log.answer(503, |it, random| {
                it.path == "/ready" && random.fraction() < depth(it.second)
            });
        },
    },
    Family {
        name: "several pods in a row",
        truth: Truth::Healthy,
        write: |log| {
            three_pods(log);
            log.names_pods = false;
        },
    },
    Family {
        name: "lone failures",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            healthy(log);
            log.answer(503, |it, random| it.agent == GOOGLE_HC && random.fraction() < 0.01);
        },
    },
    Family {
        name: "the last ten lines",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            healthy(log);
            log.keep_last(10);
        },
    },
    Family {
        name: "sampled",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            log.end *= 4.0;
            healthy(log);
            let share = log.random.pick(&[0.01, 0.03, 0.1]);
            log.keep(|_, random| random.fraction() < share);
        },
    },
    Family {
        name: "errors only, after a brief outage",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            healthy(log);
            let start = log.random.between(30.0, log.end - 400.0);
            log.answer(503, |it, _| {
                it.path == "/ready" && (start..start + 20.0).contains(&it.second)
            });
            log.keep(|it, _| it.status >= 400);
        },
    },
    Family {
        name: "draining for two minutes",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            log.probes(log.whole());
            log.checks("/ready", 0.0..log.end - 120.0);
        },
    },
    Family {
        name: "a node port spreads checks thinly",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            log.probes(log.whole());
            log.checks_every(30.0, "/ready", log.whole());
            log.keep(|it, random| it.agent != GOOGLE_HC || random.fraction() < 0.05);
        },
    },
    Family {
        name: "a rollout whose pods answer 503",
        truth: Truth::HealthyOrUnknown,
        write: rollout,
    },
    Family {
        name: "open tabs beside the checks",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            healthy(log);
            log.tabs();
            log.has_agents = false;
        },
    },
    Family {
        name: "open tabs, and no checks in the log",
        truth: Truth::HealthyOrUnknown,
        write: |log| {
            log.users();
            log.tabs();
            log.has_agents = false;
        },
    },
    Family { name: "the root fails", truth: Truth::Broken, write: root_fails },
    Family {
        name: "the root fails, with no user agents",
        truth: Truth::Broken,
        write: |log| {
            root_fails(log);
            log.has_agents = false;
        },
    },
    Family {
        name: "the root fails, in the last ten lines",
        truth: Truth::BrokenOrUnknown,
        write: |log| {
            root_fails(log);
            log.keep_last(10);
        },
    },
    Family {
        name: "the root fails, in a sampled log",
        truth: Truth::BrokenOrUnknown,
        write: |log| {
            root_fails(log);
            log.keep(|_, random| random.fraction() < 0.03);
        },
    },
    Family {
        name: "the root passes",
        truth: Truth::Broken,
        write: |log| {
            log.probes(log.whole());
            log.checks("/", log.whole());
        },
    },
    Family {
        name: "the app hangs",
        truth: Truth::Broken,
        write: |log| {
            healthy(log);
            let since = log.end - log.random.between(40.0, 400.0);
            log.answer(499, |it, _| it.second > since);
        },
    },
    Family {
        name: "the firewall closes",
        truth: Truth::Broken,
        write: |log| {
            log.probes(log.whole());
            let closed = log.end - log.random.between(200.0, 500.0);
            log.checks("/ready", 0.0..closed);
        },
    },
    Family {
        name: "outages keep coming",
        truth: Truth::Broken,
        write: |log| {
            healthy(log);
            let period = log.random.between(60.0, 140.0);
            log.answer(503, |it, _| it.path == "/ready" && it.second % period < period / 2.0);
        },
    },
    Family {
        name: "a third of the checks fail",
        truth: Truth::Broken,
        write: |log| {
            healthy(log);
            log.answer(503, |it, random| it.agent == GOOGLE_HC && random.fraction() < 0.33);
        },
    },
    Family {
        name: "a second check fails on the same path",
        truth: Truth::Broken,
        write: |log| {
            log.checks_every(60.0, "/ready", log.whole());
            log.answer(403, |_, _| true);
            healthy(log);
        },
    },
    Family {
        name: "a second check fails, with no user agents",
        truth: Truth::BrokenOrUnknown,
        write: |log| {
            root_fails(log);
            log.checks("/ready", log.whole());
            log.has_agents = false;
        },
    },
    Family {
        name: "a second check stops",
        truth: Truth::Broken,
        write: |log| {
            healthy(log);
            log.container = "admin";
            log.probe("/admin/ok", log.whole());
            log.checks("/admin/ok", 0.0..log.end - 300.0);
        },
    },
    Family {
        name: "the check asks one container for another's path",
        truth: Truth::Broken,
        write: |log| {
            log.probes(log.whole());
            log.container = "admin";
            log.probe("/admin/ok", log.whole());
            log.checks("/ready", log.whole());
        },
    },
    Family {
        name: "the check passes on liveness while readiness fails",
        truth: Truth::Broken,
        write: |log| {
            log.probes(log.whole());
            log.checks("/live", log.whole());
            let since = log.end - 300.0;
            log.answer(503, |it, _| it.path == "/ready" && it.second > since);
        },
    },
    Family {
        name: "one of three pods hangs",
        truth: Truth::BrokenOrUnknown,
        write: |log| {
            three_pods(log);
            let since = log.end - log.random.between(200.0, 400.0);
            log.keep(|it, _| it.pod != "web-1" || it.second < since);
        },
    },
    Family {
        name: "one of several pods in a row fails",
        truth: Truth::BrokenOrUnknown,
        write: |log| {
            three_pods(log);
            log.pod = format!("web-{}", log.random.pick(&[0, 1, 2]));
            log.answer(403, |it, _| it.agent == GOOGLE_HC);
            log.names_pods = false;
        },
    },
];

fn healthy(log: &mut Log) {
    log.probes(log.whole());
    log.checks("/ready", log.whole());
    log.users();
}

fn root_fails(log: &mut Log) {
    log.probes(log.whole());
    log.checks("/", log.whole());
    log.users();
    let status = log.random.pick(&[301, 302, 401, 403, 404]);
    log.answer(status, |it, _| it.agent == GOOGLE_HC);
}

fn three_pods(log: &mut Log) {
    for pod in 0..3 {
        log.pod = format!("web-{pod}");
        log.probes(log.whole());
        log.checks_every(15.0, "/ready", log.whole());
    }
}

/// Each new pod answers 503 for its first 20 s, and each old one for its last 20 s.
fn rollout(log: &mut Log) {
    let start = log.end - log.random.between(20.0, 400.0);
    for pod in 0..3 {
        let born = start + f64::from(pod) * 45.0;
        let drains = born + 40.0;
        log.pod = format!("web-new-{pod}");
        log.probes(born..log.end);
        log.checks_every(15.0, "/ready", born + 5.0..log.end);
        log.answer(503, |it, _| it.path == "/ready" && it.second < born + 20.0);

        let gone = log.end.min(drains + 20.0);
        log.pod = format!("web-old-{pod}");
        log.probes(0.0..gone);
        log.checks_every(15.0, "/ready", 0.0..gone);
        log.answer(503, |it, _| it.path == "/ready" && it.second > drains);
    }
}
