//! Google's API.
