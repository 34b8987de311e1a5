//! Numbers as LEB128, and bytes that have their length before them.

use attestory_tree::Hash;

pub(crate) fn put_number(out: &mut Vec<u8>, number: u64) {
    // Ten bytes hold any number.
    out.extend_from_slice(postcard::to_slice(&number, &mut [0; 10]).map_or(&[], |bytes| bytes));
}

pub(crate) fn put_count(out: &mut Vec<u8>, count: usize) {
    put_number(out, count as u64);
}

pub(crate) fn put_text(out: &mut Vec<u8>, text: &str) {
    put_count(out, text.len());
    out.extend_from_slice(text.as_bytes());
}

/// Takes things from the front of some bytes. Each method gives `None` if they are not there.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a>(pub(crate) &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub(crate) fn number(&mut self) -> Option<u64> {
        let number;
        (number, self.0) = postcard::take_from_bytes(self.0).ok()?;
        Some(number)
    }

    /// A number that is at most `most`.
    #[inline]
    pub(crate) fn count(&mut self, most: usize) -> Option<usize> {
        usize::try_from(self.number()?).ok().filter(|&count| count <= most)
    }

    pub(crate) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub(crate) fn bytes(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub(crate) fn text(&mut self) -> Option<&'a str> {
        let length = self.count(self.0.len())?;
        str::from_utf8(self.bytes(length)?).ok()
    }

    pub(crate) fn hash(&mut self) -> Option<Hash> {
        self.bytes(32)?.try_into().ok().map(Hash)
    }

    /// Fails if any bytes are left.
    pub(crate) fn finish(self) -> Option<()> {
        self.0.is_empty().then_some(())
    }
}
