//! The report is read in a hurry: the cause comes first, and the fix is on the first screen.

use super::network;
use crate::clouds::cases;
use crate::support::check::check;
use crate::support::scenarios::faulty;

const LAST_LINE_FOR_FIX: usize = 16;

#[test]
fn for_one_fault_the_fix_starts_by_line_16() {
    let on_gke = faulty().into_iter().chain(network::blocked()).map(|(setup, _)| check(setup, &[]));
    let others = ["aws", "azure", "gke", "rollouts"].into_iter().flat_map(cases::read);
    let others = others.map(|case| check(case.manifests(), &case.flags_and(&[])));
    let has_one_fault = |text: &String| {
        let faults = text.matches("\ncritical[").count() + text.matches("\nwarning[").count();
        // Several backends begin with a table of all.
        faults == 1 && !text.contains("\n  verdict ")
    };
    let reports = Vec::from_iter(on_gke.chain(others).map(|it| it.stdout).filter(has_one_fault));
    assert!(reports.len() > 100, "only {} reports have one fault", reports.len());

    let is_late =
        |text: &String| !text.lines().take(LAST_LINE_FOR_FIX).any(|line| line.starts_with("Fix"));
    let late = Vec::from_iter(reports.into_iter().filter(is_late));
    assert!(late.is_empty(), "{}", late.join("\n=====\n"));
}
