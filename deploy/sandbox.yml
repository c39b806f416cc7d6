# Lets bubblewrap make its namespaces and mount /proc inside the worker's container. See "The sandbox" in README.md.
#   docker compose -f docker-compose.yml -f deploy/sandbox.yml up -d
services:
  worker:
    security_opt:
      - seccomp=unconfined
      - apparmor=unconfined
      - systempaths=unconfined
