//! An ALB's idle timeout, which is both how long it reuses a connection and how long it waits for
//! an answer. It belongs to the whole load balancer, and so to every Ingress of a group.

use foldhash::HashMap;

use super::class;
use crate::clouds::aws::keys::ALB;
use crate::clouds::common::{Annotation, Annotations};
use crate::k8s::{Frontend, Store};
use crate::lb::Fix;
use crate::model::lb_log::ALB_IDLE_SECONDS;
use crate::model::phrases::joined;

const ATTRIBUTES: &str = "load-balancer-attributes";
const KEY: &str = "idle_timeout.timeout_seconds";
const MAX_SECONDS: i64 = 4000;

#[derive(Debug, Clone)]
pub struct IdleTimeout<'a> {
    pub seconds: i64,
    /// `None` where the class sets it, or other Ingresses share it.
    owner: Option<&'a Frontend>,
}

/// The timeout of each group of which a member sets one.
pub fn of_groups(store: &Store) -> HashMap<String, i64> {
    store.frontends().filter_map(|one| Some((group(store, one)?, annotated(one)?))).collect()
}

impl<'a> IdleTimeout<'a> {
    pub fn of(store: &Store, ingress: &'a Frontend, groups: &HashMap<String, i64>) -> Self {
        let attributes =
            class::parameters(store, ingress).map(|it| &it.tree["spec"]["loadBalancerAttributes"]);
        let of_class = attributes.and_then(|attributes| {
            let found = attributes.items().iter().find(|it| it["key"].as_str() == Some(KEY))?;
            found["value"].text().parse().ok()
        });
        let group = group(store, ingress);
        let of_group = group.as_ref().and_then(|group| groups.get(group).copied());
        Self {
            seconds: of_class.or(of_group).or(annotated(ingress)).unwrap_or(ALB_IDLE_SECONDS),
            owner: (of_class.is_none() && group.is_none()).then_some(ingress),
        }
    }

    pub fn raise_to(&self, seconds: i64) -> Fix {
        let seconds = seconds.min(MAX_SECONDS);
        let setting = format!("{KEY}={seconds}");
        let fix = match self.owner {
            Some(ingress) => {
                let written = attributes(ingress).map(|it| it.text).unwrap_or_default();
                let others = pairs(&written).filter(|pair| !pair.starts_with(KEY));
                let value = joined(others.chain([setting.as_str()]), ",");
                Annotations::new(ALB.prefix, &ingress.object).set(ATTRIBUTES, value)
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

fn group(store: &Store, ingress: &Frontend) -> Option<String> {
    let of_class =
        class::parameters(store, ingress).map(|it| it.tree["spec"]["group"]["name"].text());
    let annotated = || Annotations::new(ALB.prefix, &ingress.object).text("group.name");
    of_class.filter(|name| !name.is_empty()).or_else(annotated)
}

fn annotated(ingress: &Frontend) -> Option<i64> {
    let written = attributes(ingress)?.text;
    pairs(&written).find_map(|pair| pair.strip_prefix(KEY)?.strip_prefix('=')?.parse().ok())
}

fn attributes(ingress: &Frontend) -> Option<Annotation<'_>> {
    Annotations::new(ALB.prefix, &ingress.object).get(ATTRIBUTES)
}

fn pairs(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|pair| !pair.is_empty())
}
