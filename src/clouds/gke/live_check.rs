//! A health check as `gcloud compute health-checks describe` prints it.

use super::ingress::Identity;
use crate::k8s::{Object, Store};
use crate::lb::evidence::LiveCheck;
use crate::model::check::{CheckFields, PortChoice};
use crate::model::protocol::{Protocol, ProxyHeader};
use crate::yaml::Node;
use crate::yaml::parse::parse;

/// The legacy kinds have their settings at the top, and their protocol in their name.
const KINDS: [(&str, Option<Protocol>); 3] = [
    ("compute#healthCheck", None),
    ("compute#httpHealthCheck", Some(Protocol::Http)),
    ("compute#httpsHealthCheck", Some(Protocol::Https)),
];

/// `None` for any other kind of object.
pub fn read(object: &Object) -> Option<LiveCheck> {
    KINDS.iter().any(|(kind, _)| object.kind == *kind).then(|| from_tree(&object.tree))
}

/// Reads what `--format` has cut down to a few fields, and so has no `kind`.
pub fn excerpts_in(text: &str) -> Vec<LiveCheck> {
    let documents = parse(text).into_iter().flatten();
    let trees =
        documents.flat_map(|tree| if tree.is_map() { vec![tree] } else { tree.items().to_vec() });
    trees.filter(|tree| block_in(tree).is_some()).map(|tree| from_tree(&tree)).collect()
}

/// The key and the value of the mapping that holds the settings of the check's protocol.
fn block_in(tree: &Node) -> Option<(&str, &Node)> {
    tree.entries().find(|(key, _)| key.ends_with("HealthCheck"))
}

/// Reads a check as the Compute API and gcloud both give it.
pub fn from_tree(tree: &Node) -> LiveCheck {
    let legacy = KINDS.iter().find(|(kind, _)| tree["kind"].as_str() == Some(kind));
    let legacy = legacy.and_then(|&(_, protocol)| Some((protocol?.name(), tree)));
    let block = legacy.or_else(|| block_in(tree));
    let type_of_block = block.map(|(key, _)| key.trim_end_matches("HealthCheck").to_uppercase());
    let type_name = tree["type"].as_str().map(str::to_owned).or(type_of_block);
    let protocol = type_name.as_deref().and_then(Protocol::named);
    let field = |key| block.map(|(_, block)| block[key].text()).filter(|text| !text.is_empty());
    let port = match field("portSpecification").as_deref() {
        Some("USE_SERVING_PORT") => None,
        _ => block.and_then(|(_, block)| block.port_number("port").ok()?),
    };
    let of_path = if protocol.is_some_and(Protocol::has_paths) {
        CheckFields::of_target(&field("requestPath").unwrap_or_default())
    } else {
        CheckFields::default()
    };
    let fields = CheckFields {
        protocol,
        port: port.map(PortChoice::Fixed),
        host: field("host"),
        grpc_service: field("grpcServiceName"),
        proxy_header: field("proxyHeader").filter(|it| it == "PROXY_V1").and(Some(ProxyHeader::V1)),
        request: field("request"),
        response: field("response"),
        interval_seconds: tree["checkIntervalSec"].as_int(),
        timeout_seconds: tree["timeoutSec"].as_int(),
        ..of_path
    };
    LiveCheck { name: tree["name"].text(), fields }
}

/// The checks that were given among the manifests.
pub fn all_in(store: &Store) -> Vec<LiveCheck> {
    KINDS.iter().flat_map(|(kind, _)| store.objects("", kind)).filter_map(read).collect()
}

/// Whether its name alone tells whose it is. A nodePort does not, since manifests seldom state one.
pub fn names_a_service(check: &LiveCheck) -> bool {
    matches!(Identity::in_name(&check.name), Some(Identity::Neg { .. }))
}
