//! Looking after a store: `gc`, `fsck`, repair, `withhold` and `upgrade`.

mod fsck;
mod gc;
mod git_history;
mod places;
mod repair;
mod status;
mod upgrade;
mod withhold;

pub(crate) use self::fsck::{check, fsck, is_site_behind, unheard_at};
pub(crate) use self::gc::gc;
pub use self::gc::{Collected, StoreSize};
pub use self::repair::Repaired;
pub(crate) use self::repair::{repair, repair_and_push};
pub(crate) use self::upgrade::upgrade_data_set;
pub use self::upgrade::{UpgradeOptions, Upgraded, upgrade};
pub use self::withhold::{Subject, Withheld, WithholdOptions};
pub(crate) use self::withhold::{erase_here, plan_withholding, withhold_all};

pub use self::status::Status;
pub(crate) use self::status::status;
