//! The keys that a log has had, each vouched for by those before it.
//!
//! A change replaces either the signing key or the recovery key, and the new key signs it too. So
//! whoever trusts any key of a chain can trust all of it: the links vouch for what came before.
//!
//! | To replace | It needs the signature of |
//! | --- | --- |
//! | The signing key | That key, or the recovery key |
//! | The recovery key | That key, or if there is none yet, the signing key |

use crate::{Error, KeyChange, Note, Policy, Result, Signer, Verified, Verifier};

/// Far more than any log needs, and few enough to check at once.
const MAX_CHANGES: usize = 1000;

/// A log's first key and the changes since, all of which have been verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyChain {
    first: Verifier,
    changes: Vec<KeyChange>,
}

impl KeyChain {
    /// The chain of a log whose key has never changed.
    pub fn new(first: Verifier) -> Self {
        Self { first, changes: Vec::new() }
    }

    /// The chain that these changes make. There is none without any, since they name its first key.
    pub fn of_changes(texts: &[impl AsRef<str>]) -> Result<Option<Self>> {
        let Some(start) = texts.first().map(|it| it.as_ref().parse::<KeyChange>()).transpose()?
        else {
            return Ok(None);
        };
        let first = start.after.parse().map_err(|_| broken(&start, "is not the first"))?;
        Self::new(first).with_changes(texts).map(Some)
    }

    /// This chain, and then these changes.
    pub fn with_changes(mut self, texts: &[impl AsRef<str>]) -> Result<Self> {
        texts.iter().try_for_each(|text| self.push(text.as_ref().parse()?)).map(|()| self)
    }

    /// Adds a change, if it may come next.
    pub fn push(&mut self, change: KeyChange) -> Result<()> {
        let (signer, recovery) = (self.signer(), self.recovery());
        let is_in_order = self.changes.last().is_none_or(|last| last.index < change.index);
        if change.after != self.link() || !is_in_order || self.changes.len() == MAX_CHANGES {
            return Err(broken(&change, "does not follow the one before"));
        }
        let (newcomer, authorities) = match &change.recovery {
            same if same.as_ref() == recovery => (&change.signer, [Some(signer), recovery]),
            Some(new) if change.signer == *signer => (new, [recovery.or(Some(signer)), None]),
            _ => return Err(broken(&change, "does not change exactly one key")),
        };
        let is_known = self.keys().any(|key| key.public_key() == newcomer.public_key());
        if is_known || newcomer.name() != self.first.name() || newcomer.is_cosigner() {
            return Err(broken(&change, "does not name a new key for this log"));
        }
        if !authorities.into_iter().flatten().any(|key| change.is_signed_by(key)) {
            self.check_not_retired(&change.note)?;
            return Err(broken(&change, "is not signed by a key that may make it"));
        }
        if !change.is_signed_by(newcomer) {
            return Err(broken(&change, "is not signed by the key that it names"));
        }
        self.changes.push(change);
        Ok(())
    }

    fn link(&self) -> String {
        self.changes.last().map_or_else(|| self.first.to_string(), KeyChange::link)
    }

    /// The change at `index` that makes `next` the signing key.
    pub fn rotation(&self, index: u64, authority: &Signer, next: &Signer) -> Result<KeyChange> {
        KeyChange::sign(index, &self.link(), (&next.verifier(), self.recovery()), [authority, next])
    }

    /// The change at `index` that makes `next` the recovery key.
    pub fn new_recovery(&self, index: u64, authority: &Signer, next: &Signer) -> Result<KeyChange> {
        KeyChange::sign(
            index,
            &self.link(),
            (self.signer(), Some(&next.verifier())),
            [authority, next],
        )
    }

    /// The key that the log started with.
    pub fn first(&self) -> &Verifier {
        &self.first
    }

    /// The changes, oldest first.
    pub fn changes(&self) -> &[KeyChange] {
        &self.changes
    }

    /// The changes as [`of_changes`](Self::of_changes) reads them.
    pub fn texts(&self) -> Vec<String> {
        self.changes.iter().map(KeyChange::to_string).collect()
    }

