//! `check` asks real apps through a real API server, and Google through a stand-in.

mod apps;
mod causes;
mod cloud;
mod cluster;
mod keep_alive;
mod limits;
mod other_clouds;
mod requests;
mod seeded;
mod walkthrough;
