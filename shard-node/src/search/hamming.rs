//! The inner loop of a search: one code against a list of them.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u64x8};

use super::marks::{note, note_rest};

type Group = [[u8; 8]; 16];

/// Appends the position of each code that differs from `code` in at most `radius` bits, in order.
#[inline(always)]
pub fn within(level: Level, codes: &[[u8; 8]], code: u64, radius: u32, found: &mut Vec<u32>) {
    // The narrow vectors of older processors count bits more slowly than a plain loop.
    #[cfg(target_arch = "x86_64")]
    let (groups, rest) = if level.as_avx2().is_some() { codes.as_chunks() } else { (&[][..], codes) };
    #[cfg(not(target_arch = "x86_64"))]
    let (groups, rest) = codes.as_chunks();
    within_groups(level, groups, code, radius, found);
    dispatch!(level, _ => note_rest(groups, rest, found, |other| (u64::from_le_bytes(*other) ^ code).count_ones() <= radius));
}

#[inline(always)]
fn within_groups(level: Level, groups: &[Group], code: u64, radius: u32, found: &mut Vec<u32>) {
    #[cfg(target_arch = "x86_64")]
    if let (None, Some(avx2)) = (level.as_avx512(), level.as_avx2()) {
        return within_avx2(avx2, groups, code, radius, found);
    }
    dispatch!(level, simd => note::<1, _>(groups, found, #[inline(always)] |group| {
        let halves = group.as_flattened().as_chunks::<64>().0;
        let [low, high] = [0, 1].map(#[inline(always)] |half| {
            let codes: u64x8<_> = u8x64::load_array_ref(simd, &halves[half]).bitcast();
            (codes ^ code.to_le()).count_ones().simd_le(u64::from(radius)).to_bitmask() as u32
        });
        low | high << 8
    }));
}

// AVX2 cannot count bits. They are looked up by half bytes, and sixteen sums are then compared at once.
fearless_simd::kernel!(
    fn within_avx2(avx2: Avx2, groups: &[Group], code: u64, radius: u32, found: &mut Vec<u32>) {
        use std::arch::x86_64::*;

        use fearless_simd::u8x32;

        let bits = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
        // The sum of absolute differences of 4 + a and 4 - b adds both halves up in one step.
        let (more, less) = (_mm256_add_epi8(_mm256_set1_epi8(4), bits), _mm256_sub_epi8(_mm256_set1_epi8(4), bits));
        let (code, half, limit) =
            (_mm256_set1_epi64x(code as i64), _mm256_set1_epi8(15), _mm256_set1_epi16(radius as i16 + 1));
        note::<2, _>(groups, found, |group| {
            let mut sums = [half; 4];
            for (sum, four) in sums.iter_mut().zip(group.as_flattened().as_chunks().0) {
                let apart = _mm256_xor_si256(u8x32::load_array_ref(avx2, four).into(), code);
                let (low, high) =
                    (_mm256_and_si256(apart, half), _mm256_and_si256(_mm256_srli_epi16::<4>(apart), half));
                *sum = _mm256_sad_epu8(_mm256_shuffle_epi8(more, low), _mm256_shuffle_epi8(less, high));
            }
            let all = _mm256_packus_epi32(_mm256_packus_epi32(sums[0], sums[1]), _mm256_packus_epi32(sums[2], sums[3]));
            let in_order = _mm256_permutevar8x32_epi32(all, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
            _mm256_movemask_epi8(_mm256_cmpgt_epi16(limit, in_order)) as u32 & 0x5555_5555
        });
    }
);
