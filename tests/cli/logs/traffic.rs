//! Seeded traffic of one pod, which tests write down in many formats.

use jiff::{SignedDuration, Timestamp};

use crate::support::http::{BROWSER, GOOGLE_HC, KUBE_PROBE};

pub struct Request {
    pub at: Timestamp,
    pub source: String,
    pub path: String,
    pub status: u16,
    pub agent: &'static str,
}

pub type Format = fn(&Request) -> String;

/// Three of Google's probers check every 15 s, and the kubelet asks for `/healthz` every 10 s.
pub struct Traffic {
    pub seconds: u32,
    /// The path and status of Google's check.
    pub lb: Option<(&'static str, u16)>,
    /// They come from Google's ranges too. One in ten asks for `/`.
    pub users_per_second: f64,
    pub seed: u64,
}

impl Default for Traffic {
    fn default() -> Self {
        Self { seconds: 300, lb: Some(("/", 302)), users_per_second: 1.0, seed: 1 }
    }
}

impl Traffic {
    pub fn log(&self, format: impl Fn(&Request) -> String) -> String {
        let mut requests = self.users();
        let mut every = |period, phase, source: &str, (path, status): (&str, u16), agent| {
            requests.extend((0..self.seconds / period).map(|round| Request {
                at: at(f64::from(round * period) + phase + f64::from(round * 7 % 5) * 0.004),
                source: source.into(),
                path: path.into(),
                status,
                agent,
            }));
        };
        every(10, 0.3, "10.60.2.1", ("/healthz", 200), KUBE_PROBE);
        for (phase, source) in [(1.2, "35.191.8.1"), (4.9, "35.191.8.2"), (11.5, "130.211.0.7")] {
            self.lb.into_iter().for_each(|check| every(15, phase, source, check, GOOGLE_HC));
        }
        requests.sort_by_key(|request| request.at);
        requests.iter().map(|request| format(request) + "\n").collect()
    }

    pub fn only_users(&self, format: Format) -> String {
        self.users().iter().map(|request| format(request) + "\n").collect()
    }

    fn users(&self) -> Vec<Request> {
        let mut state = self.seed;
        let mut random = move || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            ((state >> 11) + 1) as f64 / (1u64 << 53) as f64
        };
        let (mut now, mut requests) = (0.0, Vec::new());
        loop {
            now -= random().ln() / self.users_per_second;
            if now >= f64::from(self.seconds) {
                return requests;
            }
            let page = (random() * 1000.0) as u32;
            requests.push(Request {
                at: at(now),
                source: format!("35.191.9.{}", (random() * 250.0) as u8),
                path: if page < 100 { "/".into() } else { format!("/items/{page}") },
                status: 200,
                agent: BROWSER,
            });
        }
    }
}

pub fn at(seconds: f64) -> Timestamp {
    Timestamp::from_second(1_790_000_000).unwrap() + SignedDuration::from_secs_f64(seconds)
}

pub fn common(Request { at, source, path, status, .. }: &Request) -> String {
    let time = at.strftime("%d/%b/%Y:%H:%M:%S %z");
    format!("{source} - - [{time}] \"GET {path} HTTP/1.1\" {status} 404")
}

pub fn combined(request: &Request) -> String {
    format!("{} \"-\" \"{}\"", common(request), request.agent)
}
