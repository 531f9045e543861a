//! Puts fixes into words, YAML and commands.

mod deployer;
mod difference;
mod in_file;
mod kubectl;

use std::collections::{BTreeSet, HashSet};

pub use kubectl::Kubectl;

use super::check::unasked_pods;
use super::{Block, FixText};
use crate::check::{BackendReport, Draft, Plan, Report};
use crate::clouds::CONTROLLERS;
use crate::lb::{Finding, Fix, Step};
use crate::model::stages::Stage;
use crate::model::text::printable;
use crate::yaml::{Node, write};
use difference::{FieldChange, differences};

const SECRET_FIELDS: [&str; 3] = ["clientSecret", "keyValue", "customRequestHeaders"];

/// Every changed object in full, ready for `kubectl apply`.
pub struct Manifests {
    pub yaml: String,
    /// What to know before applying them, and what they leave unfixed.
    pub warnings: Vec<String>,
}

/// One fix for them all, in which each object is changed once.
pub fn text<'a>(fixes: impl IntoIterator<Item = &'a Fix> + Clone, kubectl: &Kubectl) -> FixText {
    let mut said = HashSet::new();
    let mut blocks = Vec::new();
    for fix in fixes.clone() {
        let steps = fix.steps.iter().map(|step| block_of(step, kubectl));
        let own = steps.chain(fix.cautions.iter().cloned().map(Block::Say));
        // Each fix gets a paragraph of its own.
        blocks.extend(joined(own.filter(|block| said.insert(block.clone()))));
    }
    let plan = Plan::new(fixes);
    blocks.extend(joined(deployer::sentences(&plan).into_iter().map(Block::Say)));
    // A piece of an object must not be joined with whole ones, so those in files come after.
    let (in_files, others): (Vec<_>, Vec<_>) =
        plan.drafts.iter().partition(|draft| is_only_in_file(draft));
    blocks.extend(joined(others.into_iter().map(|draft| change(draft, kubectl))));
    blocks.extend(joined(in_files.into_iter().flat_map(|draft| change_in_file(draft, kubectl))));
    FixText(blocks)
}

/// What these faults' edits leave unfixed, and what to know before they are made. The output of
/// `flag` has no room for that.
pub fn warnings(faults: &[&Finding], flag: &str) -> Vec<String> {
    let without_edits =
        faults.iter().filter(|it| it.fix.edits.is_empty() && !it.fix.is_covered_by_others);
    let unfixed = without_edits.map(|finding| (finding.rule.code, &finding.at.object));
    let left = faults.iter().flat_map(|it| &it.fix.leaves).map(|(code, object)| (*code, object));
    let unfixed = unfixed.chain(left).map(|(code, object)| {
        format!("no manifest fixes {code} on {object}; run without {flag} to see what does")
    });
    let cautions = BTreeSet::from_iter(faults.iter().flat_map(|it| &it.fix.cautions));
    unfixed.chain(cautions.into_iter().cloned()).collect()
}

/// Leaves out the fixes for `info`, since they would change what works.
pub fn manifests(report: &Report, kubectl: &Kubectl) -> Manifests {
    let faults = Vec::from_iter(report.faults());
    let plan = Plan::new(faults.iter().map(|finding| &finding.fix));
    let mut warnings = warnings(&faults, "--print-fix");
    warnings.extend(report.backends.iter().find_map(unasked_pods));
    warnings.extend(plan.drafts.iter().filter_map(|draft| lost_field(draft, kubectl)));
    warnings.extend(deployer::sentences(&plan));
    if plan.drafts.is_empty() && report.backends.iter().any(has_optional_fix) {
        warnings.push(
            "the fix of an `info` finding is left out, since it may change a check that works. \
             Run this without --print-fix to see it"
                .to_owned(),
        );
    }

    let mut objects = Vec::new();
    for draft in &plan.drafts {
        let manifests = draft.manifests();
        // One object without the others could do harm, so a secret keeps them all back.
        if !kubectl.is_for_files && manifests.iter().any(may_hold_secrets) {
            warnings.push(format!(
                "nothing is printed, since the manifest of {} would hold settings that may be \
                 secret. Run this without --print-fix for commands that make the change",
                draft.object
            ));
            return Manifests { yaml: String::new(), warnings };
        }
        objects.push(commented(draft, &manifests));
    }
    let mut yaml = String::new();
    if !objects.is_empty() {
        let lines = warnings.iter().flat_map(|warning| warning.lines());
        yaml.extend(lines.map(|line| format!("# {}\n", printable(line))));
        yaml += &objects.join("---\n");
    }
    Manifests { yaml, warnings }
}

