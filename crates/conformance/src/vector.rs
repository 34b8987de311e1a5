//! Reads the members of a vector. One that is missing fails its case.

use std::collections::BTreeMap;

use base64::Engine;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::report::{Outcome, Report};

pub(crate) trait Vector {
    fn text(&self) -> Outcome<&str>;
    fn number(&self) -> Outcome<u64>;
    fn flag(&self) -> Outcome<bool>;
    fn list(&self) -> Outcome<&[Value]>;
    fn base64(&self) -> Outcome<Vec<u8>>;
}

impl Vector for Value {
    fn text(&self) -> Outcome<&str> {
        Ok(self.as_str().ok_or("the vector lacks a string")?)
    }

    fn number(&self) -> Outcome<u64> {
        Ok(self.as_u64().ok_or("the vector lacks a number")?)
    }

    fn flag(&self) -> Outcome<bool> {
        Ok(self.as_bool().ok_or("the vector lacks a boolean")?)
    }

    fn list(&self) -> Outcome<&[Value]> {
        Ok(self.as_array().ok_or("the vector lacks a list")?)
    }

    fn base64(&self) -> Outcome<Vec<u8>> {
        Ok(base64::engine::general_purpose::STANDARD.decode(self.text()?)?)
    }
}

/// An object's members as they are spelled, for the library's own parser to read.
pub(crate) fn raw_members(object: &str) -> Outcome<BTreeMap<String, &RawValue>> {
    Ok(serde_json::from_str(object)?)
}

impl Report {
    /// Makes a case of each item of a list.
    pub(crate) fn each(
        &mut self,
        section: &str,
        list: &Value,
        mut check: impl FnMut(&Value) -> Outcome,
    ) {
        let Ok(items) = list.list() else {
            return self.case(section, || Err("it is not a list".into()));
        };
        for (position, item) in items.iter().enumerate() {
            let label =
                ["name", "note", "desc"].iter().find_map(|name| item[name].as_str()).unwrap_or("");
            self.case(format_args!("{section} {position} {label:.60?}"), || check(item));
        }
    }

    /// Fails each member of `file` that is not among the `known` ones.
    pub(crate) fn refuse_others(&mut self, file: &Value, known: &[&str]) {
        for name in file.as_object().into_iter().flat_map(|members| members.keys()) {
            if !known.contains(&name.as_str()) {
                self.case(name, || Err("no check reads this section".into()));
            }
        }
    }
}
