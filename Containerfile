# The static binaries and the public roots, for those who must build with a container engine.
# The project's CI has none: it tests the image of `make image`, and has never built this file.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/ ./cmd/... \
    && ln -s wayout /out/azure-config-credentials-injector

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/wayout"]
