//! The reference implementation's vectors for Underlay v2.

use attestory_tree::json::{self, Parser, Rules, canonical};
use attestory_tree::{
    Hash, LogEntry, PrivateSet, Record, Root, Schema, VersionHash, record, schema, shape,
};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::records::check_line;
use crate::report::{Outcome, Report, same};
use crate::trees;
use crate::vector::Vector;

pub(crate) fn check(report: &mut Report, file: &str) -> Outcome {
    let file: Value = serde_json::from_str(file)?;
    for (section, value) in file.as_object().ok_or("it is not an object")? {
        match section.as_str() {
            "generatedBy" | "about" => {}
            "protocolVersion" => report.case(section, || same("it", value, Root::PROTOCOL_VERSION)),
            "constants" => report.case(section, || same("they", &constants(), value)),
            "jcs" => report.each(section, value, jcs),
            "inputRules" => {
                report.each(section, value, |case| check_line(case["line"].text()?, case))
            }
            "inputRuleRecipes" => report.each(section, value, line_recipe),
            "schemaRules" => report.each(section, value, schema_rule),
            "recordHashes" => report.each(section, value, record_hash),
            "schemaHashes" => report.each(section, value, schema_hash),
            "boundary" => report.each(section, value, boundary),
            "keyOrder" => report.case(section, || trees::key_order(value)),
            "nodes" => ["leaf", "interior"]
                .iter()
                .for_each(|kind| report.case(kind, || trees::node(&value[kind]))),
            "trees" => report.each(section, value, trees::record_tree),
            "fileTree" => report.case(section, || trees::file_tree(value)),
            "roots" => report.each(section, value, root),
            "fileRefs" => report.each(section, value, file_references),
            "logEntry" => report.case(section, || log_entry(value)),
            _ => report.case(section, || Err("no check reads this section".into())),
        }
    }
    Ok(())
}

fn constants() -> Value {
    json!({
        "INTERIOR_BOUNDARY_BITS_STEP": shape::INTERIOR_BOUNDARY_BITS_STEP,
        "INTERIOR_MAX_CHILDREN": shape::INTERIOR_MAX_CHILDREN,
        "LEAF_BOUNDARY_BITS": shape::LEAF_BOUNDARY_BITS,
        "LEAF_MAX_ENTRIES": shape::LEAF_MAX_ENTRIES,
        "MAX_ID_BYTES": record::MAX_ID_BYTES,
        "MAX_JSON_DEPTH": json::MAX_DEPTH,
        "MAX_PATTERN_LENGTH": schema::MAX_PATTERN_LENGTH,
        "MAX_RECORD_BYTES": record::MAX_RECORD_BYTES,
        "MAX_SAFE_INTEGER_LITERAL": json::MAX_SAFE_INTEGER.to_string(),
        "MAX_SCHEMA_BYTES": schema::MAX_SCHEMA_BYTES,
        "MAX_TYPE_BYTES": record::MAX_TYPE_BYTES,
        "PROTOCOL_VERSION": Root::PROTOCOL_VERSION,
        "VERSION_HASH_PREFIX": VersionHash::PREFIX,
    })
}

fn jcs(case: &Value) -> Outcome {
    let mut parser = Parser::default();
    let json = parser.parse(case["input"].text()?, Rules::Stored)?;
    same("the text's form", &json.canonical(), &case["output"])?;
    same("the value's form", &canonical(&json.to_value()), &case["output"])
}

fn line_recipe(case: &Value) -> Outcome {
    let middle = case["repeat"].text()?.repeat(case["n"].number()? as usize);
    check_line(&[case["prefix"].text()?, &middle, case["suffix"].text()?].concat(), case)
}

fn schema_rule(case: &Value) -> Outcome {
    let is_accepted = record::check_type(case["slug"].text()?).is_ok()
        && Schema::new(case["schema"].clone()).is_ok();
    same("the verdict", is_accepted, case["ok"].flag()?)
}

fn record_hash(case: &Value) -> Outcome {
    let record = Record {
        id: case["id"].text()?.into(),
        slug: case["type"].text()?.into(),
        data: canonical(&case["data"]),
    };
    same("the canonical form", &record.canonical(), &case["canonical"])?;
    same("the hash", &json!(record.entry().hash), &case["hash"])
}

fn schema_hash(case: &Value) -> Outcome {
    let schema = Schema::new(case["schema"].clone())?;
    same("the canonical form", schema.canonical(), &case["canonical"])?;
    same("the hash", &json!(schema.hash()), &case["hash"])
}

fn boundary(case: &Value) -> Outcome {
    let hash = shape::boundary_hash(case["key"].text()?);
    same("u", &format!("{hash:016x}"), &case["u"])?;
    same("tz", &hash.trailing_zeros(), &case["trailingZeros"])
}

fn root(case: &Value) -> Outcome {
    let root =
        Root::decode(case["canonical"].text()?.as_bytes(), &case["versionHash"].text()?.parse()?)?;
    same("the root", root.encode(), canonical(&case["root"]))?;
    if let Some(expected) = case.get("privateSet") {
        let commitment: Hash = case["commitment"].text()?.parse()?;
        let private = PrivateSet::decode(case["privateCanonical"].text()?.as_bytes(), &commitment)?;
        same("the private set", private.encode(), canonical(expected))?;
        same("the commitment", [private.commitment(), root.private], [Some(commitment); 2])?;
    }
    Ok(())
}

fn file_references(case: &Value) -> Outcome {
    let found =
        record::file_references(Parser::default().parse(&case["data"].to_string(), Rules::Stored)?);
    same(
        "the references",
        found,
        serde_json::from_value::<std::collections::BTreeSet<Hash>>(case["refs"].clone())?,
    )
}

fn log_entry(case: &Value) -> Outcome {
    let key = |value: &Value| -> Outcome<[u8; 32]> {
        Ok(URL_SAFE_NO_PAD.decode(value.text()?)?.as_slice().try_into()?)
    };
    let mut unsigned = case["unsigned"].as_object().ok_or("the vector lacks an entry")?.clone();
    unsigned.extend(["keyId", "sig"].map(|name| (name.into(), "".into())));
    let mut entry: LogEntry = serde_json::from_value(unsigned.into())?;
    entry.sign(&key(&case["privateKeySeed"])?);
    same("the signed bytes", &entry.signed_bytes(), &case["signedBytes"])?;
    same("the entry", &json!(entry), &case["entry"])?;
    same("its canonical form", &entry.encode(), &case["canonical"])?;
    same("its hash", &json!(entry.hash()), &case["entryHash"])?;
    same("the head", &entry.head(), &case["head"])?;
    same("the key id", &entry.key_id, &case["publicKey"]["id"])?;
    same("its verification", entry.is_signed_by(&key(&case["publicKey"]["publicKey"])?), true)
}
