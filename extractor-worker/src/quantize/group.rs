//! The inner loop of quantization: one vector against many centres.

use fearless_simd::{Level, dispatch};

use super::dot;

/// Centres that are compared at once.
pub const GROUP: usize = 64;

/// Some centres, as pairs of dimensions: the layout of the processor's multiply-and-add for integers.
pub struct Group {
    pairs: Vec<[[i8; 2]; GROUP]>,
    pub squares: [i32; GROUP],
}

impl Group {
    /// `centres` come one after another.
    pub fn new(centres: &[i8], length: usize) -> Self {
        // Missing centres are further away than any can be.
        let mut group = Self { pairs: vec![[[0; 2]; GROUP]; length / 2], squares: [i32::MAX >> 8; GROUP] };
        for (at, centre) in centres.chunks(length).enumerate() {
            group.squares[at] = dot(centre, centre);
            group.pairs.iter_mut().zip(centre.as_chunks().0).for_each(|(pairs, pair)| pairs[at] = *pair);
        }
        group
    }

    /// The dot product of a vector with each centre.
    #[inline(always)]
    pub fn dots(&self, level: Level, vector: &[i8]) -> [i32; GROUP] {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = level.as_avx512() {
            return dots_avx512(avx512, self, vector);
        } else if let Some(avx2) = level.as_avx2() {
            return dots_avx2(avx2, self, vector);
        }
        #[cfg(target_arch = "aarch64")]
        if let Some(neon) = level.as_neon() {
            return dots_neon(neon, self, vector);
        }
        let mut sums = [0; GROUP];
        dispatch!(level, _ => for (pairs, [a, b]) in self.pairs.iter().zip(vector.as_chunks::<2>().0) {
            for (sum, pair) in sums.iter_mut().zip(pairs) {
                *sum += i32::from(*a) * i32::from(pair[0]) + i32::from(*b) * i32::from(pair[1]);
            }
        });
        sums
    }
}

// The compiler does not find `vpmaddwd` by itself, and the portable vectors do not offer it.
fearless_simd::kernel!(
    fn dots_avx2(avx2: Avx2, group: &Group, vector: &[i8]) -> [i32; GROUP] {
        use std::arch::x86_64::*;

        use fearless_simd::prelude::*;
        use fearless_simd::{i8x16, i32x8};

        let mut sums = [_mm256_setzero_si256(); GROUP / 8];
        for (pairs, &[a, b]) in group.pairs.iter().zip(vector.as_chunks::<2>().0) {
            let both = _mm256_set1_epi32(i32::from(a) & 0xffff | i32::from(b) << 16);
            for (sum, eight) in sums.iter_mut().zip(pairs.as_flattened().as_chunks().0) {
                let wide = _mm256_cvtepi8_epi16(i8x16::load_array_ref(avx2, eight).into());
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(wide, both));
            }
        }
        let mut dots = [0; GROUP];
        for (out, sum) in dots.as_chunks_mut().0.iter_mut().zip(sums) {
            i32x8::simd_from(avx2, sum).store_array(out);
        }
        dots
    }
);

fearless_simd::kernel!(
    fn dots_avx512(avx512: Avx512, group: &Group, vector: &[i8]) -> [i32; GROUP] {
        use std::arch::x86_64::*;

        use fearless_simd::prelude::*;
        use fearless_simd::{i8x32, i32x16};

        let mut sums = [_mm512_setzero_si512(); GROUP / 16];
        for (pairs, &[a, b]) in group.pairs.iter().zip(vector.as_chunks::<2>().0) {
            let both = _mm512_set1_epi32(i32::from(a) & 0xffff | i32::from(b) << 16);
            for (sum, sixteen) in sums.iter_mut().zip(pairs.as_flattened().as_chunks().0) {
                let wide = _mm512_cvtepi8_epi16(i8x32::load_array_ref(avx512, sixteen).into());
                *sum = _mm512_add_epi32(*sum, _mm512_madd_epi16(wide, both));
            }
        }
        let mut dots = [0; GROUP];
        for (out, sum) in dots.as_chunks_mut().0.iter_mut().zip(sums) {
            i32x16::simd_from(avx512, sum).store_array(out);
        }
        dots
    }
);

fearless_simd::kernel!(
    fn dots_neon(neon: Neon, group: &Group, vector: &[i8]) -> [i32; GROUP] {
        use std::arch::aarch64::*;

        use fearless_simd::prelude::*;
        use fearless_simd::{i8x16, i32x4};

        let mut sums = [vdupq_n_s32(0); GROUP / 4];
        for (pairs, pair) in group.pairs.iter().zip(vector.as_chunks::<2>().0) {
            let both = vreinterpretq_s8_s16(vdupq_n_s16(i16::from_le_bytes(pair.map(i8::cast_unsigned))));
            for ([low, high], eight) in sums.as_chunks_mut().0.iter_mut().zip(pairs.as_flattened().as_chunks().0) {
                let eight: int8x16_t = i8x16::load_array_ref(neon, eight).into();
                *low = vpadalq_s16(*low, vmull_s8(vget_low_s8(eight), vget_low_s8(both)));
                *high = vpadalq_s16(*high, vmull_high_s8(eight, both));
            }
        }
        let mut dots = [0; GROUP];
        for (out, sum) in dots.as_chunks_mut().0.iter_mut().zip(sums) {
            i32x4::simd_from(neon, sum).store_array(out);
        }
        dots
    }
);
