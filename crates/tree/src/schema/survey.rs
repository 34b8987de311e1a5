//! One walk over a schema document, to find its subschemas and the URIs that name them.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::SchemaError;

/// A subschema, with the base URI in force there and its JSON pointer.
#[derive(Clone)]
pub(super) struct Place<'a> {
    pub(super) schema: &'a Value,
    pub(super) base: Url,
    pub(super) at: String,
}

#[derive(Default)]
pub(super) struct Survey<'a> {
    /// Every object that stands where a schema may.
    pub(super) places: Vec<Place<'a>>,
    by_address: HashMap<*const Value, usize>,
    by_uri: HashMap<Url, &'a Value>,
}

impl<'a> Survey<'a> {
    pub(super) fn add_document(&mut self, root: &'a Value, uri: Url) -> Result<(), SchemaError> {
        self.by_uri.entry(uri.clone()).or_insert(root);
        self.walk(root, &uri, String::new())
    }

    fn walk(&mut self, schema: &'a Value, base: &Url, at: String) -> Result<(), SchemaError> {
        if let Value::Array(items) = schema {
            let mut items = items.iter().enumerate();
            return items.try_for_each(|(n, item)| self.walk(item, base, format!("{at}/{n}")));
        }
        let Value::Object(keywords) = schema else { return Ok(()) };
        let base = self.name(schema, base);
        for (keyword, value) in keywords {
            let at = pointer(&at, keyword);
            match keyword.as_str() {
                "const" | "enum" | "default" | "examples" => {}
                "properties" | "patternProperties" | "definitions" | "$defs" | "dependencies" => {
                    for (name, member) in value.as_object().into_iter().flatten() {
                        let at = pointer(&at, name);
                        if keyword == "properties" && member["private"] == true {
                            return Err(SchemaError::PrivateField { at });
                        }
                        self.walk(member, &base, at)?;
                    }
                }
                _ => self.walk(value, &base, at)?,
            }
        }
        self.by_address.insert(schema, self.places.len());
        self.places.push(Place { schema, base, at });
        Ok(())
    }

    /// Records what `$id` and `$anchor` call this subschema, and gives its base URI.
    fn name(&mut self, schema: &'a Value, base: &Url) -> Url {
        let mut base = base.clone();
        if let Some(id) = schema["$id"].as_str().and_then(|id| base.join(id).ok()) {
            base = without_fragment(&id);
            let name = if id.fragment().is_none_or(str::is_empty) { base.clone() } else { id };
            self.by_uri.entry(name).or_insert(schema);
        }
        if let Some(anchor) = schema["$anchor"].as_str() {
            let mut name = base.clone();
            name.set_fragment(Some(anchor));
            self.by_uri.entry(name).or_insert(schema);
        }
        base
    }

    /// The place of `schema`, or one like `near` if the walk took it for data.
    pub(super) fn place(&self, schema: &'a Value, near: &Place<'a>) -> Place<'a> {
        match self.by_address.get(&std::ptr::from_ref(schema)) {
            Some(&position) => self.places[position].clone(),
            None => Place { schema, ..near.clone() },
        }
    }

    pub(super) fn resolve(&self, uri: &Url) -> Option<&'a Value> {
        let fragment = percent_decode_str(uri.fragment().unwrap_or("")).decode_utf8().ok()?;
        let target = if fragment.is_empty() || fragment.starts_with('/') {
            self.by_uri.get(&without_fragment(uri))?.pointer(&fragment)?
        } else {
            self.by_uri.get(uri)?
        };
        (target.is_object() || target.is_boolean()).then_some(target)
    }
}

fn without_fragment(uri: &Url) -> Url {
    let mut uri = uri.clone();
    uri.set_fragment(None);
    uri
}

/// The JSON pointer of the member `name` of what `parent` points to.
pub(super) fn pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}
