# The static binary and the public roots, and nothing else.
# This file has not been built by the project's CI, which has no container engine.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/wayout ./cmd/wayout \
    && ln -s wayout /out/azure-config-credentials-injector

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/wayout"]
