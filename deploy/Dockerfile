# From the repository's root:  docker build -f deploy/Dockerfile -t probelens .
#
# deploy/test-image passes FILES=prebuilt, with a context that deploy/lay-out-image has made.
ARG FILES=compiled

FROM rust:1.95-bookworm AS compiled
WORKDIR /source
COPY . .
RUN deploy/lay-out-image "$(deploy/build-static)" /image

FROM scratch AS prebuilt
COPY . /image

FROM ${FILES} AS files

FROM scratch
LABEL org.opencontainers.image.title=probelens org.opencontainers.image.licenses=Apache-2.0
COPY --from=files /image /
USER 65532:65532
EXPOSE 19400
ENTRYPOINT ["/probelens"]
