//! Objects behind `https://` and `s3://` addresses: videos to read, and backups to read and write.

mod s3;
mod scope;
mod signed;
mod webdav;

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AwsCredentialProvider};
use object_store::buffered::BufWriter;
use object_store::client::{HttpClient, HttpConnector};
use object_store::http::{HttpBuilder, HttpStore};
use object_store::path::Path;
use object_store::{ClientOptions, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use reeltrace_proto::Object;
use s3::CredentialSource;
pub use scope::{Prefix, Scope};
pub use signed::{split_query, unsigned};
use tokio::io::AsyncRead;
use tokio_util::io::StreamReader;
use url::Url;

/// A download takes as long as it takes, but is given up after this much silence.
const DOWNLOAD_IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// While a part goes up nothing comes back, so this is the time that it may take. It allows for 0.6 Mbit/s.
const UPLOAD_IDLE_TIMEOUT: Duration = Duration::from_secs(1800);
/// For one request or one whole download.
const RETRIES: usize = 10;
/// S3 takes 10,000 parts, so this allows for 640 GB.
const PART_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    #[error("not an address that can be read: {0}")]
    BadAddress(String),
    #[error("the server may not read this address; its operator can allow it with --allow-url")]
    NotAllowed,
    #[error("there is nothing at this address")]
    NotFound,
    #[error("{0}")]
    Failed(String),
}

impl From<object_store::Error> for RemoteError {
    fn from(error: object_store::Error) -> Self {
        use std::error::Error;
        let cause = std::iter::successors(Some(&error as &dyn Error), |&it| it.source()).last().unwrap_or(&error);
        match error {
            object_store::Error::NotFound { .. } => Self::NotFound,
            _ => Self::Failed(cause.to_string()),
        }
    }
}

pub fn is_url(text: &str) -> bool {
    ["s3://", "https://", "http://"].iter().any(|scheme| text.starts_with(scheme))
}

#[derive(Clone)]
pub struct Remote {
    scope: Scope,
    /// Whether S3 credentials may come from the cloud's metadata service.
    allows_instance_credentials: bool,
    /// Caches and renews credentials that take a request to get, so that they are not requested for each object.
    temporary_credentials: Arc<OnceLock<AwsCredentialProvider>>,
}

impl Remote {
    pub fn new(scope: Scope, allows_instance_credentials: bool) -> Self {
        Self { scope, allows_instance_credentials, temporary_credentials: Arc::default() }
    }

