//! Makes the load balancer and the pod agree on whether a port speaks TLS.

use super::Fix;
use crate::lb::{Facts, PodProbe};
use crate::model::check::{CheckFields, Origin, PortChoice};
use crate::model::protocol::Protocol;
use crate::yaml::Change;

impl<'a> Facts<'_, 'a> {
    /// Makes the check and, on the serving port, users' traffic speak what a port of the pod
    /// speaks.
    pub fn speak_on(&self, port: Option<u16>, is_tls: bool) -> Fix {
        let Some(model) = self.model else { return Fix::default() };
        let prediction = model.prediction();
        let check = &prediction.check;
        let is_serving = port == prediction.target.serving_port();
        let mut fix = Fix::default();
        if is_serving && prediction.traffic_protocol.is_tls() != is_tls {
            fix = model.set_traffic_protocol(if is_tls {
                prediction.tls_protocol
            } else {
                Protocol::Http
            });
        }

        let is_set = prediction.is_protocol_set();
        let check_type = if port == prediction.checked_port() {
            let follows_traffic = is_serving && !is_set && self.info.check_follows_traffic;
            (!follows_traffic && check.protocol.is_tls() != is_tls)
                .then_some(Protocol::over(is_tls))
        } else {
            // A check on another port must not change with the serving port.
            (!is_set).then_some(check.protocol)
        };
        if let Some(protocol) = check_type
            && check.protocol.has_paths()
        {
            let made = model.set_check(&CheckFields::of_protocol(protocol));
            if made.edits.is_empty() && made.steps.is_empty() && !is_serving {
                let lead = "This load balancer checks in the protocol of users' requests, so check a \
                     path on the serving port.";
                let change = CheckFields {
                    port: Some(PortChoice::Serving),
                    ..CheckFields::of_unknown_path()
                };
                return self.set_check(lead, change);
            }
            fix = fix.say(format!("Set the check's type to {protocol}.")).and(made);
        }

        // An existing check takes the new protocol, but never reads the probe again.
        match prediction.readiness {
            Some(probe)
                if probe.port() == port
                    && check.origin == Origin::Default
                    && probe.path() != check.path =>
            {
                // What that path gave in the wrong protocol says nothing of it.
                let path = CheckFields { path: probe.path(), ..CheckFields::default() };
                let was_asked = self.would_fail_like(probe) && path.path.is_some();
                fix.and(if was_asked { model.set_check(&path) } else { self.point_at(probe) })
            }
            _ => fix,
        }
    }
}

impl PodProbe<'_> {
    /// The kubelet takes a path without its leading slash, and others do not. A query can hold a
    /// secret, so a path with one is left to the user.
    pub fn add_slash(&self) -> Fix {
        let Some(http) =
            self.http().filter(|http| self.pod.is_editable() && !http.target.contains('?'))
        else {
            return Fix::default();
        };
        let keys = self.keys();
        let at = Vec::from_iter(keys.iter().map(String::as_str).chain(["httpGet", "path"]));
        Fix::of_edit(&self.pod.object, Change::set(&at, format!("/{}", http.target)))
    }

    /// Makes every HTTP probe on this probe's port speak TLS.
    pub fn switch_port_to_tls(&self) -> Fix {
        let fix = Fix::saying("The probes on that port need `scheme: HTTPS` too.");
        if !self.pod.is_editable() {
            return fix;
        }
        let on_port = PodProbe::all_of(self.pod)
            .filter(|probe| probe.http().is_some() && probe.port() == self.port());
        let changes = on_port.map(|probe| {
            let mut at = probe.keys();
            at.extend(["httpGet".to_owned(), "scheme".to_owned()]);
            Change::set(&Vec::from_iter(at.iter().map(String::as_str)), "HTTPS")
        });
        fix.edit_all(&self.pod.object, changes)
    }
}
