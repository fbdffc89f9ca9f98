//! The one tree that a template is parsed to and evaluated in.

use indexmap::IndexMap;

use crate::diagnostic::Span;
use crate::secret::Secret;

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    /// As it was spelt, so that `7.0`, `007` and twenty digits all survive.
    Number(String),
    Text(String),
    List(Vec<Node>),
    Map(IndexMap<String, Entry>),
    /// An intrinsic function. One that evaluation leaves standing is a value that is not known yet.
    Call(Function, Box<Node>),
    /// Text that comes from a secret, whole or in part.
    Secret(Secret),
    /// `AWS::NoValue`. Evaluation drops it from lists and maps.
    NoValue,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key_span: Span,
    pub node: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Ref,
    GetAtt,
    /// Its argument is the list of a condition and two branches.
    If,
}
