//! `check` on files.

mod cases;
mod connections;
mod controller;
mod evidence;
mod fixes;
mod headers;
mod incidents;
mod input;
mod layout;
mod lb_log;
mod messages;
mod model;
mod neighbours;
mod network;
mod one_round;
mod targets;
mod wording;
mod writing;
