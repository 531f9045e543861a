//! What a reader can say of a log as a whole.

use std::ops::AddAssign;

use jiff::Timestamp;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReadCounts {
    /// It is not counted if the settings say to skip counting lines.
    pub lines: u64,
    /// Lines that name a checker but hold no request that could be read.
    pub not_understood: u64,
    /// Lines that were too long.
    pub overlong_lines: u64,
    /// Lines that were binary or not UTF-8. While a log is skimmed, only candidates are checked.
    pub invalid_lines: u64,
    /// The bytes of both kinds of skipped line.
    pub skipped_bytes: u64,
}

/// What kind of log this is, so that an `unknown` verdict can say why.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LogProfile {
    pub has_requests_with_agent: bool,
    pub has_requests_without_agent: bool,
    /// It complains of a pod's address in the `Host` header.
    pub refuses_own_address: bool,
    /// How to make the server that wrote it log user agents, in a sentence or two.
    pub user_agent_hint: Option<&'static str>,
    /// The time of the newest line, of any kind.
    pub last_time: Option<Timestamp>,
    /// Its times state no zone, so they may be local.
    pub lacks_zone: bool,
    /// It is a packet capture, and no log.
    pub is_capture: bool,
    /// Some of the capture's packets were lost or could not be read.
    pub has_unread_packets: bool,
}

impl AddAssign for ReadCounts {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.not_understood += other.not_understood;
        self.overlong_lines += other.overlong_lines;
        self.invalid_lines += other.invalid_lines;
        self.skipped_bytes += other.skipped_bytes;
    }
}

impl AddAssign for LogProfile {
    fn add_assign(&mut self, other: Self) {
        self.has_requests_with_agent |= other.has_requests_with_agent;
        self.has_requests_without_agent |= other.has_requests_without_agent;
        self.refuses_own_address |= other.refuses_own_address;
        self.user_agent_hint = self.user_agent_hint.or(other.user_agent_hint);
        self.last_time = self.last_time.max(other.last_time);
        self.lacks_zone |= other.lacks_zone;
        self.is_capture |= other.is_capture;
        self.has_unread_packets |= other.has_unread_packets;
    }
}
