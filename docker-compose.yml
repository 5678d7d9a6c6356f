# Temporal on Postgres, its UI and a worker for examples/concierge, for one machine. Nothing here has a login,
# so the ports are published on loopback only.
name: outlast

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-temporal}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  # This image creates the schema and the "default" namespace before it serves.
  temporal:
    image: temporalio/auto-setup:1.29.7
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${POSTGRES_PASSWORD:-temporal}
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, --namespace=default]
      interval: 3s
      retries: 60

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080

  worker:
    build: .
    restart: unless-stopped
    init: true
    # Longer than the 30 s for which a worker drains.
    stop_grace_period: 40s
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      OUTLAST_STORAGE: /data/storage
      CONCIERGE_LEDGER: /data/ledger.jsonl
      # Those with no value are passed on from your shell or .env, if set there.
      CONCIERGE_MODEL:
      AWS_REGION:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_BEARER_TOKEN_BEDROCK:
    volumes:
      - worker:/data

volumes:
  postgres:
  worker:
