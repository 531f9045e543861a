//! The name that the pods of one workload share, so that one fault is one alert.

/// What Kubernetes draws a generated name's last five characters from.
const RANDOM_ALPHABET: &str = "bcdfghjklmnpqrstvwxz2456789";
/// A pod template's hash is decimal digits, mapped onto these.
const HASH_ALPHABET: &str = "bcdf456789";
/// A generated name is cut to this length, dashes and hash included.
const LONGEST_GENERATED_NAME: usize = 63;

/// A guess from the way that controllers name pods, for when the owner is not known.
pub fn workload_from_name(pod: &str) -> &str {
    let is_hash = |part: &str| part.chars().all(|c| HASH_ALPHABET.contains(c));
    let is_random =
        |part: &str| part.len() == 5 && part.chars().all(|c| RANDOM_ALPHABET.contains(c));
    if pod.len() == LONGEST_GENERATED_NAME
        && let Some((base, random)) = pod.split_at_checked(LONGEST_GENERATED_NAME - 5)
        && is_random(random)
    {
        let base = base.trim_end_matches('-');
        return without_last_part(base, is_hash).unwrap_or(base);
    }
    if let Some(owner) = without_last_part(pod, is_random) {
        let is_whole_hash = |part: &str| (6..=10).contains(&part.len()) && is_hash(part);
        return without_last_part(owner, is_whole_hash).unwrap_or(owner);
    }
    without_last_part(pod, |ordinal| ordinal.parse::<u32>().is_ok()).unwrap_or(pod)
}

fn without_last_part(name: &str, is_suffix: impl Fn(&str) -> bool) -> Option<&str> {
    let (rest, last) = name.rsplit_once('-')?;
    (!rest.is_empty() && is_suffix(last)).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_controllers_add_to_a_name_is_taken_off() {
        let long = "a".repeat(52);
        for (pod, want) in [
            ("web-7d9f8b6c5d-x2k4z", "web"),
            ("web-v2-58f7c9b4-24567", "web-v2"),
            ("agent-x2k4z", "agent"),
            ("shop-db-12", "shop-db"),
            ("shop-front", "shop-front"),
            ("web", "web"),
            ("-0", "-0"),
            (&format!("{long}-7d9f8x2k4z"), &long),
        ] {
            assert_eq!(workload_from_name(pod), want, "{pod}");
        }
    }
}
