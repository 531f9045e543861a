//! Says why a request is, or is not, taken for a check.

use crate::model::observation::RuledOut;
use crate::verdict::Reason;

pub fn classification(reason: Reason) -> &'static str {
    match reason {
        Reason::UserAgent => "its user agent is a checker's",
        Reason::KnownSource => "its address has been shown to be a checker's",
        Reason::SteadySources => {
            "several addresses in a load balancer's range ask for this path in turn"
        }
        Reason::Rhythm => "it keeps a checker's rhythm, on a path that checkers ask for",
        Reason::Repeated => {
            "it is one of three or more such connections from a load balancer's range"
        }
        Reason::Guess => "it recurs like a check, but open browser tabs would look the same",
        Reason::RuledOut(RuledOut::OtherAgent) => "its user agent is no checker's",
        Reason::RuledOut(RuledOut::Relayed) => {
            "it has a referer, or was forwarded for another client"
        }
        Reason::RuledOut(RuledOut::Method) => "checks do not use its method",
        Reason::Unread => "it could not be read",
        Reason::NotModified => "only a browser or a cache is answered 304",
        Reason::SeenWithAgent => "other lines show the checks of this path with their user agent",
        Reason::PublicSource => "it comes from a public address that is no load balancer's",
        Reason::Scrape => "its path is one that metrics are scraped from",
        Reason::NoRoom => "too many likelier paths are being followed",
        Reason::NotYet => {
            "it has no user agent, and counts only if a later line shows a checker's rhythm"
        }
    }
}
