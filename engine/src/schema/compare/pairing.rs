//! Pairs the items of two lists whose order means nothing.

use std::collections::VecDeque;

use serde_json::Value;

use super::habits::label;

/// An item that was changed, removed or added.
pub struct Pair<'a> {
    /// Its key or name, else its index.
    pub label: String,
    pub expected: Option<&'a Value>,
    pub actual: Option<&'a Value>,
}

/// The items that have no equal in the other list, each with the one that it seems to have become.
pub fn unequal<'a>(
    expected: &[&'a Value],
    actual: &[&'a Value],
    equal: impl Fn(&Value, &Value) -> bool,
) -> Vec<Pair<'a>> {
    let mut partners = vec![None; actual.len()];
    let equal = |one: usize, other: usize| equal(expected[one], actual[other]);
    let missing: Vec<usize> = (0..expected.len()).filter(|one| !assign(*one, &mut partners, &equal)).collect();
    let mut extra: Vec<usize> = (0..actual.len()).filter(|other| partners[*other].is_none()).collect();

    let only_one = missing.len() == 1 && extra.len() == 1;
    let pair = |index: usize, expected: Option<&'a Value>, actual: Option<&'a Value>| {
        let label = expected.or(actual).and_then(label).map_or_else(|| index.to_string(), str::to_owned);
        Pair { label, expected, actual }
    };
    let mut pairs = Vec::new();
    for index in missing {
        let name = label(expected[index]);
        let became = extra.iter().position(|other| label(actual[*other]) == name && (name.is_some() || only_one));
        pairs.push(pair(index, Some(expected[index]), became.map(|position| actual[extra.remove(position)])));
    }
    pairs.extend(extra.into_iter().map(|index| pair(index, None, Some(actual[index]))));
    pairs
}

/// Finds a partner for `item`, moving earlier items to other partners if that frees one. Taking the first equal would
/// not do: an item that states little equals several, and could take the only one that a fuller item equals.
fn assign(item: usize, partners: &mut [Option<usize>], equal: &impl Fn(usize, usize) -> bool) -> bool {
    // For each partner reached: the item that wants it, and the partner that this item would give up.
    let mut wanted_by: Vec<Option<(usize, Option<usize>)>> = vec![None; partners.len()];
    let mut seekers = VecDeque::from([(item, None)]);
    while let Some((seeker, held)) = seekers.pop_front() {
        if let Some(free) = (0..partners.len()).find(|other| partners[*other].is_none() && equal(seeker, *other)) {
            partners[free] = Some(seeker);
            let mut vacated = held;
            while let Some((other, (mover, held))) = vacated.and_then(|other: usize| Some((other, wanted_by[other]?))) {
                partners[other] = Some(mover);
                vacated = held;
            }
            return true;
        }
        for (other, holder) in partners.iter().enumerate() {
            if let Some(holder) = holder
                && wanted_by[other].is_none()
                && equal(seeker, other)
            {
                wanted_by[other] = Some((seeker, held));
                seekers.push_back((*holder, Some(other)));
            }
        }
    }
    false
}
