//! GeoParquet's metadata to and from GeoArrow's extension types, which are how a column keeps it.

use std::collections::HashMap;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{Field, Fields};
use serde_json::{Value, json};

/// The member of a file's metadata that describes its geometries.
pub(crate) const KEY: &str = "geo";
/// What a file means if it names no coordinate system.
const DEFAULT_SYSTEM: &str = "OGC:CRS84";

/// Gives a field the extension type that GeoParquet's entry for it describes, unless it has one.
/// The entry's bounds and its list of shapes are left out, since they change with the rows.
pub(crate) fn mark(field: &mut Field, entry: &Value) {
    let (Some(encoding), None) = (entry["encoding"].as_str(), field.extension_type_name()) else {
        return;
    };
    let mut metadata = json!({"crs": entry.get("crs").unwrap_or(&DEFAULT_SYSTEM.into())});
    for name in ["edges", "epoch"].into_iter().filter(|it| entry[it] != "planar") {
        metadata[name] = entry[name].clone();
    }
    metadata.as_object_mut().into_iter().for_each(|members| members.retain(|_, it| !it.is_null()));
    let name = format!("geoarrow.{}", encoding.to_lowercase());
    field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY.to_owned(), name);
    field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY.to_owned(), metadata.to_string());
}

/// The metadata of a table that has these fields. It is empty unless some have geometries as WKB.
pub(crate) fn table_metadata(fields: &Fields) -> HashMap<String, String> {
    let geometries = fields.iter().filter(|it| it.extension_type_name() == Some("geoarrow.wkb"));
    let entry = |field: &Field| {
        let own: Value =
            field.extension_type_metadata().and_then(|it| it.parse().ok()).unwrap_or_default();
        let members = [
            ("encoding", json!("WKB")),
            ("geometry_types", json!([])),
            ("crs", own["crs"].clone()),
        ];
        let others =
            ["edges", "epoch"].into_iter().filter_map(|name| Some((name, own.get(name)?.clone())));
        Value::from_iter(members.into_iter().chain(others).filter(|(_, it)| it != DEFAULT_SYSTEM))
    };
    let Some(first) = geometries.clone().next() else { return HashMap::new() };
    let primary = geometries.clone().find(|it| it.name() == "geometry").unwrap_or(first);
    let columns = Value::from_iter(geometries.map(|it| (it.name(), entry(it))));
    let geo = json!({"version": "1.1.0", "primary_column": primary.name(), "columns": columns});
    [(KEY.to_owned(), geo.to_string())].into()
}
