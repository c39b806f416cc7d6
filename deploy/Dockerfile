# Build from the top of the repository: docker build -f deploy/Dockerfile -t e3d-pilot-temporal:0.1.0 .
# Temporal's SDK needs glibc, so this cannot be Alpine.
ARG NODE_IMAGE=node:22.22.0-bookworm-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /opt/e3d-pilot
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${NODE_IMAGE}
RUN apt-get update \
  && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git openssh-client procps tini \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/e3d-pilot
COPY --from=build /opt/e3d-pilot/package.json /opt/e3d-pilot/LICENSE ./
COPY --from=build /opt/e3d-pilot/node_modules node_modules
COPY --from=build /opt/e3d-pilot/dist dist
# A new named volume takes the owner of the folder that it is mounted on.
RUN for name in e3d-pilot e3d-debate e3d-mcp; do \
    chmod 755 "dist/$name.cjs" && ln -s "$PWD/dist/$name.cjs" "/usr/local/bin/$name"; \
  done \
  && install -d -o node -g node -m 700 /data /keys /repos /store

# The container holds the signing key and the providers' keys, so it is no sandbox for agents' code. Where bubblewrap
# cannot work, `on` refuses to run that code.
ENV HOME=/data E3D_PILOT_SANDBOX=on
USER 1000:1000
WORKDIR /data
EXPOSE 8787 9464
# Agents run detached, so something has to reap them.
ENTRYPOINT ["tini", "--"]
CMD ["e3d-pilot", "worker", "--listen", "0.0.0.0:9464"]
