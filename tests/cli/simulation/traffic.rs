//! Writes the requests of checkers, probes and users as an access log.

use std::ops::Range;

use jiff::Timestamp;

use crate::support::http::{BROWSER, GOOGLE_HC, KUBE_PROBE};

const START: i64 = 1_780_000_000;

/// SplitMix64, so that a seed gives the same log everywhere.
pub struct Random(pub u64);

impl Random {
    /// From 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((bits ^ (bits >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.fraction()
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[(self.fraction() * choices.len() as f64) as usize].clone()
    }

    fn address_in_range(&mut self) -> String {
        format!("35.191.{}.{}", self.between(0.0, 256.0) as u8, self.between(1.0, 255.0) as u8)
    }
}

#[derive(Clone)]
pub struct Request {
    pub second: f64,
    pub pod: String,
    pub container: &'static str,
    pub source: String,
    pub path: &'static str,
    pub status: u16,
    pub agent: &'static str,
}

pub struct Log {
    pub random: Random,
    /// It runs from second 0 to this one.
    pub end: f64,
    pub requests: Vec<Request>,
    /// What is added from now on is this pod's, and this container's.
    pub pod: String,
    pub container: &'static str,
    pub has_agents: bool,
    pub names_pods: bool,
    pub flags: Vec<&'static str>,
}

impl Log {
    pub fn new(family: &str, seed: u64) -> Self {
        let mix = |hash: u64, byte| hash.wrapping_mul(31).wrapping_add(u64::from(byte));
        let mut random = Random(family.bytes().fold(seed, mix));
        Self {
            end: random.between(600.0, 900.0),
            random,
            requests: Vec::new(),
            pod: "web-0".to_owned(),
            container: "app",
            has_agents: true,
            names_pods: true,
            flags: Vec::new(),
        }
    }

    pub fn whole(&self) -> Range<f64> {
        0.0..self.end
    }

    /// One client that asks at a fixed interval, each time from one of its `sources`.
    pub fn poll(
        &mut self,
        agent: &'static str,
        sources: &[String],
        path: &'static str,
        interval: f64,
        during: Range<f64>,
    ) {
        let mut second = during.start + self.random.between(0.0, interval);
        while second < during.end {
            let source = self.random.pick(sources);
            let late = self.random.between(0.0, 0.3);
            self.push(second + late, agent, source, path);
            second += interval;
        }
    }

    fn push(&mut self, second: f64, agent: &'static str, source: String, path: &'static str) {
        let pod = self.pod.clone();
        let container = self.container;
        self.requests.push(Request { second, pod, container, source, path, status: 200, agent });
    }

    /// Five to ten checkers, at one of the usual intervals.
    pub fn checks(&mut self, path: &'static str, during: Range<f64>) {
        let interval = self.random.pick(&[5.0, 10.0, 15.0, 15.0]);
        self.checks_every(interval, path, during);
    }

    pub fn checks_every(&mut self, interval: f64, path: &'static str, during: Range<f64>) {
        for _ in 0..self.random.between(5.0, 11.0) as u8 {
            let source = self.random.address_in_range();
            self.poll(GOOGLE_HC, &[source], path, interval, during.clone());
        }
    }

    pub fn probe(&mut self, path: &'static str, during: Range<f64>) {
        let interval = self.random.pick(&[5.0, 10.0, 10.0, 30.0]);
        self.poll(KUBE_PROBE, &["10.8.0.254".to_owned()], path, interval, during);
    }

    pub fn probes(&mut self, during: Range<f64>) {
        self.probe("/ready", during.clone());
        self.probe("/live", during);
    }

    /// They arrive at random, from the load balancer's range. One in ten gets a 404.
    pub fn users(&mut self) {
        let mut second = 0.0;
        while second < self.end {
            let source = self.random.address_in_range();
            let path = self.random.pick(&["/", "/", "/cart", "/api/items"]);
            self.push(second, BROWSER, source, path);
            if self.random.fraction() < 0.1 {
                self.requests.last_mut().unwrap().status = 404;
            }
            second -= (1.0 - self.random.fraction()).ln() * 10.0;
        }
    }

    /// Open browser tabs that poll one path, some through one front end and some through several.
    pub fn tabs(&mut self) {
        let path = self.random.pick(&["/", "/api/status", "/api/ping", "/api/inbox"]);
        let status = self.random.pick(&[200, 200, 304, 401]);
        let interval = self.random.pick(&[2.0, 5.0, 10.0, 30.0]);
        let first = self.requests.len();
        for _ in 0..self.random.between(1.0, 7.0) as u8 {
            let front_ends = self.random.pick(&[1, 3, 6]);
            let sources = Vec::from_iter((0..front_ends).map(|_| self.random.address_in_range()));
            self.poll(BROWSER, &sources, path, interval, self.whole());
        }
        self.requests[first..].iter_mut().for_each(|request| request.status = status);
    }

    /// Gives this status to the present pod's requests that `picks` chooses.
    pub fn answer(&mut self, status: u16, picks: impl Fn(&Request, &mut Random) -> bool) {
        for request in self.requests.iter_mut().filter(|request| request.pod == self.pod) {
            if picks(request, &mut self.random) {
                request.status = status;
            }
        }
    }

    pub fn keep(&mut self, keeps: impl Fn(&Request, &mut Random) -> bool) {
        self.requests.retain(|request| keeps(request, &mut self.random));
    }

    pub fn keep_last(&mut self, lines: usize) {
        self.requests.sort_by(|a, b| a.second.total_cmp(&b.second));
        self.requests.drain(..self.requests.len() - lines);
    }

    /// One container after another, as `kubectl logs` prints them.
    pub fn text(&self) -> String {
        let mut requests = Vec::from_iter(&self.requests);
        requests.sort_by_key(|it| (&it.pod, it.container, (it.second * 1000.0) as i64));
        requests.into_iter().map(|request| self.line(request)).collect()
    }

    fn line(&self, request: &Request) -> String {
        let Request { second, pod, container, source, path, status, agent } = request;
        let time = Timestamp::from_second(START + *second as i64).unwrap();
        let time = time.strftime("%d/%b/%Y:%H:%M:%S %z");
        let prefix =
            if self.names_pods { format!("[pod/{pod}/{container}] ") } else { String::new() };
        let agent = if self.has_agents { format!(" \"-\" \"{agent}\"") } else { String::new() };
        format!("{prefix}{source} - - [{time}] \"GET {path} HTTP/1.1\" {status} 12{agent}\n")
    }
}