fn lost_field(draft: &Draft, kubectl: &Kubectl) -> Option<String> {
    let object = &draft.object;
    if object.file.is_none() || !draft.removes_a_field() {
        return None;
    }
    // A warning goes to standard error too, and so into logs.
    let differences = differences(draft);
    let cure = if sets_secrets(&differences) {
        "If it stays, remove it by hand".to_owned()
    } else {
        format!("This always works:\n{}", kubectl.change(object, differences))
    };
    Some(format!("{object} loses a field, which `kubectl apply` removes only if it set it. {cure}"))
}

fn has_optional_fix(backend: &BackendReport) -> bool {
    let edits_check =
        |it: &Finding| !it.is_fault() && it.stage == Stage::HealthCheck && !it.fix.edits.is_empty();
    backend.unproven_default().is_some() || backend.findings.iter().any(edits_check)
}

fn commented(draft: &Draft, manifests: &[Node]) -> String {
    let mut comment = String::new();
    if draft.repeats_applied_fields() {
        comment += "# Apply this now. It repeats the fields that kubectl applied before, which it \
            would else remove.\n";
    }
    if manifests.len() > 1 {
        comment +=
            "# This object comes twice, since kubectl removes only a field that it has set.\n";
    }
    comment + &write::documents(manifests)
}

fn block_of(step: &Step, kubectl: &Kubectl) -> Block {
    match step {
        Step::Say(sentences) => Block::Say(sentences.clone()),
        Step::Apply(object) => Block::Yaml(write::block(object, 0)),
        Step::Run(command) => Block::Run(command.clone()),
        Step::Kubectl { namespace, arguments } => {
            Block::Run(kubectl.command(namespace.as_deref(), arguments))
        }
    }
}

/// What has never been in a cluster is changed in its file, since kubectl would not find it.
fn is_only_in_file(draft: &Draft) -> bool {
    !draft.is_new && draft.object.file.is_some() && !draft.object.is_live()
}

fn change_in_file(draft: &Draft, kubectl: &Kubectl) -> Vec<Block> {
    let differences = differences(draft);
    if sets_secrets(&differences) {
        return vec![withheld(draft, kubectl)];
    }
    in_file::steps(&draft.object, differences)
}

/// A new object, or a controller's own small one, is shown as YAML. Any other gets a command.
fn change(draft: &Draft, kubectl: &Kubectl) -> Block {
    let is_settings = CONTROLLERS.iter().any(|one| one.info().settings_kind == draft.object.kind);
    let can_be_applied = draft.is_new || (is_settings && !draft.removes_a_field());
    if can_be_applied
        && let [manifest] = &draft.manifests()[..]
        && !may_hold_secrets(manifest)
    {
        return Block::Yaml(write::block(manifest, 0));
    }
    let differences = differences(draft);
    match &draft.copy_of {
        _ if sets_secrets(&differences) => withheld(draft, kubectl),
        Some(original) if !kubectl.is_for_files => {
            Block::Run(kubectl.copy(original, &draft.object, &differences))
        }
        _ if draft.is_new => withheld(draft, kubectl),
        _ => Block::Run(kubectl.change(&draft.object, differences)),
    }
}

fn withheld(draft: &Draft, kubectl: &Kubectl) -> Block {
    let order = if draft.is_new { " Apply it first." } else { "" };
    let way = if kubectl.is_for_files {
        "only `--print-fix` prints it"
    } else {
        "make this change in its source"
    };
    Block::Say(format!("{} has settings that may be secret, so {way}.{order}", draft.object))
}

fn sets_secrets(differences: &[FieldChange<'_>]) -> bool {
    differences.iter().any(|one| {
        let is_secret_field = one.path.iter().any(|key| SECRET_FIELDS.contains(&key.as_ref()));
        one.value.is_some_and(|value| is_secret_field || may_hold_secrets(value))
    })
}

/// A query can hold a token.
fn may_hold_secrets(node: &Node) -> bool {
    node.as_str().is_some_and(|text| text.contains('?'))
        || node.items().iter().any(may_hold_secrets)
        || node
            .entries()
            .any(|(key, value)| SECRET_FIELDS.contains(&key) || may_hold_secrets(value))
}

/// Makes one block of neighbours of the same sort.
fn joined(blocks: impl IntoIterator<Item = Block>) -> Vec<Block> {
    let mut joined = Vec::new();
    for block in blocks {
        match (joined.last_mut(), block) {
            (Some(Block::Say(last)), Block::Say(next)) => *last += &format!(" {next}"),
            (Some(Block::Yaml(last)), Block::Yaml(next)) => *last += &format!("---\n{next}"),
            (Some(Block::Run(last)), Block::Run(next)) => *last += &format!("\n{next}"),
            (_, block) => joined.push(block),
        }
    }
    joined
}
