use reeltrace_signature::FormatError;
use tonic::{Code, Status};

#[derive(Debug, thiserror::Error)]
pub enum ShardError {
    #[error("there is no index")]
    NoIndex,
    #[error("the index is open for reading only")]
    ReadOnly,
    #[error("the index has no recipe and vocabulary yet")]
    NoCodebook,
    #[error("{0}")]
    BadRequest(String),
    #[error("{0} was replaced or forgotten meanwhile; try again")]
    Changed(String),
    #[error("the caller has gone")]
    Abandoned,
    #[error("the placement has changed")]
    Misplaced,
    #[error("this is {ours}, and not {theirs}")]
    Mistaken { ours: String, theirs: String },
    #[error("the index is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    Store(rocksdb::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

pub type Result<T> = std::result::Result<T, ShardError>;

pub fn require(holds: bool, otherwise: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(bad_request(otherwise)) }
}

pub fn bad_request(cause: &str) -> ShardError {
    ShardError::BadRequest(cause.to_owned())
}

pub fn damaged(how: &str) -> ShardError {
    ShardError::Damaged(how.to_owned())
}

impl From<rocksdb::Error> for ShardError {
    fn from(error: rocksdb::Error) -> Self {
        match error.kind() {
            rocksdb::ErrorKind::Corruption => Self::Damaged(error.into_string()),
            _ => Self::Store(error),
        }
    }
}

impl From<ShardError> for Status {
    fn from(error: ShardError) -> Self {
        use ShardError::*;
        let code = match error {
            NoIndex | ReadOnly | NoCodebook => Code::FailedPrecondition,
            Format(FormatError::OtherCodebook { .. } | FormatError::OtherThumbnails { .. }) => Code::FailedPrecondition,
            BadRequest(_) | Format(_) => Code::InvalidArgument,
            Changed(_) => Code::Aborted,
            Misplaced => Code::OutOfRange,
            Abandoned | Mistaken { .. } => Code::Unavailable,
            Damaged(_) => Code::DataLoss,
            Store(_) | Io(_) => Code::Internal,
        };
        Status::new(code, error.to_string())
    }
}
