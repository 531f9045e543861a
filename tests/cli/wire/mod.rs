//! The proxy, with the test playing both the client and the app, byte by byte.

mod checks;
mod client_address;
mod faults;
mod limits;
pub mod rig;
mod shutdown;
mod transparency;
