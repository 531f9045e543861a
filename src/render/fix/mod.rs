//! Puts remedies into words, YAML and commands.

mod advice;
mod difference;
mod in_file;
mod kubectl;

use std::collections::{BTreeSet, HashSet};

pub use kubectl::Kubectl;

use super::{causes, traffic};
use crate::check::Report;
use crate::lb::fixes::{Advice, Draft, Placeholders, Plan};
use crate::lb::{CONTROLLERS, Cause, ControllerInfo, Problem};
use crate::model::findings::{Finding, Fix, Step};
use crate::model::intent::Intent;
use crate::model::phrases::capitalised;
use crate::model::probers::Prober;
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

/// One problem in words, with its own fix.
pub fn finding(problem: &Problem, info: &ControllerInfo, kubectl: &Kubectl) -> Finding {
    Finding {
        kind: problem.kind(),
        reason: problem.cause.reason(),
        severity: problem.severity,
        message: causes::words(problem, info).message,
        fix: of_problems(&[(problem, info)], kubectl),
    }
}

/// One fix for them all, in which each object is changed once.
pub fn of_problems(problems: &[(&Problem, &ControllerInfo)], kubectl: &Kubectl) -> Fix {
    let mut said = HashSet::new();
    let mut steps = Vec::new();
    for (problem, info) in problems {
        let mut advice = advice_for(problem, info, kubectl);
        advice.retain(|step| said.insert(step.clone()));
        // Each problem gets a paragraph of its own.
        steps.extend(joined(advice));
    }
    let plan = Plan::new(problems.iter().map(|(problem, _)| &problem.remedy));
    // A piece of an object must not be joined with whole ones, so those in files come after.
    let (in_files, others): (Vec<_>, Vec<_>) =
        plan.drafts.iter().partition(|draft| is_only_in_file(draft));
    steps.extend(joined(others.into_iter().map(|draft| change(draft, kubectl))));
    steps.extend(joined(in_files.into_iter().flat_map(change_in_file)));
    Fix(steps)
}

/// What to paste for a pod that only traffic has shown.
pub fn with_placeholders(
    prober: &Prober,
    intent: &Intent,
    placeholders: &Placeholders<'_>,
) -> Vec<Step> {
    let kubectl = Kubectl::default();
    let mut steps = Vec::new();
    for (remedy, info) in placeholders.remedies(prober, intent) {
        steps.extend(remedy.advice.iter().flat_map(|one| advice::steps(one, info, &kubectl)));
    }
    steps
}

/// Leaves out the fixes for `info`, since they would change what works.
pub fn manifests(report: &Report, kubectl: &Kubectl) -> Manifests {
    let faults = || report.faults().map(|(problem, _)| problem);
    let plan = Plan::new(faults().map(|problem| &problem.remedy));

    let has_no_fix =
        |problem: &&Problem| problem.remedy.edits.is_empty() && !problem.remedy.is_mended_by_others;
    let uncovered =
        faults().flat_map(|problem| &problem.remedy.advice).filter_map(|one| match one {
            Advice::Remains(problem) => Some(&**problem),
            _ => None,
        });
    let unfixed = faults().filter(has_no_fix).chain(uncovered).map(|problem| {
        let (code, object) = (problem.kind().code, &problem.object);
        format!("no manifest fixes {code} on {object}; run without --print-fix to see what does")
    });
    let cautions = faults().flat_map(|problem| &problem.remedy.cautions);
    let cautions: BTreeSet<_> = cautions.map(advice::caution).collect();
    let removals = plan.drafts.iter().filter(|draft| draft.removes_a_field()).map(|draft| {
        // A warning goes to standard error too, and so into logs.
        let differences = differences(draft);
        let cure = if sets_secrets(&differences) {
            "If it stays, remove it by hand".to_owned()
        } else {
            format!("This always works:\n{}", kubectl.change(&draft.object, differences))
        };
        let object = &draft.object;
        format!("{object} loses a field, which `kubectl apply` removes only if it set it. {cure}")
    });
    let warnings: Vec<_> = unfixed.chain(cautions).chain(removals).collect();

    // A file that is passed on or committed keeps its warnings. With no object there is no file.
    let mut yaml = write::documents(plan.drafts.iter().map(|draft| &draft.after));
    if !yaml.is_empty() {
        let lines = warnings.iter().flat_map(|warning| warning.lines());
        yaml.insert_str(
            0,
            &String::from_iter(lines.map(|line| format!("# {}\n", printable(line)))),
        );
    }
    Manifests { yaml, warnings }
}

fn advice_for(problem: &Problem, info: &ControllerInfo, kubectl: &Kubectl) -> Vec<Step> {
    let remedy = &problem.remedy;
    if let Cause::InTraffic { pod, diagnosis } = &problem.cause
        && remedy.intents.is_empty()
        && remedy.advice.is_empty()
    {
        return as_sentences(traffic::finding_of(pod, None, diagnosis).fix);
    }
    let mut steps = Vec::from_iter(causes::words(problem, info).correction.map(Step::Say));
    steps.extend(remedy.advice.iter().flat_map(|one| advice::steps(one, info, kubectl)));
    steps.extend(remedy.cautions.iter().map(advice::caution).map(Step::Say));
    steps
}

/// The verdict's own advice starts in lower case, and here it may follow other advice.
fn as_sentences(Fix(mut steps): Fix) -> Vec<Step> {
    if let Some(Step::Say(text)) = steps.first_mut() {
        *text = capitalised(text);
    }
    steps
}

/// What has never been in a cluster is changed in its file, since kubectl would not find it.
fn is_only_in_file(draft: &Draft) -> bool {
    !draft.is_new && draft.object.file.is_some() && !draft.object.is_live()
}

fn change_in_file(draft: &Draft) -> Vec<Step> {
    let differences = differences(draft);
    if sets_secrets(&differences) {
        return vec![withheld(draft)];
    }
    in_file::steps(&draft.object, differences)
}

/// A new object, or a controller's own small one, is shown as YAML. Any other gets a command.
fn change(draft: &Draft, kubectl: &Kubectl) -> Step {
    let is_settings = CONTROLLERS.iter().any(|one| one.info().settings_kind == draft.object.kind);
    let can_be_applied = draft.is_new || (is_settings && !draft.removes_a_field());
    if can_be_applied && !may_hold_secrets(&draft.after) {
        return Step::Yaml(write::block(&draft.after, 0));
    }
    let differences = differences(draft);
    if draft.is_new || sets_secrets(&differences) {
        return withheld(draft);
    }
    Step::Run(kubectl.change(&draft.object, differences))
}

fn withheld(draft: &Draft) -> Step {
    let order = if draft.is_new { " Apply it first." } else { "" };
    Step::Say(format!(
        "{} has settings that may be secret, so only `--print-fix` prints it.{order}",
        draft.object
    ))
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

/// Makes one step of neighbours of the same sort.
fn joined(steps: impl IntoIterator<Item = Step>) -> Vec<Step> {
    let mut joined = Vec::new();
    for step in steps {
        match (joined.last_mut(), step) {
            (Some(Step::Say(last)), Step::Say(next)) => *last += &format!(" {next}"),
            (Some(Step::Yaml(last)), Step::Yaml(next)) => *last += &format!("---\n{next}"),
            (Some(Step::Run(last)), Step::Run(next)) => *last += &format!("\n{next}"),
            (_, step) => joined.push(step),
        }
    }
    joined
}
