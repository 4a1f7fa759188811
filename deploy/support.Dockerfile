# etcd and Prometheus from Debian's packages: the versions that reeltrace is tested with.
#     docker build -t reeltrace-support - <deploy/support.Dockerfile
ARG BASE=debian:bookworm-slim

FROM $BASE
RUN apt-get update \
    && apt-get install -y --no-install-recommends etcd-client etcd-server prometheus \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && install -d -m 700 -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
