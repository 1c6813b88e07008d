//! The answers of the host functions, in one form.

use bytes::Bytes;
use kubehook_cluster::Object;
use serde_json::Value;

use super::step::json_size;

/// What a host function returned.
#[derive(Clone, Debug)]
pub enum Answer {
    /// A plain value. Null also stands for no object, and for no value at all.
    Json(Value),
    /// One object.
    Object(Object),
    /// The objects of a list, and the token of its next page.
    Page(Vec<Object>, Option<String>),
    /// A value of the key-value store.
    Bytes(Vec<u8>),
    /// The response to an HTTP request.
    Reply(Box<Reply>),
}

/// An HTTP response.
#[derive(Clone, Debug)]
pub struct Reply {
    /// The status code.
    pub status: http::StatusCode,
    /// The headers.
    pub headers: http::HeaderMap,
    /// The body.
    pub body: Bytes,
}

impl Answer {
    /// The objects in the answer.
    pub fn objects(&self) -> &[Object] {
        match self {
            Self::Object(object) => std::slice::from_ref(object),
            Self::Page(objects, _) => objects,
            _ => &[],
        }
    }

    pub(super) fn size(&self) -> usize {
        match self {
            Self::Json(value) => json_size(value),
            Self::Object(_) | Self::Page(..) => self.objects().iter().map(Object::size).sum(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Reply(reply) => reply.body.len() + 128 * reply.headers.len(),
        }
    }
}

/// The result of a host function, which a transcript can hold.
pub trait Recordable: Sized {
    fn to_answer(&self) -> Answer;

    /// `None` if the answer is of another sort, as one in a test file may be.
    fn from_answer(answer: Answer) -> Option<Self>;
}

macro_rules! recordable_as_json {
    ($($type:ty),*) => {$(
        impl Recordable for $type {
            fn to_answer(&self) -> Answer {
                Answer::Json(serde_json::json!(self))
            }

            fn from_answer(answer: Answer) -> Option<Self> {
                let Answer::Json(value) = answer else { return None };
                serde_json::from_value(value).ok()
            }
        }
    )*};
}

recordable_as_json!((), bool, String, Vec<String>, Value);

impl Recordable for Option<Object> {
    fn to_answer(&self) -> Answer {
        self.clone().map_or(Answer::Json(Value::Null), Answer::Object)
    }

    fn from_answer(answer: Answer) -> Option<Self> {
        match answer {
            Answer::Object(object) => Some(Some(object)),
            Answer::Json(Value::Null) => Some(None),
            _ => None,
        }
    }
}

impl Recordable for (Vec<Object>, Option<String>) {
    fn to_answer(&self) -> Answer {
        Answer::Page(self.0.clone(), self.1.clone())
    }

    fn from_answer(answer: Answer) -> Option<Self> {
        let Answer::Page(objects, next) = answer else { return None };
        Some((objects, next))
    }
}

impl Recordable for Option<Vec<u8>> {
    fn to_answer(&self) -> Answer {
        self.clone().map_or(Answer::Json(Value::Null), Answer::Bytes)
    }

    fn from_answer(answer: Answer) -> Option<Self> {
        match answer {
            Answer::Bytes(bytes) => Some(Some(bytes)),
            Answer::Json(Value::Null) => Some(None),
            _ => None,
        }
    }
}

impl Recordable for http::Response<Bytes> {
    fn to_answer(&self) -> Answer {
        Answer::Reply(Box::new(Reply {
            status: self.status(),
            headers: self.headers().clone(),
            body: self.body().clone(),
        }))
    }

    fn from_answer(answer: Answer) -> Option<Self> {
        let Answer::Reply(reply) = answer else { return None };
        let mut response = Self::new(reply.body);
        *response.status_mut() = reply.status;
        *response.headers_mut() = reply.headers;
        Some(response)
    }
}
