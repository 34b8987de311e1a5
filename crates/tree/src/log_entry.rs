use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json::canonical;
use crate::{Hash, Semver, VersionHash};

/// A signed entry of a collection's version log (§11.1).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LogEntry {
    /// The collection whose log this is.
    pub collection_id: String,
    /// The entry's position, from 1.
    pub seq: u64,
    /// The version's number.
    pub semver: Semver,
    /// The version.
    pub version_hash: VersionHash,
    /// The number of the version before it.
    pub base_semver: Option<Semver>,
    /// The hash of the entry before it.
    pub prev: Option<Hash>,
    /// An ISO 8601 time in UTC.
    pub created_at: String,
    /// The publisher's message.
    pub message: Option<String>,
    /// The publishing application.
    pub app_id: Option<String>,
    /// Kept so that old entries verify. Writers leave it empty.
    pub actor_id: Option<String>,
    /// Names the signing key. [`sign`](Self::sign) sets it.
    pub key_id: String,
    /// The signature. [`sign`](Self::sign) sets it.
    pub sig: String,
}

impl LogEntry {
    /// The id of an Ed25519 public key.
    pub fn key_id(public_key: &[u8; 32]) -> String {
        format!("{:.16}", Hash::of(public_key))
    }

    /// The bytes that the signature covers.
    pub fn signed_bytes(&self) -> String {
        let mut value = json!(self);
        value.as_object_mut().and_then(|members| members.remove("sig"));
        canonical(&value)
    }

    /// Signs the entry with the Ed25519 key of this seed.
    pub fn sign(&mut self, seed: &[u8; 32]) {
        let key = SigningKey::from_bytes(seed);
        self.key_id = Self::key_id(key.verifying_key().as_bytes());
        self.sig = URL_SAFE_NO_PAD.encode(key.sign(self.signed_bytes().as_bytes()).to_bytes());
    }

    /// Whether this Ed25519 public key signed the entry.
    pub fn is_signed_by(&self, public_key: &[u8; 32]) -> bool {
        let verify = || {
            let signature = Signature::from_slice(&URL_SAFE_NO_PAD.decode(&self.sig).ok()?).ok()?;
            let key = VerifyingKey::from_bytes(public_key).ok()?;
            key.verify_strict(self.signed_bytes().as_bytes(), &signature).ok()
        };
        self.key_id == Self::key_id(public_key) && verify().is_some()
    }

    /// Whether this entry can come after `previous`, or first if there is none.
    pub fn follows(&self, previous: Option<&Self>) -> bool {
        self.prev == previous.map(Self::hash)
            && self.base_semver == previous.map(|entry| entry.semver)
            && self.base_semver < Some(self.semver)
            && self.seq.checked_sub(1) == Some(previous.map_or(0, |entry| entry.seq))
            && previous.is_none_or(|entry| entry.collection_id == self.collection_id)
    }

    /// The canonical form.
    pub fn encode(&self) -> String {
        canonical(&json!(self))
    }

    /// The entry hash.
    pub fn hash(&self) -> Hash {
        Hash::of(self.encode())
    }

    /// The `head.json` of a log that ends with this entry.
    pub fn head(&self) -> String {
        canonical(&json!({
            "entryHash": self.hash(),
            "seq": self.seq,
            "versionHash": self.version_hash,
        }))
    }
}
