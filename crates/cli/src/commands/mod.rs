//! One file for each subcommand. Its `Args` has the help text, and its `run` calls the library.

use crate::context::Context;
use crate::failure::Result;

macro_rules! commands {
    ($($module:ident => $variant:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($variant(Box<$module::Args>),)*
        }

        impl Command {
            pub(crate) fn run(self, context: &mut Context) -> Result {
                match self {
                    $(Self::$variant(args) => $module::run(*args, context),)*
                }
            }
        }
    };
}

mod access;
mod branch;
mod check;
mod clone;
mod collection;
mod column;
mod completions;
mod conflicts;
mod diff;
mod export;
mod file;
mod fsck;
mod gc;
mod get;
mod history;
mod import;
mod init;
mod key;
mod log;
mod merge;
mod meta;
mod prove;
mod publish;
mod pull;
mod push;
mod remote;
mod resolve;
mod retract;
mod revert;
mod rm;
mod schema;
mod serve;
mod set;
mod shaping;
mod show;
mod sql;
mod status;
mod switch;
mod tlog;
mod token;
mod trust;
mod upgrade;
mod verify;
mod withhold;
mod witness;

commands! {
    init => Init,
    import => Import,
    set => Set,
    rm => Rm,
    column => Column,
    schema => Schema,
    shaping => Shaping,
    meta => Meta,
    file => File,
    access => Access,
    status => Status,
    show => Show,
    get => Get,
    export => Export,
    sql => Sql,
    diff => Diff,
    log => Log,
    history => History,
    branch => Branch,
    switch => Switch,
    merge => Merge,
    conflicts => Conflicts,
    resolve => Resolve,
    revert => Revert,
    check => Check,
    publish => Publish,
    retract => Retract,
    key => Key,
    prove => Prove,
    verify => Verify,
    trust => Trust,
    clone => Clone,
    remote => Remote,
    pull => Pull,
    push => Push,
    fsck => Fsck,
    gc => Gc,
    upgrade => Upgrade,
    withhold => Withhold,
    serve => Serve,
    collection => Collection,
    token => Token,
    tlog => Tlog,
    witness => Witness,
    completions => Completions,
}
