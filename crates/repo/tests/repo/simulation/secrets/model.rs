//! What has been said of each person, and what follows from that for every place.

use std::collections::{BTreeSet, HashMap};

use attestory_repo::{CommitId, LogLeaf, View, Withholding};
use attestory_tree::VersionHash;

use super::people::Marker;

/// The reason for withholding a person. It shows which copies have heard.
pub(super) fn reason(person: usize) -> String {
    format!("Asked by {person}")
}

/// The people whose withholding a copy has heard of.
pub(super) fn heard(view: &View) -> BTreeSet<usize> {
    people_of(view.withholdings().unwrap())
}

/// The people whose withholding is in a copy's log.
pub(super) fn logged(view: &View) -> BTreeSet<usize> {
    people_of(view.log_leaves().filter_map(|leaf| match leaf.unwrap() {
        LogLeaf::Withheld(withholding) => Some(withholding),
        _ => None,
    }))
}

fn people_of(withholdings: impl IntoIterator<Item = Withholding>) -> BTreeSet<usize> {
    let named = withholdings.into_iter().filter(|it| !it.followed);
    named.map(|it| it.reason.rsplit(' ').next().unwrap().parse().unwrap()).collect()
}

#[derive(Default)]
pub(super) struct Model {
    parents: HashMap<CommitId, Vec<CommitId>>,
    versions: HashMap<CommitId, VersionHash>,
    /// For each head that there has been, the people that it knows to be private.
    private: HashMap<CommitId, BTreeSet<usize>>,
    /// The people that anyone has tried to withhold.
    pub(super) withheld: BTreeSet<usize>,
    /// The people who were absent from a copy after someone there had answered a question about new rows.
    pub(super) said_gone: BTreeSet<usize>,
    /// Whether anyone has answered such a question, and the people who were private after that.
    pub(super) has_answered: bool,
    pub(super) hidden_by_answer: BTreeSet<usize>,
    /// The people that anyone has tried to make private.
    pub(super) hidden: BTreeSet<usize>,
    /// The ids of the other type that any source has marked as private.
    pub(super) private_others: BTreeSet<String>,
    /// The markers that an owner has since allowed in public.
    pub(super) allowed: BTreeSet<Marker>,
    /// The renumbered rows that an owner has made public, with no way to tell whose they are.
    pub(super) shown_renumbered: BTreeSet<String>,
}

impl Model {
    /// Notes a copy's head. If that is new, it knows the people in `private` to be private.
    pub(super) fn observe(&mut self, view: &View, private: BTreeSet<usize>) -> CommitId {
        let head = view.branches()["main"];
        for commit in view.commits([head]).map(Result::unwrap) {
            self.parents.insert(commit.id, commit.parents);
        }
        self.versions.insert(head, view.head().unwrap().version.hash());
        self.private.entry(head).or_insert(private);
        head
    }

    pub(super) fn version_of(&self, head: CommitId) -> VersionHash {
        self.versions[&head]
    }

    pub(super) fn private_at(&self, head: CommitId) -> BTreeSet<usize> {
        self.private[&head].clone()
    }

    pub(super) fn is_behind(&self, ancestor: CommitId, head: CommitId) -> bool {
        let (mut waiting, mut seen) = (vec![head], BTreeSet::new());
        while let Some(commit) = waiting.pop() {
            if seen.insert(commit) {
                waiting.extend(&self.parents[&commit]);
            }
        }
        seen.contains(&ancestor)
    }

    /// Whether the gate may give this reason because of what another copy has made private: a
    /// record of the other type, or a whole type, which is what an answer does to a new one.
    pub(super) fn explains(&self, reason: &str) -> bool {
        self.has_answered && reason.starts_with("the type")
            || self.private_others.iter().any(|id| reason == format!("u {id:?} is private"))
    }

    /// Whether a marker must be nowhere in a copy that has heard of these withholdings.
    pub(super) fn is_banned_from_copy(
        &self,
        marker: Marker,
        heard: &BTreeSet<usize>,
        is_owner: bool,
    ) -> bool {
        match marker {
            Marker::Early(person) => heard.contains(&person),
            Marker::Late(person) => {
                is_owner && heard.contains(&person) && !self.allowed.contains(&marker)
            }
            Marker::Secret(_) => !is_owner && !self.allowed.contains(&marker),
        }
    }

    /// Whether a marker must not be written to a site by a copy that has heard of these withholdings.
    pub(super) fn is_banned_from_site(&self, marker: Marker, heard: &BTreeSet<usize>) -> bool {
        match marker {
            Marker::Early(person) => heard.contains(&person),
            _ => !self.allowed.contains(&marker),
        }
    }
}
