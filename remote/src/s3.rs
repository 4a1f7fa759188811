//! Chooses the credentials, region and endpoint of S3, from the `AWS_*` variables and the shared AWS files.
//!
//! Requests are anonymous only if no credentials are configured. Those that cannot be used are an error.

use std::collections::HashMap;
use std::path::Path;

use futures::FutureExt;
use object_store::aws::AmazonS3Builder;
use object_store::aws::AmazonS3ConfigKey::{self, *};
use reqsign_aws_core::{Profile, SharedConfig};
use reqsign_core::{Context, FileRead, StaticEnv};

/// The variables that name the shared files, and their defaults.
const SHARED_FILES: [(&str, &str); 2] =
    [("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), ("AWS_CONFIG_FILE", "~/.aws/config")];
const STATIC_SETTINGS: [(&str, AmazonS3ConfigKey); 3] =
    [("aws_access_key_id", AccessKeyId), ("aws_secret_access_key", SecretAccessKey), ("aws_session_token", Token)];
const WEB_IDENTITY_SETTINGS: [(&str, AmazonS3ConfigKey); 3] =
    [("web_identity_token_file", WebIdentityTokenFile), ("role_arn", RoleArn), ("role_session_name", RoleSessionName)];
const UNSUPPORTED_SETTINGS: [&str; 6] =
    ["source_profile", "credential_source", "credential_process", "sso_session", "sso_start_url", "login_session"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CredentialSource {
    Anonymous,
    AccessKey,
    WebIdentity,
    /// The metadata service of the machine or the container.
    Instance,
}

/// `variables` is the environment. Reads the shared files, and makes no request.
pub fn configure_builder(
    mut variables: HashMap<String, String>,
    allows_instance_credentials: bool,
) -> Result<(AmazonS3Builder, CredentialSource), String> {
    variables.retain(|_, value| !value.is_empty());
    let mut builder = AmazonS3Builder::new();
    for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("AWS_")) {
        if let Ok(key) = name.to_ascii_lowercase().parse() {
            builder = builder.with_config(key, value);
        }
    }
    let environment = StaticEnv { home_dir: variables.get("HOME").map(Into::into), envs: variables };
    let context = Context::new().with_env(environment).with_file_read(BlockingFileRead);
    let profile = SharedConfig::new().load(&context).now_or_never().expect("file reads do not yield");
    let profile = profile.map_err(|error| format!("the shared AWS config or credentials file is invalid: {error}"))?;
    builder = builder.with_region(profile.region().unwrap_or("us-east-1"));
    for key in [Endpoint, StsEndpoint] {
        if let Some(url) = profile.endpoint_url().filter(|_| !has_setting(&builder, key)) {
            builder = builder.with_config(key, url);
        }
    }
    if context.env_var("AWS_SKIP_SIGNATURE").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok((builder, CredentialSource::Anonymous));
    }
    if find_explicit_source(&builder)?.is_none() {
        builder = apply_profile(builder, &profile)?;
    }
    let source = match find_explicit_source(&builder)? {
        Some(source) => source,
        None => {
            check_unused_configuration(&context, &profile)?;
            let is_in_container = has_setting(&builder, ContainerCredentialsRelativeUri)
                || has_setting(&builder, ContainerCredentialsFullUri);
            match (allows_instance_credentials, is_in_container) {
                (true, _) => CredentialSource::Instance,
                (false, true) => return Err("AWS_CONTAINER_CREDENTIALS_* needs --instance-credentials".into()),
                (false, false) => CredentialSource::Anonymous,
            }
        }
    };
    Ok((builder.with_skip_signature(source == CredentialSource::Anonymous), source))
}

fn has_setting(builder: &AmazonS3Builder, key: AmazonS3ConfigKey) -> bool {
    builder.get_config_value(&key).is_some()
}

/// With half of a web identity, `object_store` would ask the metadata service.
fn find_explicit_source(builder: &AmazonS3Builder) -> Result<Option<CredentialSource>, String> {
    match [AccessKeyId, SecretAccessKey, WebIdentityTokenFile, RoleArn].map(|key| has_setting(builder, key)) {
        [true, true, ..] => Ok(Some(CredentialSource::AccessKey)),
        [false, false, true, true] => Ok(Some(CredentialSource::WebIdentity)),
        [false, false, false, false] => Ok(None),
        [false, false, ..] => Err("a web identity needs both AWS_WEB_IDENTITY_TOKEN_FILE and AWS_ROLE_ARN".into()),
        _ => Err("an access key needs both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY".into()),
    }
}

fn apply_profile(builder: AmazonS3Builder, profile: &Profile) -> Result<AmazonS3Builder, String> {
    let (name, has_role) = (profile.name(), profile.get("role_arn").is_some());
    let settings = if has_role { WEB_IDENTITY_SETTINGS } else { STATIC_SETTINGS };
    let [first, second] = [settings[0].0, settings[1].0];
    if profile.get(first).is_none() || profile.get(second).is_none() {
        if let Some(setting) = UNSUPPORTED_SETTINGS.iter().find(|setting| profile.get(setting).is_some()) {
            return Err(format!(
                "the AWS profile {name} uses {setting}, which is not supported; set its credentials with: \
                 eval \"$(aws configure export-credentials --profile {name} --format env)\""
            ));
        }
        if profile.get(first).or(profile.get(second)).is_some() {
            return Err(format!("the AWS profile {name} needs both {first} and {second}"));
        }
        return Ok(builder);
    }
    if profile.get("services").is_some() && !has_setting(&builder, Endpoint) && !has_setting(&builder, S3Endpoint) {
        return Err(format!("the services section of the AWS profile {name} is not read; set AWS_ENDPOINT_URL_S3"));
    }
    let values = settings.into_iter().filter_map(|(setting, key)| Some((key, profile.get(setting)?)));
    Ok(values.fold(builder, |builder, (key, value)| builder.with_config(key, value)))
}

/// For when no credentials were found. `SharedConfig` treats an unreadable file or an unknown profile as empty.
fn check_unused_configuration(context: &Context, profile: &Profile) -> Result<(), String> {
    for (variable, default_path) in SHARED_FILES {
        let path = context.env_var(variable).map_or_else(
            || context.expand_home_dir(default_path).filter(|path| Path::new(path).exists()),
            |path| context.expand_home_dir(&path),
        );
        if let Some(path) = path {
            std::fs::read(&path).map_err(|error| format!("cannot read the AWS file {path}: {error}"))?;
        }
    }
    if context.env_var("AWS_PROFILE").is_some() {
        let name = profile.name();
        return Err(format!("AWS_PROFILE is {name}, but the shared AWS files have no credentials for that profile"));
    }
    Ok(())
}

#[derive(Debug)]
struct BlockingFileRead;

impl FileRead for BlockingFileRead {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIG: &str = "\
[profile keys]
region = eu-west-3
endpoint_url = http://127.0.0.1:9000
[profile pod]
role_arn = arn:aws:iam::1:role/reader
web_identity_token_file = /token
[profile sso]
sso_session = office
[profile chained]
role_arn = arn:aws:iam::1:role/reader
source_profile = keys
[profile half]
aws_access_key_id = HALF
";
    const CREDENTIALS: &str = "[keys]\naws_access_key_id = FILE\naws_secret_access_key = secret\n";

    /// No store is built, so nothing is requested.
    fn configure(assignments: &str, allows_instance: bool) -> Result<(AmazonS3Builder, CredentialSource), String> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".aws")).unwrap();
        std::fs::write(home.path().join(".aws/config"), CONFIG).unwrap();
        std::fs::write(home.path().join(".aws/credentials"), CREDENTIALS).unwrap();
        let pairs = assignments.split_whitespace().map(|assignment| assignment.split_once('=').unwrap());
        let pairs = pairs.chain([("HOME", home.path().to_str().unwrap())]);
        configure_builder(pairs.map(|(name, value)| (name.into(), value.into())).collect(), allows_instance)
    }

    #[test]
    fn variables_precede_the_profile_and_the_profile_precedes_the_instance() {
        use CredentialSource::*;
        for (assignments, allows_instance, expected_source, expected_key) in [
            ("", false, Anonymous, None),
            ("AWS_PROFILE= AWS_ACCESS_KEY_ID=", false, Anonymous, None),
            ("", true, Instance, None),
            ("AWS_PROFILE=keys", true, AccessKey, Some("FILE")),
            ("AWS_PROFILE=pod", false, WebIdentity, None),
            ("AWS_PROFILE=sso AWS_SKIP_SIGNATURE=true", false, Anonymous, None),
            ("AWS_PROFILE=sso AWS_ACCESS_KEY_ID=ENV AWS_SECRET_ACCESS_KEY=s", false, AccessKey, Some("ENV")),
            ("AWS_PROFILE=keys AWS_ROLE_ARN=r AWS_WEB_IDENTITY_TOKEN_FILE=t", false, WebIdentity, None),
        ] {
            let (builder, source) = configure(assignments, allows_instance).unwrap();
            let key = builder.get_config_value(&AccessKeyId);
            assert_eq!((source, key.as_deref()), (expected_source, expected_key), "{assignments}");
            assert_eq!(builder.get_config_value(&SkipSignature).unwrap(), (source == Anonymous).to_string());
        }
        let (builder, _) = configure("AWS_PROFILE=keys AWS_ENDPOINT=http://127.0.0.1:1", false).unwrap();
        let settings = [Region, Endpoint].map(|key| builder.get_config_value(&key).unwrap());
        assert_eq!(settings, ["eu-west-3", "http://127.0.0.1:1"]);
    }

    #[test]
    fn unusable_credentials_are_an_error_and_never_anonymous() {
        for (assignments, expected) in [
            ("AWS_PROFILE=typo", "AWS_PROFILE is typo"),
            ("AWS_PROFILE=sso", "uses sso_session"),
            ("AWS_PROFILE=chained", "uses source_profile"),
            ("AWS_PROFILE=half", "needs both aws_access_key_id and aws_secret_access_key"),
            ("AWS_SECRET_ACCESS_KEY=s", "needs both AWS_ACCESS_KEY_ID"),
            ("AWS_WEB_IDENTITY_TOKEN_FILE=t", "and AWS_ROLE_ARN"),
            ("AWS_SHARED_CREDENTIALS_FILE=~/missing", "missing: No such file"),
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:1", "--instance-credentials"),
        ] {
            let error = configure(assignments, false).unwrap_err();
            assert!(error.contains(expected), "{assignments}: {error}");
        }
    }
}
