ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /gputally
COPY scripts/install scripts/packages scripts/
COPY scripts/lib/common.sh scripts/lib/
RUN scripts/install build
COPY . .
RUN cmake --preset release -DGPUTALLY_TESTS=OFF && ninja -C build gputally gputally-agent
# The packages of the libraries that the programs link, so that no second list can fall behind.
RUN objdump -p build/bin/gputally build/bin/gputally-agent \
    | awk '$1 == "NEEDED" { print "*-linux-gnu/" $2 }' >needed \
    && xargs dpkg-query --search <needed >owners \
    && cut -d: -f1 owners | sort -u >runtime-packages

FROM ${BASE}
COPY --from=build /gputally/runtime-packages /tmp/
# CLP and libcurl are named because a library that is loaded on first use is not in that list.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive xargs apt-get install --yes --no-install-recommends \
        ca-certificates coinor-libclp1 libcurl4 tzdata </tmp/runtime-packages \
    && rm -rf /var/lib/apt/lists/* /tmp/runtime-packages \
    && install -d -o 65532 -g 65532 /data
COPY --from=build /gputally/build/bin/gputally /gputally/build/bin/gputally-agent /usr/local/bin/
# A number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["gputally"]
CMD ["--help"]
