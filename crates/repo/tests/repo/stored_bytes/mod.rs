//! Looks into stored files. The server's tests and the command's use this too.

use std::io;

/// A file's bytes, followed by what each zstd frame in them holds.
pub(crate) fn decoded(bytes: &[u8]) -> Vec<u8> {
    let mut all = bytes.to_vec();
    for at in memchr::memmem::find_iter(bytes, &[0x28, 0xB5, 0x2F, 0xFD]) {
        let _ = io::copy(&mut zstd::Decoder::new(&bytes[at..]).unwrap().single_frame(), &mut all);
    }
    all
}

/// Whether `needle` is in a file's bytes, or in any zstd frame among them.
pub(crate) fn holds(bytes: &[u8], needle: impl AsRef<[u8]>) -> bool {
    memchr::memmem::find(&decoded(bytes), needle.as_ref()).is_some()
}
