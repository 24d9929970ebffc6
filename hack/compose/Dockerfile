# The host's side of iflow, for docker-compose.yml.
ARG BASE=debian:trixie-slim
ARG GO_IMAGE=golang:1.26

FROM ${GO_IMAGE} AS build
ARG GOPROXY
WORKDIR /src
COPY . .
RUN CGO_ENABLED=0 go build -buildvcs=false -trimpath -o /iflow ./cmd/iflow

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates docker-cli \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /iflow /usr/local/bin/iflow
COPY hack/compose/entrypoint /usr/local/bin/entrypoint
ENTRYPOINT ["entrypoint"]
