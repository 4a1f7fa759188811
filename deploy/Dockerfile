# From source, in the repository's root:    docker build -f deploy/Dockerfile -t reeltrace .
# From a binary that was built on Debian 12: docker build -f deploy/Dockerfile -t reeltrace --target prebuilt DIR
# DIR holds bin/reeltrace and, in lib/, those of its libraries that are not Debian's.

# Any Debian 12 image.
ARG BASE=debian:bookworm-slim
# Any Debian 12 image with Rust 1.100 or later. Debian's own Rust is too old.
ARG RUST_BASE=rust:1.100-slim-bookworm

FROM $BASE AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libavcodec59 libavformat59 libavutil57 libswscale6 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /data reeltrace \
    && install -d -o reeltrace -g reeltrace /data /scratch
ENV TMPDIR=/scratch
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["reeltrace"]
CMD ["--help"]

# Before the build stage, because a builder without BuildKit runs every stage up to its target.
FROM runtime AS prebuilt
COPY . /opt/reeltrace/
ENV PATH=/opt/reeltrace/bin:$PATH LD_LIBRARY_PATH=/opt/reeltrace/lib

FROM $RUST_BASE AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates build-essential pkg-config libclang-dev \
        protobuf-compiler libprotobuf-dev libavcodec-dev libavformat-dev libavutil-dev libswscale-dev
WORKDIR /src
COPY . .
RUN cargo build --release --locked && install -s target/release/reeltrace /usr/local/bin/ && rm -rf target

FROM runtime
COPY --from=build /usr/local/bin/reeltrace /usr/local/bin/
RUN reeltrace --version
