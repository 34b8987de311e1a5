//! Underlay's tree vectors, which give a recipe in words for their keys.

use std::ops::RangeInclusive;

use attestory_tree::json::canonical;
use attestory_tree::{
    Change, Cursor, Entry, Hash, MemoryNodes, Node, Nodes, Record, Tree, TreeKind, shape,
};
use serde_json::{Value, json};

use crate::report::{Outcome, same};
use crate::vector::Vector;

fn build(entries: impl Iterator<Item = Entry>) -> Outcome<(MemoryNodes, Tree)> {
    let mut nodes = MemoryNodes::default();
    let built = attestory_tree::update(&nodes, &Tree::EMPTY, entries.map(Change::Put))?;
    nodes.extend(built.nodes);
    attestory_tree::verify_tree(&nodes, &built.tree)?;
    Ok((nodes, built.tree))
}

fn build_records(keys: Vec<String>) -> Outcome<(MemoryNodes, Tree)> {
    build(
        keys.into_iter()
            .map(|id| Record { data: canonical(&json!({"k": id})), slug: "T".into(), id }.entry()),
    )
}

/// The `i in 0..2499` of a recipe, which includes both ends.
fn range(recipe: &str) -> Option<RangeInclusive<u64>> {
    let (low, rest) = recipe.split_once("for i in ")?.1.split_once("..")?;
    Some(low.parse().ok()?..=rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?)
}

fn keys(case: &Value) -> Outcome<Vec<String>> {
    if let Some(listed) = case.get("keys") {
        return Ok(serde_json::from_value(listed.clone())?);
    }
    let recipe = case["recipe"].text()?;
    let unknown = || format!("this recipe is not understood: {recipe}");
    let words = recipe.split_once("sorted by key; ").ok_or_else(unknown)?.1;
    let quoted = words
        .split('"')
        .skip(1)
        .step_by(2)
        .map(|text| serde_json::from_str(&format!("\"{text}\"")));
    let quoted = quoted.collect::<Result<Vec<String>, _>>()?;
    let keys = match (&quoted[..], range(words)) {
        (patterns, Some(range)) => range
            .flat_map(|i| patterns.iter().map(move |it| it.replace("<i>", &i.to_string())))
            .collect(),
        ([first, last], None) if words.contains("\"..\"") => {
            let prefix = first.trim_end_matches(|c: char| c.is_ascii_digit());
            let number = |key: &str| {
                key.strip_prefix(prefix)
                    .and_then(|digits| digits.parse::<u64>().ok())
                    .ok_or_else(unknown)
            };
            (number(first)?..=number(last)?).map(|i| format!("{prefix}{i}")).collect()
        }
        _ if words.starts_with("keys [") || words.starts_with("no keys") => quoted,
        _ => return Err(unknown().into()),
    };
    let most_zeros =
        words.split_once("fewer than ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    Ok(keys
        .into_iter()
        .filter(|key| {
            most_zeros.is_none_or(|most| shape::boundary_hash(key).trailing_zeros() < most)
        })
        .collect())
}

fn check_totals(tree: &Tree, case: &Value) -> Outcome {
    same("the tree", *tree, serde_json::from_value::<Tree>(case.clone())?)
}

pub(crate) fn record_tree(case: &Value) -> Outcome {
    let (nodes, tree) = build_records(keys(case)?)?;
    check_totals(&tree, case)?;
    let (mut cursor, mut per_level, mut leaf_sizes) =
        (Cursor::new(&nodes, &tree)?, Vec::new(), Vec::new());
    while let Some(level) = cursor.peek().map(|subtree| usize::from(subtree.level)) {
        per_level.resize(per_level.len().max(level + 1), 0);
        per_level[level] += 1;
        if level == 0 {
            leaf_sizes.extend(cursor.skip().map(|leaf| leaf.child.count))
        } else {
            cursor.descend(&nodes)?
        }
    }
    let found = json!({"entries": tree.count, "height": per_level.len(), "nodesPerLevel": per_level, "leafSizes": leaf_sizes});
    let mut stated = found
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some((name, value, case.get(name)?)));
    stated.try_for_each(|(name, value, expected)| same(name, value, expected))
}

pub(crate) fn node(case: &Value) -> Outcome {
    let (nodes, tree) = build_records(keys(case)?)?;
    let hash = tree.root.ok_or("the tree is empty")?;
    same("the hash", &json!(hash), &case["hash"])?;
    same("the encoding", &nodes.node(&hash)?.encode(), &case["json"])?;
    same(
        "the decoding",
        &Node::decode(TreeKind::Records, case["json"].text()?.as_bytes(), &hash)?,
        &*nodes.node(&hash)?,
    )
}

pub(crate) fn file_tree(case: &Value) -> Outcome {
    let recipe = case["recipe"].text()?;
    let is_known = recipe.contains("sha256Hex(\"file<i>\"), size = i × 1000 + 1,");
    let range = range(recipe)
        .filter(|_| is_known)
        .ok_or_else(|| format!("this recipe is not understood: {recipe}"))?;
    check_totals(
        &build(range.map(|i| Entry::file(Hash::of(format!("file{i}")), i * 1000 + 1)))?.1,
        case,
    )
}

/// The order in which a tree keeps these keys.
pub(crate) fn key_order(list: &Value) -> Outcome {
    let expected: Vec<String> = serde_json::from_value(list.clone())?;
    let (nodes, tree) = build_records(expected.iter().rev().cloned().collect())?;
    let entries = attestory_tree::diff(&nodes, &Tree::EMPTY, &tree)?
        .into_iter()
        .filter_map(|difference| difference.new);
    same("the order", entries.map(|entry| entry.key).collect::<Vec<_>>(), expected)
}
