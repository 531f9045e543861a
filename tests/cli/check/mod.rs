//! `check` on files.

mod cases;
mod controller;
mod evidence;
mod fixes;
mod headers;
mod incidents;
mod input;
mod layout;
mod messages;
mod model;
mod neighbours;
mod network;
mod one_round;
mod targets;
mod wording;
mod writing;
