//! Evidence that the user supplies as files: access logs, and the cloud's description of a check.

mod lb_log;
mod live_checks;
mod logs;
mod verdict_config;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use live_checks::attach_live_checks;
pub use logs::attach_logs;
pub use verdict_config::verdict_config;

use super::saved::ReadError;
use crate::check::BackendReport;
use crate::k8s::LoadError;
use crate::model::phrases::listed;

const MAX_NAMES_IN_ERROR: usize = 10;

/// `[SERVICE=]FILE`, where the Service is `[NAMESPACE/]NAME[:PORT]`.
#[derive(Debug, Clone)]
pub struct ForService {
    service: Option<String>,
    pub path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum SuppliedError {
    #[error("{flag} was given, but there is no backend for it to be about")]
    NoBackends { flag: &'static str },
    #[error("{flag}: no backend is named {service}. The backends are {backends}")]
    NoSuchBackend { flag: &'static str, service: String, backends: String },
    #[error(
        "{flag}: say which Service it is for, as in {flag} NAMESPACE/NAME={}. The backends are \
         {backends}",
        path.display()
    )]
    SeveralServices { flag: &'static str, path: PathBuf, backends: String },
    #[error("{} is not the output of `gcloud compute health-checks describe`, or of `aws elbv2 \
         describe-target-groups`", .0.display())]
    NotAHealthCheck(PathBuf),
    #[error(
        "no health check in {} has a backend's name. To use one anyway, give it alone as \
         --health-check SERVICE:PORT=FILE",
        .0.display()
    )]
    NoCheckFits(PathBuf),
    #[error(transparent)]
    Manifest(#[from] LoadError),
    #[error(transparent)]
    Log(#[from] ReadError),
}

impl From<&str> for ForService {
    fn from(text: &str) -> Self {
        match text.split_once('=') {
            Some((service, path)) if !Path::new(text).exists() => {
                Self { service: Some(service.to_owned()), path: path.into() }
            }
            _ => Self { service: None, path: text.into() },
        }
    }
}

impl ForService {
    /// The backends that it is for: one or more ports of one Service.
    fn choose<'a>(
        &self,
        backends: &'a [BackendReport],
        flag: &'static str,
    ) -> Result<Vec<&'a BackendReport>, SuppliedError> {
        let chosen: Vec<_> = backends.iter().filter(|backend| self.names(backend)).collect();
        let services: BTreeSet<_> = chosen.iter().map(|backend| &backend.id.service).collect();
        if services.len() == 1 {
            return Ok(chosen);
        }
        let all: BTreeSet<_> =
            backends.iter().map(|backend| backend.id.service.to_string()).collect();
        let backends = listed(all.iter(), MAX_NAMES_IN_ERROR);
        Err(match &self.service {
            _ if backends.is_empty() => SuppliedError::NoBackends { flag },
            Some(service) if chosen.is_empty() => {
                SuppliedError::NoSuchBackend { flag, service: service.clone(), backends }
            }
            _ => SuppliedError::SeveralServices { flag, path: self.path.clone(), backends },
        })
    }

    fn names(&self, backend: &BackendReport) -> bool {
        let Some(wanted) = &self.service else { return true };
        let id = &backend.id;
        let names = [id.service.name.clone(), id.service.to_string()];
        names.iter().any(|name| wanted == name || *wanted == format!("{name}:{}", id.port))
    }
}
