//! Exchanging commits with other copies: `clone`, `pull`, `push` and Underlay's own forms.

mod clone;
mod copy;
mod hosted;
mod later_data;
mod log;
mod pull;
mod push;
mod receive;
mod remotes;
mod source;
mod unchanged;
mod underlay;

pub use self::clone::CloneOptions;
pub(crate) use self::clone::become_clone;
pub use self::hosted::{Cause, Offer, PUSH_BRANCHES, Receipt, ReleaseRequest, Released};
pub(crate) use self::hosted::{accept, publish, state_for_team};
pub(crate) use self::pull::pull;
pub use self::pull::{PullOptions, Pulled};
pub use self::push::{PushOptions, Pushed};
pub(crate) use self::push::{check_is_of_team, push};
pub use self::receive::Fetched;
pub(crate) use self::remotes::{add_remote, find_remote, remotes, remove_remote};
pub(crate) use self::source::Source;
pub(crate) use self::underlay::{
    export_underlay, receive_underlay_pack, underlay_collection, write_underlay_pack,
};
