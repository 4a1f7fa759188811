//! From a path or an address to a video's id, and from an id to a name that others may see.

use std::path::Path;

use reeltrace_proto::files::escaped;
use reeltrace_remote::{is_url, split_query, unsigned};

pub fn url(path: &Path) -> Option<&str> {
    path.to_str().filter(|text| is_url(text))
}

/// The same from whichever folder a file is named, and however often an address is signed.
pub fn id_of(path: &Path) -> String {
    if let Some(url) = url(path) {
        return unsigned(url);
    }
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let resolved = absolute
        .ancestors()
        .skip(1)
        .find_map(|folder| Some(folder.canonicalize().ok()?.join(absolute.strip_prefix(folder).ok()?)));
    escaped(resolved.unwrap_or(absolute).as_os_str())
}

/// Without the folders, which are nobody else's business.
pub fn file_name(id: &str) -> &str {
    let path = split_query(id).map_or(id, |(path, _)| path);
    if is_url(id) || id.starts_with('/') { path.rsplit('/').next().unwrap_or(path) } else { id }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_web_address_has_a_query() {
        let ids = ["/v/Who? 2020/a?.mp4", "s3://b/Who?/a?.mp4", "https://h/v/a.mp4?part=1/2", "AD/17?"];
        assert_eq!(ids.map(super::file_name), ["a?.mp4", "a?.mp4", "a.mp4", "AD/17?"]);
    }
}
