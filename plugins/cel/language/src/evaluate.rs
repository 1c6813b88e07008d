//! Evaluates a compiled expression.

use crate::cost::{LIST_COST, MAP_COST};
use crate::library::{key_text, sorted_by_keys};
use crate::map::Map;
use crate::node::{Access, Binding, Element, Loop, LoopKind, Node};
use crate::{Error, Meter, Outcome, Value};

/// Gives the values of the declared names.
pub trait Activation {
    /// The value of the name at this position among the declarations.
    fn value(&self, declared: usize) -> Outcome;
}

pub(crate) fn evaluate(root: &Node, activation: &dyn Activation, meter: &mut Meter) -> Outcome {
    Evaluator { activation, meter, locals: Vec::new() }.evaluate(root)
}

struct Evaluator<'a> {
    activation: &'a dyn Activation,
    meter: &'a mut Meter,
    /// The variables of the macros in scope. One of `cel.bind` fails only where it is used.
    locals: Vec<Outcome>,
}

/// Combines the operands of `&&`, `||`, `all` or `exists`.
struct Junction {
    decisive: bool,
    first_error: Option<Error>,
}

impl Junction {
    /// Takes an operand, and returns whether it decides.
    fn is_decided_by(&mut self, operand: Outcome<bool>) -> Outcome<bool> {
        match operand {
            Ok(flag) => return Ok(flag == self.decisive),
            Err(error @ Error::Failed(_)) => self.first_error.get_or_insert(error),
            Err(error) => return Err(error),
        };
        Ok(false)
    }

    fn undecided(self) -> Outcome {
        self.first_error.map_or(Ok(Value::Bool(!self.decisive)), Err)
    }
}

impl Evaluator<'_> {
    fn evaluate(&mut self, node: &Node) -> Outcome {
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Declared(position) => self.meter.charge(1).and_then(|()| self.activation.value(*position)),
            Node::Local(depth) => self.meter.charge(1).and_then(|()| self.locals[*depth].clone()),
            Node::Access { operand, key, access } => {
                let operand = self.evaluate(operand)?;
                let key = self.evaluate(key)?;
                self.meter.charge((*access != Access::Presence).into())?;
                access_key(&operand, &key, *access)
            }
            Node::Logical { operands, decisive } => {
                let mut junction = Junction { decisive: *decisive, first_error: None };
                for operand in operands.iter() {
                    if junction.is_decided_by(self.condition(operand))? {
                        return Ok(Value::Bool(*decisive));
                    }
                }
                junction.undecided()
            }
            Node::Conditional(parts) => {
                let [condition, yes, no] = &**parts;
                let branch = if self.condition(condition)? { yes } else { no };
                self.evaluate(branch)
            }
            Node::OptionalOr { operands, unwraps } => match self.evaluate(&operands[0])? {
                Value::Optional(None) => self.evaluate(&operands[1]),
                Value::Optional(Some(value)) if *unwraps => Ok((*value).clone()),
                first @ Value::Optional(_) => Ok(first),
                _ => Err(Error::no_such_overload()),
            },
            Node::List(elements) => {
                self.meter.charge(LIST_COST)?;
                elements.iter().filter_map(|element| self.element(element).transpose()).collect()
            }
            Node::Map(entries) => self.map(entries),
            Node::Call { function, arguments } => match arguments.as_slice() {
                [only] => function.call(&[self.evaluate(only)?], self.meter),
                [first, second] => function.call(&[self.evaluate(first)?, self.evaluate(second)?], self.meter),
                many => {
                    let values = many.iter().map(|argument| self.evaluate(argument)).collect::<Outcome<Vec<_>>>()?;
                    function.call(&values, self.meter)
                }
            },
            Node::Bind { value, body, binding } => self.bind(value, body, *binding),
            Node::Loop(comprehension) => {
                let range = self.evaluate(&comprehension.range)?;
                let outer = self.locals.len();
                let result = self.comprehension(comprehension, &range);
                self.locals.truncate(outer);
                result
            }
        }
    }

    fn condition(&mut self, node: &Node) -> Outcome<bool> {
        match self.evaluate(node)? {
            Value::Bool(flag) => Ok(flag),
            _ => Err(Error::no_such_overload()),
        }
    }

    fn element(&mut self, Element { value, is_optional }: &Element) -> Outcome<Option<Value>> {
        match self.evaluate(value)? {
            Value::Optional(content) if *is_optional => Ok(content.as_deref().cloned()),
            _ if *is_optional => Err(Error::new("cannot initialize an optional element from a non-optional value")),
            value => Ok(Some(value)),
        }
    }

    fn map(&mut self, entries: &[(Node, Element)]) -> Outcome {
        self.meter.charge(MAP_COST)?;
        let mut present = Vec::new();
        for (key, element) in entries {
            let key = self.evaluate(key)?;
            present.extend(self.element(element)?.map(|value| (key, value)));
        }
        Map::new(present).map(Value::Map)
    }

    fn bind(&mut self, value: &Node, body: &Node, binding: Binding) -> Outcome {
        let value = match self.evaluate(value) {
            outcome if binding == Binding::Plain => outcome,
            Ok(Value::Optional(Some(content))) => Ok((*content).clone()),
            none @ Ok(Value::Optional(None)) => return none,
            other => return other.and(Err(Error::no_such_overload())),
        };
        self.locals.push(value);
        let result = self.evaluate(body);
        self.locals.pop();
        if binding == Binding::OptMap { Ok(Value::optional(Some(result?))) } else { result }
    }

    fn comprehension(&mut self, comprehension: &Loop, range: &Value) -> Outcome {
        let Loop { kind, has_two_variables, filter, body, .. } = comprehension;
        let length = match range {
            Value::List(list) => list.len(),
            Value::Map(map) => map.len(),
            other => return Err(not_iterable(other)),
        };
        let outer = self.locals.len();
        let mut junction = Junction { decisive: *kind == LoopKind::Exists, first_error: None };
        let mut results = Vec::new();
        for (key, value, single) in (0..length).filter_map(|index| iteration(range, index)) {
            self.meter.charge(iteration_cost(*kind))?;
            self.locals.truncate(outer);
            if *has_two_variables {
                self.locals.extend([Ok(key.clone()), Ok(value.clone())]);
            } else {
                self.locals.push(Ok(single.clone()));
            }
            match kind {
                LoopKind::All | LoopKind::Exists if junction.is_decided_by(self.condition(body))? => {
                    return Ok(Value::Bool(junction.decisive));
                }
                LoopKind::All | LoopKind::Exists => {}
                LoopKind::ExistsOne => results.extend(self.condition(body)?.then_some((key, Value::Null))),
                _ if !filter.as_ref().map_or(Ok(true), |filter| self.condition(filter))? => {}
                LoopKind::SortBy => results.push((self.evaluate(body)?, single.clone())),
                LoopKind::TransformMapEntry => match self.evaluate(body)? {
                    Value::Map(map) => results.extend_from_slice(map.entries()),
                    _ => return Err(Error::no_such_overload()),
                },
                LoopKind::List | LoopKind::TransformMap => {
                    self.meter.charge(LIST_COST)?;
                    results.push((key, self.evaluate(body)?));
                }
            }
        }
        match kind {
            LoopKind::All | LoopKind::Exists => junction.undecided(),
            LoopKind::ExistsOne => Ok((results.len() == 1).into()),
            LoopKind::List => Ok(results.into_iter().map(|(_, value)| value).collect()),
            LoopKind::TransformMap | LoopKind::TransformMapEntry => Map::distinct(results).map(Value::Map),
            LoopKind::SortBy => sorted_by_keys(results),
        }
    }
}

