//! Who is alive, who leads and who holds what. etcd does the consensus; this crate knows its keys.

mod etcd;
mod presence;

pub use etcd::{Etcd, Registry};
pub use presence::Presence;
