//! EC2 stores an address range without its host bits, and IPv6 in its shortest form.

use ipnet::IpNet;

use crate::native::kit::*;

/// Text that is no range is returned as it is.
pub fn canonical(range: &str) -> String {
    range.parse::<IpNet>().map_or_else(|_| range.to_owned(), |range| range.trunc().to_string())
}

pub fn same(one: &Value, other: &Value) -> bool {
    canonical(one.text()) == canonical(other.text())
}

/// Gives each range the template's spelling, where the two mean the same.
pub fn respell(spelt: &mut Value, template: &Value) {
    for (key, stated) in template.entries() {
        if key.ends_with("CidrBlock") && stated.is_string() && same(stated, &spelt[key]) {
            spelt.set(key, stated.clone());
        }
    }
}

/// The associations of one family of ranges that a VPC or subnet has, each with its state at the top.
pub fn associations(live: &Value, family: &str) -> Vec<Value> {
    let all = live[format!("{family}AssociationSet")].items().iter();
    let all = all.map(|association| merged(association, &association[format!("{family}State")]));
    all.filter(|association| association["State"] != "disassociated").collect()
}
