//! Proofs that a record is in a release, or is not.

use attestory_tlog::{self as tlog, KeyChain, Policy, Verified};
use attestory_tree::json::{Rules, parse};
use attestory_tree::{Hash, Root, TreeKind, record, verify_body_line, verify_path};
use serde::{Deserialize, Serialize};

use super::history::Revision;
use super::view::View;
use crate::model::{Access, Error, LogLeaf, Release, Result};

const FORMAT: &str = "attestory-proof/1";
/// The format of a proof that also has the log's changes of key.
const FORMAT_WITH_KEYS: &str = "attestory-proof/2";

/// A proof that a record was in a release's public set, or that it was not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    format: String,
    #[serde(rename = "type")]
    slug: String,
    id: String,
    /// The canonical form. The member must be there even when it is null.
    #[serde(deserialize_with = "Option::deserialize")]
    record: Option<String>,
    nodes: Vec<String>,
    root: String,
    leaf: String,
    inclusion: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keys: Vec<String>,
}

/// What a proof has been found to prove.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Proved {
    /// The record's type.
    pub slug: String,
    /// Its id.
    pub id: String,
    /// Its canonical form, or `None` if the public set had no such record.
    pub record: Option<String>,
    /// The release.
    pub release: Release,
    /// The checkpoint that covers the release.
    pub checkpoint: Verified,
    /// The log's keys, as far as the proof has them.
    pub keys: KeyChain,
}

impl Proof {
    /// More than the largest record and the largest nodes take, all escaped.
    pub const MAX_BYTES: u64 = 256 << 20;

    /// Reads a proof, and checks nothing but its form.
    pub fn parse(text: &str) -> Result<Self> {
        // A member that stands twice could show one reader one thing and the next another.
        let value =
            parse(text, Rules::Document).map_err(|error| Error::BadProof(error.to_string()))?;
        if value["format"] != FORMAT && value["format"] != FORMAT_WITH_KEYS {
            return Err(Error::BadProof(format!(
                "its format is {}, not \"{FORMAT}\"",
                value["format"]
            )));
        }
        Self::deserialize(value).map_err(|error| Error::BadProof(error.to_string()))
    }

    /// The proof as one JSON document.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default()
    }

    /// Whether it says that there was no such record.
    pub fn is_of_absence(&self) -> bool {
        self.record.is_none()
    }

    /// Checks the proof from the checkpoint down to the record. It needs nothing else.
    pub fn verify(&self, policy: &Policy) -> Result<Proved> {
        self.check(policy).map_err(|problem| Error::BadProof(problem.to_string()))
    }

    fn check(&self, policy: &Policy) -> Result<Proved, Box<dyn std::error::Error>> {
        let inclusion: tlog::Proof = self.inclusion.parse()?;
        if policy.logs().is_empty() {
            return Err("there is no key to check it against".into());
        }
        let keys = match KeyChain::of_changes(&self.keys)?.filter(|_| self.format != FORMAT) {
            Some(keys) => keys,
            None => KeyChain::new(policy.verify(&inclusion.checkpoint)?.log),
        };
        let policy = policy.clone().for_log(keys.verify(&inclusion.checkpoint, policy)?.log);
        let checkpoint =
            inclusion.verify(self.leaf.as_bytes(), &policy).map_err(|error| match error {
                tlog::Error::BadProof => "its leaf is not in the checkpoint's log".into(),
                error => error.to_string(),
            })?;
        let release = LogLeaf::parse(inclusion.index, &self.leaf)?
            .into_release()
            .ok_or("its leaf is not a release")?;
        if !release.entry.is_signed_by(keys.signer_for(release.index).public_key()) {
            return Err("its release is not signed by the log's key".into());
        }
        let root = Root::decode(self.root.as_bytes(), &release.entry.version_hash)
            .map_err(|problem| format!("its root {problem}"))?;

        record::check_type(&self.slug).and_then(|()| record::check_id(&self.id))?;
        let entry =
            verify_path(TreeKind::Records, &root.public.tree(&self.slug), &self.id, &self.nodes)?;
        match (entry, &self.record) {
            (Some(entry), Some(line)) => {
                let leaf = Hash::of(self.nodes.last().map_or("", String::as_str));
                verify_body_line(&leaf, &self.slug, &entry, line)
                    .map_err(|_| "its record is not the one that the release has")?;
            }
            (Some(_), None) => {
                return Err("it says that the record is absent, and its nodes list it".into());
            }
            (None, Some(_)) => return Err("its nodes do not list the record".into()),
            (None, None) => {}
        }
        Ok(Proved {
            slug: self.slug.clone(),
            id: self.id.clone(),
            record: self.record.clone(),
            release,
            checkpoint,
            keys,
        })
    }
}

impl View {
    /// Proves that a record is or is not in the release of `at`, or by default in the last one.
    pub fn prove(&self, slug: &str, id: &str, at: Option<&Revision>) -> Result<Proof> {
        record::check_type(slug)
            .and_then(|()| record::check_id(id))
            .map_err(|error| Error::BadArgument(error.to_string()))?;
        let (release, inclusion) = self.signed_release(at)?;
        let version = self.version(release.entry.version_hash)?;
        let record = match version.get(slug, id)? {
            Some(found) if found.access == Access::Private => {
                return Err(Error::PrivateRecord { slug: slug.into(), id: id.into() });
            }
            Some(found) => Some(version.require_data(&found)?),
            None => None,
        };
        let table = version.table(slug, Access::Public);
        let keys = self.keys.before(self.log.signed_size()?);
        let has_rotated = keys.signer() != keys.first();
        let proof = Proof {
            format: if has_rotated { FORMAT_WITH_KEYS } else { FORMAT }.into(),
            keys: if has_rotated { keys.texts() } else { Vec::new() },
            slug: slug.into(),
            id: id.into(),
            record,
            nodes: attestory_tree::path(&table, &table.tree(), id)?,
            root: version.root().encode(),
            leaf: self.log.text(release.index)?.to_string(),
            inclusion: inclusion.to_string(),
        };
        let problem = proof.check(&Policy::of_log(keys.first().clone())).err();
        problem.map_or(Ok(proof), |problem| {
            Err(Error::damaged("what is stored gives a wrong proof:", problem))
        })
    }

    fn signed_release(&self, at: Option<&Revision>) -> Result<(Release, tlog::Proof)> {
        let own = match at {
            Some(revision) => self.release_of(&revision.commit)?,
            None => self.require_standing_release()?,
        };
        for release in own.map(Ok).into_iter().chain(self.releases().rev()) {
            let release = release?;
            let is_wanted = match at {
                Some(revision) => revision.version.hash() == release.entry.version_hash,
                None => self.retraction(&release)?.is_none(),
            };
            if is_wanted && let Some(inclusion) = self.log.prove(release.index)? {
                return Ok((release, inclusion));
            }
        }
        Err(Error::NotReleased(at.map_or("this data set".into(), |it| {
            format!("the version of commit {:.12}", it.commit.id)
        })))
    }
}
