//! Decides what the observations of one pod mean. Pure: no I/O, and time is an argument.

mod inference;
