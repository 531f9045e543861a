//! The forms that the value of an annotation can be held to, read as the controllers read them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ipnet::IpNet;

use crate::k8s::conventions::parse_boolean;
use crate::model::check::Statuses;
use crate::model::phrases::{one_of, whole_number};

/// A key, and the form without which the controller stops.
pub type Constraint = (&'static str, Form);

#[derive(Debug, Clone)]
pub enum Form {
    OneOf(&'static [&'static str]),
    Number(RangeInclusive<i64>),
    Boolean,
    /// `key=value`, with commas between.
    Pairs,
    /// Ranges of addresses, with commas between.
    Ranges,
    /// Numbers, with commas between.
    Numbers,
    /// Text of at most this many bytes.
    Short(usize),
    /// Lower-case letters, digits, dashes and dots, with a letter or a digit at each end.
    Name,
    Json,
}

impl Form {
    pub fn admits(&self, text: &str) -> bool {
        match self {
            Self::OneOf(allowed) => allowed.contains(&text),
            Self::Number(range) => text.parse().is_ok_and(|number| range.contains(&number)),
            Self::Boolean => parse_boolean(text).is_some(),
            Self::Pairs => parse_pairs(text).is_some(),
            Self::Ranges => parse_list(text).all(|item| item.parse::<IpNet>().is_ok()),
            Self::Numbers => parse_list(text).all(|item| item.parse::<i64>().is_ok()),
            Self::Short(most) => text.len() <= *most,
            Self::Name => {
                let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.');
                let inner = text.trim_matches(['-', '.']);
                !text.is_empty() && inner == text && text.chars().all(is_allowed)
            }
            Self::Json => serde_json::from_str::<serde_json::Value>(text).is_ok(),
        }
    }

    /// What follows "must be".
    pub fn describe(&self) -> String {
        match self {
            Self::OneOf(allowed) => one_of(allowed),
            Self::Number(range) => whole_number(range),
            Self::Boolean => "true or false".to_owned(),
            Self::Pairs => "a list such as key=value,key=value".to_owned(),
            Self::Ranges => "a list of ranges in CIDR notation".to_owned(),
            Self::Numbers => "a list of numbers".to_owned(),
            Self::Short(most) => format!("at most {most} characters long"),
            Self::Name => "a name of lower-case letters, digits, dashes and dots".to_owned(),
            Self::Json => "JSON".to_owned(),
        }
    }

    /// The value that a wrong one most likely stands for.
    pub fn meant_by(&self, text: &str) -> Option<String> {
        let text = text.trim();
        match self {
            Self::OneOf(allowed) => {
                let meant = allowed.iter().find(|value| value.eq_ignore_ascii_case(text));
                meant.map(|&value| value.to_owned())
            }
            Self::Number(range) => {
                let number = text.trim_end_matches('s').parse::<i64>().ok()?;
                Some(number.clamp(*range.start(), *range.end()).to_string())
            }
            Self::Boolean => parse_boolean(&text.to_lowercase()).map(|value| value.to_string()),
            Self::Name => Some(text.to_lowercase().replace('_', "-")).filter(|it| self.admits(it)),
            Self::Pairs | Self::Ranges | Self::Numbers | Self::Short(_) | Self::Json => None,
        }
    }
}

pub fn parse_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// A backslash before a comma keeps it in the value.
pub fn parse_pairs(text: &str) -> Option<BTreeMap<String, String>> {
    const KEPT_COMMA: &str = "\0";
    let pair = |item: &str| {
        let (key, value) = item.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        Some((key.trim().to_owned(), value.trim().replace(KEPT_COMMA, ",")))
    };
    parse_list(&text.replace("\\,", KEPT_COMMA)).map(pair).collect()
}

/// A list of statuses and ranges, such as `200,300-399`. The error is what it must be.
pub fn parse_statuses(text: &str, within: &RangeInclusive<u16>) -> Result<Statuses, String> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let range = first.trim().parse().ok()?..=last.trim().parse().ok()?;
        let fits = within.contains(range.start()) && within.contains(range.end());
        (fits && !range.is_empty()).then_some(range)
    };
    text.split(',').map(range).collect::<Option<_>>().ok_or_else(|| {
        format!("a list or a range of codes from {} to {}", within.start(), within.end())
    })
}
