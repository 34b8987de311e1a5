//! RFC 9162 roots and proofs.

use attestory_tlog::{Hash, merkle};
use serde_json::Value;

use crate::report::{Outcome, Report, same};
use crate::vector::Vector;

/// `None` if it is not 32 bytes, which the library's types rule out, so the proof is refused.
fn hash(value: &Value) -> Outcome<Option<Hash>> {
    Ok(if value.is_null() { None } else { value.base64()?.try_into().ok() })
}

fn proof(case: &Value) -> Outcome<Option<Vec<Hash>>> {
    case["proof"].as_array().into_iter().flatten().map(hash).collect()
}

pub(crate) fn check_inclusion(report: &mut Report, file: &str) -> Outcome {
    report.each("case", &serde_json::from_str(file)?, |case| {
        let (index, size) = (case["leafIdx"].number()?, case["treeSize"].number()?);
        let parts = hash(&case["leafHash"])?.zip(proof(case)?).zip(hash(&case["root"])?);
        let holds = parts.is_some_and(|((leaf, proof), root)| {
            merkle::verify_inclusion(&leaf, index, size, &proof, &root)
        });
        same("the verdict", holds, !case["wantErr"].flag()?)
    });
    Ok(())
}

pub(crate) fn check_consistency(report: &mut Report, file: &str) -> Outcome {
    report.each("case", &serde_json::from_str(file)?, |case| {
        let (old_size, new_size) = (case["size1"].number()?, case["size2"].number()?);
        let mut roots = hash(&case["root1"])?.zip(hash(&case["root2"])?);
        if roots.is_none() && old_size == new_size && !case["wantErr"].flag()? {
            // These vectors let equal trees have roots of any length. Their hashes stand for them.
            roots = Some((
                merkle::leaf_hash(&case["root1"].base64()?),
                merkle::leaf_hash(&case["root2"].base64()?),
            ));
        }
        let verify = |((old, new), proof): ((Hash, Hash), Vec<Hash>)| {
            merkle::verify_consistency((old_size, &old), (new_size, &new), &proof)
        };
        // They also refuse every proof from the empty tree, and C2SP requires the empty one to pass.
        let empty = merkle::root(&[]);
        let is_from_empty = old_size == 0
            && proof(case)? == Some(Vec::new())
            && roots.is_some_and(|(old, new)| old == empty && (new_size > 0 || new == empty));
        same(
            "the verdict",
            roots.zip(proof(case)?).is_some_and(verify),
            is_from_empty || !case["wantErr"].flag()?,
        )
    });
    Ok(())
}

pub(crate) fn check_roots(report: &mut Report, file: &str) -> Outcome {
    let file: Value = serde_json::from_str(file)?;
    report.refuse_others(&file, &["leavesHex", "rootHexBySize"]);
    let leaf = |hex: &Value| Ok(merkle::leaf_hash(&const_hex::decode(hex.text()?)?));
    let leaves = file["leavesHex"].list()?.iter().map(leaf).collect::<Outcome<Vec<_>>>()?;
    let mut sizes = (0..=leaves.len()).map(|size| const_hex::encode(merkle::root(&leaves[..size])));
    report.each("size", &file["rootHexBySize"], |expected| {
        same("the root", &sizes.next().ok_or("there are too few leaves")?, expected)
    });
    Ok(())
}
