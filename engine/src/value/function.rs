//! The intrinsic functions: their names, and the shape of their arguments.

use std::fmt;

use super::{Diagnostic, Node, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Ref,
    /// Its argument is the list of a logical id and an attribute.
    GetAtt,
    /// Its argument is the list of a condition and two branches.
    If,
    Sub,
    Join,
    Select,
    Split,
    FindInMap,
    Base64,
    Cidr,
    GetAZs,
    Condition,
    Equals,
    And,
    Or,
    Not,
    Contains,
    EachMemberEquals,
    EachMemberIn,
    RefAll,
    ValueOf,
    ValueOfAll,
    ImportValue,
    GetStackOutput,
    Length,
    ToJsonString,
    /// Its argument is the whole map that holds the key, since a macro rewrites its siblings too.
    Transform,
    /// Its argument is the whole map that holds the loop.
    ForEach,
}

impl Function {
    #[rustfmt::skip]
    const ALL: [Self; 28] = [
        Self::Ref, Self::GetAtt, Self::If, Self::Sub, Self::Join, Self::Select, Self::Split, Self::FindInMap,
        Self::Base64, Self::Cidr, Self::GetAZs, Self::Condition, Self::Equals, Self::And, Self::Or, Self::Not,
        Self::Contains, Self::EachMemberEquals, Self::EachMemberIn, Self::RefAll, Self::ValueOf, Self::ValueOfAll,
        Self::ImportValue, Self::GetStackOutput, Self::Length, Self::ToJsonString, Self::Transform, Self::ForEach,
    ];

