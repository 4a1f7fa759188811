//! Which part of the archive a video belongs to.

/// Fixed for all time, so that shards can come and go without any video changing its partition.
pub const PARTITIONS: u32 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition(pub u8);

impl Partition {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..=u8::MAX).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn of(video_id: &str) -> Self {
        Self(blake3::hash(video_id.as_bytes()).as_bytes()[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_never_change() {
        // The first byte of BLAKE3's published hashes of these inputs.
        assert_eq!((Partition::of(""), Partition::of("abc")), (Partition(0xaf), Partition(0x64)));
    }
}
