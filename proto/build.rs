use std::path::PathBuf;

fn main() -> std::io::Result<()> {
    let files = ["coordinator", "shard", "worker"].map(|name| format!("reeltrace/v1/{name}.proto"));
    let mut config = tonic_prost_build::Config::new();
    config.enable_type_names();
    tonic_prost_build::configure()
        .codec_path("crate::codec::BoundedCodec")
        .bytes(".")
        .btree_map(".")
        .file_descriptor_set_path(
            PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it")).join("descriptors.bin"),
        )
        .compile_with_config(config, &files, &[".".into()])
}
