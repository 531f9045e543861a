//! Writes a load balancer's log of requests, in the shapes that Google and AWS document.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::setup::CHECK_NAME;

/// Every entry has these, and no report may.
pub const USER_ADDRESS: &str = "203.0.113.77";
pub const TOKEN: &str = "s3cr3t";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Answered(u16),
    NoPod,
    Refused,
    Closed,
    TimedOut,
}

#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub second: f64,
    /// The last byte of the pod's address.
    pub pod: u8,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Copy)]
pub enum Format {
    GoogleGlobal,
    GoogleRegional,
    Alb,
}

pub const FORMATS: [Format; 3] = [Format::GoogleGlobal, Format::GoogleRegional, Format::Alb];

impl Format {
    pub fn write(self, requests: &[Request]) -> String {
        requests.iter().map(|request| self.line(request) + "\n").collect()
    }

    fn line(self, request: &Request) -> String {
        match self {
            Self::GoogleGlobal => request.google_global().to_string(),
            Self::GoogleRegional => request.google_regional().to_string(),
            Self::Alb => request.alb(),
        }
    }
}

impl Request {
    pub fn is_error(&self) -> bool {
        !matches!(self.outcome, Outcome::Answered(..500))
    }

    pub fn google_global(&self) -> Value {
        let (status, details) = match self.outcome {
            Outcome::Answered(status) => (status, "response_sent_by_backend"),
            Outcome::NoPod => (502, "failed_to_pick_backend"),
            Outcome::Refused => (502, "failed_to_connect_to_backend"),
            Outcome::Closed => (502, "backend_connection_closed_before_data_sent_to_client"),
            Outcome::TimedOut => (502, "backend_timeout"),
        };
        json!({
            "httpRequest": self.http_request(status, ""),
            "insertId": "1w3hs5bf1",
            "jsonPayload": {"statusDetails": details},
            "logName": "projects/shop/logs/requests",
            "resource": {"type": "http_load_balancer", "labels": {"backend_service_name": CHECK_NAME}},
            "timestamp": self.time(0.0),
        })
    }

    fn google_regional(&self) -> Value {
        let (status, error) = match self.outcome {
            Outcome::Answered(status) => (status, None),
            Outcome::NoPod => (503, Some("destination_unavailable")),
            Outcome::Refused => (503, Some("connection_refused")),
            Outcome::Closed => (502, Some("connection_terminated")),
            Outcome::TimedOut => (504, Some("http_response_timeout")),
        };
        let labels = json!({"backend_target_name": CHECK_NAME});
        json!({
            "httpRequest": self.http_request(status, ":8080"),
            "jsonPayload": error.map_or(json!({}), |it| json!({"proxyStatus": format!("error=\"{it}\"")})),
            "resource": {"type": "internal_http_lb_rule", "labels": labels},
            "timestamp": self.time(0.0),
        })
    }

    fn http_request(&self, status: u16, port: &str) -> Value {
        let mut request = json!({
            "requestMethod": "POST", "requestUrl": url(), "remoteIp": USER_ADDRESS,
            "status": status, "latency": format!("{}s", self.latency()),
        });
        if self.outcome != Outcome::NoPod {
            request["serverIp"] = format!("10.8.0.{}{port}", self.pod).into();
        }
        request
    }

    fn alb(&self) -> String {
        let target = format!("10.8.0.{}:8080", self.pod);
        let middle = match self.outcome {
            Outcome::Answered(status) => format!("{target} 0.001 0.020 0.000 {status} {status}"),
            Outcome::NoPod => "- -1 -1 -1 503 -".to_owned(),
            Outcome::Refused => format!("{target} -1 -1 -1 502 -"),
            Outcome::Closed => format!("{target} 0.001 0.002 -1 502 -"),
            Outcome::TimedOut => format!("{target} -1 -1 -1 504 -"),
        };
        format!(
            "https {} app/front/50dc6c49 {USER_ADDRESS}:4711 {middle} 90 300 \"POST {} HTTP/1.1\" \
             \"Mozilla/5.0 (X11)\" - - arn:aws:elasticloadbalancing:eu-west-1:123456789012:\
             targetgroup/k8s-shop-web-0a1b2c3d4e/73e2d6bc \"Root=1-5\" \"-\" \"-\" 1 {} \"forward\"",
            self.time(self.latency()),
            url(),
            self.time(0.0),
        )
    }

    fn latency(&self) -> f64 {
        if self.outcome == Outcome::TimedOut { 30.0 } else { 0.02 }
    }

    fn time(&self, later: f64) -> Timestamp {
        let millis = ((self.second + later) * 1000.0) as i64;
        Timestamp::from_second(1_780_000_000).unwrap() + SignedDuration::from_millis(millis)
    }
}

fn url() -> String {
    format!("https://shop.example.com/pay?token={TOKEN}")
}
