use borsh::{BorshDeserialize, BorshSerialize};
use reeltrace_remote::RemoteError;
use reeltrace_signature::recipe::MAX_VIDEO_SECONDS;
use tonic::{Code, Status};

/// Why one video gave no signature. The caller adds the file's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error, BorshSerialize, BorshDeserialize)]
pub enum ExtractError {
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("the file is empty")]
    Empty,
    #[error("not a video: {0}")]
    NotVideo(String),
    #[error("a still picture, not a video")]
    StillPicture,
    #[error("damaged or cut off: {0}")]
    Damaged(String),
    #[error("a signature file that cannot be used: {0}")]
    BadSignature(String),
    #[error("refused: {0}")]
    Refused(String),
    #[error("this FFmpeg has no decoder for {0}")]
    NoDecoder(String),
    #[error("too large: {0}")]
    TooLarge(String),
    #[error("the decoder could not be started: {0}")]
    NoChild(String),
    #[error("the decoder crashed on it ({0})")]
    Crashed(String),
    #[error("the decoder made no progress for {0} seconds")]
    Stalled(u64),
    #[error("stopped before the end")]
    Cancelled,
    #[error("cannot write to the temporary folder: {0}")]
    NoRoom(String),
    #[error("there is no video track {requested}; the number of video tracks is {count}")]
    NoSuchTrack { requested: u32, count: u32 },
    #[error("the decoder ran out of memory")]
    OutOfMemory,
}

impl From<std::io::Error> for ExtractError {
    fn from(error: std::io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<RemoteError> for ExtractError {
    fn from(error: RemoteError) -> Self {
        Self::Unreadable(error.to_string())
    }
}

/// The error itself travels as the status's details, for [`ExtractError::of`].
impl From<ExtractError> for Status {
    fn from(error: ExtractError) -> Self {
        match error {
            ExtractError::NoChild(_) | ExtractError::NoRoom(_) | ExtractError::Cancelled => {
                Status::unavailable(error.to_string())
            }
            _ => Status::with_details(
                Code::InvalidArgument,
                error.to_string(),
                borsh::to_vec(&error).expect("in memory").into(),
            ),
        }
    }
}

impl ExtractError {
    pub(crate) fn too_long() -> Self {
        Self::TooLarge(format!("longer than {} hours", MAX_VIDEO_SECONDS / 3600))
    }

    /// People keep photos of every kind beside their videos, and one that FFmpeg does not know is no broken video.
    pub(crate) fn of_picture(self) -> Self {
        match self {
            Self::Damaged(_) | Self::NoDecoder(_) => Self::NotVideo("a picture that this FFmpeg cannot read".into()),
            Self::TooLarge(how) => Self::NotVideo(format!("a picture of {how}")),
            other => other,
        }
    }

    /// What a server found wrong with a video, if that is what the status says.
    pub fn of(status: &Status) -> Option<Self> {
        let refused = || (status.code() == Code::InvalidArgument).then(|| Self::Refused(status.message().to_owned()));
        borsh::from_slice(status.details()).ok().or_else(refused)
    }
}
