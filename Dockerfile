# The image that examples/manifests/sidecar.yaml names: docker build -t leasehold:1.0 .
# To put the command in your own image: COPY --from=leasehold:1.0 /usr/local/bin/leasehold /usr/local/bin/
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /leasehold ./cmd/leasehold

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /leasehold /usr/local/bin/leasehold
ENV PATH=/usr/local/bin
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["leasehold"]
