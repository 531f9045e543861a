//! A steady client of the load balancer. Whether its requests get through is what a test believes.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::wait;
use crate::support::http;

/// Enough requests in a row to have reached every pod several times.
const RUN: usize = 20;

/// The pause between requests varies, so that now and then it is as long as an app's keep-alive.
const PAUSE_MILLIS: Range<u64> = 190..230;

/// The status of an answer, or why none came.
type Outcome = Result<u16, String>;

/// They ask until this is dropped.
pub struct Users {
    outcomes: Arc<Mutex<Vec<Outcome>>>,
}

impl Users {
    pub(super) fn of(address: &str) -> Self {
        let outcomes = Arc::new(Mutex::new(Vec::new()));
        let (url, shared) = (format!("http://{address}/shop"), Arc::downgrade(&outcomes));
        std::thread::spawn(move || {
            let client = http::client();
            let mut pauses = PAUSE_MILLIS.cycle();
            while let Some(outcomes) = shared.upgrade() {
                let outcome = ask(&client, &url).map_err(|error| error.to_string());
                outcomes.lock().unwrap().push(outcome);
                std::thread::sleep(Duration::from_millis(pauses.next().unwrap()));
            }
        });
        Self { outcomes }
    }

    #[track_caller]
    pub fn wait_until_served(&self) {
        self.wait_for_run("users to be served", |outcome| *outcome == Ok(200));
    }

    /// Only the load balancer's own errors count, so that a fault in the client cannot pass for one.
    #[track_caller]
    pub fn wait_until_turned_away(&self) {
        self.wait_for_run("users to be turned away", |outcome| matches!(outcome, Ok(502..=504)));
    }

    /// The requests that fail from the start of `change` until users are served after it.
    #[track_caller]
    pub fn failures_during(&self, change: impl FnOnce()) -> Vec<Outcome> {
        let start = self.count();
        change();
        self.wait_until_served();
        self.failures_since(start)
    }

    #[track_caller]
    pub fn failures_of_next(&self, requests: usize) -> Vec<Outcome> {
        let start = self.count();
        wait::until("users to ask", || self.count(), |count| *count >= start + requests);
        self.failures_since(start)
    }

    fn failures_since(&self, start: usize) -> Vec<Outcome> {
        self.since(start).into_iter().filter(|outcome| *outcome != Ok(200)).collect()
    }

    #[track_caller]
    fn wait_for_run(&self, what: &str, is_wanted: impl Fn(&Outcome) -> bool) {
        let start = self.count();
        let latest = || self.since(start.max(self.count().saturating_sub(RUN)));
        wait::until(what, latest, |run| run.len() >= RUN && run.iter().all(&is_wanted));
    }

    fn count(&self) -> usize {
        self.outcomes.lock().unwrap().len()
    }

    fn since(&self, start: usize) -> Vec<Outcome> {
        self.outcomes.lock().unwrap()[start..].to_vec()
    }
}

fn ask(client: &ureq::Agent, url: &str) -> Result<u16, ureq::Error> {
    let mut response = client.get(url).header("User-Agent", http::BROWSER).call()?;
    response.body_mut().read_to_vec()?;
    Ok(response.status().as_u16())
}
