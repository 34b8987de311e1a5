//! The data that all layers share, and how it is stored: commits, refs, log leaves, withholdings, errors.

mod access;
mod address;
mod check;
mod commit;
mod error;
mod fields;
mod fingerprint;
mod log_leaf;
mod names;
mod progress;
mod question;
mod refs;
mod retraction;
mod retry;
mod returned;
mod row_key;
mod seal;
mod secrets;
mod site_refs;
mod stat;
mod three_way;
mod time;
mod trace;
mod triples;
mod withholding;
mod withholdings;

pub use self::access::Access;
pub(crate) use self::address::{is_address_of_drafts, without_password};
pub use self::check::{Check, Offence, Verdict};
pub(crate) use self::commit::{ALGORITHM, Authorship, Content, Links, Taken};
pub use self::commit::{Commit, CommitId};
pub use self::error::{Error, ErrorKind, Result};
pub(crate) use self::fields::value_of;
pub use self::fields::{FieldChange, changed_fields, path_name};
pub use self::log_leaf::{LogLeaf, Release, log_keys};
pub(crate) use self::names::check_name;
pub(crate) use self::progress::Silent;
pub use self::progress::{Progress, Unit};
pub(crate) use self::refs::{
    DEFAULT_REMOTE, Extent, FIRST_BRANCH, Merging, Refs, Role, Unfinished,
};
pub use self::retraction::Retraction;
pub(crate) use self::retry::retry;
pub use self::returned::{Fate, Returned};
pub(crate) use self::row_key::RowKey;
pub(crate) use self::seal::{open_seal, seal};
pub(crate) use self::site_refs::SiteRefs;
pub use self::stat::{Change, Stat};
pub(crate) use self::three_way::{DISPUTED, changed_side, merge_fields, merge_flag};
pub use self::time::{AsOf, now};
pub(crate) use self::triples::{Sides, Trees};
pub use self::withholding::Withholding;
pub(crate) use self::withholdings::Withholdings;

pub(crate) use self::fingerprint::{Fingerprint, Layout};
pub use self::question::Question;
pub(crate) use self::question::{Reason, SomeIds};
pub(crate) use self::secrets::{Entry, Mark, Secrets, TypeSecrets, id_table};

pub use self::address::{is_loopback, token_proof};

pub(crate) use self::refs::key_chain;

pub(crate) use self::trace::Trace;
