//! Looks into stored files, without the library. The server's tests and the command's use this too.

pub(crate) mod columns;

use std::io::Read;

use memchr::memmem;

/// What each block or zstd frame in a file holds. They are found by their first bytes, so it does
/// not matter what lists them, or what is around them.
pub(crate) fn blocks(bytes: &[u8]) -> Vec<Vec<u8>> {
    fn read_all(mut reader: impl Read) -> Vec<u8> {
        let mut raw = Vec::new();
        let _ = reader.read_to_end(&mut raw);
        raw
    }
    let frames = memmem::find_iter(bytes, &[0x28, 0xB5, 0x2F, 0xFD])
        .map(|at| read_all(zstd::Decoder::new(&bytes[at..]).unwrap().single_frame()));
    // A header is a byte of flags, and a length of less than 2²⁴.
    let deflated = [[4, 0], [6, 0]].into_iter().flat_map(|start| {
        let payloads = memmem::find_iter(bytes, &start).filter_map(|at| bytes.get(at + 5..));
        Vec::from_iter(payloads.map(|it| read_all(flate2::bufread::DeflateDecoder::new(it))))
    });
    let plain_leaves = memchr::memchr_iter(columns::MARK, bytes).filter_map(|at| {
        let [0, 0, a, b, c] = *bytes[..at].last_chunk()? else { return None };
        bytes[at..].get(..u32::from_be_bytes([0, a, b, c]) as usize).map(Vec::from)
    });
    frames.chain(deflated).chain(plain_leaves).collect()
}

/// A file's bytes, followed by what each block in them holds, and by the cells of each leaf.
pub(crate) fn decoded(bytes: &[u8]) -> Vec<u8> {
    let mut all = bytes.to_vec();
    for block in blocks(bytes) {
        all.extend(columns::Leaf::parse(&block).map(|leaf| leaf.all_text()).unwrap_or_default());
        all.extend(block);
    }
    all
}

/// Whether `needle` is anywhere in a file, once that is [`decoded`].
pub(crate) fn holds(bytes: &[u8], needle: impl AsRef<[u8]>) -> bool {
    memmem::find(&decoded(bytes), needle.as_ref()).is_some()
}
