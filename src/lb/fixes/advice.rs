//! The steps of a fix that are not edits. `render/` has their words.

use crate::k8s::{Object, Owner};
use crate::lb::{Problem, asked, aws, azure, cloud, common, gke, rollout};
use crate::model::observation::{Outcome, RequestPath};
use crate::model::protocol::Protocol;
use crate::yaml::{Node, Port};

#[derive(Debug, Clone)]
pub enum Advice {
    /// `port` is set where the check moves to another port too.
    PointCheckAt {
        path: RequestPath,
        port: Option<u16>,
    },
    /// The path is that of a probe other than the readiness probe.
    PathIsOf {
        probe_name: String,
    },
    ProbeIsReadOnce,
    ChoosePath,
    NoGrpcChecks,
    CheckOverGrpc,
    /// The rest of the fix gives this path only to a check that is yet to be created.
    ExistingCheckKeeps {
        path: RequestPath,
    },
    IsSetAlready {
        path: RequestPath,
    },
    /// A fault that the fix uncovers or causes. Its edits have become part of the fix.
    FollowUp(Box<Problem>),
    /// A fault that shows only after the fix, and that no edit mends.
    Remains(Box<Problem>),
    /// Write down the path that the check has now, so that it is not lost.
    KeepPath {
        path: RequestPath,
    },
    FollowServingPort,
    CheckPort(u16),
    SetCheckType(Protocol),
    ProbesNeedTls,
    SetTargetPort(u16),
    NameContainerPort(Port),
    SelectByLabel {
        owner: Owner,
        key: String,
        value: String,
    },
    AddLabel {
        owner: Owner,
        key: String,
        value: String,
    },
    RelabelJob {
        owner: Owner,
        key: String,
        value: String,
    },
    /// A caution that belongs between two commands.
    Mind(Caution),
    LookAtApp,
    /// The arguments of a kubectl command. `None` leaves the namespace to the user's context.
    Kubectl {
        namespace: Option<String>,
        arguments: Vec<String>,
    },
    /// An object to apply that is no edit, since the fix around it holds placeholders.
    Apply(Node),
    Gke(gke::Advice),
    Common(common::Advice),
    GkeService(gke::service::Advice),
    Aws(aws::Advice),
    Azure(azure::Advice),
    Rollout(rollout::Advice),
    Asked(asked::Advice),
    Cloud(cloud::Advice),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Caution {
    FillInPath,
    QueryIsLeftOut {
        path: RequestPath,
    },
    /// The path that the fix moves the check to answers like this now.
    PathFailsNow {
        path: RequestPath,
        outcome: Outcome,
    },
    HeadersAreLost {
        path: RequestPath,
        names: Vec<String>,
    },
    OnlyIfTls,
    PortMayBeUndeclared(Port),
    RelabelFirst,
    SettingsAreUnknown,
}

impl Advice {
    /// A command about something in the namespace of `beside`.
    pub fn kubectl(beside: &Object, arguments: &[&str]) -> Self {
        Self::Kubectl {
            namespace: beside.has_namespace.then(|| beside.name.namespace.clone()),
            arguments: arguments.iter().map(|&argument| argument.to_owned()).collect(),
        }
    }
}
