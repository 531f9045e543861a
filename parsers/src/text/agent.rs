//! Which of a line's unlabelled fields is the user agent.

use super::Around;
use super::tokens::Token;
use crate::{Parser, value};

/// Finds the user agent. A line that `may_be_prose` can mention a checker in a sentence, so there
/// only a quoted or labelled value counts.
pub fn find<'a>(around: &Around<'_, 'a>, may_be_prose: bool, parser: &Parser) -> Option<&'a str> {
    let fields = around.all().filter(|token| {
        !token.is_bound && (!may_be_prose || token.is_quoted || token.label.is_some())
    });
    let is_known = |token: &&Token<'_>| parser.is_known_agent(token.onwards);
    // A browser's name outranks a checker's, which may be in a referer or any other header.
    let foreign = fields.clone().find(|token| {
        (token.is_quoted && is_product(token.text) || token.text.starts_with("Mozilla/"))
            && !is_known(token)
    });
    let slot = around.after.windows(2).find_map(|pair| {
        let is_slot = pair.iter().all(|token| token.is_quoted && token.label.is_none());
        (is_slot && is_referer(pair[0].text)).then_some(&pair[1])
    });
    let slot = slot.filter(|token| !value::is_blank(token.text) && fits_slot(token.text));
    slot.filter(|token| is_known(token) || is_product(token.text))
        .or(foreign)
        .or_else(|| fields.clone().find(|token| is_known(token) || is_product(token.text)))
        .or(slot)
        .map(|token| token.onwards)
}

pub fn is_referer(text: &str) -> bool {
    value::is_blank(text) || text.contains("://")
}

/// A URL that a browser was at, rather than a proxy's upstream.
pub fn is_page(text: &str) -> bool {
    value::is_url(text)
        && text
            .split('/')
            .nth(2)
            .is_some_and(|host| value::address(host).is_none() && !host.contains(':'))
}

/// Whether the field after a referer could be a user agent, or the blank left for one.
pub fn fits_slot(text: &str) -> bool {
    value::is_blank(text)
        || text.starts_with(|c: char| c.is_ascii_alphabetic()) && !value::is_url(text)
}

/// `Name/1.2`, as most user agents start.
fn is_product(text: &str) -> bool {
    let Some((name, version)) = text.split_once('/') else { return false };
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_. ".contains(&byte))
        && !name.to_ascii_uppercase().ends_with("HTTP")
        && version
            .split_once('.')
            .is_some_and(|(major, _)| value::is_integer(major.trim_start_matches('v')))
}
