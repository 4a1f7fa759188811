//! Chooses vector instructions at run time.
//!
//! A kernel takes a [`Level`] as its first argument. The product passes [`best`]; its test passes each of [`all`]
//! and compares the result with a plain loop.

use std::sync::LazyLock;

pub use fearless_simd::Level;

/// The widest instructions of this processor. For benchmarks, `REELTRACE_VECTORS=avx2` names narrower ones.
pub fn best() -> Level {
    static BEST: LazyLock<Level> = LazyLock::new(|| {
        let wanted = std::env::var("REELTRACE_VECTORS").unwrap_or_default();
        all().into_iter().find(|&level| name(level).eq_ignore_ascii_case(&wanted)).unwrap_or_else(Level::new)
    });
    *BEST
}

pub fn name(level: Level) -> String {
    format!("{level:?}").chars().take_while(|it| *it != '(').collect()
}

/// Every level that this processor can run.
pub fn all() -> Vec<Level> {
    let widest = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let between = [widest.as_sse4_2().map(Level::Sse4_2), widest.as_avx2().map(Level::Avx2)];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let between: [Option<Level>; 0] = [];
    let mut levels =
        Vec::from_iter([Level::baseline()].into_iter().chain(between.into_iter().flatten()).chain([widest]));
    levels.dedup_by_key(|level| name(*level));
    levels
}

/// Asks for a value to be brought into the cache, and does not wait for it.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let address = std::ptr::from_ref(value).cast::<i8>();
    // SAFETY: a prefetch changes nothing that a program can see, and each of these is in its baseline.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address);
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}
