//! Groups what one query frame matched by the archived frame, with a counting sort that keeps the order.

use crate::error::{Result, damaged};
use crate::segment::FrameNumber;

pub struct Pairs<T> {
    /// For each frame of a segment. Zero between calls.
    ends: Vec<u32>,
    frames: Vec<FrameNumber>,
    sorted: Vec<T>,
}

impl<T: Copy> Pairs<T> {
    pub fn new(pieces: usize) -> Self {
        Self { ends: vec![0; FrameNumber::new(pieces, 0).0 as usize], frames: Vec::new(), sorted: Vec::new() }
    }

    /// Visits the frames that have at least `FEWEST` matches, which is 1 or 2.
    pub fn for_each<const FEWEST: u32>(
        &mut self,
        matches: &[T],
        frame_of: impl Fn(&T) -> FrameNumber,
        mut visit: impl FnMut(FrameNumber, &mut [T]),
    ) -> Result<()> {
        const KEPT: u32 = 1 << 31;
        let Some(&filler) = matches.first() else { return Ok(()) };
        // Which frames have enough is hard to foresee, so both loops write always and advance only sometimes.
        self.frames.resize(self.frames.len().max(matches.len() + 1), FrameNumber(0));
        self.sorted.resize(self.sorted.len().max(matches.len() + 1), filler);
        let mut count = 0;
        for frame in matches.iter().map(&frame_of) {
            let found = self.ends.get_mut(frame.0 as usize).ok_or_else(|| damaged("a posting has no video"))?;
            *found += 1;
            self.frames[count] = frame;
            count += usize::from(*found == FEWEST);
        }
        let frames = &self.frames[..count];
        frames.iter().fold(KEPT, |start, frame| start + std::mem::replace(&mut self.ends[frame.0 as usize], start));
        for found in matches {
            let end = &mut self.ends[frame_of(found).0 as usize];
            let (at, next) = if *end >= KEPT { ((*end - KEPT) as usize, *end + 1) } else { (matches.len(), 0) };
            (self.sorted[at], *end) = (*found, next);
        }
        let mut start = 0;
        for &frame in frames {
            let end = (std::mem::take(&mut self.ends[frame.0 as usize]) - KEPT) as usize;
            visit(frame, &mut self.sorted[std::mem::replace(&mut start, end)..end]);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn groups_are_those_of_a_map_call_after_call() {
        let (mut rng, mut pairs) = (ChaCha8Rng::seed_from_u64(1), Pairs::new(2));
        for count in (0..600).step_by(7).rev() {
            let matches: Vec<_> = (0..count).map(|at| (FrameNumber(rng.random_range(0..512)), at)).collect();
            let (mut plain, mut all, mut several) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new(), BTreeMap::new());
            matches.iter().for_each(|&it| plain.entry(it.0).or_default().push(it));
            pairs.for_each::<1>(&matches, |it| it.0, |frame, own| _ = all.insert(frame, own.to_vec())).unwrap();
            pairs.for_each::<2>(&matches, |it| it.0, |frame, own| _ = several.insert(frame, own.to_vec())).unwrap();
            assert_eq!(all, plain);
            plain.retain(|_, own| own.len() > 1);
            assert_eq!(several, plain);
        }
        assert!(pairs.for_each::<1>(&[(FrameNumber(512), 0)], |it| it.0, |_, _| {}).is_err());
    }
}
