//! Serves the files of indexed videos, and no others.
//!
//! Whoever may add can give a video any path, so a path proves nothing. A file is served only if its contents hash to
//! what the index holds. A video element cannot send a token, so it gets a signed link that expires.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use axum::extract::{Query, Request, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use reeltrace_node::Gate;
use reeltrace_node::lock;
use reeltrace_proto::files::content_hash;
use reeltrace_proto::{Link, ListRequest, Video};
use tonic::Status;
use tower_http::services::ServeFile;

use crate::failure::Failure;
use crate::gateway::as_caller;

const LINK_LIFE: Duration = Duration::from_secs(12 * 3600);
const MOST_REMEMBERED: usize = 100_000;

type Shared = State<(Link, Arc<Media>)>;
type Parameters = Query<HashMap<String, String>>;

pub struct Media {
    /// Not behind the tokens.
    api: Link,
    /// Without any, wherever the file is.
    folders: Option<Vec<PathBuf>>,
    key: [u8; 32],
    /// The paths, times of change and hashes that were found to fit.
    verified: Mutex<HashSet<(PathBuf, SystemTime, Vec<u8>)>>,
    hashing: Gate,
}

impl Media {
    /// Coordinators with the same `secret` honour each other's links.
    pub fn new(api: Link, folders: Option<Vec<PathBuf>>, secret: &str) -> Self {
        let key = blake3::derive_key("reeltrace media links", secret.as_bytes());
        Self { api, folders, key, verified: Mutex::default(), hashing: Gate::new("files to check", 2, 16) }
    }

    fn proof(&self, id: &str, until: &str) -> blake3::Hash {
        blake3::keyed_hash(&self.key, format!("{}/{until}{id}", until.len()).as_bytes())
    }

    async fn file_of(self: Arc<Self>, api: Link, id: &str) -> Result<PathBuf, Status> {
        let request = ListRequest { ids: vec![id.to_owned()], ..Default::default() };
        let video = api.coordinator().list(request).await?.into_inner().videos.pop();
        let video = video.ok_or_else(|| Status::not_found(format!("{id} is not in the index")))?;
        let pass = self.hashing.enter().await?;
        let found = tokio::task::spawn_blocking(move || (self.verified_file(&video), pass).0).await;
        found.ok().flatten().ok_or_else(|| Status::not_found("the server does not have this video's file"))
    }

    fn verified_file(&self, video: &Video) -> Option<PathBuf> {
        let path = video.file()?.canonicalize().ok()?;
        let is_allowed = self.folders.as_ref().is_none_or(|all| all.iter().any(|folder| path.starts_with(folder)));
        let bytes = video.facts.as_ref()?.file_bytes;
        let metadata =
            path.metadata().ok().filter(|it| is_allowed && it.is_file() && it.len() == bytes && bytes > 0)?;
        let identity = (path.clone(), metadata.modified().ok()?, video.content_hash().to_vec());
        let known = || lock(&self.verified);
        if !known().contains(&identity) {
            (content_hash(&path).ok()? == identity.2).then_some(())?;
            let mut known = known();
            if known.len() >= MOST_REMEMBERED {
                known.clear();
            }
            known.insert(identity);
        }
        Some(path)
    }
}

pub fn router(api: Link, media: Arc<Media>) -> Router {
    Router::new().route("/v1/media-link", get(link)).route("/v1/media", get(play)).with_state((api, media))
}

fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

async fn link(
    State((api, media)): Shared,
    Query(parameters): Parameters,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let id = parameters.get("id").ok_or_else(|| Status::invalid_argument("the parameter id is missing"))?;
    media.clone().file_of(as_caller(api, &headers), id).await?;
    let until = (now() + LINK_LIFE).as_secs().to_string();
    let pairs = [("id", id), ("until", &until), ("proof", &media.proof(id, &until).to_string())];
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    Ok(Json(serde_json::json!({ "url": format!("/v1/media?{query}") })).into_response())
}

async fn play(State((_, media)): Shared, Query(parameters): Parameters, request: Request) -> Result<Response, Failure> {
    let [id, until, proof] = ["id", "until", "proof"].map(|name| parameters.get(name).map_or("", String::as_str));
    let is_in_time = until.parse().is_ok_and(|until: u64| until > now().as_secs());
    if !is_in_time || blake3::Hash::from_hex(proof).ok() != Some(media.proof(id, until)) {
        return Err(
            Status::permission_denied("this link is wrong or has expired; /v1/media-link gives a new one").into()
        );
    }
    let path = media.clone().file_of(media.api.clone(), id).await?;
    // Browsers tell containers apart by themselves. A type from the file's name could make it a page.
    let mut file = ServeFile::new_with_mime(path, &"video/mp4".parse().expect("it is a type"));
    Ok(file.try_call(request).await.map_err(Status::from)?.into_response())
}
