ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /gputally
COPY scripts/install scripts/packages scripts/
COPY scripts/lib/common.sh scripts/lib/
RUN scripts/install build deb
COPY . .
RUN scripts/package deb

# scripts/package runs this stage alone, on the packages that it has made.
FROM ${BASE}
COPY --from=build /gputally/dist/ /tmp/packages/
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends /tmp/packages/*.deb \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* /tmp/packages \
    && groupadd --gid 65532 gputally \
    && useradd --no-log-init --uid 65532 --gid 65532 --home-dir /data gputally \
    && install -d -o 65532 -g 65532 /data
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["gputally"]
CMD ["--help"]
