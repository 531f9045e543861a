//! Makes the load balancer and the pod agree on whether a port speaks TLS.

use super::{Advice, Remedy};
use crate::lb::{Case, Origin, Probed};
use crate::model::intent::CheckChange;
use crate::model::protocol::Protocol;
use crate::yaml::Change;
use crate::yaml::node::Value;

impl Case<'_, '_> {
    /// Makes the check and, on the serving port, users' traffic speak what a port of the pod speaks.
    pub fn speak_on(&self, port: Option<u16>, is_tls: bool) -> Remedy {
        let prediction = self.prediction;
        let check = &prediction.check;
        let is_serving = port == self.target.serving_port();

        let mut remedy = Remedy::default();
        if is_serving && prediction.traffic_protocol.is_tls() != is_tls {
            let protocol = if is_tls { prediction.tls_protocol } else { Protocol::Http };
            remedy = self.model.set_traffic_protocol(protocol);
        }

        let is_type_set = prediction.overrides().is_some_and(|set| set.protocol.is_some());
        let check_type = if port == prediction.checked_port() {
            let follows_traffic = is_serving && !is_type_set && self.info.check_follows_traffic;
            (!follows_traffic && check.protocol.is_tls() != is_tls)
                .then_some(Protocol::over(is_tls))
        } else {
            // A check on another port must not change with the serving port.
            (!is_type_set).then_some(check.protocol)
        };
        if let Some(protocol) = check_type.filter(|_| check.protocol.has_paths()) {
            let change = CheckChange { protocol: Some(protocol), ..CheckChange::default() };
            remedy = remedy.then(Advice::SetCheckType(protocol)).and(self.set_check(change));
        }

        // An existing check takes the new protocol, but never reads the probe again.
        let unread_probe = prediction.readiness.filter(|probed| {
            probed.port() == port && check.origin == Origin::Default && probed.path() != check.path
        });
        match unread_probe {
            Some(probed) => remedy.and(self.aim_at(probed)),
            None => remedy,
        }
    }
}

impl Probed<'_> {
    /// Makes every HTTP probe on this probe's port speak TLS.
    pub fn switch_port_to_tls(&self) -> Remedy {
        let remedy = Remedy::of(Advice::ProbesNeedTls);
        if !self.pod.is_editable() {
            return remedy;
        }
        let on_port = Probed::all_of(self.pod)
            .filter(|probed| probed.http().is_some() && probed.port() == self.port());
        let changes = on_port.map(|probed| {
            let mut at = probed.keys();
            at.extend(["httpGet".to_owned(), "scheme".to_owned()]);
            Change::Set { at, value: Value::Text("HTTPS".into()).into() }
        });
        remedy.edit_all(&self.pod.object, changes)
    }
}
