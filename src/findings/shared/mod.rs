//! What several rules have in common.

pub mod bad_answer;
pub mod other_path;
pub mod references;
pub mod seen;
