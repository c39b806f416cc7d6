# Temporal on PostgreSQL, its UI, a worker and the MCP server. deploy/README.md is the guide.
name: e3d-pilot

x-password: &password ${POSTGRES_PASSWORD:?put one in .env, as deploy/README.md shows}

x-logging: &logging
  driver: local

x-admin-tools: &admin-tools
  image: temporalio/admin-tools:1.31.2
  volumes:
    - ./deploy/temporal:/setup:ro

x-pilot: &pilot
  image: e3d-pilot-temporal:0.1.0
  pull_policy: never
  read_only: true
  tmpfs:
    - /tmp:exec,mode=1777
  cap_drop: [ALL]
  security_opt:
    - no-new-privileges:true
  logging: *logging

x-pilot-environment: &pilot-environment
  TEMPORAL_ADDRESS: temporal:7233
  E3D_PILOT_SIGNING_KEY_FILE: /keys/signing.key
  E3D_PILOT_STORE: /store
  E3D_PILOT_DAILY_USD: ${E3D_PILOT_DAILY_USD:-25}

x-pilot-needs: &pilot-needs
  key:
    condition: service_completed_successfully
  namespace:
    condition: service_completed_successfully

services:
  postgres:
    image: postgres:16.13-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    networks: [database]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the image's short-lived server for its first start does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 3s
      retries: 60
    logging: *logging

  schema:
    <<: *admin-tools
    entrypoint: [sh, /setup/schema.sh]
    environment:
      SQL_PASSWORD: *password
    networks: [database]
    depends_on:
      postgres:
        condition: service_healthy

  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      TEMPORAL_BROADCAST_ADDRESS: 127.0.0.1
      DYNAMIC_CONFIG_FILE_PATH: /setup/dynamic.yaml
    networks: [database, default]
    ports:
      - 127.0.0.1:7233:7233
    volumes:
      - ./deploy/temporal:/setup:ro
    depends_on:
      schema:
        condition: service_completed_successfully
    logging: *logging

  namespace:
    <<: *admin-tools
    entrypoint: [sh, /setup/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on: [temporal]

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    depends_on: [temporal]
    logging: *logging

  # Builds the image, and makes the signing key once.
  key:
    <<: *pilot
    pull_policy: build
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command:
      - sh
      - -c
      - umask 077; test -s /keys/signing.key || node -p 'crypto.randomBytes(32).toString("hex")' >/keys/signing.key
    network_mode: none
    volumes:
      - keys:/keys

  # The only service with the providers' keys.
  worker:
    <<: *pilot
    restart: unless-stopped
    command: e3d-pilot worker --listen 0.0.0.0:9464 ${WORKER_FLAGS:-}
    env_file:
      - path: deploy/worker.env
        required: false
    environment:
      <<: *pilot-environment
      E3D_PILOT_HOST: worker
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      - worker:/data
      - repos:/repos
      - store:/store
      - keys:/keys:ro
    # A drain takes up to two minutes.
    stop_grace_period: 150s
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9464/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 15s
      start_period: 30s
    depends_on: *pilot-needs

  # Holds debates with the worker's providers.
  mcp:
    <<: *pilot
    restart: unless-stopped
    command: e3d-mcp --http --host 0.0.0.0 --port 8787
    environment:
      <<: *pilot-environment
      E3D_PILOT_HOST: mcp
      E3D_MCP_AUTH_TOKENS: ${E3D_MCP_AUTH_TOKENS:?put name:token in .env, as deploy/README.md shows}
      E3D_MCP_ALLOWED_HOSTS: ${E3D_MCP_ALLOWED_HOSTS:-localhost,127.0.0.1}
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - mcp:/data
      - store:/store
      - keys:/keys:ro
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8787/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 15s
      start_period: 30s
    depends_on: *pilot-needs

networks:
  # Agents have the network, and no business with the database.
  database:
    internal: true

volumes:
  keys:
  mcp:
  postgres:
  repos:
  store:
  worker:
