//! Holds an output to the names that were released.

use std::collections::BTreeSet;

use serde_json::Value;

/// Fails with every name of `released`, a list separated by white space, that `present` lacks.
#[track_caller]
pub fn assert_kept<T: AsRef<str>>(
    what: &str,
    released: &str,
    present: impl IntoIterator<Item = T>,
) {
    let present: BTreeSet<String> = present.into_iter().map(|name| name.as_ref().into()).collect();
    let gone: Vec<_> =
        released.split_whitespace().filter(|name| !present.contains(*name)).collect();
    assert!(gone.is_empty(), "{what} lost {gone:?}, and has {present:?}");
}

/// The path of every key in a document, such as `targets[].checks[].path`.
pub fn key_paths(document: &Value) -> BTreeSet<String> {
    fn walk(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
        match value {
            Value::Array(items) => {
                items.iter().for_each(|item| walk(item, &format!("{path}[]"), paths));
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                    walk(field, &path, paths);
                    paths.insert(path);
                }
            }
            _ => {}
        }
    }
    let mut paths = BTreeSet::new();
    walk(document, "", &mut paths);
    paths
}
