//! A node, a root and a private set each have one spelling.

#![no_main]

use attestory_tree::{Hash, Node, PrivateSet, Root, TreeKind, VersionHash};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let hash = Hash::of(bytes);
    for kind in [TreeKind::Records, TreeKind::Files] {
        if let Ok(node) = Node::decode(kind, bytes, &hash) {
            assert_eq!(node.encode().as_bytes(), bytes);
            node.summary(hash);
        }
    }
    if let Ok(root) = Root::decode(bytes, &VersionHash(hash)) {
        assert_eq!(root.encode().as_bytes(), bytes);
    }
    if let Ok(set) = PrivateSet::decode(bytes, &hash) {
        assert_eq!(set.encode().as_bytes(), bytes);
    }
});
