//! Writes a set-up as YAML, without the help of the program under test.
//!
//! A mapping or list of plain values takes one line, as people write a port or a probe.

use serde_json::Value;

/// kubectl reads these as booleans or as null, unless they are quoted.
const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];

pub fn documents(objects: &[Value]) -> String {
    let document = |object| lines(object).join("\n") + "\n";
    Vec::from_iter(objects.iter().map(document)).join("---\n")
}

fn lines(value: &Value) -> Vec<String> {
    let mut all = Vec::new();
    for (key, field) in value.as_object().into_iter().flatten() {
        if let Some(line) = on_one_line(field) {
            all.push(format!("{}: {line}", string(key)));
        } else {
            all.push(format!("{}:", string(key)));
            all.extend(lines(field).iter().map(|line| format!("  {line}")));
        }
    }
    for item in value.as_array().into_iter().flatten() {
        let own = on_one_line(item).map_or_else(|| lines(item), |line| vec![line]);
        for (index, line) in own.iter().enumerate() {
            all.push(format!("{} {line}", if index == 0 { '-' } else { ' ' }));
        }
    }
    all
}

fn on_one_line(value: &Value) -> Option<String> {
    match value {
        Value::Array(items) => {
            let items: Vec<_> = items.iter().map(scalar).collect::<Option<_>>()?;
            Some(format!("[{}]", items.join(", ")))
        }
        Value::Object(fields) => {
            let entry =
                |(key, field): (&String, _)| Some(format!("{}: {}", string(key), scalar(field)?));
            let entries: Vec<_> = fields.iter().map(entry).collect::<Option<_>>()?;
            Some(format!("{{{}}}", entries.join(", ")))
        }
        _ => scalar(value),
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => None,
        Value::String(text) => Some(string(text)),
        _ => Some(value.to_string()),
    }
}

fn string(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
        && !KEYWORDS.contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escaped)))
}
