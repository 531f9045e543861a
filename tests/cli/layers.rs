//! The rules of ARCHITECTURE.md that the compiler does not enforce. They read the source as text,
//! without its comments and its tests.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository_file;

/// A folder may import from its own layer and from those before it.
const LAYERS: [&[&str]; 17] = [
    &["model"],
    &["yaml"],
    &["k8s"],
    &["decode"],
    &["lb"],
    &["findings"],
    &["clouds"],
    &["verdict"],
    &["check"],
    &["inject"],
    &["render"],
    &["clients"],
    &["sources"],
    &["daemon"],
    &["export"],
    &["demo"],
    &["cli"],
];

/// This folder and all before it do no I/O, are not async, and read no clock.
const LAST_PURE_FOLDER: &str = "render";

const IMPURE: &[&str] = &[
    "async",
    "await",
    "tokio",
    "hyper",
    "kube::",
    "rustix",
    "socket2",
    "tracing",
    "fs::",
    "env::",
    "process::",
    "thread::",
    "TcpStream",
    "TcpListener",
    "UdpSocket",
    "stdin()",
    "stdout()",
    "stderr()",
    "::now()",
    "::now)",
    ".elapsed()",
];

const VENDOR_FREE_FOLDERS: [&str; 3] = ["k8s", "lb", "verdict"];

const VENDORS: &[&str] = &[
    "google",
    "gke",
    "gce",
    "gcp",
    "gcloud",
    "neg",
    "backendconfig",
    "healthcheckpolicy",
    "aws",
    "amazon",
    "alb",
    "elb",
    "nlb",
    "azure",
];

struct SourceLine {
    place: String,
    /// How many modules lie between the line's file and the crate's root, the file included.
    depth: usize,
    code: String,
}

fn layer_of(folder: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&folder))
}

fn files_under(path: &Path) -> Vec<PathBuf> {
    if path.file_stem().is_some_and(|name| name == "tests") {
        return Vec::new();
    }
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => vec![path.into()],
        Err(_) => Vec::new(),
    }
}

/// The lines of a folder's code. A file's own tests come last in it, and are left out.
fn code_of(folder: &str) -> Vec<SourceLine> {
    let root = repository_file("src");
    let mut lines = Vec::new();
    for file in files_under(&root.join(folder)) {
        let name = file.strip_prefix(&root).unwrap();
        let depth = name.components().count() - usize::from(name.ends_with("mod.rs"));
        let text = fs::read_to_string(&file).unwrap();
        let without_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for (index, code) in without_tests.lines().enumerate() {
            if !code.trim_start().starts_with("//") {
                let place = format!("src/{}:{}", name.display(), index + 1);
                lines.push(SourceLine { place, depth, code: code.to_owned() });
            }
        }
    }
    lines
}

/// The top-level folders that a line names. A group that goes on in the next line gives an empty
/// name, which no layer has.
fn imports(code: &str, depth: usize) -> Vec<&str> {
    let from_root = ["crate::".to_owned(), "super::".repeat(depth)];
    let paths =
        from_root.iter().flat_map(|prefix| code.split(prefix.as_str()).skip(1).collect::<Vec<_>>());
    let members = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(group) => group.split(", ").collect(),
        None => vec![path],
    });
    members
        .filter_map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .collect()
}

/// Whether `name` stands in the code by itself, and not as a part of a longer identifier.
fn names(code: &str, name: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    code.match_indices(name).any(|(start, _)| {
        let runs_on_before = name.starts_with(is_word) && code[..start].ends_with(is_word);
        let runs_on_after =
            name.ends_with(is_word) && code[start + name.len()..].starts_with(is_word);
        !runs_on_before && !runs_on_after
    })
}

/// Identifiers are taken both whole and in their parts, so `GoogleHc` and `IS_GKE` count.
fn vendor_in(code: &str) -> Option<&'static str> {
    let mut parts = String::new();
    for character in code.chars() {
        if character.is_uppercase() && parts.ends_with(char::is_lowercase) {
            parts.push(' ');
        }
        parts.push(character);
    }
    let words = format!("{code} {parts}").replace('_', " ").to_lowercase();
    VENDORS.iter().copied().find(|vendor| names(&words, vendor))
}

#[track_caller]
fn assert_no_line(folders: &[&str], breaks_rule: impl Fn(&str, &SourceLine) -> bool) {
    let mut offences = Vec::new();
    for folder in folders {
        let offending = code_of(folder).into_iter().filter(|line| breaks_rule(folder, line));
        offences.extend(offending.map(|line| format!("{}: {}", line.place, line.code.trim())));
    }
    assert!(offences.is_empty(), "\n{}", offences.join("\n"));
}

#[test]
fn every_folder_has_a_layer() {
    let entries = fs::read_dir(repository_file("src")).unwrap().map(|entry| entry.unwrap().path());
    let folders = entries.filter(|path| path.is_dir());
    let mut folders: Vec<_> = folders.map(|path| path.file_name().unwrap().to_owned()).collect();
    let mut layered = LAYERS.concat();
    folders.sort();
    layered.sort_unstable();
    assert_eq!(folders, layered);
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    assert_no_line(&LAYERS.concat(), |folder, line| {
        let is_allowed =
            |import: &&str| layer_of(import).is_some() && layer_of(import) <= layer_of(folder);
        !imports(&line.code, line.depth).iter().all(is_allowed)
    });
}

#[test]
fn the_logic_does_no_io_and_reads_no_clock() {
    let pure = LAYERS[..=layer_of(LAST_PURE_FOLDER).unwrap()].concat();
    assert_no_line(&pure, |_, line| IMPURE.iter().any(|name| names(&line.code, name)));
}

#[test]
fn the_verdict_and_the_common_models_name_no_vendor() {
    assert_no_line(&VENDOR_FREE_FOLDERS, |_, line| vendor_in(&line.code).is_some());
}

#[test]
fn only_the_command_line_uses_untyped_errors() {
    let below_cli = LAYERS[..layer_of("cli").unwrap()].concat();
    assert_no_line(&below_cli, |_, line| names(&line.code, "anyhow"));
}

#[test]
fn the_rules_recognise_what_they_forbid() {
    assert_eq!(imports("let a = crate::cli::run(super::super::lb::X);", 2), ["cli", "lb"]);
    assert_eq!(imports("use super::sibling;", 2), [""; 0]);
    assert_eq!(imports("use crate::{cli, model};", 2), ["cli", "model"]);
    assert_eq!(imports("use crate::{", 2), [""]);
    assert!(names("Timestamp::now()", "::now()") && names("use std::fs::File;", "fs::"));
    assert!(!names("refs::first(awaited)", "fs::") && !names("awaited", "await"));
    assert_eq!(
        ["GOOGLE_HC", "isGkeNode", "BackendConfig"].map(vendor_in),
        [Some("google"), Some("gke"), Some("backendconfig")]
    );
    assert_eq!(vendor_in("negate(laws)"), None);
}
