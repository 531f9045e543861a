//! The words for one backend in the page, the log and the JSON of `watch`.

/// What one checker asks and gets.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CheckerView {
    /// Such as `HTTP / on port 8080`.
    pub request: Option<String>,
    /// Such as `302 Found`, `UNHEALTHY` or `2 of 2 Ready`.
    pub answer: Option<String>,
    pub passing: Option<bool>,
    /// How that is known, such as "asked pod web-0".
    pub basis: String,
}
