//! A signed address is a secret, and another one each time that it is given out.

/// A parameter that holds the signature, and one that comes with it: of S3, Google Cloud Storage, CloudFront and Azure.
const SCHEMES: [[&str; 2]; 5] = [
    ["x-amz-signature", "x-amz-date"],
    ["x-goog-signature", "x-goog-date"],
    ["signature", "expires"],
    ["signature", "policy"],
    ["sig", "sv"],
];
/// Those that say who signed, for what and for how long.
const TERMS: &str = "key-pair-id awsaccesskeyid googleaccessid \
                     se si sip sp spr sr srt ss st ske skoid sks skt sktid skv";
const TERM_PREFIXES: [&str; 2] = ["x-amz-", "x-goog-"];

/// In a key of S3 or a file's name, a question mark is a letter like any other.
pub fn split_query(name: &str) -> Option<(&str, &str)> {
    name.split_once('?').filter(|_| crate::is_url(name) && !name.starts_with("s3://"))
}

/// The address without its signature. Other parameters stay, since they may be what chooses the video.
pub fn unsigned(url: &str) -> String {
    let Some((path, query)) = split_query(url) else { return url.into() };
    let name = |pair: &str| pair.split('=').next().unwrap_or(pair).to_ascii_lowercase();
    let has = |wanted: &&str| query.split('&').any(|pair| name(pair) == *wanted);
    if !SCHEMES.iter().any(|scheme| scheme.iter().all(has)) {
        return url.into();
    }
    let is_signing = |name: &str| {
        SCHEMES.into_iter().flatten().chain(TERMS.split_whitespace()).any(|it| it == name)
            || TERM_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let rest: Vec<&str> = query.split('&').filter(|pair| !is_signing(&name(pair))).collect();
    if rest.is_empty() { path.into() } else { format!("{path}?{}", rest.join("&")) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_signature_and_its_terms_go_and_all_else_stays() {
        for (query, rest) in [
            ("?X-Amz-Credential=k&X-Amz-Date=1&X-Amz-Security-Token=t&X-Amz-Signature=s", ""),
            ("?versionId=7&Expires=1&Signature=s&Key-Pair-Id=k", "?versionId=7"),
            ("?sv=1&se=2&sr=b&sp=r&sig=s&file=a", "?file=a"),
            ("?st=30&sig=a", "?st=30&sig=a"),
        ] {
            assert_eq!(super::unsigned(&format!("https://h/a.mp4{query}")), format!("https://h/a.mp4{rest}"));
        }
        assert_eq!(super::unsigned("s3://b/a?sig=1"), "s3://b/a?sig=1");
    }
}
