use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::Result;
use crate::render;

/// Write a proof that a record is in a release, or that it is not
///
/// The proof is one JSON document, which `attestory verify` checks offline.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The record's type
    #[arg(value_name = "TYPE")]
    slug: String,

    /// Its id
    #[arg(allow_negative_numbers = true)]
    id: String,

    /// A version that has been released [default: the latest release]
    #[arg(long, value_name = "REV")]
    at: Option<String>,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let view = args.source.view(context)?;
    let at = args
        .at
        .map(|at| render::revision(&mut context.out, &view, &at, Some(&args.slug)))
        .transpose()?;
    let proof = view.prove(&args.slug, &args.id, at.as_ref())?;
    context.out.data(proof.to_json())?;
    if proof.is_of_absence() {
        context.out.note(format_args!(
            "the release has no {} {:?}, so this proves its absence",
            args.slug, args.id
        ));
    }
    Ok(())
}
