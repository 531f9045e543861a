//! Fixes, as words and as changes to the user's own objects. Nothing here touches a cluster.
//!
//! A rule says what the check should become, and the backend's controller turns that into edits of
//! its own objects. A mistake that only one controller can have, such as a misspelt annotation,
//! carries its correction as an edit.

mod answers;
mod check;
mod fix;
pub mod likeness;
mod placeholders;
mod shutdown;
mod tls;

use crate::lb::Target;
use crate::yaml::Change;

pub use fix::{Edit, Fix, Start, Step, free_name, new_object};
pub use placeholders::Placeholders;

impl Target<'_> {
    /// Sets a field of the Service's port.
    pub fn set_port_field(&self, key: &str, value: impl Into<serde_json::Value>) -> Fix {
        if self.service.is_pool() {
            return Fix::saying(format!("Make that change in {}.", self.service.object));
        }
        let change = Change::set(&["spec", "ports", &self.port.index.to_string(), key], value);
        Fix::of_edit(&self.service.object, change)
    }
}
