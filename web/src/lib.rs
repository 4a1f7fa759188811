//! The HTTP API and the web page.
//!
//! The API is the gRPC one in JSON: `routes` is the table, `gateway` makes the calls, and `openapi` describes them.
//! `media` serves indexed videos to the page, which is in `page/`.

mod failure;
mod gateway;
mod json;
mod media;
mod openapi;
mod routes;

use std::sync::Arc;

use axum::extract::Path;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use include_dir::{Dir, include_dir};
pub use media::Media;
use reeltrace_node::Security;
use reeltrace_proto::Link;

static PAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/page");

/// The page loads nothing from elsewhere, runs no inline script and cannot be framed.
const POLICY: &str = "default-src 'self'; img-src 'self' data: blob:; media-src 'self' blob:; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'none'";

/// `api` must check tokens. Each request passes its own on.
pub fn router(api: Link, media: Media, security: Arc<Security>) -> Router {
    gateway::router(api.clone(), security)
        .merge(media::router(api, Arc::new(media)))
        .route("/openapi.json", get(async || Json(openapi::document())))
        .route("/", get(async || file("index.html")))
        .route("/page/{*name}", get(async |Path(name): Path<String>| file(&name)))
        .layer(axum::middleware::map_response(harden))
}

fn file(name: &str) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    PAGE.get_file(name)
        .map(|file| ([(header::CONTENT_TYPE, kind)], file.contents()))
        .ok_or(StatusCode::NOT_FOUND)
        .into_response()
}

async fn harden(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
