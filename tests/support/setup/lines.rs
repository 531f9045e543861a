//! The correct set-up as its file has it, for the tests whose subject is the text itself: its
//! lines, comments, anchors and syntax errors. Any other test edits a [`super::Setup`].

use super::web::WEB;

/// Each line keeps the number that it has in `tests/fixtures/manifests/web.yaml`, whatever is
/// edited before it.
#[derive(Debug, Clone)]
pub struct Lines(Vec<String>);

pub fn web_file() -> Lines {
    Lines(WEB.split_inclusive('\n').map(String::from).collect())
}

impl Lines {
    /// Puts one or more lines in the place of one, each with that line's margin before it.
    #[track_caller]
    pub fn set(mut self, number: usize, lines: &str) -> Self {
        let old = &self.0[number - 1];
        let margin = &old[..old.len() - old.trim_start().len()];
        self.0[number - 1] = lines.lines().map(|line| format!("{margin}{line}\n")).collect();
        self
    }

    /// Puts text before a line, just as it is given.
    #[track_caller]
    pub fn before(mut self, number: usize, text: &str) -> Self {
        self.0[number - 1].insert_str(0, text);
        self
    }

    #[track_caller]
    pub fn remove(self, number: usize) -> Self {
        self.set(number, "")
    }

    /// Moves the readiness probe, whose key is on line 18, to a second port.
    pub fn health_port(self) -> Self {
        self.set(17, "ports: [{name: app, containerPort: 8080}, {containerPort: 9000}]")
            .set(19, "httpGet: {path: /ready, port: 9000}")
    }

    pub fn without_ingress(mut self) -> Self {
        self.0.truncate(32);
        self
    }

    pub fn text(&self) -> String {
        self.0.concat()
    }
}
