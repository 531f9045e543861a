//! Plays series to the shipped rules under promtool, and checks what fires at every evaluation.
//!
//! Each timeline runs at three intervals, with staleness markers as in Prometheus, and without
//! them as in Managed Prometheus and behind OTLP.

use std::ops::Range;

use serde_json::{Value, json};

use crate::prometheus::test_with_promtool;
use crate::support::repository_file;

const INTERVALS: [u32; 3] = [15, 30, 60];

/// A stretch of time, in minutes from the start.
pub type Minutes = Range<f64>;

struct Series {
    name: String,
    /// The value in each stretch. Between them the series is absent.
    stretches: Vec<(Minutes, u8)>,
}

struct Expectation {
    during: Minutes,
    query: &'static str,
    samples: Value,
}

#[derive(Default)]
pub struct Timeline {
    series: Vec<Series>,
    expectations: Vec<Expectation>,
}

impl Timeline {
    pub fn value(&mut self, name: &str, during: Minutes, value: u8) -> &mut Self {
        match self.series.iter_mut().find(|series| series.name == name) {
            Some(series) => series.stretches.push((during, value)),
            None => {
                self.series.push(Series { name: name.into(), stretches: vec![(during, value)] })
            }
        }
        self
    }

    pub fn holds(&mut self, name: &str, during: Minutes) -> &mut Self {
        self.value(name, during, 1)
    }

    /// Exactly these fire, once each. They are named without the prefix `Probelens`.
    pub fn fires(&mut self, during: Minutes, alerts: &[&str]) -> &mut Self {
        let sample =
            |name| json!({"labels": format!("{{alertname='Probelens{name}'}}"), "value": 1});
        let query = "count by (alertname) (ALERTS{alertstate='firing'})";
        self.expectations.push(Expectation {
            during,
            query,
            samples: alerts.iter().map(sample).collect(),
        });
        self
    }

    pub fn is_quiet(&mut self, during: Minutes) -> &mut Self {
        self.fires(during, &[])
    }

    /// Some critical alert fires.
    pub fn pages(&mut self, during: Minutes) -> &mut Self {
        let query = "group(ALERTS{alertstate='firing', severity='critical'})";
        self.expectations.push(Expectation {
            during,
            query,
            samples: json!([{"labels": "{}", "value": 1}]),
        });
        self
    }

    #[track_caller]
    pub fn check(&self) {
        for interval in INTERVALS {
            let file = json!({
                "rule_files": [repository_file("deploy/alerts/rules.yaml")],
                "evaluation_interval": format!("{interval}s"),
                "tests": [self.test(interval, true), self.test(interval, false)],
            });
            test_with_promtool(&file);
        }
    }

    fn test(&self, interval: u32, has_markers: bool) -> Value {
        let end = self.expectations.iter().map(|expected| expected.during.end).fold(0.0, f64::max);
        let seconds: Vec<u32> = (0..(end * 60.0) as u32).step_by(interval as usize).collect();
        let input = self.series.iter().map(|series| {
            json!({"series": series.name, "values": series.samples(&seconds, has_markers)})
        });
        let queries = self.expectations.iter().flat_map(|expected| {
            seconds.iter().filter(|&&second| covers(&expected.during, second)).map(|second| {
                json!({"expr": expected.query, "eval_time": format!("{second}s"), "exp_samples": expected.samples})
            })
        });
        json!({
            "name": format!("every {interval} s, markers: {has_markers}"),
            "interval": format!("{interval}s"),
            "input_series": input.collect::<Vec<_>>(),
            "promql_expr_test": queries.collect::<Vec<_>>(),
        })
    }
}

impl Series {
    fn samples(&self, seconds: &[u32], has_markers: bool) -> String {
        let mut samples = Vec::new();
        let mut was_present = false;
        for &second in seconds {
            let stretch = self.stretches.iter().find(|(during, _)| covers(during, second));
            samples.push(match stretch {
                Some((_, value)) => value.to_string(),
                None if was_present && has_markers => "stale".to_owned(),
                None => "_".to_owned(),
            });
            was_present = stretch.is_some();
        }
        samples.join(" ")
    }
}

fn covers(during: &Minutes, second: u32) -> bool {
    during.contains(&(f64::from(second) / 60.0))
}
