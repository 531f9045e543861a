//! What is wrong, as data.
