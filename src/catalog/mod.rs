//! What probelens knows, as data: who checks, and what can be wrong.

pub mod findings;
pub mod kubernetes;
pub mod probers;
