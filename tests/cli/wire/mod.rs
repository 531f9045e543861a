//! The proxy and `probe`, with the test playing both the client and the app, byte by byte.

mod checks;
mod client_address;
mod faults;
mod limits;
mod probe;
mod rig;
mod shutdown;
mod transparency;
