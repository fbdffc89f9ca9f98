//! What the names of stacks, regions and accounts are made of.

pub fn is_name_char(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '-'
}

/// Such a name is safe as a part of a path.
pub fn is_plain(name: &str) -> bool {
    name.chars().all(is_name_char)
}
