//! Opens what a user names as a source: a path, or an address on the web.

use std::path::Path;

use attestory_formats::{Input, ReadOptions};

use crate::model::Result;

/// Opens each table of a file, a folder, an archive or a database, or of what an `http(s)://` address gives.
pub fn open_source(source: &Path, options: &ReadOptions) -> Result<Vec<Input>> {
    let is_address = |text: &&str| ["http://", "https://"].iter().any(|it| text.starts_with(it));
    match source.to_str().filter(is_address) {
        Some(address) => download(address, options),
        None => Ok(Input::open_all(source, options)?),
    }
}

#[cfg(feature = "http")]
fn download(address: &str, options: &ReadOptions) -> Result<Vec<Input>> {
    use attestory_formats::{Fault, Place};

    let file = options.scratch_file().map_err(crate::model::Error::io("a temporary file"))?;
    let download = attestory_store::storage::download(address, &file)?;
    let inputs = Input::all_from_file(&download.name, file, options)?;
    for input in inputs.iter().filter(|_| !download.has_marked_end) {
        if !input.shows_if_cut()? {
            let fault = Fault::new(
                "download",
                "the host does not say where it ends, so it could be cut short unnoticed",
            );
            let fault = fault.hint("download it another way, check it, and import the file");
            return Err(attestory_formats::Error::from(
                fault.at(Place::new(&download.name.into(), 0)),
            )
            .into());
        }
    }
    Ok(inputs)
}

#[cfg(not(feature = "http"))]
fn download(_: &str, _: &ReadOptions) -> Result<Vec<Input>> {
    Err(crate::model::Error::Unsupported("http:// addresses"))
}
