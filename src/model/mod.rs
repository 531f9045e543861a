//! The vocabulary that every other folder shares.

pub mod cause;
pub mod findings;
pub mod observation;
pub mod probers;
pub mod probing;
pub mod text;
