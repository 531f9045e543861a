//! Why `inject` prints nothing.

use std::path::PathBuf;

use crate::k8s::LoadError;

/// An `object` is given by kind and name.
#[derive(Debug, thiserror::Error)]
pub enum InjectError {
    #[error(transparent)]
    Manifest(#[from] LoadError),
    #[error("--only {name}: the input has no such workload that can be changed. It has {known}")]
    NoSuchWorkload { name: String, known: String },
    #[error(
        "{object}: no volume holds {glob}, and a new one at {} could hide files that the app \
         needs. Mount one there yourself, or log to a folder such as /var/log/app",
        folder.display()
    )]
    NoVolumeForLogs { object: String, glob: String, folder: PathBuf },
    #[error("{object}: port {port} has several names. Give it one, and use that in each Service")]
    SeveralPortNames { object: String, port: u16 },
    #[error("the pod declares every port")]
    NoFreePort,
    #[error(
        "the proxy has no port to take over. The input must hold the workload's Service, in the \
         same namespace, with a targetPort that names a port of the workload"
    )]
    NoPortToTakeOver,
    /// Each says what the user must change before the proxy can go in.
    #[error("{}", .0.join("\n\n"))]
    StepsNeeded(Vec<String>),
    #[error(
        "{service}: the proxy would change the check that {builder} derives for port {port}, since \
         one container can carry only one readiness probe. Set that check's path, interval and \
         timeout in its {settings_kind} first, or use --mode capture"
    )]
    CheckWouldChange {
        service: String,
        port: u16,
        builder: &'static str,
        settings_kind: &'static str,
    },
}
