use serde_json::{Map, Value};

/// Which objects to list or resync. An object must meet every condition.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Selection(Map<String, Value>);

impl Selection {
    /// Every object.
    pub fn all() -> Self {
        Self::default()
    }

    /// In a cache: what an [index](crate::Subscription::index) of the subscription has under `value`.
    pub fn indexed(index: &str, value: &str) -> Self {
        Self::all().with("index", index).with("value", value)
    }

    /// Only this namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        self.with("namespace", namespace)
    }

    /// Such as `app in (web, api), !legacy`.
    pub fn label_selector(self, selector: &str) -> Self {
        self.with("labelSelector", selector)
    }

    /// In a live list: such as `status.phase=Failed`.
    pub fn field_selector(self, selector: &str) -> Self {
        self.with("fieldSelector", selector)
    }

    /// How many objects a list holds at a time, from 1 to 1000. The default is 250.
    pub fn page_size(self, objects: u16) -> Self {
        self.with("limit", objects)
    }

    pub(crate) fn into_json(self) -> String {
        Value::Object(self.0).to_string()
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }
}
