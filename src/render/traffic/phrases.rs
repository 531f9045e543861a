//! The short phrases that the text reports and the pages share.

use jiff::Timestamp;

use crate::model::phrases::count_of;
use crate::verdict::{CheckRow, CodeCounts, Resolved};

/// "12 times, last 08:17:52", or "72 of 102 times" where the others got another status.
pub fn seen(check: &CheckRow, now: Option<Timestamp>) -> String {
    let mut codes = check.codes.iter().flat_map(CodeCounts::iter);
    let has_others =
        check.codes.iter().flat_map(CodeCounts::iter).any(|(code, _)| code != check.status);
    let mut seen = match codes.find(|&(code, _)| code == check.status) {
        Some((_, alike)) if has_others => format!("{alike} of {} times", check.count),
        _ if check.count == 1 => "once".to_owned(),
        _ => count_of(check.count, "time"),
    };
    if let Some(time) = check.last_seen {
        seen += &format!(
            ", {} {}",
            if check.count == 1 { "at" } else { "last" },
            short_time(time, now)
        );
    }
    seen
}

/// "GET /ready".
pub fn request(check: &CheckRow) -> String {
    match (&check.method, &check.path) {
        (Some(method), Some(path)) => format!("{method} {path}"),
        (None, Some(path)) => path.to_string(),
        (_, None) => "-".to_owned(),
    }
}

/// "web:8080", or whichever part is known.
pub fn endpoint(check: &CheckRow) -> String {
    let port = check.port.map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}{port}", check.container.as_deref().unwrap_or_default())
}

/// A label such as `resolved[path-mismatch]:`, and when and what it was.
pub fn history_line(resolved: &Resolved, now: Option<Timestamp>) -> (String, String) {
    let finding = &resolved.finding;
    let (label, when) = match (resolved.resolved_at, resolved.last_seen) {
        (Some(at), _) => ("resolved", format!("at {}", short_time(at, now))),
        (None, Some(last)) => ("earlier", format!("last seen {}", short_time(last, now))),
        (None, None) => ("resolved", "further down the log".to_owned()),
    };
    (
        format!("{label}[{}]:", finding.rule.code),
        format!("{when}. It was: {}", finding.describe().message),
    )
}

/// The time of day in UTC, with the date unless it is the day of `now`.
pub fn short_time(time: Timestamp, now: Option<Timestamp>) -> String {
    let day = |time: Timestamp| time.as_second().div_euclid(86_400);
    let is_today = now.is_some_and(|now| day(now) == day(time));
    time.strftime(if is_today { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" }).to_string()
}
