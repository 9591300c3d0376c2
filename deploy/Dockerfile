# From the root of the repository: docker build -f deploy/Dockerfile -t stile .
FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
RUN rustup target add wasm32-unknown-unknown
COPY . .
RUN cargo build --release --locked --package stile
RUN target/release/stile precompile --output target/release/stile
RUN scripts/image-root.sh target/release/stile /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/bin
ENV STILE_CACHE_DIR=/var/cache/stile
ENTRYPOINT ["/usr/bin/stile"]
