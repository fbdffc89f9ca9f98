//! `Fn::Cidr`, for IPv4 and IPv6.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Evaluated, Evaluator, concealed};
use crate::template::{Function, Node};
use crate::value::{Diagnostic, Span};

const MAX_COUNT: usize = 256;

struct Block {
    start: u128,
    /// The bits in an address: 32 or 128.
    width: usize,
    host_bits: usize,
}

impl Block {
    fn parse(text: &str) -> Option<Self> {
        let (address, prefix) = text.split_once('/')?;
        let (address, width) = match address.parse().ok()? {
            IpAddr::V4(address) => (u128::from(address.to_bits()), 32_usize),
            IpAddr::V6(address) => (address.to_bits(), 128),
        };
        let host_bits = width.checked_sub(prefix.parse().ok()?)?;
        Some(Self { start: address & shifted(u128::MAX, host_bits), width, host_bits })
    }

    fn holds(&self, count: usize, host_bits: usize) -> bool {
        let needed = count.next_power_of_two().trailing_zeros() as usize;
        self.host_bits.checked_sub(host_bits).is_some_and(|spare| spare >= needed)
    }

    fn subnet(&self, index: usize, host_bits: usize) -> String {
        let start = self.start | shifted(index as u128, host_bits);
        let address = match u32::try_from(start) {
            Ok(start) if self.width == 32 => IpAddr::from(Ipv4Addr::from_bits(start)),
            _ => IpAddr::from(Ipv6Addr::from_bits(start)),
        };
        format!("{address}/{}", self.width - host_bits)
    }
}

fn shifted(value: u128, bits: usize) -> u128 {
    if bits < 128 { value << bits } else { 0 }
}

impl Evaluator<'_> {
    pub(super) fn cidr(&self, block: &Node, count: &Node, bits: &Node, at: &Span) -> Evaluated {
        let function = Function::Cidr;
        let written = self.operand(function, block)?;
        let whole = Block::parse(&written.text).ok_or_else(|| function.mismatch(block, "a block like 10.0.0.0/16"))?;
        let (subnets, secret_count) = self.whole_number(function, count)?;
        let (host_bits, secret_bits) = self.whole_number(function, bits)?;
        if !(1..=MAX_COUNT).contains(&subnets) {
            return Err(function.mismatch(count, &format!("from 1 to {MAX_COUNT}")));
        }
        if !whole.holds(subnets, host_bits) {
            let (block, count, bits) = (block.describe(), count.describe(), bits.describe());
            return Err(Diagnostic::error(at, format!("{block} has no room for {count} subnets of {bits} host bits")));
        }
        let list = Node::list((0..subnets).map(|index| Node::text(whole.subnet(index, host_bits), at)).collect(), at);
        Ok(concealed(list, written.secret || secret_count || secret_bits))
    }
}
