# Mozi as separate roles. See docs/deploy.md.
x-mozi: &mozi
  build: .
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    DATABASE_URL: postgres://mozi:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env, to letters and digits}@postgres/mozi
    REDIS_URL: redis://redis/0
    MOZI_PUBLIC_URL: ${MOZI_PUBLIC_URL:-}
    TZ: ${TZ:-UTC}
  volumes:
    - home:/data
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}
  # bubblewrap makes user namespaces and mounts /proc, which Docker's default profiles forbid.
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined, "no-new-privileges:true"]
  cap_drop: [ALL]

services:
  web:
    <<: *mozi
    command: start --role web --host 0.0.0.0
    ports: ["127.0.0.1:3000:3000"]
  worker:
    <<: *mozi
    command: start --role worker
    healthcheck: {disable: true}
    deploy: {replicas: 2}
  beat:
    <<: *mozi
    command: start --role beat
    healthcheck: {disable: true}
  connector:
    <<: *mozi
    command: start --role connector
    healthcheck: {disable: true}
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mozi
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username mozi
      interval: 2s
      retries: 30
  redis:
    image: redis:7
    restart: unless-stopped
    command: redis-server --save ""

volumes:
  home:
  postgres:
