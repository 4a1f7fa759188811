pub mod add;
pub mod evaluate;
pub mod find;
pub mod forget;
pub mod list;
pub mod serve;
pub mod status;
pub mod train;
