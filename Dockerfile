ARG BASE=debian:12-slim
# Where the .deb files come from. scripts/package names those that it has made, which skips the
# stage that compiles.
ARG PACKAGES=build

FROM ${BASE} AS build
WORKDIR /gputally
COPY scripts/install scripts/packages scripts/
COPY scripts/lib/common.sh scripts/lib/
RUN scripts/install build deb
COPY . .
RUN scripts/package deb

FROM ${PACKAGES} AS packages

FROM ${BASE}
COPY --from=packages /gputally/dist/ /tmp/packages/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /tmp/packages/*.deb \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /tmp/packages \
    && install -d -o 65532 -g 65532 /data
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["gputally"]
CMD ["--help"]
