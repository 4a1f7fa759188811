//! Which addresses may be read.

use std::str::FromStr;

use object_store::path::Path;
use url::Url;

use crate::RemoteError;

#[derive(Clone, Debug)]
pub enum Scope {
    /// For a command, which acts for the user who typed the address.
    Anywhere,
    /// For a server.
    Under(Vec<Prefix>),
}

impl Scope {
    /// Parses `url`, and fails unless it is in the scope.
    pub(crate) fn check(&self, url: &str) -> Result<Prefix, RemoteError> {
        let address: Prefix = url.parse()?;
        let is_allowed = match self {
            Self::Anywhere => true,
            Self::Under(all) => {
                all.iter().any(|it| it.origin == address.origin && address.path.prefix_matches(&it.path))
            }
        };
        is_allowed.then_some(address).ok_or(RemoteError::NotAllowed)
    }
}

/// An address in parts, so that it is compared by whole hosts and folders, with no `..` left in it.
#[derive(Clone, Debug)]
pub struct Prefix {
    origin: String,
    pub(crate) path: Path,
}

impl Prefix {
    pub(crate) fn bucket(&self) -> Option<&str> {
        self.origin.strip_prefix("s3://")
    }
}

impl FromStr for Prefix {
    type Err = RemoteError;

    fn from_str(text: &str) -> Result<Self, RemoteError> {
        let bad = |cause: &dyn ToString| RemoteError::BadAddress(cause.to_string());
        if let Some(rest) = text.strip_prefix("s3://") {
            // A key is taken as it stands, as other S3 tools take it.
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            if bucket.is_empty() || !bucket.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it)) {
                return Err(bad(&"it does not name a bucket"));
            }
            return Ok(Self { origin: format!("s3://{bucket}"), path: Path::parse(key).map_err(|error| bad(&error))? });
        }
        let url = Url::parse(text).map_err(|error| bad(&error))?;
        if !crate::is_url(url.as_str()) {
            return Err(bad(&"it must begin with https://, http:// or s3://"));
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(bad(&"it holds a password, which would be stored in the video's id"));
        }
        let path = Path::from_url_path(url.path()).map_err(|error| bad(&error))?;
        Ok(Self { origin: url.origin().ascii_serialization(), path })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_hosts_and_folders_match() {
        let scope = Scope::Under(["https://media.test/open", "s3://films/"].map(|it| it.parse().unwrap()).into());
        let allows = |url: &str| scope.check(url).is_ok();
        for url in ["https://media.test/open/a.mp4?key=1", "https://MEDIA.test:443/open/", "s3://films/a b#1.mp4"] {
            assert!(allows(url), "{url}");
        }
        for url in [
            "https://media.test/opened.mp4",
            "https://media.test/open/../closed.mp4",
            "https://media.test/open/%2e%2e%2fclosed.mp4",
            "https://media.test.other.test/open/a.mp4",
            "https://media.test@other.test/open/a.mp4",
            "https://media.test:8443/open/a.mp4",
            "http://media.test/open/a.mp4",
            "s3://films2/a.mp4",
            "s3://films/../other/a.mp4",
            "file:///open/a.mp4",
        ] {
            assert!(!allows(url), "{url}");
        }
    }
}
