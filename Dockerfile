# The default sandbox image, iflow-cli-sandbox. iflow builds it on first use and
# mounts itself in, so the image needs nothing of iflow's.
ARG BASE=debian:trixie-slim
FROM ${BASE}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates curl g++ gcc git git-lfs golang-go jq less libc6-dev make nodejs npm \
        patch procps python-is-python3 python3 python3-pip python3-venv ripgrep unzip xz-utils \
    && rm -rf /var/lib/apt/lists/*

# Project Dockerfiles written for Gemini CLI switch to this user. Whichever user
# an image ends with, the agent runs as the person who started iflow.
RUN id node >/dev/null 2>&1 || useradd --create-home --non-unique --uid 1000 node
