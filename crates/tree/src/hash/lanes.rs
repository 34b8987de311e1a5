//! SHA-256 of two messages at once, with the SHA instructions of x86.
//!
//! Each round of one message must wait for the round before it. A second message fills those waits.

use std::arch::x86_64::{
    __m128i, _mm_add_epi32, _mm_alignr_epi8, _mm_extract_epi32, _mm_set_epi32, _mm_set_epi64x,
    _mm_sha256msg1_epu32, _mm_sha256msg2_epu32, _mm_sha256rnds2_epu32, _mm_shuffle_epi8,
    _mm_shuffle_epi32,
};

/// Gives `None` if this processor lacks the instructions.
#[allow(unsafe_code, reason = "it hashes a table's records in 0.6 of the time")]
pub(super) fn of_two(messages: [&[u8]; 2]) -> Option<[[u8; 32]; 2]> {
    let is_supported = is_x86_feature_detected!("sha") && is_x86_feature_detected!("sse4.1");
    // SAFETY: the processor has the features that the function is compiled for.
    is_supported.then(|| unsafe { digests(messages) })
}

/// The first 32 bits after the point of the square or cube roots of the first primes (FIPS 180-4).
const fn root_fractions<const COUNT: usize>(degree: u32) -> [i32; COUNT] {
    let (mut fractions, mut found, mut number) = ([0; COUNT], 0, 2_u128);
    while found < COUNT {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0_u128, 1 << 40);
            while bit > 0 {
                if (root | bit).pow(degree) <= number << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as i32;
            found += 1;
        }
        number += 1;
    }
    fractions
}

const FIRST_STATE: [i32; 8] = root_fractions(2);
const ROUND_CONSTANTS: [i32; 64] = root_fractions(3);

/// The eight working variables, in the order that the instructions take them.
#[derive(Clone, Copy)]
struct State {
    abef: __m128i,
    cdgh: __m128i,
}

/// A message's whole blocks, and then the one or two that have its end and its padding.
struct Padded<'a> {
    whole: &'a [[u8; 64]],
    end: [[u8; 64]; 2],
    blocks: usize,
}

impl<'a> Padded<'a> {
    #[inline]
    fn new(message: &'a [u8]) -> Self {
        let ((whole, rest), mut end) = (message.as_chunks(), [[0; 64]; 2]);
        let last = usize::from(rest.len() >= 56);
        end[0][..rest.len()].copy_from_slice(rest);
        end[0][rest.len()] = 0x80;
        end[last][56..].copy_from_slice(&(8 * message.len() as u64).to_be_bytes());
        Self { whole, end, blocks: whole.len() + last + 1 }
    }

    #[inline]
    fn block(&self, number: usize) -> &[u8; 64] {
        self.whole.get(number).unwrap_or_else(|| &self.end[number - self.whole.len()])
    }
}

#[target_feature(enable = "sha,sse4.1")]
fn digests([first, second]: [&[u8]; 2]) -> [[u8; 32]; 2] {
    let [a, b, c, d, e, f, g, h] = FIRST_STATE;
    let start = State { abef: _mm_set_epi32(a, b, e, f), cdgh: _mm_set_epi32(c, d, g, h) };
    let (messages, mut states) = ([Padded::new(first), Padded::new(second)], [start; 2]);
    let shared = messages[0].blocks.min(messages[1].blocks);
    for number in 0..shared {
        states = compress(states, [messages[0].block(number), messages[1].block(number)]);
    }
    for (state, message) in states.iter_mut().zip(&messages) {
        for number in shared..message.blocks {
            [*state] = compress([*state], [message.block(number)]);
        }
    }
    [digest(states[0]), digest(states[1])]
}

#[inline]
#[target_feature(enable = "sha,sse4.1")]
fn compress<const LANES: usize>(
    before: [State; LANES],
    blocks: [&[u8; 64]; LANES],
) -> [State; LANES] {
    // The last 16 words of each schedule, four at a time.
    let (mut states, mut words) = (before, [[_mm_set_epi64x(0, 0); 4]; LANES]);
    for (words, block) in words.iter_mut().zip(blocks) {
        for (four, bytes) in words.iter_mut().zip(block.as_chunks().0) {
            *four = big_endian_words(bytes);
        }
    }
    for (step, &[k0, k1, k2, k3]) in ROUND_CONSTANTS.as_chunks().0.iter().enumerate() {
        for (State { abef, cdgh }, words) in states.iter_mut().zip(&mut words) {
            let [oldest, second, third, newest] = *words;
            let summed = _mm_add_epi32(oldest, _mm_set_epi32(k3, k2, k1, k0));
            *cdgh = _mm_sha256rnds2_epu32(*cdgh, *abef, summed);
            *abef = _mm_sha256rnds2_epu32(*abef, *cdgh, _mm_shuffle_epi32::<0b1110>(summed));
            *words = [second, third, newest, oldest];
            if step < 12 {
                let partial = _mm_sha256msg1_epu32(oldest, second);
                let partial = _mm_add_epi32(partial, _mm_alignr_epi8::<4>(newest, third));
                words[3] = _mm_sha256msg2_epu32(partial, newest);
            }
        }
    }
    for (state, before) in states.iter_mut().zip(before) {
        state.abef = _mm_add_epi32(state.abef, before.abef);
        state.cdgh = _mm_add_epi32(state.cdgh, before.cdgh);
    }
    states
}

#[inline]
#[target_feature(enable = "sha,sse4.1")]
fn big_endian_words(bytes: &[u8; 16]) -> __m128i {
    let both = u128::from_le_bytes(*bytes);
    let order = _mm_set_epi64x(0x0C0D_0E0F_0809_0A0B, 0x0405_0607_0001_0203);
    _mm_shuffle_epi8(_mm_set_epi64x((both >> 64) as i64, both as i64), order)
}

#[inline]
#[target_feature(enable = "sha,sse4.1")]
fn digest(State { abef, cdgh }: State) -> [u8; 32] {
    let words = [
        _mm_extract_epi32::<3>(abef),
        _mm_extract_epi32::<2>(abef),
        _mm_extract_epi32::<3>(cdgh),
        _mm_extract_epi32::<2>(cdgh),
        _mm_extract_epi32::<1>(abef),
        _mm_extract_epi32::<0>(abef),
        _mm_extract_epi32::<1>(cdgh),
        _mm_extract_epi32::<0>(cdgh),
    ];
    let mut digest = [0; 32];
    digest.copy_from_slice(words.map(i32::to_be_bytes).as_flattened());
    digest
}
