//! What runtimes, `kubectl`, stern, syslog and Cloud Logging put around an app's line, and the colour
//! codes in it.

use std::borrow::Cow;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till1, take_while1};
use nom::character::complete::{char, digit1, space1};
use nom::combinator::opt;
use nom::sequence::{delimited, preceded, terminated};
use nom::{IResult, Parser};

use crate::time::{self, LogTime};
use crate::{json, value};

#[derive(Debug, Default, PartialEq)]
pub struct Unwrapped<'a> {
    /// The app's own text.
    pub content: Cow<'a, str>,
    pub origin: Option<Origin<'a>>,
    pub time: Option<LogTime>,
    pub is_stderr: bool,
    /// The app's line goes on in the next piece of the same output.
    pub is_partial: bool,
}

/// The container that wrote a line. A part that the wrapper does not name is empty.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub container: &'a str,
}

/// Every partial piece of a CRI line holds one of these.
pub const PARTIAL_MARKS: &[&str] = &["ut P ", "rr P "];

/// How each line of Docker's starts.
const DOCKER: &str = "{\"log\":";

/// Words that follow a name like a pod's in lines that stern did not write.
const LEVELS: [&str; 9] =
    ["info", "debug", "warn", "warning", "error", "trace", "notice", "access", "request"];

pub fn unwrap(line: &str) -> Unwrapped<'_> {
    let mut unwrapped = Unwrapped::default();
    let mut rest = line;
    if line.starts_with(|c: char| c == '[' || c.is_ascii_lowercase())
        && let Some((after, origin)) = kubectl_prefix(line).ok().or_else(|| stern_prefix(line))
    {
        (rest, unwrapped.origin) = (after, Some(origin));
    }
    if let Some((time, after)) = timestamp(rest) {
        (rest, unwrapped.time) = (after, Some(time));
        if let Some(tagged) = cri_tags(rest) {
            (rest, unwrapped.is_stderr, unwrapped.is_partial) = tagged;
        } else if let Some((after, origin)) = loki_labels(rest) {
            (rest, unwrapped.origin) = (after, Some(origin));
        }
    } else if rest.starts_with(|c: char| c == '<' || c.is_ascii_uppercase())
        && let Ok((after, ())) = syslog_header(rest)
    {
        rest = after;
    }
    unwrapped.content = Cow::Borrowed(rest);
    if rest.starts_with('{') && !unwrapped.is_partial && may_be_envelope(rest) {
        open_envelope(rest, &mut unwrapped);
    }
    unwrapped
}

/// RFC 3339 and a space, as CRI and `--timestamps` write it.
#[inline]
pub(crate) fn timestamp(input: &str) -> Option<(LogTime, &str)> {
    input.as_bytes().get(10).filter(|&&byte| byte == b'T')?;
    let (time, rest) = time::leading(input).filter(|(time, _)| time.has_zone)?;
    Some((time, rest.strip_prefix(' ').or(rest.is_empty().then_some(rest))?))
}

/// `[pod/NAME/CONTAINER] `
fn kubectl_prefix(input: &str) -> IResult<&str, Origin<'_>> {
    delimited(tag("[pod/"), (name, preceded(char('/'), name)), (char(']'), opt(char(' '))))
        .map(|(pod, container)| Origin { namespace: "", pod, container })
        .parse(input)
}

/// `[NAMESPACE] POD CONTAINER `. Nothing marks it but the look of a controller's pod name.
fn stern_prefix(input: &str) -> Option<(&str, Origin<'_>)> {
    let word = |input| terminated(name, char(' ')).parse(input).ok();
    let (rest, first) = word(input)?;
    let (rest, second) = word(rest)?;
    let (rest, origin) = if is_generated(second) && !is_generated(first) {
        let (rest, container) = word(rest)?;
        (rest, Origin { namespace: first, pod: second, container })
    } else {
        (rest, Origin { namespace: "", pod: first, container: second })
    };
    let is_container = origin.container.starts_with(|c: char| c.is_ascii_lowercase())
        && !origin.container.contains('.')
        && !LEVELS.contains(&origin.container);
    if origin.namespace.is_empty() && is_process_name(origin.pod) {
        return None;
    }
    (is_generated(origin.pod) && is_container).then_some((rest, origin))
}

