//! Parsers of single values, which the settings file shares.

use std::time::Duration;

pub const LONGEST_STACK_NAME: usize = 128;

/// CloudFormation's rule, which also keeps the name from escaping the state folder.
pub fn stack_name(name: &str) -> Result<String, String> {
    let plain = crate::name::is_plain(name);
    if plain && name.len() <= LONGEST_STACK_NAME && name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return Ok(name.to_owned());
    }
    Err(format!("a stack name starts with a letter, and has up to {LONGEST_STACK_NAME} letters, digits and hyphens"))
}

/// A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_hours(7 * 24);
    let spelt = || Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok();
    let duration = text.parse().ok().map(Duration::from_secs).or_else(spelt).filter(|duration| *duration <= LONGEST);
    duration.ok_or_else(|| "write a duration of up to a week, such as 45s, 10m or 1h30m".to_owned())
}
