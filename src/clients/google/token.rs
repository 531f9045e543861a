//! The access token of the account that the user's gcloud is logged in to.

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::clouds::gke::compute::CloudError;

const GCLOUD: &str = if cfg!(windows) { "gcloud.cmd" } else { "gcloud" };
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_MESSAGE_CHARS: usize = 400;

/// It has no `Debug` and no `Display`, so that it cannot be printed by accident.
pub struct Token(String);

impl Token {
    pub fn authorization(&self) -> String {
        format!("Bearer {}", self.0)
    }

    /// Takes the token out of text that came from elsewhere.
    pub fn redact(&self, text: &str) -> String {
        text.replace(&self.0, "(the token)")
    }
}

pub async fn from_gcloud() -> Result<Token, CloudError> {
    match tokio::time::timeout(TIMEOUT, tokio::task::spawn_blocking(run_gcloud)).await {
        Ok(Ok(result)) => result.map_err(CloudError::NoToken),
        _ => Err(CloudError::NoToken("it did not finish in time".to_owned())),
    }
}

fn run_gcloud() -> Result<Token, String> {
    let mut command = Command::new(GCLOUD);
    command.args(["auth", "print-access-token", "--quiet"]).stdin(Stdio::null());
    let output = command.output().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => "it is not on the PATH".to_owned(),
        _ => error.to_string(),
    })?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
        if message.is_empty() {
            return Err(format!("it ended with {}", output.status));
        }
        return Err(message.chars().take(MAX_MESSAGE_CHARS).collect());
    }
    let token = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("what it printed is not a token".to_owned());
    }
    Ok(Token(token))
}
