//! RFC 9162 Merkle trees over a flat list of leaf hashes, and the checks of their proofs.

use std::ops::Range;

use sha2::{Digest, Sha256};

/// A SHA-256 digest.
pub type Hash = [u8; 32];

pub(crate) fn sha256(bytes: &[u8]) -> Hash {
    Sha256::digest(bytes).into()
}

/// The hash of the leaf that holds `entry`.
pub fn leaf_hash(entry: &[u8]) -> Hash {
    Sha256::new().chain_update([0]).chain_update(entry).finalize().into()
}

/// The hash of the node above `left` and `right`.
pub fn node_hash(left: &Hash, right: &Hash) -> Hash {
    Sha256::new().chain_update([1]).chain_update(left).chain_update(right).finalize().into()
}

/// How many of `size` leaves, which are at least two, go to the left.
pub(crate) fn split(size: u64) -> u64 {
    1 << (size - 1).ilog2()
}

/// The root of the tree over `leaves`.
pub fn root(leaves: &[Hash]) -> Hash {
    match leaves {
        [] => sha256(b""),
        [leaf] => *leaf,
        _ => {
            let (left, right) = leaves.split_at(split(leaves.len() as u64) as usize);
            node_hash(&root(left), &root(right))
        }
    }
}

/// Descends from the root toward leaf `index` until `stop` holds of the subtree reached.
/// Gives that subtree, and the siblings passed on the way, the lowest first.
fn descend(
    index: u64,
    size: u64,
    stop: impl Fn(&Range<u64>) -> bool,
) -> (Range<u64>, Vec<Range<u64>>) {
    let (mut subtree, mut siblings) = (0..size, Vec::new());
    while !stop(&subtree) {
        let middle = subtree.start + split(subtree.end - subtree.start);
        let (left, right) = (subtree.start..middle, middle..subtree.end);
        let sibling;
        (subtree, sibling) = if index < middle { (left, right) } else { (right, left) };
        siblings.push(sibling);
    }
    siblings.reverse();
    (subtree, siblings)
}

/// The subtrees whose roots make the inclusion proof of leaf `index`.
pub(crate) fn inclusion_subtrees(index: u64, size: u64) -> Option<Vec<Range<u64>>> {
    (index < size).then(|| descend(index, size, |subtree| subtree.end - subtree.start == 1).1)
}

/// The subtrees whose roots make the consistency proof from `old` leaves to `size`.
pub(crate) fn consistency_subtrees(old: u64, size: u64) -> Option<Vec<Range<u64>>> {
    if old == 0 || old > size {
        return (old == 0).then(Vec::new);
    }
    let (last, mut subtrees) = descend(old - 1, size, |subtree| subtree.end == old);
    // If the old tree is a subtree of the new, the verifier has its root already.
    if last.start > 0 {
        subtrees.insert(0, last);
    }
    Some(subtrees)
}

fn roots(leaves: &[Hash], subtrees: Vec<Range<u64>>) -> Vec<Hash> {
    subtrees.into_iter().map(|it| root(&leaves[it.start as usize..it.end as usize])).collect()
}

/// The proof that leaf `index` is in the tree, if there is such a leaf.
pub fn inclusion_proof(leaves: &[Hash], index: u64) -> Option<Vec<Hash>> {
    Some(roots(leaves, inclusion_subtrees(index, leaves.len() as u64)?))
}

/// The proof that the tree extends that of its first `old` leaves, if it has so many.
pub fn consistency_proof(leaves: &[Hash], old: u64) -> Option<Vec<Hash>> {
    Some(roots(leaves, consistency_subtrees(old, leaves.len() as u64)?))
}

/// Whether `proof` shows `leaf` at `index` in the tree of this size and root.
pub fn verify_inclusion(leaf: &Hash, index: u64, size: u64, proof: &[Hash], root: &Hash) -> bool {
    inclusion_subtrees(index, size).is_some_and(|siblings| {
        let climb = |hash, (sibling, theirs): (&Range<u64>, &Hash)| {
            if sibling.start > index { node_hash(&hash, theirs) } else { node_hash(theirs, &hash) }
        };
        siblings.len() == proof.len() && siblings.iter().zip(proof).fold(*leaf, climb) == *root
    })
}

/// Whether `proof` shows that the new tree extends the old. Every tree extends the empty one.
pub fn verify_consistency(
    (old_size, old_root): (u64, &Hash),
    (new_size, new_root): (u64, &Hash),
    proof: &[Hash],
) -> bool {
    let Some(subtrees) = consistency_subtrees(old_size, new_size) else { return false };
    if subtrees.len() != proof.len() {
        return false;
    }
    if old_size == 0 {
        return *old_root == root(&[]) && (new_size > 0 || new_root == old_root);
    }
    let mut steps = subtrees.iter().zip(proof).peekable();
    let start =
        steps.next_if(|(subtree, _)| subtree.end == old_size).map_or(old_root, |step| step.1);
    let (mut old, mut new) = (*start, *start);
    for (subtree, hash) in steps {
        if subtree.start < old_size {
            (old, new) = (node_hash(hash, &old), node_hash(hash, &new));
        } else {
            new = node_hash(&new, hash);
        }
    }
    (old, new) == (*old_root, *new_root)
}
