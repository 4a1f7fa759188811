//! From the masks that vector comparisons give to the positions of the postings that passed.

/// `passing` marks those of a group of sixteen. Which groups have any is hard to foresee,
/// so many are compared without a branch.
#[inline(always)]
pub fn note<const BITS_EACH: u32, T>(groups: &[[T; 16]], found: &mut Vec<u32>, passing: impl Fn(&[T; 16]) -> u32) {
    let mut marks = [0; 64];
    for (first, some) in (0..).step_by(64).zip(groups.chunks(64)) {
        let mut marked = 0u64;
        for (at, (group, mark)) in some.iter().zip(&mut marks).enumerate() {
            *mark = passing(group);
            marked |= u64::from(*mark != 0) << at;
        }
        while marked != 0 {
            let at = marked.trailing_zeros();
            let mark = &mut marks[at as usize];
            found.push(16 * (first + at) + mark.trailing_zeros() / BITS_EACH);
            *mark &= *mark - 1;
            marked ^= u64::from(*mark == 0) << at;
        }
    }
}

/// The same, one by one, for the postings after the last whole group.
#[inline(always)]
pub fn note_rest<T>(groups: &[[T; 16]], rest: &[T], found: &mut Vec<u32>, passes: impl Fn(&T) -> bool) {
    found.extend((16 * groups.len() as u32..).zip(rest).filter(|(_, it)| passes(it)).map(|(at, _)| at));
}
