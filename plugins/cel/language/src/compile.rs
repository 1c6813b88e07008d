//! Parses an expression, and resolves its names and functions.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, MapExpr, SelectExpr, operators};
use cel::parser::PrattParser;

use crate::evaluate::{Activation, evaluate};
use crate::library::{Function, compile_regex};
use crate::node::{Access, Element, Node};
use crate::{CompileError, Meter, Outcome, Value};

/// The API server's limit on an expression.
const MAX_CHARACTERS: usize = 100_000;
const MAX_NODES: usize = 10_000;
/// The API server's limit on nesting.
const MAX_DEPTH: usize = 250;

const TYPES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "net.IP",
    "net.CIDR",
];

/// A compiled expression.
pub struct Program {
    root: Node,
    used: Vec<bool>,
}

impl Program {
    /// Compiles `source`, which may use the `declared` names, such as `object` or `variables.images`.
    pub fn compile(source: &str, declared: &[String]) -> Result<Self, CompileError> {
        let at_start = |message| CompileError::new(1, 1, message);
        if source.chars().count() > MAX_CHARACTERS {
            return Err(at_start(format!("the expression is longer than {MAX_CHARACTERS} characters")));
        }
        let parser = PrattParser::new().enable_optional_syntax(true).max_expression_node_count(MAX_NODES);
        let tree = parser.parse(source).map_err(|errors| match errors.errors.into_iter().next() {
            Some(error) => CompileError::new(error.pos.0.max(1) as usize, error.pos.1.max(1) as usize, error.msg),
            None => at_start("it is no expression".to_owned()),
        })?;
        let mut compiler =
            Compiler { source, declared, used: vec![false; declared.len()], locals: Vec::new(), depth: 0 };
        Ok(Self { root: compiler.compile(&tree)?, used: compiler.used })
    }

    /// Whether the expression mentions the declared name at this position.
    pub fn uses(&self, declared: usize) -> bool {
        self.used.get(declared) == Some(&true)
    }

    /// Evaluates the expression, and counts its cost in `meter`.
    pub fn evaluate(&self, activation: &dyn Activation, meter: &mut Meter) -> Outcome {
        evaluate(&self.root, activation, meter)
    }
}

pub(crate) type Compiled<T = Node> = Result<T, CompileError>;

pub(crate) struct Compiler<'a> {
    source: &'a str,
    declared: &'a [String],
    used: Vec<bool>,
    locals: Vec<String>,
    depth: usize,
}

