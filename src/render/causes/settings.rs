//! The words for a field of a check's settings that is wrong.

use super::Words;
use super::phrases::{one_of, whole_number};
use crate::k8s::Object;
use crate::lb::settings::{FieldFault, Flaw};
use crate::yaml::Change;

pub fn words(flaw: &Flaw, object: &Object) -> Words {
    let key = flaw.field.last().map_or("", String::as_str);
    let fault = match &flaw.fault {
        FieldFault::Misplaced { .. } | FieldFault::Unknown { .. } => {
            "is not a field, so it has no effect".to_owned()
        }
        FieldFault::Required => "is required".to_owned(),
        FieldFault::RequiredWith(protocol) => format!("is required with type {protocol}"),
        FieldFault::NotOneOf { allowed, written: None } => format!("must be {}", one_of(allowed)),
        FieldFault::NotOneOf { allowed, written: Some(written) } => {
            format!("must be {}, and is {written}", one_of(allowed))
        }
        FieldFault::OutOfRange { range, written } => {
            format!("must be {}, and is {written}", whole_number(range))
        }
        FieldFault::Needs { value, field } => format!("is {value}, but there is no `{field}`"),
        FieldFault::Forbids { value, field } => format!("is {value}, which allows no `{field}`"),
        FieldFault::Conflicts { field } => format!("cannot be set together with `{field}`"),
        FieldFault::NoLeadingSlash => "must start with a slash".to_owned(),
        FieldFault::Placeholder => "is still the placeholder".to_owned(),
    };
    let correction = match (&flaw.fault, &flaw.repair) {
        (FieldFault::Misplaced { belongs_at }, _) => format!("Make it `{}`.", belongs_at.join(".")),
        (FieldFault::Unknown { fields }, _) => {
            format!("Remove `{key}`. The fields are {}.", fields.join(", "))
        }
        (FieldFault::RequiredWith(_), _) => format!("Add `{key}`."),
        (FieldFault::Placeholder, _) => "Replace it with a path that answers 200.".to_owned(),
        (_, Change::Remove { .. }) => format!("Remove `{key}`."),
        _ => format!("Set `{key}`."),
    };
    Words::of(format!("in {object}, `{}` {fault}", flaw.field.join("."))).then(correction)
}
