//! An ALB's idle timeout, which is both how long it reuses a connection and how long it waits for
//! an answer. It belongs to the whole load balancer, and so to every Ingress of a group.

use super::group::Group;
use super::member::{ATTRIBUTES, Member};
use crate::clouds::common::parse_list;
use crate::lb::Fix;
use crate::model::lb_log::ALB_IDLE_SECONDS;
use crate::model::phrases::joined;

const KEY: &str = "idle_timeout.timeout_seconds";
const MAX_SECONDS: i64 = 4000;

#[derive(Debug, Clone)]
pub struct IdleTimeout<'a> {
    pub seconds: i64,
    /// `None` where the class sets it, or other Ingresses share it.
    owner: Option<Member<'a>>,
}

impl<'a> IdleTimeout<'a> {
    pub fn of(member: Member<'a>, group: &Group<'_>) -> Self {
        let attributes = member.parameters.map(|it| &it.tree["spec"]["loadBalancerAttributes"]);
        let of_class = attributes.and_then(|attributes| {
            let found = attributes.items().iter().find(|it| it["key"].as_str() == Some(KEY))?;
            found["value"].text().parse().ok()
        });
        let of_group = group.attribute(KEY).and_then(|seconds| seconds.parse().ok());
        Self {
            seconds: of_class.or(of_group).unwrap_or(ALB_IDLE_SECONDS),
            owner: (of_class.is_none() && group.name.is_none()).then_some(member),
        }
    }

    pub fn raise_to(&self, seconds: i64) -> Fix {
        let seconds = seconds.min(MAX_SECONDS);
        let setting = format!("{KEY}={seconds}");
        let fix = match self.owner {
            Some(member) => {
                let written = member.setting(ATTRIBUTES).unwrap_or_default();
                let others = parse_list(&written).filter(|pair| !pair.starts_with(KEY));
                let value = joined(others.chain([setting.as_str()]), ",");
                member.annotations().set(ATTRIBUTES, value)
            }
            // Members that disagree on it would stop the whole group.
            None => Fix::saying(format!(
                "That is {setting}, in the class or the Ingress of the group that sets this \
                load balancer's attributes."
            )),
        };
        fix.caution(format!(
            "Every app behind this ALB then needs a keep-alive of more than {seconds} s."
        ))
    }
}
