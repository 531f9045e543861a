//! Evidence from the network: a proxy that listens in, and a client that asks as the checkers do.
