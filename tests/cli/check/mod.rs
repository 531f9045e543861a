//! `check` on files.

mod cases;
mod controller;
mod evidence;
mod fixes;
mod headers;
mod incidents;
mod input;
mod model;
mod neighbours;
mod one_round;
mod wording;
