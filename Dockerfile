# Both targets give the same image: three static binaries and nothing else. See docs/image.md.
#
#   docker build -t outlive:0.2.0 .                      compiles in a container
#   docker build -t outlive:0.2.0 --target prebuilt .    packs what scripts/build-static.sh left in dist/

FROM scratch AS prebuilt
ARG TARGETARCH
# The mode is set here because CI artifacts and a strict umask both lose it.
COPY --chmod=755 dist/${TARGETARCH}/outlive dist/${TARGETARCH}/outlive-certs dist/${TARGETARCH}/outlive-watchdog /
# The user is numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/outlive"]

# This stage cross-compiles on the builder's own architecture, so that no emulator is needed.
FROM --platform=$BUILDPLATFORM docker.io/library/rust:1.95-bookworm AS build
ARG TARGETARCH
RUN if [ "$TARGETARCH" != "$(dpkg --print-architecture)" ]; then \
        case "$TARGETARCH" in \
            amd64) cpu=x86-64 ;; \
            arm64) cpu=aarch64 ;; \
            *) echo "error: the architecture must be amd64 or arm64, not '$TARGETARCH'" >&2; exit 1 ;; \
        esac \
        && apt-get update \
        && apt-get install -y --no-install-recommends "gcc-$cpu-linux-gnu" "libc6-dev-$TARGETARCH-cross"; \
    fi
WORKDIR /src
COPY . .
RUN scripts/build-static.sh "$TARGETARCH"

FROM scratch AS source
ARG TARGETARCH
COPY --from=build /src/dist/${TARGETARCH}/outlive /src/dist/${TARGETARCH}/outlive-certs /src/dist/${TARGETARCH}/outlive-watchdog /
USER 65532:65532
ENTRYPOINT ["/outlive"]
