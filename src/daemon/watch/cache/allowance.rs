//! Keeps one namespace's large objects from taking all of the memory.

use std::collections::BTreeMap;

use crate::k8s::{LoadError, Name, Object};
use crate::yaml::Invalid;

/// An object of up to this size is always kept. An Ingress with 100 paths has about that.
const USUAL_BYTES: usize = 64 * 1024;
const MEBIBYTES_FOR_EACH_NAMESPACE: usize = 32;

/// The size of each large object, by the index of its watch and its name.
#[derive(Debug, Default)]
pub struct Allowance(BTreeMap<(usize, Name), usize>);

impl Allowance {
    /// Counts an object against its namespace, or refuses it.
    pub fn admit(&mut self, index: usize, object: &Object) -> Result<(), LoadError> {
        let bytes = object.kept_bytes();
        if bytes <= USUAL_BYTES {
            return Ok(());
        }
        let beside = self.0.iter().filter(|((_, name), _)| name.namespace == object.name.namespace);
        if beside.map(|(_, bytes)| bytes).sum::<usize>() + bytes
            > MEBIBYTES_FOR_EACH_NAMESPACE << 20
        {
            let cause = format!(
                "it is left out, since the large objects of its namespace take \
                 {MEBIBYTES_FOR_EACH_NAMESPACE} MiB already"
            );
            return Err(object.error(Invalid { line: 0, cause }));
        }
        self.0.insert((index, object.name.clone()), bytes);
        Ok(())
    }

    /// Stops counting some objects of one watch.
    pub fn release(&mut self, index: usize, is_gone: impl Fn(&Name) -> bool) {
        self.0.retain(|(other, name), _| *other != index || !is_gone(name));
    }
}
