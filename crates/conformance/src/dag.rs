//! The HHS DAG: literals, entries and queries.

use attestory_dag::{Algorithm, Dag, Filter, Literal, Meta, Position};
use serde_json::{Value, json};

use crate::report::{Outcome, Report, same};
use crate::vector::Vector;

pub(crate) fn check(report: &mut Report, file: &str) -> Outcome {
    let file: Value = serde_json::from_str(file)?;
    report.refuse_others(&file, &["about", "literals", "rejected", "dags"]);
    file.get("literals").inspect(|list| report.each("literals", list, literal));
    let is_refused = |case: &Value| same("it", case["json"].text()?.parse::<Literal>().ok(), None);
    file.get("rejected").inspect(|list| report.each("rejected", list, is_refused));
    for case in file.get("dags").map_or(Ok(&[][..]), Vector::list)? {
        let (name, mut dag) =
            (case["name"].text()?, Dag::new(case["hashAlgorithm"].text()?.parse()?));
        report.case(name, || build(&mut dag, case));
        report.each(&format!("{name} query"), &case["queries"], |case| query(&dag, case));
    }
    Ok(())
}

fn literal(case: &Value) -> Outcome {
    let canonical = case["json"].text()?.parse::<Literal>()?.canonical();
    same("the canonical form", &canonical, &case["canonical"])?;
    ["sha256", "blake3"].iter().try_for_each(|name| {
        same(name, &json!(name.parse::<Algorithm>()?.hash(&canonical)), &case[name])
    })
}

fn position(dag: &Dag, indexes: &Value) -> Outcome<Position> {
    let hash = |index: &Value| {
        Ok(dag.entries().get(index.number()? as usize).ok_or("no entry has this index")?.hash)
    };
    indexes.list()?.iter().map(hash).collect()
}

/// Appends the entries to one DAG, and has another receive them.
fn build(dag: &mut Dag, case: &Value) -> Outcome {
    let mut peer = Dag::new(dag.algorithm());
    for entry in case["entries"].list()? {
        let set = |set: &Value| {
            set.as_object().into_iter().flat_map(|members| members.keys().cloned()).collect()
        };
        let meta: Meta = entry["meta"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, values)| (key.clone(), set(values)))
            .collect();
        let hash = dag.append(
            serde_json::from_value(entry["payload"].clone())?,
            &position(dag, &entry["prev"])?,
            meta,
        )?;
        same("an entry's hash", &json!(hash), &entry["hash"])?;
        peer.receive(dag.get(&hash).ok_or("the entry is not kept")?.clone())?;
    }
    let frontier = position(dag, &case["frontier"])?;
    same("the frontier", [&dag.frontier(), &peer.frontier()], [&frontier; 2])
}

fn query(dag: &Dag, case: &Value) -> Outcome {
    let at = |indexes| position(dag, indexes);
    let found = match case["op"].text()? {
        "cover" => dag.cover(&at(&case["p"])?)?,
        "meet" => {
            dag.meet(&case["positions"].list()?.iter().map(at).collect::<Outcome<Vec<_>>>()?)?
        }
        "coverFilter" => {
            let part =
                |name: &str, empty: Value| case["filter"].get(name).cloned().unwrap_or(empty);
            let keys = serde_json::from_value(part("containsKeys", json!([])))?;
            let values = serde_json::from_value(part("containsValues", json!({})))?;
            dag.cover_matching(&at(&case["from"])?, &Filter { keys, values })?
        }
        "fork" => {
            let fork = dag.fork(&at(&case["a"])?, &at(&case["b"])?)?;
            let fields = [
                ("commonFrontier", fork.common_frontier),
                ("common", fork.common),
                ("forkA", fork.fork_a),
                ("forkB", fork.fork_b),
            ];
            return fields
                .into_iter()
                .try_for_each(|(name, found)| same(name, found, at(&case["expect"][name])?));
        }
        other => return Err(format!("no check knows the query {other}").into()),
    };
    same("the answer", found, at(&case["expect"])?)
}
