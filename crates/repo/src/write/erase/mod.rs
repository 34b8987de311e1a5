//! Erases data while its id, hash and size stay, so that every version keeps its hash.

mod amend;
mod candidates;
mod hearing;
mod inventory;
mod leftovers;
mod legacy;
mod lineage;
mod rewrite;
mod search;
mod shown;
mod traces;
mod transit;
mod unlinked;

pub(crate) use self::amend::{Amendment, amend_withholdings};
pub use self::candidates::OtherId;
pub(crate) use self::hearing::{erase_arrivals, hear, hear_contributor};
pub(crate) use self::inventory::Inventory;
pub(crate) use self::leftovers::{describe_leftovers, erase_leftovers};
pub(crate) use self::search::Found;
pub(crate) use self::shown::shown_in;
pub use self::transit::Transit;
