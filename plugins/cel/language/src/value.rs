use std::cmp::Ordering;
use std::net::IpAddr;
use std::rc::Rc;

use ipnet::IpNet;
use jiff::SignedDuration;

use crate::library::{Format, Quantity, Timestamp, Url};
use crate::map::Map;
use crate::{Error, Outcome};

/// A CEL value. A clone shares its content.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "each variant is the CEL type of its name")]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Rc<str>),
    Bytes(Rc<[u8]>),
    List(Rc<[Value]>),
    Map(Map),
    Optional(Option<Rc<Value>>),
    Type(&'static str),
    Duration(SignedDuration),
    Timestamp(Rc<Timestamp>),
    Quantity(Rc<Quantity>),
    Url(Rc<Url>),
    Ip(IpAddr),
    Cidr(IpNet),
    Semver(Rc<semver::Version>),
    Format(&'static Format),
}

impl Value {
    /// The name of its type in CEL.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Type(_) => "type",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Url(_) => "kubernetes.URL",
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Semver(_) => "kubernetes.Semver",
            Self::Format(_) => "kubernetes.NamedFormat",
        }
    }

    pub(crate) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    /// The value of a whole number of any numeric type.
    pub(crate) fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Uint(number) => Some(number.into()),
            Self::Double(number) if number.fract() == 0.0 => Some(number as i128),
            _ => None,
        }
    }

    fn as_double(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Uint(number) => Some(number as f64),
            Self::Double(number) => Some(number),
            _ => None,
        }
    }

    /// The order of `<`. Numbers of any two types have one.
    pub(crate) fn compare(&self, other: &Self) -> Outcome<Ordering> {
        Ok(match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::String(left), Self::String(right)) => left.cmp(right),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            (Self::Duration(left), Self::Duration(right)) => left.cmp(right),
            (Self::Timestamp(left), Self::Timestamp(right)) => left.instant.cmp(&right.instant),
            (Self::Int(_) | Self::Uint(_), Self::Int(_) | Self::Uint(_)) => self.as_integer().cmp(&other.as_integer()),
            _ => {
                let (left, right) = self.as_double().zip(other.as_double()).ok_or_else(Error::no_such_overload)?;
                left.partial_cmp(&right).ok_or_else(|| Error::new("NaN values cannot be ordered"))?
            }
        })
    }
}

/// The equality of `==`. Values of two types differ, unless both are numbers.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::String(left), Self::String(right)) => left == right,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Bytes(left), Self::Bytes(right)) => left == right,
            (Self::List(left), Self::List(right)) => left == right,
            (Self::Map(left), Self::Map(right)) => left == right,
            (Self::Optional(left), Self::Optional(right)) => left == right,
            (Self::Type(left), Self::Type(right)) => left == right,
            (Self::Duration(left), Self::Duration(right)) => left == right,
            (Self::Timestamp(left), Self::Timestamp(right)) => left.instant == right.instant,
            (Self::Quantity(left), Self::Quantity(right)) => left.compare(right).is_eq(),
            (Self::Url(left), Self::Url(right)) => left == right,
            (Self::Ip(left), Self::Ip(right)) => left == right,
            (Self::Cidr(left), Self::Cidr(right)) => left == right,
            (Self::Semver(left), Self::Semver(right)) => left.cmp_precedence(right).is_eq(),
            (Self::Format(left), Self::Format(right)) => left.name == right.name,
            (Self::Int(_) | Self::Uint(_), Self::Int(_) | Self::Uint(_)) => self.as_integer() == other.as_integer(),
            _ => self.as_double().is_some_and(|left| other.as_double() == Some(left)),
        }
    }
}

macro_rules! values_from {
    ($($source:ty => $variant:ident),* $(,)?) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

values_from! {
    bool => Bool,
    i64 => Int,
    u64 => Uint,
    f64 => Double,
    &str => String,
    String => String,
    Vec<Value> => List,
    SignedDuration => Duration,
    Timestamp => Timestamp,
    Quantity => Quantity,
    Url => Url,
    IpAddr => Ip,
    IpNet => Cidr,
    semver::Version => Semver,
}

/// A size or a position.
impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Int(number as i64)
    }
}

/// The result of `compareTo`.
impl From<Ordering> for Value {
    fn from(order: Ordering) -> Self {
        Self::Int(order as i64)
    }
}

impl<T: Into<Self>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Self::List(elements.into_iter().map(Into::into).collect())
    }
}
