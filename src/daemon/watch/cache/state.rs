//! How far one watch can be believed.

use jiff::Timestamp;

use super::Feed;
use crate::clients::kubernetes::ApiError;
use crate::k8s::Resource;
use crate::k8s::resource::{PODS, SERVICES};

#[derive(Debug, Clone)]
pub enum WatchState {
    Starting,
    Current,
    /// The cluster has no such kind, so there is nothing to miss.
    Absent,
    /// None of its objects are known.
    Refused(ApiError),
    /// Its objects, if any, are as of `since`.
    Interrupted {
        since: Timestamp,
        error: ApiError,
    },
}

#[derive(Debug)]
pub struct Watch {
    pub feed: Feed,
    pub state: WatchState,
    pub has_listed: bool,
}

impl Watch {
    pub fn new(feed: &Feed) -> Self {
        Self { feed: feed.clone(), state: WatchState::Starting, has_listed: false }
    }

    pub fn resource(&self) -> &'static Resource {
        self.feed.scope.resource
    }

    pub fn error(&self) -> Option<String> {
        match &self.state {
            WatchState::Refused(error) | WatchState::Interrupted { error, .. } => {
                Some(format!("cannot watch {}: {error}", self.resource().plural))
            }
            WatchState::Starting | WatchState::Current | WatchState::Absent => None,
        }
    }

    /// A server error for one other kind, as from a broken webhook, is not an outage.
    pub fn outage(&self) -> Option<(Timestamp, &ApiError)> {
        let WatchState::Interrupted { since, error } = &self.state else { return None };
        let is_core = [&PODS, &SERVICES].contains(&self.resource());
        let is_unreachable = matches!(error, ApiError::Unreachable(_) | ApiError::Unauthorized);
        (is_unreachable || (is_core && error.is_outage())).then_some((*since, error))
    }
}
