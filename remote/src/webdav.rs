//! Lists a WebDAV directory tree, one `Depth: 1` request for each directory. Many servers refuse `Depth: infinity`, and
//! some silently answer it as depth 1.

use futures::{Stream, TryStreamExt, stream};
use object_store::ObjectStore;
use object_store::path::Path;
use reeltrace_proto::Object;
use url::Url;

use crate::{Connector, RemoteError, build_object};

/// A server that follows symbolic links can have directories without end.
const MAX_PATH_DEPTH: usize = 100;

/// `root_path` is the path of `root_url`. Servers give all paths from the root of the host.
pub fn list_tree(
    root_url: Url,
    root_path: Path,
    connector: Connector,
) -> impl Stream<Item = Result<Object, RemoteError>> {
    let list_next_directory = move |mut pending: Vec<Path>| {
        let (root_url, connector) = (root_url.clone(), connector.clone());
        async move {
            let Some(directory) = pending.pop() else { return Ok(None) };
            let (url, depth) = (build_url(&root_url, &directory, true), directory.parts().count());
            let add_directory = |cause: String| RemoteError::Failed(format!("cannot list /{directory}: {cause}"));
            if depth > MAX_PATH_DEPTH {
                return Err(add_directory(format!("it is more than {MAX_PATH_DEPTH} directories deep")));
            }
            connector.scope.check(&url)?;
            let listing = connector.build_http_store(&url)?.list_with_delimiter(None).await;
            let listing = listing.map_err(|error| add_directory(RemoteError::from(error).to_string()))?;
            // The listing includes the directory itself.
            pending.extend(listing.common_prefixes.into_iter().filter(|path| path.parts().count() > depth));
            let objects = listing.objects.into_iter();
            let objects = objects.map(move |meta| Ok(build_object(build_url(&root_url, &meta.location, false), &meta)));
            Ok(Some((stream::iter(objects), pending)))
        }
    };
    stream::try_unfold(vec![root_path], list_next_directory).try_flatten()
}

fn build_url(root_url: &Url, path: &Path, is_directory: bool) -> String {
    let mut url = root_url.clone();
    url.path_segments_mut().expect("it has a host").clear().extend(path.parts()).extend(is_directory.then_some(""));
    url.into()
}
