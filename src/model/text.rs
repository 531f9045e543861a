//! Keeps untrusted text inert wherever it is shown or pasted.

use std::borrow::Cow;

/// Escapes whatever could move a terminal's cursor or reorder the text around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.chars().any(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// JSON escapes only some of those characters by itself. The others can stand only in its strings.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    if json.is_ascii() && !json.contains('\x7f') {
        return Cow::Borrowed(json);
    }
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        if character != '\n' && is_unprintable(character) {
            shown.push_str(&unicode_escape(character));
        } else {
            shown.push(character);
        }
    }
    Cow::Owned(shown)
}

/// As JSON and YAML both spell it.
fn unicode_escape(character: char) -> String {
    format!("\\u{:04x}", u32::from(character))
}

fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One word of a POSIX shell command, quoted only if it needs to be.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:=,@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", printable(text).replace('\'', r"'\''"))
}

/// A YAML string on one line, quoted unless YAML 1.1 and 1.2 both read it back unchanged.
pub fn yaml_string(text: &str) -> Cow<'_, str> {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.' | b'/'))
        && !KEYWORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain {
        return Cow::Borrowed(text);
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            _ if is_unprintable(character) => {
                quoted.push_str(&unicode_escape(character));
            }
            _ => quoted.push(character),
        }
    }
    Cow::Owned(quoted + "\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_controls_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\nb\u{202e}é"), r"a\u{1b}[2J\nb\u{202e}é");
    }

    #[test]
    fn shell_words_cannot_run_commands() {
        assert_eq!(shell_word("shop/web-0"), "shop/web-0");
        assert_eq!(shell_word("a'; $(rm x)"), r"'a'\''; $(rm x)'");
        assert_eq!(shell_word(""), "''");
    }

    #[test]
    fn yaml_strings_stay_strings() {
        assert_eq!(yaml_string("/healthz"), "/healthz");
        assert_eq!(yaml_string("No"), r#""No""#);
        assert_eq!(yaml_string("8080"), r#""8080""#);
        assert_eq!(yaml_string("/a: \"b\"\n#"), r#""/a: \"b\"\u000a#""#);
    }
}