impl Compiler<'_> {
    pub fn compile(&mut self, tree: &IdedExpr) -> Compiled {
        if self.depth == MAX_DEPTH {
            return Err(CompileError::new(1, 1, format!("the expression nests deeper than {MAX_DEPTH} levels")));
        }
        self.depth += 1;
        let node = match &tree.expr {
            Expr::Literal(literal) => Ok(Node::Constant(constant(literal))),
            Expr::Ident(name) => self.identifier(name),
            Expr::Select(select) => self.select(select),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.standard_macro(comprehension),
            Expr::List(list) => self.list(&list.elements, &list.optional_indices),
            Expr::Map(map) => self.map(map),
            Expr::Struct(message) => Err(self.undeclared(&message.type_name)),
            Expr::Unspecified => Err(CompileError::new(1, 1, "it is no expression".to_owned())),
        };
        self.depth -= 1;
        node
    }

    /// Compiles `tree` with more variables in scope.
    pub fn compile_with(&mut self, variables: &[&str], tree: &IdedExpr) -> Compiled {
        let outer = self.locals.len();
        self.locals.extend(variables.iter().map(|&name| name.to_owned()));
        let node = self.compile(tree);
        self.locals.truncate(outer);
        node
    }

    pub fn error_at(&self, word: &str, message: String) -> CompileError {
        CompileError::at_word(self.source, word, message)
    }

    fn undeclared(&self, name: &str) -> CompileError {
        let message = match name {
            "authorizer" => "`authorizer` is not supported, since only the API server can ask it".to_owned(),
            _ => format!("undeclared reference to `{name}`"),
        };
        self.error_at(name, message)
    }

    fn identifier(&mut self, name: &str) -> Compiled {
        match self.locals.iter().rposition(|local| local == name) {
            Some(depth) => Ok(Node::Local(depth)),
            None => self.global(name).ok_or_else(|| self.undeclared(name)),
        }
    }

    fn global(&mut self, name: &str) -> Option<Node> {
        if let Some(position) = self.declared.iter().rposition(|declared| declared == name) {
            self.used[position] = true;
            return Some(Node::Declared(position));
        }
        TYPES.into_iter().find(|known| *known == name).map(|name| Node::Constant(Value::Type(name)))
    }

    /// The dotted name that `tree` spells, unless it starts with a macro's variable.
    fn qualified_name(&self, tree: &IdedExpr) -> Option<String> {
        match &tree.expr {
            Expr::Ident(name) if !self.locals.contains(name) => Some(name.clone()),
            Expr::Select(select) if !select.test => Some(self.qualified_name(&select.operand)? + "." + &select.field),
            _ => None,
        }
    }

    fn select(&mut self, SelectExpr { operand, field, test }: &SelectExpr) -> Compiled {
        if let Some(parent) = self.qualified_name(operand) {
            let name = format!("{parent}.{field}");
            match self.global(&name) {
                Some(_) if *test => return Ok(Node::Constant(true.into())),
                Some(node) => return Ok(node),
                None if parent == "variables" => return Err(self.undeclared(&name)),
                None => {}
            }
        }
        let key = Box::new(Node::Constant(field.as_str().into()));
        let access = if *test { Access::Presence } else { Access::Value };
        Ok(Node::Access { operand: Box::new(self.compile(operand)?), key, access })
    }

    fn list(&mut self, elements: &[IdedExpr], optional: &[usize]) -> Compiled {
        let element =
            |(index, tree)| Ok(Element { value: self.compile(tree)?, is_optional: optional.contains(&index) });
        let elements = elements.iter().enumerate().map(element).collect::<Compiled<Vec<_>>>()?;
        let constant = |element: &Element| match &element.value {
            Node::Constant(value) if !element.is_optional => Some(value.clone()),
            _ => None,
        };
        let constants: Option<Value> = elements.iter().map(constant).collect();
        Ok(constants.map_or(Node::List(elements), Node::Constant))
    }

    fn map(&mut self, map: &MapExpr) -> Compiled {
        let mut entries = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let key = self.compile(&entry.key)?;
            entries.push((key, Element { value: self.compile(&entry.value)?, is_optional: entry.optional }));
        }
        Ok(Node::Map(entries))
    }

    fn call(&mut self, CallExpr { func_name: name, target, args }: &CallExpr) -> Compiled {
        let Some(target) = target else { return self.global_call(name, args) };
        match self.qualified_name(target).map(|namespace| format!("{namespace}.{name}")) {
            Some(qualified) if qualified == "cel.bind" => return self.bind(args),
            Some(qualified) if Function::exists(&qualified) => return self.global_call(&qualified, args),
            _ => {}
        }
        if let Some(node) = self.extension_macro(name, target, args)? {
            return Ok(node);
        }
        if let ("or" | "orValue", [other]) = (name.as_str(), args.as_slice()) {
            let operands = Box::new([self.compile(target)?, self.compile(other)?]);
            return Ok(Node::OptionalOr { operands, unwraps: name == "orValue" });
        }
        self.function(name, true, std::iter::once(&**target).chain(args))
    }

    fn global_call(&mut self, name: &str, arguments: &[IdedExpr]) -> Compiled {
        Ok(match (name, arguments) {
            (operators::LOGICAL_AND | operators::LOGICAL_OR, [left, right]) => Node::Logical {
                operands: Box::new([self.compile(left)?, self.compile(right)?]),
                decisive: name == operators::LOGICAL_OR,
            },
            (operators::CONDITIONAL, [condition, yes, no]) => {
                Node::Conditional(Box::new([self.compile(condition)?, self.compile(yes)?, self.compile(no)?]))
            }
            (operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT, [operand, key]) => Node::Access {
                operand: Box::new(self.compile(operand)?),
                key: Box::new(self.compile(key)?),
                access: if name == operators::INDEX { Access::Value } else { Access::Optional },
            },
            _ => self.function(name, false, arguments.iter())?,
        })
    }

    fn function<'t>(&mut self, name: &str, is_method: bool, arguments: impl Iterator<Item = &'t IdedExpr>) -> Compiled {
        let arguments = arguments.map(|argument| self.compile(argument)).collect::<Compiled<Vec<_>>>()?;
        let Some(function) = Function::find(name, is_method, arguments.len()) else {
            if !Function::exists(name) {
                return Err(self.undeclared(name));
            }
            let style = if is_method { "a method" } else { "a function" };
            let count = arguments.len() - usize::from(is_method);
            return Err(self.error_at(name, format!("`{name}` is not {style} of {count} arguments")));
        };
        if let ("matches" | "find" | "findAll", Some(Node::Constant(Value::String(pattern)))) = (name, arguments.get(1))
        {
            compile_regex(pattern).map_err(|error| self.error_at(name, error.to_string()))?;
        }
        Ok(Node::Call { function, arguments })
    }
}

fn constant(literal: &LiteralValue) -> Value {
    match literal {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(flag) => Value::Bool(**flag),
        LiteralValue::Int(number) => Value::Int(**number),
        LiteralValue::UInt(number) => Value::Uint(**number),
        LiteralValue::Double(number) => Value::Double(**number),
        LiteralValue::String(text) => text.inner().into(),
        LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
    }
}
