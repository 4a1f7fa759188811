//! The partitions that a request names.

use reeltrace_signature::{PARTITIONS, Partition};

use crate::error::{Result, require};

pub struct Partitions([bool; PARTITIONS as usize]);

impl Partitions {
    pub fn new(numbers: &[u32]) -> Result<Self> {
        require(numbers.iter().all(|&number| number < PARTITIONS), "there is no such partition")?;
        Ok(Self(std::array::from_fn(|at| numbers.contains(&(at as u32)))))
    }

    pub fn all() -> Self {
        Self([true; PARTITIONS as usize])
    }

    pub fn has(&self, partition: Partition) -> bool {
        self.0[partition.index()]
    }

    pub fn iter(&self) -> impl Iterator<Item = Partition> {
        Partition::all().filter(|&partition| self.has(partition))
    }
}
