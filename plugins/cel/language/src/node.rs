//! A compiled expression, in which every name is resolved.

use crate::Value;
use crate::library::Function;

pub(crate) enum Node {
    Constant(Value),
    /// A declared name, by its position among the declarations.
    Declared(usize),
    /// A variable of a macro, by its depth among those in scope.
    Local(usize),
    Access {
        operand: Box<Node>,
        key: Box<Node>,
        access: Access,
    },
    /// `&&` or `||`. An operand that equals `decisive` decides, even if the other fails.
    Logical {
        operands: Box<[Node; 2]>,
        decisive: bool,
    },
    /// The condition and both branches.
    Conditional(Box<[Node; 3]>),
    /// `or`, or with `unwraps` `orValue`. The second operand is evaluated only if the first is empty.
    OptionalOr {
        operands: Box<[Node; 2]>,
        unwraps: bool,
    },
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    Call {
        function: Function,
        arguments: Vec<Node>,
    },
    /// A value, and a body that has it as a variable.
    Bind {
        value: Box<Node>,
        body: Box<Node>,
        binding: Binding,
    },
    Loop(Box<Loop>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// `a.b` or `a[b]`.
    Value,
    /// `a.?b` or `a[?b]`.
    Optional,
    /// `has(a.b)`.
    Presence,
}

/// An element of a list, or the value of a map's entry.
pub(crate) struct Element {
    pub value: Node,
    /// Whether the element is written with `?`, and so is left out if it is an empty optional.
    pub is_optional: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    /// `cel.bind`.
    Plain,
    OptMap,
    OptFlatMap,
}

/// A comprehension over a list or a map.
pub(crate) struct Loop {
    pub kind: LoopKind,
    pub range: Node,
    /// Whether the loop binds an index or a key and the value, and not only an element or a key.
    pub has_two_variables: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`.
    List,
    TransformMap,
    TransformMapEntry,
    SortBy,
}
