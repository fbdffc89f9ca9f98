//! `Fn::Cidr`, for IPv4 and IPv6.

use ipnet::IpNet;

use super::{Evaluated, Evaluator, concealed};
use crate::template::{Function, Node};
use crate::value::{Diagnostic, Span};

const MAX_COUNT: usize = 256;

/// The standard library reads the address, because `ipnet` would accept an ambiguous octet such as `010`.
fn parse(text: &str) -> Option<IpNet> {
    let (address, prefix) = text.split_once('/')?;
    IpNet::new(address.parse().ok()?, prefix.parse().ok()?).ok()
}

/// The first `count` subnets of `block` that have `host_bits`, if it has room for so many.
fn divide(block: IpNet, count: usize, host_bits: usize) -> Option<Vec<IpNet>> {
    let prefix = block.max_prefix_len().checked_sub(host_bits.try_into().ok()?)?;
    let subnets: Vec<IpNet> = block.subnets(prefix).ok()?.take(count).collect();
    (subnets.len() == count).then_some(subnets)
}

impl Evaluator<'_> {
    pub(super) fn cidr(&self, block: &Node, count: &Node, bits: &Node, at: &Span) -> Evaluated {
        let function = Function::Cidr;
        let written = self.operand(function, block)?;
        let whole = parse(&written.text).ok_or_else(|| function.mismatch(block, "a block like 10.0.0.0/16"))?;
        let (subnets, secret_count) = self.whole_number(function, count)?;
        let (host_bits, secret_bits) = self.whole_number(function, bits)?;
        if !(1..=MAX_COUNT).contains(&subnets) {
            return Err(function.mismatch(count, &format!("from 1 to {MAX_COUNT}")));
        }
        let Some(subnets) = divide(whole, subnets, host_bits) else {
            let [block, count, bits] = [block, count, bits].map(Node::describe);
            return Err(Diagnostic::error(at, format!("{block} has no room for {count} subnets of {bits} host bits")));
        };
        let list = Node::list(subnets.iter().map(|subnet| Node::text(subnet.to_string(), at)).collect(), at);
        Ok(concealed(list, written.secret || secret_count || secret_bits))
    }
}
