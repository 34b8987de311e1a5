use crate::{Cursor, Entry, Hash, Invalid, Nodes, Record, Tree};

/// Checks that `tree` is the one tree that its entries build (§8.3), opening every node.
pub fn verify_tree<N: Nodes>(nodes: &N, tree: &Tree) -> Result<(), N::Error> {
    let mut cursor = Cursor::new(nodes, tree)?;
    while let Some(subtree) = cursor.peek() {
        subtree.check_boundaries(&*subtree.open(nodes)?)?;
        if subtree.level == 0 {
            cursor.skip();
        } else {
            cursor.descend(nodes)?;
        }
    }
    Ok(())
}

/// Checks one line of the body of the record leaf `leaf`, in the tree of type `slug`.
pub fn verify_body_line(
    leaf: &Hash,
    slug: &str,
    entry: &Entry,
    line: &str,
) -> Result<Record, Invalid> {
    let matches = entry.hash == Some(Hash::of(line)) && entry.size == line.len() as u64;
    Invalid::unless(matches, leaf, "has a record that does not match its hash and size")?;
    let record = Record::from_canonical(line)
        .map_err(|_| Invalid { node: *leaf, problem: "has a record not in canonical form" })?;
    let belongs = record.id == entry.key && record.slug == slug;
    Invalid::unless(belongs, leaf, "has a record of another id or type")?;
    Ok(record)
}
