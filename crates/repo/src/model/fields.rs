//! The fields that differ between two values.

use serde_json::Value;

/// A field that differs between two values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FieldChange {
    /// Its name, after those of the objects that it is in. Empty if the values are not objects.
    pub path: Vec<String>,
    /// Its old value, unless it is new.
    pub old: Option<Value>,
    /// Its new value, unless it is gone.
    pub new: Option<Value>,
}

impl FieldChange {
    /// The path with dots between its names. A name that could be misread is in quotes.
    pub fn name(&self) -> String {
        path_name(&self.path)
    }
}

/// A path with dots between its names. A name that could be misread is in quotes.
pub fn path_name(path: &[String]) -> String {
    let spell = |name: &String| {
        let is_plain = !name.is_empty()
            && name.trim() == name
            && !name.contains(|c: char| c.is_control() || ".\":".contains(c));
        if is_plain { name.clone() } else { Value::from(name.as_str()).to_string() }
    };
    if path.is_empty() {
        "(data)".into()
    } else {
        path.iter().map(spell).collect::<Vec<_>>().join(".")
    }
}

/// The fields that differ, at any depth of objects. An array is one value.
pub fn changed_fields(old: &Value, new: &Value) -> Vec<FieldChange> {
    fn compare(
        path: &mut Vec<String>,
        old: Option<&Value>,
        new: Option<&Value>,
        changes: &mut Vec<FieldChange>,
    ) {
        match (old, new) {
            _ if old == new => {}
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                for name in old.keys().chain(new.keys()).collect::<std::collections::BTreeSet<_>>()
                {
                    path.push(name.clone());
                    compare(path, old.get(name), new.get(name), changes);
                    path.pop();
                }
            }
            _ => changes.push(FieldChange {
                path: path.clone(),
                old: old.cloned(),
                new: new.cloned(),
            }),
        }
    }
    let mut changes = Vec::new();
    compare(&mut Vec::new(), Some(old), Some(new), &mut changes);
    changes
}

/// Canonical data as a value. It was checked when it was stored.
pub(crate) fn value_of(data: &str) -> Value {
    attestory_tree::json::parse(data, attestory_tree::json::Rules::Stored).unwrap_or_default()
}