    /// The key that signs now.
    pub fn signer(&self) -> &Verifier {
        self.signer_for(u64::MAX)
    }

    /// The key that signs a checkpoint of this size, and the entry that comes next after it.
    pub fn signer_for(&self, size: u64) -> &Verifier {
        self.changes.iter().rfind(|it| it.index < size).map_or(&self.first, |it| &it.signer)
    }

    /// The recovery key, if one has been named.
    pub fn recovery(&self) -> Option<&Verifier> {
        self.changes.last()?.recovery.as_ref()
    }

    /// Every signing key, oldest first. One can come several times.
    pub fn signers(&self) -> impl Iterator<Item = &Verifier> {
        [&self.first].into_iter().chain(self.changes.iter().map(|it| &it.signer))
    }

    fn keys(&self) -> impl Iterator<Item = &Verifier> {
        self.signers().chain(self.changes.iter().filter_map(|it| it.recovery.as_ref()))
    }

    /// Whether this is or was one of its signing keys or recovery keys.
    pub fn has(&self, key: &Verifier) -> bool {
        self.keys().any(|it| it == key)
    }

    /// A sentence for a reader who knew the log by `known`, if it has another signing key since.
    pub fn note_since(&self, known: &Verifier) -> Option<String> {
        let is_retired = known != self.signer() && self.signers().any(|key| key == known);
        is_retired
            .then(|| format!("the publisher has changed the key, which is now {}", self.signer()))
    }

    /// The chain as it was in a log of this size.
    #[must_use]
    pub fn before(&self, size: u64) -> Self {
        let changes = self.changes.iter().filter(|it| it.index < size).cloned().collect();
        Self { first: self.first.clone(), changes }
    }

    /// Whether it has all of another chain's changes.
    pub fn extends(&self, other: &Self) -> bool {
        self.first == other.first && self.shared_with(other) == other.changes.len()
    }

    fn shared_with(&self, other: &Self) -> usize {
        let pairs = self.changes.iter().zip(&other.changes);
        pairs.take_while(|(own, other)| own.note.text() == other.note.text()).count()
    }

    /// Whether the recovery key that both chains know has made a change in this one that the other
    /// lacks, and none in the other. Where two logs disagree, that tells the owner's from a thief's.
    pub fn outranks(&self, other: &Self) -> bool {
        let shared = self.shared_with(other);
        let Some(recovery) = self.changes[..shared].last().and_then(|it| it.recovery.as_ref())
        else {
            return false;
        };
        let has_used_it =
            |chain: &Self| chain.changes[shared..].iter().any(|it| it.is_signed_by(recovery));
        has_used_it(self) && !has_used_it(other)
    }

    /// Refuses a note that a retired signing key has signed, by that cause.
    fn check_not_retired(&self, note: &Note) -> Result<()> {
        let steps =
            self.signers().zip(&self.changes).filter(|(old, change)| **old != change.signer);
        for (key, change) in steps {
            if matches!(note.signature_by(key), Ok(Some(_))) {
                return Err(Error::RetiredKey { key: key.to_string(), index: change.index });
            }
        }
        Ok(())
    }

    /// Checks a checkpoint against the key that its size calls for, and the policy's witnesses.
    /// If the policy names any log, one of its keys must be in the chain by that size. Otherwise a
    /// stolen key that was retired long ago could sign a small log for those who trust a later one.
    pub fn verify(&self, note: &Note, policy: &Policy) -> Result<Verified> {
        let checkpoint = note.checkpoint()?;
        let chain = self.before(checkpoint.head.size);
        if !policy.logs().is_empty() && !policy.logs().iter().any(|key| chain.has(key)) {
            return Err(Error::Untrusted(checkpoint.origin));
        }
        let verified = policy.clone().for_log(chain.signer().clone()).verify(note);
        if let Err(Error::Untrusted(_)) = verified {
            chain.check_not_retired(note)?;
        }
        verified
    }
}

fn broken(change: &KeyChange, problem: &str) -> Error {
    Error::BadKeyChain(format!("the change at entry {} {problem}", change.index))
}
