//! The vocabulary that every other folder shares.

pub mod findings;
pub mod observation;
pub mod probers;
pub mod text;
