//! Answers in the form that the verdict on traffic reads.

use http::Method;

use super::{Conclusion, Exchange, Purpose, Transcript, Variation};
use crate::model::observation::{
    Clue, Mismatch, Observation, Outcome, Recognition, Sender, Silence, Vantage,
};
use crate::model::probers::Role;

impl Exchange {
    pub fn observation(&self) -> Option<Observation> {
        let question = &self.attempt.question;
        let answer = self.answer()?;
        // The verdict knows the load balancer's timeout, but not the probe's.
        let gave_up =
            question.prober.role == Role::Kubelet && answer.is_later_than(question.timeout);
        let outcome = if gave_up { Outcome::NoAnswer(Silence::GaveUp) } else { answer.outcome };
        Some(Observation {
            sender: Some(Sender { prober: question.prober, evidence: Recognition::UserAgent }),
            method: Some(Method::GET),
            path: question.path(),
            clue: answer.clue.clone(),
            duration: Some(answer.elapsed),
            ..Observation::new(Vantage::Wire, outcome)
        })
    }
}

impl Transcript {
    /// What the predicted check got, as the other answers explain it.
    pub fn observation(&self) -> Option<Observation> {
        let check = &self.inquiry.check;
        let conclusion = self.conclusion();
        if conclusion == Conclusion::Passes {
            // The first answer may have been late by chance.
            let mut same =
                self.exchanges.iter().filter(|it| it.attempt.question.is_same_request(check));
            return same.next_back()?.observation();
        }
        let mut observation = self.exchange(Purpose::Check)?.observation()?;
        if let Conclusion::Fails(failure) = conclusion {
            if failure.tls_mismatch(check).is_some() {
                let mismatch =
                    if check.uses_tls() { Mismatch::TlsToPlain } else { Mismatch::PlainToTls };
                observation.outcome = Outcome::Protocol(mismatch);
                observation.clue = None;
            } else if matches!(failure.cause[..], [Variation::Host(_)]) {
                observation.clue = Some(Clue::HostRefused);
            }
        }
        Some(observation)
    }
}
