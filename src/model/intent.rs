//! What a fix is meant to achieve, before any object or cloud is known.
//!
//! A finding about one pod states an intent. `lb::fixes` turns it into edits where the backend's
//! objects are known, and into commands with placeholders where they are not.

use super::check::CheckFields;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Intent {
    /// Change what the load balancer's check asks.
    SetCheck(CheckFields),
    /// Let the load balancer's checkers through the firewall.
    AdmitCheckers,
    /// Make the load balancer speak TLS to the checked port, or stop it from doing so.
    SpeakTls(bool),
    /// No setting of the load balancer will help.
    ChangeApp,
    /// The app itself is down, so its events and its log come first.
    LookAtPod,
}