/// `{container="app", pod="web-0"} `, as logcli prints it.
fn loki_labels(input: &str) -> Option<(&str, Origin<'_>)> {
    let inside =
        input.strip_prefix('{').filter(|inside| inside.starts_with(char::is_alphabetic))?;
    let (labels, rest) = inside.split_once("\"} ")?;
    let label = |name| {
        let mut pairs = labels.split("\", ").filter_map(|pair| pair.split_once("=\""));
        pairs.find(|&(key, _)| key == name).map(|(_, value)| value)
    };
    let [namespace, container] =
        ["namespace", "container"].map(|name| label(name).unwrap_or_default());
    Some((rest.trim_start(), Origin { namespace, pod: label("pod")?, container }))
}

/// Ends in a StatefulSet's ordinal, or in five of the characters that Kubernetes draws from.
fn is_generated(pod: &str) -> bool {
    pod.rsplit_once('-').is_some_and(|(_, suffix)| {
        let is_drawn = |byte| b"bcdfghjklmnpqrstvwxz2456789".contains(&byte);
        suffix.len() <= 3 && value::is_integer(suffix)
            || suffix.len() == 5 && suffix.bytes().all(is_drawn)
            || pod.matches('-').count() >= 2 && suffix.len() == 5 && pod.contains(char::is_numeric)
    })
}

/// `worker-1`, as a server or a supervisor calls its processes. A StatefulSet's pod could have such
/// a name too, but taking one pod's workers for pods would hide each checker from the other.
fn is_process_name(name: &str) -> bool {
    const PROCESSES: [&str; 7] = ["worker", "thread", "process", "proc", "child", "pool", "exec"];
    name.rsplit_once('-')
        .is_some_and(|(stem, number)| PROCESSES.contains(&stem) && value::is_integer(number))
}

fn name(input: &str) -> IResult<&str, &str> {
    take_while1(|c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.')
        .parse(input)
}

/// `stdout F `. Gives the rest, whether it is of standard error, and whether it is partial.
fn cri_tags(input: &str) -> Option<(&str, bool, bool)> {
    let is_stderr = input.starts_with("stderr ");
    let rest = input.strip_prefix("stdout ").or_else(|| input.strip_prefix("stderr "))?;
    let (tags, rest) = value::split_at_space(rest);
    let is_partial = match tags.as_bytes() {
        [b'F'] | [b'F', b':', ..] => false,
        [b'P'] | [b'P', b':', ..] => true,
        _ => return None,
    };
    Some((rest.get(1..).unwrap_or_default(), is_stderr, is_partial))
}

/// `<134>Mar 11 08:14:07 HOST TAG: `, whose time has no year and whose host may be an address.
fn syslog_header(input: &str) -> IResult<&str, ()> {
    let word = || take_till1(|c| c == ' ');
    let month =
        nom::combinator::verify(word(), |name: &str| time::month(name.as_bytes()).is_some());
    let tag_word = || nom::combinator::verify(word(), |word: &str| word.ends_with(':'));
    let sender = alt((tag_word(), preceded((word(), space1), tag_word())));
    let priority = opt(delimited(char('<'), digit1, char('>')));
    (priority, month, space1, digit1, space1, word(), space1, sender, char(' '))
        .map(drop)
        .parse(input)
}

pub(crate) fn may_be_envelope(object: &str) -> bool {
    object.starts_with(DOCKER)
        || is_of_stern(object)
        || is_of_loki(object)
        || object.contains("pod_name\"")
        || object.contains("\"textPayload\"")
}

fn is_of_stern(object: &str) -> bool {
    object.starts_with("{\"message\":") && object.contains("\"containerName\":")
}

fn is_of_loki(object: &str) -> bool {
    object.starts_with("{\"labels\":") && object.contains("\"line\":")
}

/// Docker's `json-file`, Cloud Logging's entries, and the records of Fluent Bit, stern and Loki.
fn open_envelope<'a>(object: &'a str, unwrapped: &mut Unwrapped<'a>) {
    let is_docker = object.starts_with(DOCKER);
    let (is_stern, is_loki) = (is_of_stern(object), is_of_loki(object));
    let mut origin = Origin::default();
    let mut payload = None;
    let mut time = None;
    let mut output = None;
    let mut has_other_fields = false;
    json::scan(object, &mut |parents, key, raw| match (parents, key) {
        ([], "textPayload" | "log") if !raw.0.is_empty() => payload = Some(raw),
        ([], "message") if is_stern => payload = Some(raw),
        ([], "line") if is_loki => payload = Some(raw),
        ([], "timestamp" | "time") => time = time::of_field(raw.0),
        ([], "stream") => output = Some(raw.0),
        _ => {
            has_other_fields |= parents.is_empty();
            let label = match parents {
                ["resource", "labels"] | ["kubernetes"] => Some(key),
                [] if is_stern => Some(key),
                ["labels"] if is_loki => Some(key),
                _ => key.strip_prefix("resource.labels."),
            };
            match label {
                Some("namespace_name" | "namespace") => origin.namespace = raw.0,
                Some("pod_name" | "podName" | "pod") => origin.pod = raw.0,
                Some("container_name" | "containerName" | "container") => origin.container = raw.0,
                _ => {}
            }
        }
    });
    if !origin.pod.is_empty() {
        unwrapped.origin = Some(origin);
    }
    unwrapped.time = unwrapped.time.or(time);
    // An app may have its own field named `log`. That holds the one-word name of a logger, and no
    // wrapped line.
    let is_own_field = |payload: &json::Raw<'_>| {
        has_other_fields && output.is_none() && !payload.0.contains([' ', '{', '\\'])
    };
    payload.take_if(|payload| is_own_field(payload));
    // With `httpRequest` beside it, the payload is only the message of a structured entry.
    if let Some(payload) = payload
        && !object.contains("\"httpRequest")
    {
        let text = payload.unescaped();
        unwrapped.is_stderr = output == Some("stderr");
        unwrapped.is_partial = is_docker && output.is_some() && !text.ends_with('\n');
        unwrapped.content = match text {
            Cow::Borrowed(_) => text,
            Cow::Owned(text) => {
                without_colour(text.trim_end_matches(['\r', '\n'])).into_owned().into()
            }
        };
    }
}

