//! A team's work through a server, which alone can write to the collection and sign for it.
//!
//! A pull reads the collection's store like any remote. A push stages what that store lacks as a
//! parcel, and offers it. The server then pulls from the parcel, as from a copy that it does not trust.

mod accept;
mod client;
mod messages;
mod offer;
mod release;

pub use self::accept::PUSH_BRANCHES;
pub(crate) use self::accept::{accept, state_for_team};
pub use self::messages::{Cause, Offer, Receipt, ReleaseRequest, Released};
pub(super) use self::offer::offer;
pub(super) use self::release::publish_there;