    /// The object at an address or, if there is none, all under it as a prefix. Over HTTP that takes WebDAV.
    pub async fn list(&self, url: &str) -> Result<BoxStream<'static, Result<Object, RemoteError>>, RemoteError> {
        let is_s3 = url.starts_with("s3://");
        if !is_s3 && url.ends_with('/') {
            let root_path = self.scope.check(url)?.path;
            let root_url = Url::parse(url).map_err(|error| RemoteError::BadAddress(error.to_string()))?;
            let connector = Connector::new(&self.scope, DOWNLOAD_IDLE_TIMEOUT)?;
            return Ok(webdav::list_tree(root_url, root_path, connector).boxed());
        }
        let (store, path) = self.open_for_reading(url).await?;
        if !is_s3 || !(url.ends_with('/') || path.is_root()) {
            // A signed address is good for GET alone. Its body is left unread.
            let options = GetOptions { head: is_s3, ..Default::default() };
            match store.get_opts(&path, options).await.map_err(RemoteError::from) {
                Ok(found) => return Ok(stream::iter([Ok(build_object(url.to_owned(), &found.meta))]).boxed()),
                Err(RemoteError::NotFound) if is_s3 => {}
                Err(error) => return Err(error),
            }
        }
        let bucket = url.split('/').nth(2).unwrap_or_default().to_owned();
        // An S3 console makes a directory as an empty key that ends in a slash, and the library drops the slash.
        let objects = store.list(Some(&path)).try_filter(move |meta| std::future::ready(meta.location != path));
        Ok(objects
            .err_into()
            .map_ok(move |meta| build_object(format!("s3://{bucket}/{}", meta.location), &meta))
            .boxed())
    }

    pub async fn read(&self, url: &str) -> Result<(Object, impl AsyncRead + Unpin + use<>), RemoteError> {
        let (store, path) = self.open_for_reading(url).await?;
        let found = store.get(&path).await?;
        let object = build_object(url.to_owned(), &found.meta);
        Ok((object, StreamReader::new(found.into_stream().map_err(|error| io::Error::other(RemoteError::from(error))))))
    }

    /// The object appears, whole, when the writer is shut down.
    pub fn write(&self, url: &str) -> Result<BufWriter, RemoteError> {
        let (store, path) = self.open_store(url, UPLOAD_IDLE_TIMEOUT)?;
        Ok(BufWriter::with_capacity(store, path, PART_BYTES).with_max_concurrency(2))
    }

    /// Also gets any temporary credentials, so that an error of STS is not reported as one of S3.
    async fn open_for_reading(&self, url: &str) -> Result<(Arc<dyn ObjectStore>, Path), RemoteError> {
        let opened = self.open_store(url, DOWNLOAD_IDLE_TIMEOUT)?;
        if let Some(provider) = self.temporary_credentials.get().filter(|_| url.starts_with("s3://")) {
            let map_error = |error| map_credentials_error(RemoteError::from(error));
            provider.get_credential().await.map_err(map_error)?;
        }
        Ok(opened)
    }

    fn open_store(&self, url: &str, idle_timeout: Duration) -> Result<(Arc<dyn ObjectStore>, Path), RemoteError> {
        let (address, connector) = (self.scope.check(url)?, Connector::new(&self.scope, idle_timeout)?);
        Ok(match address.bucket() {
            Some(bucket) => (Arc::new(self.build_s3_store(bucket, connector)?), address.path),
            None => (Arc::new(connector.build_http_store(url)?), Path::ROOT),
        })
    }

    fn build_s3_store(&self, bucket: &str, connector: Connector) -> Result<AmazonS3, RemoteError> {
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let (builder, source) = s3::configure_builder(variables.collect(), self.allows_instance_credentials)
            .map_err(map_credentials_error)?;
        let mut builder =
            builder.with_bucket_name(bucket).with_retry(build_retry_config()).with_http_connector(connector);
        if matches!(source, CredentialSource::WebIdentity | CredentialSource::Instance) {
            let provider = builder.clone().build()?.credentials().clone();
            builder = builder.with_credentials(self.temporary_credentials.get_or_init(|| provider).clone());
        }
        Ok(builder.build()?)
    }
}

fn map_credentials_error(cause: impl std::fmt::Display) -> RemoteError {
    RemoteError::Failed(format!("cannot get S3 credentials: {cause}"))
}

fn build_retry_config() -> RetryConfig {
    RetryConfig { max_retries: RETRIES, retry_timeout: Duration::MAX, ..Default::default() }
}

fn build_object(url: String, meta: &ObjectMeta) -> Object {
    // In whole seconds, because a listing can be more exact than a download's header.
    Object { url, bytes: meta.size, modified_unix_ns: meta.last_modified.timestamp().saturating_mul(1_000_000_000) }
}

/// An HTTP client that follows a redirect only to where the scope allows. Its clones share their connections.
#[derive(Clone, Debug)]
struct Connector {
    scope: Scope,
    client: HttpClient,
}

impl Connector {
    fn new(scope: &Scope, idle_timeout: Duration) -> Result<Self, RemoteError> {
        let redirect_scope = scope.clone();
        let redirects = reqwest::redirect::Policy::custom(move |attempt| {
            if redirect_scope.check(attempt.url().as_str()).is_ok() {
                reqwest::redirect::Policy::default().redirect(attempt)
            } else {
                attempt.error(RemoteError::NotAllowed)
            }
        });
        let builder =
            reqwest::Client::builder().redirect(redirects).connect_timeout(CONNECT_TIMEOUT).read_timeout(idle_timeout);
        let client =
            builder.build().map_err(|error| object_store::Error::Generic { store: "HTTP", source: error.into() })?;
        Ok(Self { scope: scope.clone(), client: HttpClient::new(client) })
    }

    /// The whole URL is the store's root, which keeps a signed query as it is.
    fn build_http_store(&self, url: &str) -> Result<HttpStore, RemoteError> {
        Ok(HttpBuilder::new()
            .with_url(url)
            .with_retry(build_retry_config())
            .with_http_connector(self.clone())
            .build()?)
    }
}

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(self.client.clone())
    }
}
