//! A small misconfigured app and its two checkers, on loopback.
//!
//! They are real: the checkers send HTTP requests, the app writes an access log, and `demo`
//! points an ordinary `run` at that log. An app with no log gets an ordinary `probe`. Nothing
//! here tells probelens what the verdict is.

mod app;

use std::io;
use std::time::Duration;

use tokio::task::JoinHandle;

pub use app::DemoApp;

use crate::model::probers::Prober;
use crate::sources::requests::ask;

/// Much quicker than real checkers, so that the demo takes seconds.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// Asks for one path again and again, until it is dropped.
#[derive(Debug)]
pub struct RecurringCheck(JoinHandle<()>);

impl RecurringCheck {
    pub fn start(prober: &'static Prober, app: &DemoApp, path: &str) -> io::Result<Self> {
        let url = format!("http://{}{path}", app.address).parse().map_err(io::Error::other)?;
        Ok(Self(tokio::spawn(async move {
            // The answer is of no interest here: probelens must learn it from the app's log.
            while ask(prober, &url).await.is_ok() {
                tokio::time::sleep(CHECK_INTERVAL).await;
            }
        })))
    }
}

impl Drop for RecurringCheck {
    fn drop(&mut self) {
        self.0.abort();
    }
}
