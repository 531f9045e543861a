//! What the readers of one connection have seen so far, and the queue of their events.

use std::sync::Arc;
use std::time::Instant;

use super::{Exchange, Layer, TapEvent};
use crate::decode::answer::ResponseHead;
use crate::decode::request::{Head, Request};
use crate::model::observation::{Clue, Outcome};
use crate::model::probers::Probers;

pub struct Recorder {
    probers: Arc<Probers>,
    pub layer: Layer,
    pub now: Instant,
    pub app_spoke: bool,
    pub has_request: bool,
    pub has_check: bool,
    pub events: Vec<TapEvent>,
}

impl Recorder {
    pub fn new(probers: Arc<Probers>, layer: Layer, now: Instant) -> Self {
        Self {
            probers,
            layer,
            now,
            app_spoke: false,
            has_request: false,
            has_check: false,
            events: Vec::new(),
        }
    }

    /// Notes a request's head, and gives the request if its answer is worth waiting for.
    pub fn request(&mut self, head: &Head) -> Option<Request> {
        let request = Request::of(head, !self.has_request, &self.probers, self.now);
        self.has_request = true;
        self.has_check |= request.as_ref().is_some_and(Request::is_check);
        request
    }

    pub fn answered(&mut self, request: Request, answer: &ResponseHead) {
        let clue = answer.clue(&request.path, request.host.as_deref(), self.layer == Layer::Tls);
        self.exchange(Some(request), answer.outcome(), clue);
    }

    /// Records an outcome that no HTTP status gives.
    pub fn ended(&mut self, request: Option<Request>, outcome: Outcome) {
        self.exchange(request, outcome, None);
    }

    fn exchange(&mut self, request: Option<Request>, outcome: Outcome, clue: Option<Clue>) {
        let unanswered_layer = (!self.app_spoke).then_some(self.layer);
        let exchange = Exchange { request, outcome, clue, ended: self.now, unanswered_layer };
        self.events.push(TapEvent::Exchange(exchange));
    }

    pub fn app_speaks_this_layer(&mut self) {
        self.events.push(TapEvent::AppSpeaks(self.layer));
    }
}
