//! Which web server a container runs, and the keep-alive that its command line or environment sets.
//!
//! Both can hold secrets, so nothing else of them is kept.

use crate::model::web_servers::{self, GUNICORN, PUMA, TOMCAT, UVICORN, WebServer};
use crate::yaml::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ServerCommand {
    pub server: &'static WebServer,
    pub keep_alive: KeepAliveSetting,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeepAliveSetting {
    NotSet,
    Seconds(i64),
    /// It closes each connection after one answer.
    Off,
    /// It comes from a variable or a file that the pod's spec does not show.
    Hidden,
}

impl ServerCommand {
    pub fn read(container: &Node) -> Option<Self> {
        let written = container["command"].items().iter().chain(container["args"].items());
        let line = Vec::from_iter(written.map(Node::text)).join(" ");
        let words = words(&line);
        let variable = |name: &str| {
            let mut variables = container["env"].items().iter();
            let found = variables.rfind(|variable| variable["name"].as_str() == Some(name))?;
            Some(found["value"].text())
        };

        // Each of these variables shows its server too.
        let of_gunicorn = variable("GUNICORN_CMD_ARGS");
        let of_uvicorn = variable("UVICORN_TIMEOUT_KEEP_ALIVE");
        let of_puma = variable("PUMA_PERSISTENT_TIMEOUT");
        let of_tomcat = variable("SERVER_TOMCAT_KEEPALIVETIMEOUT")
            .or_else(|| variable("SERVER_TOMCAT_KEEP_ALIVE_TIMEOUT"));
        let by_variable = [
            (&GUNICORN, &of_gunicorn),
            (&UVICORN, &of_uvicorn),
            (&PUMA, &of_puma),
            (&TOMCAT, &of_tomcat),
        ];
        let (server, flags) = program(&words).or_else(|| {
            let (server, _) = by_variable.iter().find(|(_, value)| value.is_some())?;
            Some((*server, &[][..]))
        })?;

        let keep_alive = if *server == GUNICORN {
            let is_whole = !flags.is_empty();
            let further = of_gunicorn.unwrap_or_default();
            gunicorn(&[&self::words(&further), flags].concat(), is_whole)
        } else if *server == UVICORN {
            in_seconds(value_of(flags, &["--timeout-keep-alive"]).or(of_uvicorn.as_deref()))
        } else if *server == PUMA {
            in_seconds(of_puma.as_deref())
        } else if *server == TOMCAT {
            of_tomcat.as_deref().map_or(KeepAliveSetting::NotSet, spring_duration)
        } else {
            KeepAliveSetting::NotSet
        };
        Some(Self { server, keep_alive })
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().map(|word| word.trim_matches(['"', '\'', ';'])).collect()
}

/// The server, and the words after its name. A script can run other things first, so the last counts.
fn program<'a>(words: &'a [&'a str]) -> Option<(&'static WebServer, &'a [&'a str])> {
    (0..words.len()).rev().find_map(|place| {
        let before = place.checked_sub(1).map_or("", |before| words[before]);
        let is_flags_value = before.starts_with("--") && before != "--";
        let name = words[place].rsplit('/').next()?;
        let server = web_servers::ALL.into_iter().find(|server| server.programs.contains(&name))?;
        (!is_flags_value).then_some((server, &words[place + 1..]))
    })
}

/// The last value that one of these flags is given.
fn value_of<'a>(words: &[&'a str], flags: &[&str]) -> Option<&'a str> {
    (0..words.len()).rev().find_map(|place| match words[place].split_once('=') {
        Some((flag, value)) if flags.contains(&flag) => Some(value),
        None if flags.contains(&words[place]) => words.get(place + 1).copied(),
        _ => None,
    })
}

/// `is_whole` where the command line is in the spec, and not in the image.
fn gunicorn(flags: &[&str], is_whole: bool) -> KeepAliveSetting {
    let may_set_more = !is_whole || value_of(flags, &["-c", "--config"]).is_some();
    // Its default worker closes every connection, unless it is given threads.
    let is_sync = value_of(flags, &["-k", "--worker-class"]).is_none_or(|class| class == "sync")
        && value_of(flags, &["--threads"]).is_none_or(|threads| threads == "1");
    match in_seconds(value_of(flags, &["--keep-alive"])) {
        _ if is_sync && !may_set_more => KeepAliveSetting::Off,
        KeepAliveSetting::Seconds(0) => KeepAliveSetting::Off,
        KeepAliveSetting::NotSet if may_set_more => KeepAliveSetting::Hidden,
        other => other,
    }
}

fn in_seconds(value: Option<&str>) -> KeepAliveSetting {
    match value.map(str::parse::<u32>) {
        None => KeepAliveSetting::NotSet,
        Some(Ok(seconds)) => KeepAliveSetting::Seconds(seconds.into()),
        Some(Err(_)) => KeepAliveSetting::Hidden,
    }
}

/// Spring takes a bare number as milliseconds.
fn spring_duration(value: &str) -> KeepAliveSetting {
    let millis = value.parse::<u32>().ok().map(|millis| i64::from(millis) / 1000);
    let with_unit = || Some(value.parse::<jiff::SignedDuration>().ok()?.as_secs());
    millis.or_else(with_unit).map_or(KeepAliveSetting::Hidden, KeepAliveSetting::Seconds)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::KeepAliveSetting::*;
    use super::*;

    #[test]
    fn the_server_and_its_keep_alive_are_read_however_it_is_started() {
        for (command, variable, want) in [
            ("gunicorn app:app", "", Some(("gunicorn", Off))),
            ("gunicorn --threads=8 app:app", "", Some(("gunicorn", NotSet))),
            ("gunicorn -c conf.py app:app", "", Some(("gunicorn", Hidden))),
            (
                "sh -c 'node seed.js && exec /v/bin/gunicorn -k gevent --keep-alive 75 a:a'",
                "",
                Some(("gunicorn", Seconds(75))),
            ),
            ("gunicorn --threads 2 --keep-alive $(IDLE) a:a", "", Some(("gunicorn", Hidden))),
            (
                "gunicorn --threads 2 a:a",
                "GUNICORN_CMD_ARGS=--keep-alive=9",
                Some(("gunicorn", Seconds(9))),
            ),
            (
                "gunicorn -k gthread --keep-alive=3 a:a",
                "GUNICORN_CMD_ARGS=--keep-alive=9",
                Some(("gunicorn", Seconds(3))),
            ),
            ("", "GUNICORN_CMD_ARGS=--workers=2", Some(("gunicorn", Hidden))),
            ("python -m uvicorn a:a", "", Some(("uvicorn", NotSet))),
            ("", "UVICORN_TIMEOUT_KEEP_ALIVE=620", Some(("uvicorn", Seconds(620)))),
            ("", "SERVER_TOMCAT_KEEPALIVETIMEOUT=11m", Some(("Tomcat", Seconds(660)))),
            ("", "SERVER_TOMCAT_KEEPALIVETIMEOUT=30000", Some(("Tomcat", Seconds(30)))),
            ("proxy --upstream nginx", "", None),
        ] {
            let (name, value) = variable.split_once('=').unwrap_or_default();
            let container = json!({"command": [command], "env": [{"name": name, "value": value}]});
            let read = ServerCommand::read(&container.into());
            assert_eq!(read.map(|it| (it.server.name, it.keep_alive)), want, "{command}");
        }
    }
}
