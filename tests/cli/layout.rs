//! `deploy/layout.ld` places code by the names of its modules, and the linker ignores a name that
//! is gone.

use memchr::memmem;

/// `sources..proxy`, which only a trait's methods have in their names, as `sources5proxy`.
fn as_function_path(pattern: &str) -> String {
    let mut names = pattern.trim_start_matches('$').split("..");
    let first = names.next().unwrap().to_owned();
    names
        .filter(|name| !name.is_empty())
        .fold(first, |path, name| format!("{path}{}{name}", name.len()))
}

#[test]
fn every_pattern_of_the_linker_script_matches_some_code() {
    let binary = std::fs::read(env!("CARGO_BIN_EXE_probelens")).unwrap();
    // Rust's names are mangled, and those of ring's C are not.
    let is_symbol = |name: &&[u8]| name.starts_with(b"_") || name.starts_with(b"ring_");
    let names = binary.split(|&byte| byte == 0).filter(is_symbol);
    let symbols = Vec::from_iter(names).join(&0);
    let is_in_a_symbol = |pattern: &str| {
        let (first, later) = pattern.split_once('*').unwrap_or((pattern, ""));
        memmem::find_iter(&symbols, first).any(|at| {
            let symbol = symbols[at..].split(|&byte| byte == 0).next().unwrap();
            memmem::find(symbol, later.as_bytes()).is_some()
        })
    };

    let script = include_str!("../../deploy/layout.ld");
    let patterns = script.split([' ', '(', ')']).filter_map(|word| word.strip_prefix(".text.*"));
    let patterns = Vec::from_iter(patterns.map(|pattern| pattern.trim_end_matches('*')));
    assert!(patterns.len() > 50);
    let is_stale = |it: &&str| !is_in_a_symbol(it) && !is_in_a_symbol(&as_function_path(it));
    assert_eq!(Vec::from_iter(patterns.into_iter().filter(is_stale)), [""; 0]);
}
