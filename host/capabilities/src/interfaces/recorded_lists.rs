//! The lists of the `subscriptions` interface, as a transcript holds them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::bindings::kubehook::plugin::subscriptions::{ServedKind, SubscriptionInfo};
use crate::transcript::{Answer, Recordable};

#[derive(Deserialize, Serialize)]
#[serde(remote = "SubscriptionInfo", rename_all = "camelCase")]
struct SubscriptionFields {
    name: String,
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    plural: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespaced: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    finalizer: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    dynamic: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(remote = "ServedKind", rename_all = "camelCase")]
struct KindFields {
    api_version: String,
    kind: String,
    plural: String,
    namespaced: bool,
    granted: Vec<String>,
}

macro_rules! recordable_list {
    ($item:ty, $fields:ident) => {
        impl Recordable for Vec<$item> {
            fn to_answer(&self) -> Answer {
                let items = self.iter().flat_map(|item| $fields::serialize(item, serde_json::value::Serializer));
                Answer::Json(items.collect())
            }

            fn from_answer(answer: Answer) -> Option<Self> {
                Value::from_answer(answer)?.as_array()?.iter().map(|item| $fields::deserialize(item).ok()).collect()
            }
        }
    };
}

recordable_list!(SubscriptionInfo, SubscriptionFields);
recordable_list!(ServedKind, KindFields);
