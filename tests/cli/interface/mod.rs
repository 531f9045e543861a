//! The interface that was released as 0.1.0. Scripts, dashboards and manifests depend on these
//! names, so each test fails when one goes. Anything may be added beside them.
//!
//! The names that only a cluster or a live capture can give are held in `tests/servers/`: most of
//! `watch`'s in `watch/interface.rs`, and the rest beside the tests of capture and of `--cloud`.

mod commands;
mod deployment;
mod json;
mod telemetry;
mod values;
mod watch;

use crate::support::names::{assert_kept, key_paths};

#[test]
#[should_panic(expected = r#"lost ["a[].c"]"#)]
fn a_name_that_goes_is_noticed() {
    assert_kept("the document", "a a[].b a[].c", key_paths(&serde_json::json!({"a": [{"b": 1}]})));
}
