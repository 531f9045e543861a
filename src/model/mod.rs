//! The vocabulary that every other folder shares.

pub mod cause;
pub mod cloud;
pub mod findings;
pub mod intent;
pub mod observation;
pub mod probers;
pub mod probing;
pub mod protocol;
pub mod text;
