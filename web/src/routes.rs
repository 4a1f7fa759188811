//! Which HTTP request is which gRPC method.

use prost_reflect::{FieldDescriptor, MethodDescriptor};
use reeltrace_proto::COORDINATOR_SERVICE;

#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    None,
    /// The request, or for a stream of them, one on each line.
    Json,
    /// The bytes of a file.
    File,
}

/// A name in the query string, and the path of the field that it sets.
type Parameters = &'static [(&'static str, &'static str)];

pub struct Route {
    pub verb: &'static str,
    pub path: &'static str,
    pub rpc: &'static str,
    pub body: Body,
    own: Parameters,
    /// Where its `SearchOptions` are, if it has them.
    options: Option<&'static str>,
}

const OPTIONS: Parameters = &[
    ("label", "filter.labels"),
    ("under", "filter.under"),
    ("exclude", "filter.exclude"),
    ("min_seconds", "min_seconds"),
    ("min_share", "min_share"),
    ("explain", "explain"),
    ("with_dismissed", "with_dismissed"),
    ("with_exhibits", "with_exhibits"),
];
const LIST: Parameters = &[
    ("after", "after"),
    ("limit", "limit"),
    ("id", "ids"),
    ("text", "filter.text"),
    ("label", "filter.labels"),
    ("under", "filter.under"),
    ("with_reviews", "with_reviews"),
];
const URL: (&str, &str) = ("url", "start.source.url");
const VIDEO_TRACK: (&str, &str) = ("video_track", "start.video_track");

const fn route(verb: &'static str, path: &'static str, rpc: &'static str, body: Body, own: Parameters) -> Route {
    Route { verb, path, rpc, body, own, options: None }
}

pub static ROUTES: [Route; 19] = [
    Route {
        options: Some("start.options"),
        ..route("post", "/v1/find", "FindVideo", Body::File, &[("name", "start.add.id"), URL, VIDEO_TRACK])
    },
    Route { options: Some("options"), ..route("get", "/v1/find", "FindStored", Body::None, &[("id", "id")]) },
    route("get", "/v1/videos", "List", Body::None, LIST),
    route("post", "/v1/videos", "Ingest", Body::File, &[("id", "start.add.id"), URL, VIDEO_TRACK]),
    route("patch", "/v1/videos", "Annotate", Body::Json, &[]),
    route("delete", "/v1/videos", "Forget", Body::None, &[("id", "removals.id")]),
    route("get", "/v1/stills", "GetStills", Body::None, &[("id", "id"), ("start", "start"), ("end", "end")]),
    route("get", "/v1/status", "Status", Body::None, &[]),
    route("get", "/v1/entries", "Lookup", Body::None, &[("id", "ids")]),
    route("post", "/v1/copy", "Copy", Body::Json, &[]),
    route("get", "/v1/objects", "ListObjects", Body::None, &[("url", "url")]),
    route("get", "/v1/codebook", "GetCodebook", Body::None, &[]),
    route("put", "/v1/codebook", "SetCodebook", Body::Json, &[]),
    route("get", "/v1/signatures", "Export", Body::None, &[("id", "ids")]),
    route("post", "/v1/signatures", "Add", Body::Json, &[]),
    route("post", "/v1/signatures/find", "Find", Body::Json, &[]),
    route("get", "/v1/backup", "Backup", Body::None, &[]),
    route("post", "/v1/drain", "Drain", Body::Json, &[]),
    route("post", "/v1/remove-nodes", "RemoveNodes", Body::Json, &[]),
];

impl Route {
    pub fn method(&self) -> MethodDescriptor {
        COORDINATOR_SERVICE.methods().find(|method| method.name() == self.rpc).expect("a test sees to it")
    }

    /// Each with the fields that lead to it.
    pub fn parameters(&self) -> Vec<(&'static str, Vec<FieldDescriptor>)> {
        let options =
            self.options.iter().flat_map(|at| OPTIONS.iter().map(move |(name, path)| (*name, format!("{at}.{path}"))));
        self.own
            .iter()
            .map(|(name, path)| (*name, path.to_string()))
            .chain(options)
            .map(|(name, path)| (name, self.fields(&path)))
            .collect()
    }

    pub fn fields(&self, path: &str) -> Vec<FieldDescriptor> {
        let step = |message: &mut prost_reflect::MessageDescriptor, name| {
            let field = message.get_field_by_name(name).expect("a test sees to it");
            *message = field.kind().as_message().unwrap_or(message).clone();
            Some(field)
        };
        path.split('.').scan(self.method().input(), step).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_has_one_route_and_every_parameter_a_plain_field() {
        for method in COORDINATOR_SERVICE.methods() {
            assert_eq!(ROUTES.iter().filter(|route| route.rpc == method.name()).count(), 1, "{}", method.name());
        }
        for (name, fields) in ROUTES.iter().flat_map(Route::parameters) {
            assert!(fields.last().unwrap().kind().as_message().is_none(), "{name}");
        }
    }
}
