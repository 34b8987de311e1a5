//! Releasing to a site: the log, the signing key, witnesses, downloads and the page.

mod catch_up;
mod checkpoint;
mod downloads;
mod erasure;
mod exposure;
mod gate;
mod key;
mod objections;
mod own_log;
mod page;
mod plan;
mod rebuild;
mod release;
mod retraction;
mod rotation;
mod series;
mod site;
mod witnesses;

pub(crate) use self::downloads::check_downloads;
pub use self::downloads::public_address;
pub use self::gate::Inspected;
pub(crate) use self::key::{check_key_file, secrets, signer};
pub(crate) use self::objections::objections;
pub use self::page::{Overview, ReleaseFigures, grid_of, types_of};
pub use self::plan::{MAX_MESSAGE_BYTES, Plan};
pub(crate) use self::plan::{plan_release, plan_releases};
pub use self::release::{PublishOptions, Published};
pub(crate) use self::release::{finish_publishing, has_unfinished_publish, publish};
pub use self::retraction::RetractionRequest;
pub use self::rotation::{KeyOptions, KeysChanged};
pub(crate) use self::rotation::{check_can_name_recovery_key, name_recovery_key, rotate_key};
pub use self::witnesses::cosign;