/// The API server names the type of its own implementation.
fn not_iterable(value: &Value) -> Error {
    let (initial, rest) = value.type_name().trim_end_matches("_type").split_at(1);
    let pointer = if matches!(value, Value::Optional(_)) { "*" } else { "" };
    Error::new(format!("got '{pointer}types.{}{rest}', expected iterable type", initial.to_uppercase()))
}

/// What the API server's expansion of a macro costs for each element.
fn iteration_cost(kind: LoopKind) -> u64 {
    match kind {
        LoopKind::All => 3,
        LoopKind::Exists => 4,
        _ => 1,
    }
}

/// The two variables of a comprehension, and its one variable if it has no second.
fn iteration(range: &Value, index: usize) -> Option<(Value, &Value, &Value)> {
    match range {
        Value::List(list) => list.get(index).map(|element| (index.into(), element, element)),
        Value::Map(map) => map.entries().get(index).map(|(key, value)| (key.clone(), value, key)),
        _ => None,
    }
}

/// Reads a field, a key or an index. Reading from an optional gives an optional.
fn access_key(operand: &Value, key: &Value, access: Access) -> Outcome {
    let found = match operand {
        Value::Map(map) => map.get(key),
        Value::List(list) => {
            let unsupported = || Error::new(format!("unsupported index type '{}' in list", key.type_name()));
            usize::try_from(key.as_integer().ok_or_else(unsupported)?).ok().and_then(|index| list.get(index))
        }
        Value::Optional(content) => {
            let access = if access == Access::Presence { access } else { Access::Optional };
            return access_key(content.as_deref().unwrap_or(&Value::Null), key, access);
        }
        _ => None,
    };
    match (access, found, operand) {
        (Access::Presence, ..) => Ok(found.is_some().into()),
        (Access::Optional, ..) => Ok(Value::optional(found.cloned())),
        (Access::Value, Some(value), _) => Ok(value.clone()),
        (Access::Value, None, Value::List(_)) => Err(Error::new(format!("index out of bounds: {}", key_text(key)))),
        (Access::Value, None, _) => Err(Error::new(format!("no such key: {}", key_text(key)))),
    }
}
