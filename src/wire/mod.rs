//! Health checks as they are on the wire: overheard by the proxy, or asked by `probe`.
//!
//! `tap`, `witness`, `request` and `answer` are pure. `proxy` and `ask` do the I/O.

mod address;
mod answer;
pub mod ask;
pub mod proxy;
mod request;
pub mod tap;
mod unverified;
mod witness;