    /// The key of the long form.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ref => "Ref",
            Self::GetAtt => "Fn::GetAtt",
            Self::If => "Fn::If",
            Self::Sub => "Fn::Sub",
            Self::Join => "Fn::Join",
            Self::Select => "Fn::Select",
            Self::Split => "Fn::Split",
            Self::FindInMap => "Fn::FindInMap",
            Self::Base64 => "Fn::Base64",
            Self::Cidr => "Fn::Cidr",
            Self::GetAZs => "Fn::GetAZs",
            Self::Condition => "Condition",
            Self::Equals => "Fn::Equals",
            Self::And => "Fn::And",
            Self::Or => "Fn::Or",
            Self::Not => "Fn::Not",
            Self::Contains => "Fn::Contains",
            Self::EachMemberEquals => "Fn::EachMemberEquals",
            Self::EachMemberIn => "Fn::EachMemberIn",
            Self::RefAll => "Fn::RefAll",
            Self::ValueOf => "Fn::ValueOf",
            Self::ValueOfAll => "Fn::ValueOfAll",
            Self::ImportValue => "Fn::ImportValue",
            Self::GetStackOutput => "Fn::GetStackOutput",
            Self::Length => "Fn::Length",
            Self::ToJsonString => "Fn::ToJsonString",
            Self::Transform => "Fn::Transform",
            Self::ForEach => "Fn::ForEach",
        }
    }

    /// The tag of the short form, without its `!`.
    pub(crate) fn tag(self) -> &'static str {
        self.name().trim_start_matches("Fn::")
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter()
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::all().find(|function| function.name() == name)
    }

    pub(crate) fn tagged(tag: &str) -> Option<Self> {
        Self::all().find(|function| function.tag() == tag)
    }

    /// The function of a key that stands among other keys and expands into more of them.
    pub(crate) fn expanding(key: &str) -> Option<Self> {
        if key.starts_with("Fn::ForEach::") {
            return Some(Self::ForEach);
        }
        (key == Self::Transform.name()).then_some(Self::Transform)
    }

    pub(crate) fn is_for_rules(self) -> bool {
        use Function::{Contains, EachMemberEquals, EachMemberIn, RefAll, ValueOf, ValueOfAll};
        matches!(self, Contains | EachMemberEquals | EachMemberIn | RefAll | ValueOf | ValueOfAll)
    }

    /// The arguments of a call, if they are as many as this function takes and its literals are of the right kinds.
    pub(crate) fn arguments(self, argument: &Node) -> Result<&[Node], Diagnostic> {
        let (kinds, fewest, usage) = self.signature();
        let arguments = match (self, &argument.value) {
            (Self::Not | Self::Sub, _) => argument.one_or_many(),
            _ if kinds.len() == 1 => std::slice::from_ref(argument),
            (_, Value::List(items)) => items,
            _ => &[],
        };
        if !(fewest..=kinds.len()).contains(&arguments.len()) {
            return Err(Diagnostic::error(&argument.span, format!("{self} takes {usage}")));
        }
        match arguments.iter().zip(kinds).find(|(node, kind)| !kind.admits(node)) {
            Some((node, kind)) => Err(self.mismatch(node, kind.name())),
            None => Ok(arguments),
        }
    }

    pub(crate) fn mismatch(self, argument: &Node, wanted: &str) -> Diagnostic {
        let error = argument.mismatch(format_args!("this argument of {self}"), wanted);
        error.with_hint(format!("{self} takes {}", self.signature().2))
    }

    /// The kinds of the arguments, how many are required, and how to write them.
    fn signature(self) -> (&'static [Kind], usize, &'static str) {
        use Kind::{Any, List, Map, Scalar};
        match self {
            Self::Ref => (&[Scalar], 1, "the name of a parameter or a resource"),
            Self::GetAtt => (&[Scalar, Scalar], 2, "`Resource.Attribute` or [resource, attribute]"),
            Self::If => (&[Scalar, Any, Any], 3, "[condition, value if true, value if false]"),
            Self::Sub => (&[Scalar, Map], 1, "text or [text, map of variables]"),
            Self::Join => (&[Scalar, List], 2, "[delimiter, list]"),
            Self::Select => (&[Scalar, List], 2, "[index, list]"),
            Self::Split => (&[Scalar, Scalar], 2, "[delimiter, text]"),
            Self::FindInMap => (
                &[Scalar, Scalar, Scalar, Map],
                3,
                "[mapping, first key, second key], then {DefaultValue: ...} at will",
            ),
            Self::Base64 => (&[Scalar], 1, "text"),
            Self::Cidr => (&[Scalar, Scalar, Scalar], 3, "[address block, count, host bits]"),
            Self::GetAZs => (&[Scalar], 1, "a region, or empty text for the stack's own"),
            Self::Condition => (&[Scalar], 1, "the name of a condition"),
            Self::Equals => (&[Scalar, Scalar], 2, "[value, value]"),
            Self::And | Self::Or => (&[Scalar; 10], 2, "a list of 2 to 10 conditions"),
            Self::Not => (&[Scalar], 1, "[condition]"),
            Self::Contains | Self::EachMemberEquals => (&[List, Scalar], 2, "[list, text]"),
            Self::EachMemberIn => (&[List, List], 2, "[list to check, list of allowed values]"),
            Self::RefAll => (&[Scalar], 1, "a parameter type"),
            Self::ValueOf => (&[Scalar, Scalar], 2, "[parameter, attribute]"),
            Self::ValueOfAll => (&[Scalar, Scalar], 2, "[parameter type, attribute]"),
            Self::ImportValue => (&[Scalar], 1, "the name of an export"),
            Self::GetStackOutput => (&[Map], 1, "a map with StackName and OutputName"),
            Self::Length => (&[List], 1, "a list"),
            Self::ToJsonString | Self::Transform | Self::ForEach => (&[Any], 1, "a value"),
        }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Any,
    Scalar,
    List,
    Map,
}

impl Kind {
    fn admits(self, node: &Node) -> bool {
        match (self, &node.value) {
            (Self::Any, _) | (_, Value::Call(..) | Value::Sealed(_)) => true,
            (Self::Scalar, value) => !matches!(value, Value::List(_) | Value::Map(_) | Value::Null),
            (Self::List, value) => matches!(value, Value::List(_)),
            (Self::Map, value) => matches!(value, Value::Map(_)),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Scalar => "a single value",
            Self::List => "a list",
            Self::Map => "a map",
        }
    }
}
