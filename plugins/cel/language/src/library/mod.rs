//! The functions of Kubernetes' CEL environment. Each module has a table of overloads.

use crate::cost::Cost;
use crate::{Error, Meter, Outcome, Value};

/// One overload: `function` or `method`, its name, its cost if that is not constant, its arguments, and its result.
macro_rules! overload {
    (function $($rest:tt)*) => { overload!(@ false, $($rest)*) };
    (method $($rest:tt)*) => { overload!(@ true, $($rest)*) };
    (@ $is_method:expr, $name:expr, [$($argument:pat),*] => $result:expr) => {
        overload!(@ $is_method, $name, Constant, [$($argument),*] => $result)
    };
    (@ $is_method:expr, $name:expr, $cost:ident $(($position:literal))?, [$($argument:pat),*] => $result:expr) => {
        $crate::library::Overload {
            name: $name,
            is_method: $is_method,
            arity: <[&str]>::len(&[$(stringify!($argument)),*]),
            cost: $crate::cost::Cost::$cost $(($position))?,
            accepts: |arguments| {
                #[allow(unused_variables, reason = "only `call` uses them")]
                let is_match = matches!(arguments, [$($argument),*]);
                is_match
            },
            call: |arguments| match arguments {
                [$($argument),*] => Ok($crate::Value::from($result)),
                _ => Err($crate::Error::no_such_overload()),
            },
        }
    };
}

mod conversions;
mod formats;
mod lists;
mod network;
mod operators;
mod optionals;
mod printf;
mod quantity;
mod regex;
mod strings;
mod time;
mod url;
mod versions;

pub(crate) use self::conversions::key_text;
pub use self::formats::Format;
pub(crate) use self::lists::sorted_by_keys;
pub use self::quantity::Quantity;
pub(crate) use self::regex::compile_regex;
pub use self::time::Timestamp;
pub use self::url::Url;

const TABLES: &[&[Overload]] = &[
    operators::OVERLOADS,
    conversions::OVERLOADS,
    formats::OVERLOADS,
    lists::OVERLOADS,
    network::OVERLOADS,
    optionals::OVERLOADS,
    printf::OVERLOADS,
    quantity::OVERLOADS,
    regex::OVERLOADS,
    strings::OVERLOADS,
    time::OVERLOADS,
    url::OVERLOADS,
    versions::OVERLOADS,
];

/// The functions whose error for a wrong type does not name them.
const TERSE: [&str; 6] = ["contains", "startsWith", "endsWith", "matches", "find", "findAll"];

struct Overload {
    name: &'static str,
    is_method: bool,
    /// The number of arguments, with a method's receiver.
    arity: usize,
    cost: Cost,
    accepts: fn(&[Value]) -> bool,
    call: fn(&[Value]) -> Outcome,
}

/// The overloads that a call may mean. The types of its arguments choose among them.
pub(crate) struct Function(Vec<&'static Overload>);

fn overloads(name: &str) -> impl Iterator<Item = &'static Overload> {
    TABLES.iter().copied().flatten().filter(move |overload| overload.name == name)
}

impl Function {
    pub fn exists(name: &str) -> bool {
        overloads(name).next().is_some()
    }

    pub fn find(name: &str, is_method: bool, arity: usize) -> Option<Self> {
        let fitting = overloads(name).filter(|overload| overload.is_method == is_method && overload.arity == arity);
        Some(Self(fitting.collect())).filter(|function| !function.0.is_empty())
    }

    pub fn call(&self, arguments: &[Value], meter: &mut Meter) -> Outcome {
        let Some(overload) = self.0.iter().find(|overload| (overload.accepts)(arguments)) else {
            return Err(self.mismatch(arguments));
        };
        meter.charge(overload.cost.of(arguments))?;
        (overload.call)(arguments)
    }

    /// The API server has three wordings. Operators name themselves if their first operand's type has no overload at all.
    fn mismatch(&self, arguments: &[Value]) -> Error {
        let name = self.0.first().map_or("", |overload| overload.name);
        if name.starts_with(['_', '-']) || name == "size" {
            return operators::mismatch(name, &arguments[0]);
        }
        if !name.starts_with(char::is_alphabetic) || TERSE.contains(&name) {
            return Error::no_such_overload();
        }
        let types: Vec<&str> = arguments.iter().map(Value::type_name).collect();
        Error::new(format!("no such overload: {name}({})", types.join(", ")))
    }
}