/// The line without terminal colour codes.
pub fn without_colour(line: &str) -> Cow<'_, str> {
    if memchr::memchr(0x1b, line.as_bytes()).is_none() {
        return Cow::Borrowed(line);
    }
    let mut pieces = line.split('\x1b');
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let after_code = piece.strip_prefix('[').and_then(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .strip_prefix(|c: char| c.is_ascii_alphabetic())
        });
        plain.push_str(after_code.unwrap_or(piece));
    }
    Cow::Owned(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_name_the_container() {
        let cloud = r#"{"resource":{"labels":{"namespace_name":"shop","pod_name":"web-0","container_name":"app"}},"textPayload":"x"}"#;
        for (line, namespace) in [
            ("[pod/web-0/app] 2025-03-11T08:14:07.4Z x", ""),
            ("web-0 app x", ""),
            ("shop web-0 app x", "shop"),
            (cloud, "shop"),
            (r#"2025-03-11T08:14:07Z {container="app", pod="web-0"}  x"#, ""),
        ] {
            let unwrapped = unwrap(line);
            assert_eq!(
                unwrapped.origin,
                Some(Origin { namespace, pod: "web-0", container: "app" })
            );
            assert_eq!(unwrapped.content, "x");
        }
    }

    #[test]
    fn an_apps_own_words_name_no_pod() {
        for line in [
            "worker-1 info GET /",
            "request started now",
            "worker-2 http GET /",
            "app-1 access GET /",
            "web-0 - - [",
            "api-proxy got x",
        ] {
            assert_eq!(unwrap(line), Unwrapped { content: line.into(), ..Unwrapped::default() });
        }
    }

    #[test]
    fn an_apps_own_field_named_log_is_no_envelope() {
        let line = r#"{"log":"access","method":"GET","path":"/","status":403}"#;
        assert_eq!(unwrap(line).content, line);
        assert_eq!(unwrap(r#"{"log":"GET / 403\n","attrs":"x"}"#).content, "GET / 403");
    }

    #[test]
    fn partial_pieces_are_marked() {
        assert!(unwrap("2025-03-11T08:14:07Z stdout P x").is_partial);
        assert!(unwrap(r#"{"log":"x","stream":"stdout"}"#).is_partial);
        assert!(!unwrap(r#"{"log":"x\n","stream":"stdout"}"#).is_partial);
        assert_eq!(unwrap("2025-03-11T08:14:07Z stdout F").content, "");
    }
}
