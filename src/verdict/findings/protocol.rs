//! `protocol-mismatch`.

use crate::model::cause::TrafficCause;
use crate::model::findings::traffic::PROTOCOL_MISMATCH;
use crate::model::intent::{AppChange, Intent};
use crate::model::observation::{Mismatch, Outcome};
use crate::verdict::evidence::Series;
use crate::verdict::judgement::Fault;
use crate::verdict::situation::Situation;

pub fn fault<'a>(check: &'a Series, _: &Situation<'a>) -> Option<Fault<'a>> {
    let Outcome::Protocol(mismatch) = check.outcome else { return None };
    let intent = match mismatch {
        Mismatch::PlainToTls => Intent::SpeakTls(true),
        Mismatch::TlsToPlain => Intent::SpeakTls(false),
        Mismatch::NoHttp2 => Intent::ChangeApp(AppChange::OfferHttp2),
    };
    Some(Fault::new(&PROTOCOL_MISMATCH, check, TrafficCause::WrongProtocol(mismatch), intent))
}
