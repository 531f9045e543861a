//! Which of a line's numbers is the status.

use super::Around;
use super::tokens::Token;
use crate::value;

/// A number after a word that holds one of these is no status.
const OTHER_NUMBERS: [&str; 14] = [
    "byte",
    "size",
    "length",
    "pid",
    "port",
    "upstream",
    "time",
    "took",
    "duration",
    "latency",
    "line",
    "worker",
    "thread",
    "generated",
];

/// A number before one of these, or before a unit of time, is no status either.
const UNITS: [&str; 5] = ["bytes", "byte", "B", "kB", "KB"];

/// The words that lead up to a status.
const ENDING_WORDS: [&str; 8] =
    ["completed", "sent", "finished", "responded", "response", "returned", "status", "outcome"];

/// The first word of the reasons that logs print after a status.
const REASONS: [&str; 17] = [
    "ok",
    "created",
    "accepted",
    "no",
    "moved",
    "found",
    "see",
    "not",
    "temporary",
    "permanent",
    "bad",
    "unauthorized",
    "forbidden",
    "too",
    "internal",
    "service",
    "gateway",
];

pub fn of_request(around: &Around<'_, '_>) -> Option<u16> {
    let Around { before, after } = *around;
    if let Some(fields) = w3c_fields(around) {
        return fields.iter().find_map(|token| value::status(token.text));
    }
    // HAProxy's status follows its timers.
    if let Some(pair) = before.windows(2).find(|pair| is_timers(pair[0].text)) {
        return sent(pair[1].text);
    }
    let announced = |tokens| numbers(tokens).find(|number| number.is_announced)?.status;
    if let Some(status) = announced(after).or_else(|| announced(before)) {
        return Some(status);
    }
    let leading = || numbers(before).filter(|number| number.status.is_some());
    let bare_leading = leading().find(|number| !number.token.is_enclosed);
    let is_beside = |number: &Number<'_, '_>| {
        let next = before[number.at + 1..].iter().find(|token| token.text != "-");
        next.is_none_or(|token| value::method(token.text).is_some())
    };
    if let Some(number) = leading().find(|number| !number.token.is_enclosed && is_beside(number)) {
        return number.status;
    }
    let mut trailing = numbers(after);
    match trailing.next() {
        // The first number is taken for the status, since logs seldom put the size before it.
        Some(first) if first.status.is_some() => first.status,
        _ if bare_leading.is_some() => bare_leading?.status,
        Some(first)
            if first.at == 0
                && before.len() + after.len() > 8
                && sent(first.token.text).is_some() =>
        {
            sent(first.token.text)
        }
        Some(_) => only(trailing.filter_map(|number| number.status)),
        None => leading().find(is_beside)?.status,
    }
}

/// The status in a line such as `Completed 200 OK in 2ms`, which ends a request that it does not name.
pub fn of_ending(tokens: &[Token<'_>]) -> Option<u16> {
    let leads_up = |token: &Token<'_>| {
        is_ending_word(token.text)
            || token.label.is_some_and(is_ending_word)
            || token.text.starts_with("HTTP/")
    };
    let Some(word) = tokens.iter().position(leads_up) else {
        // With no such word, the status must come first after any tags, as in `[tag] 200 OK`.
        let number = numbers(&tokens[tokens.iter().position(|t| !t.is_enclosed)?..]).next()?;
        return if number.at == 0 && number.is_announced { number.status } else { None };
    };
    let near = &tokens[word..];
    let number = numbers(near).next().filter(|number| number.at <= 4)?;
    let counts_things = near.get(number.at + 1).is_some_and(|next| {
        !matches!(next.text, "in" | "status")
            && next.text.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    if counts_things { None } else { number.status }
}

pub fn is_ending_word(word: &str) -> bool {
    ENDING_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

/// IIS's default fields from the client's address on. The server's own address comes earlier.
pub fn w3c_fields<'t, 'a>(around: &Around<'t, 'a>) -> Option<&'t [Token<'a>]> {
    let ([.., server, _method], [_query, port, _user, client, ..]) = (around.before, around.after)
    else {
        return None;
    };
    let is_address = |token: &Token<'_>| value::address(token.text).is_some();
    (value::is_integer(port.text) && is_address(server) && is_address(client))
        .then_some(&around.after[3..])
}

/// A whole number that nothing marks as other than a status.
struct Number<'t, 'a> {
    at: usize,
    token: &'t Token<'a>,
    status: Option<u16>,
    /// A word beside it says that it is the status.
    is_announced: bool,
}

fn numbers<'t, 'a>(tokens: &'t [Token<'a>]) -> impl Iterator<Item = Number<'t, 'a>> {
    tokens.iter().enumerate().filter_map(|(at, token)| {
        let digits = without_cache_result(token.text);
        // `INFO:tornado.access:200`, where the label is only a logger's name.
        let is_free = !token.is_bound || token.label.is_some_and(|name| name.ends_with(".access"));
        if !(is_free && value::is_integer(digits)) {
            return None;
        }
        let previous = at.checked_sub(1).map(|at| &tokens[at]).filter(|token| !token.is_quoted);
        let previous = token.label.or(previous.map(|token| token.text)).unwrap_or_default();
        let next =
            tokens.get(at + 1).filter(|next| next.label.is_none()).map_or("", |next| next.text);
        let is_other = UNITS.contains(&next) || value::unit(next).is_some() || {
            let word = previous.to_ascii_lowercase();
            word.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
                && OTHER_NUMBERS.iter().any(|other| word.contains(other))
        };
        let status = value::usual_status(digits);
        let reason = next.split('_').next().unwrap_or(next);
        let is_announced = status.is_some()
            && (is_ending_word(previous)
                || REASONS.iter().any(|known| known.eq_ignore_ascii_case(reason)));
        (!is_other).then_some(Number { at, token, status, is_announced })
    })
}

/// The status in a field such as `TCP_MISS/200`. Any other text is given back as it is.
fn without_cache_result(text: &str) -> &str {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_uppercase() || c == '_');
    rest.strip_prefix('/').filter(|code| code.len() == 3 && rest.len() < text.len()).unwrap_or(text)
}

fn sent(text: &str) -> Option<u16> {
    value::status(text).or(value::is_no_status(text).then_some(0))
}

/// Whether the text is HAProxy's timers, such as `0/0/1/2/3`.
fn is_timers(text: &str) -> bool {
    text.bytes().filter(|&byte| byte == b'/').count() == 4
        && text.split('/').all(|timer| value::is_integer(timer.trim_start_matches(['-', '+'])))
}

fn only(mut statuses: impl Iterator<Item = u16>) -> Option<u16> {
    statuses.next().filter(|&first| statuses.all(|other| other == first))
}
