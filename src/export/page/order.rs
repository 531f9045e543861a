//! The order in which people expect names: `team-3` before `team-29`.

/// Each run of text, and then the number after it, with its length first.
pub fn natural(name: &str) -> Vec<(String, usize, String)> {
    let mut parts = Vec::new();
    let mut rest = name;
    while !rest.is_empty() {
        let (text, after) = split_where(rest, |c| c.is_ascii_digit());
        let (digits, after) = split_where(after, |c| !c.is_ascii_digit());
        let number = digits.trim_start_matches('0');
        parts.push((text.to_owned(), number.len(), number.to_owned()));
        rest = after;
    }
    parts
}

fn split_where(text: &str, is_next: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(is_next).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_their_value() {
        let huge = "team-99999999999999999999999999999999999999999";
        let sorted = ["", "9", "team", "team-3", "team-3-a2", "team-3-a10", "team-029", huge, "é"];
        let mut names = sorted;
        names.reverse();
        names.sort_by_key(|name| natural(name));
        assert_eq!(names, sorted);
    }
}
