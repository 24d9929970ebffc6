# iflow for a team that has Docker and nothing else. From a project's folder:
#
#   docker compose -f PATH/TO/docker-compose.yml build
#   docker compose -f PATH/TO/docker-compose.yml run --rm iflow --yolo -p "fix the failing test"
#
# The iflow service is the trusted side: it holds the key and the engine's socket.
# It starts the agent in a container of its own, which has neither.
name: iflow

services:
  # The shared image. It is only built; iflow starts its containers.
  sandbox:
    image: iflow-cli-sandbox
    build:
      context: .
      network: ${BUILD_NETWORK:-default}
      args:
        BASE: ${BASE:-debian:trixie-slim}
    network_mode: none
    command: ["true"]

  iflow:
    image: iflow-cli
    build:
      context: .
      dockerfile: hack/compose/Dockerfile
      network: ${BUILD_NETWORK:-default}
      args:
        BASE: ${BASE:-debian:trixie-slim}
        GO_IMAGE: ${GO_IMAGE:-golang:1.26}
        GOPROXY: ${GOPROXY:-}
    # For a model on the host's loopback, and for published ports.
    network_mode: host
    working_dir: ${PWD}
    # The engine mounts by the host's paths, so they are the same in here.
    volumes:
      - {type: bind, source: "${PWD}", target: "${PWD}"}
      - ${HOME}/.iflow:${HOME}/.iflow
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    environment:
      HOME: ${HOME}
      GEMINI_SANDBOX: docker
      IFLOW_API_KEY:
      IFLOW_BASE_URL:
      IFLOW_MODEL_NAME:
      GEMINI_CLI_TRUST_WORKSPACE:
      GEMINI_SANDBOX_IMAGE:
      BUILD_SANDBOX:
      SANDBOX_FLAGS:
      GIT_AUTHOR_NAME:
      GIT_AUTHOR_EMAIL:
      GIT_COMMITTER_NAME:
      GIT_COMMITTER_EMAIL:
