//! Why the API server could not be used. No message quotes a credential.

use std::error::Error;
use std::path::PathBuf;

use kube::client::AuthError;
use kube::config::{ExecConfig, InClusterError, KubeconfigError};

use crate::model::text::printable;

/// Of what a server or a credential plugin says, this much is shown.
const MAX_MESSAGE_CHARS: usize = 1000;

#[derive(Debug, Clone, thiserror::Error)]
pub enum ApiError {
    #[error("the API server does not accept the credentials")]
    Unauthorized,
    #[error("{0}")]
    Forbidden(String),
    /// The object, or its whole kind, does not exist.
    #[error("{0}")]
    NotFound(String),
    #[error("{message} (status {code})")]
    Refused { code: u16, message: String },
    #[error("{0}")]
    Unreachable(String),
    #[error("the API server's answer cannot be read: {0}")]
    Unreadable(String),
}

impl ApiError {
    pub(super) fn timed_out() -> Self {
        Self::Unreachable("no answer within a minute".to_owned())
    }

    /// Whether the server as a whole is out of service, and has not refused just this request.
    pub fn is_outage(&self) -> bool {
        matches!(
            self,
            Self::Unauthorized | Self::Unreachable(_) | Self::Refused { code: 429.., .. }
        )
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => {
                let message = one_line(&status.message);
                match status.code {
                    401 => Self::Unauthorized,
                    403 => Self::Forbidden(message),
                    404 => Self::NotFound(message),
                    code => Self::Refused { code, message },
                }
            }
            kube::Error::SerdeError(error) => Self::Unreadable(one_line(&error.to_string())),
            other => Self::Unreachable(root_cause(&other)),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("there is no kubeconfig at {}", join(.0))]
    NoKubeconfig(Vec<PathBuf>),
    /// The parser's own message is left out, since it quotes the file.
    #[error("the kubeconfig {} is not valid", .0.display())]
    InvalidKubeconfig(PathBuf),
    #[error("the kubeconfig has no current context; choose one with --context")]
    NoContext,
    #[error("{0}")]
    Kubeconfig(KubeconfigError),
    #[error("cannot use this pod's service account: {0}")]
    ServiceAccount(InClusterError),
    #[error("the proxy's URL must start with http://, https:// or socks5://")]
    Proxy,
    #[error("the kubeconfig's credential plugin `{command}` failed: {cause}")]
    CredentialPlugin { command: String, cause: String },
    #[error("cannot connect to {server}: {cause}")]
    Client { server: String, cause: String },
}

impl ConnectError {
    pub(super) fn of_client(
        error: kube::Error,
        server: String,
        plugin: Option<ExecConfig>,
    ) -> Self {
        match (error, plugin) {
            (kube::Error::Auth(error), Some(plugin)) => {
                let mut cause = auth_cause(&error);
                if let (AuthError::AuthExecStart(_), Some(hint)) = (error, plugin.install_hint) {
                    cause = format!("{cause}. {}", one_line(&hint));
                }
                Self::CredentialPlugin { command: plugin.command.unwrap_or_default(), cause }
            }
            // kube's message has the proxy's URL, which may hold a password.
            (kube::Error::ProxyProtocolUnsupported { .. }, _) => Self::Proxy,
            (error, _) => Self::Client { server, cause: root_cause(&error) },
        }
    }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    if let Some(error) = error.downcast_ref::<AuthError>() {
        return auth_cause(error);
    }
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// A plugin's standard output may hold a token, so only its standard error is shown. That of an
/// interactive plugin has gone straight to ours.
fn auth_cause(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecStart(error) => format!("it cannot be run: {error}"),
        AuthError::AuthExecRun { out, .. } => {
            match one_line(&String::from_utf8_lossy(&out.stderr)) {
                message if message.is_empty() => format!("it ended with {}", out.status),
                message => message,
            }
        }
        AuthError::AuthExecParse(_) => "its output is not an ExecCredential".to_owned(),
        other => other.to_string(),
    }
}

fn one_line(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("{:.MAX_MESSAGE_CHARS$}", printable(&line))
}

fn join(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" or ")
}
