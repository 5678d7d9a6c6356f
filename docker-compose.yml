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
    # Longer than the 60 s for which a worker drains.
    stop_grace_period: 70s
    depends_on:
      temporal: { condition: service_healthy }
      valkey: { condition: service_healthy, required: false }
      s3-bucket: { condition: service_completed_successfully, required: false }
      audit-user: { condition: service_completed_successfully, required: false }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      OUTLAST_HEALTH_ADDRESS: "8080"
      OUTLAST_METRICS_ADDRESS: 0.0.0.0:9464
      OUTLAST_STORAGE: ${OUTLAST_STORAGE:-/data/storage}
      CONCIERGE_LEDGER: /data/ledger.jsonl
      # Those with no value are passed on from your shell or .env, if set there.
      CONCIERGE_MODEL:
      OTEL_EXPORTER_OTLP_ENDPOINT:
      OUTLAST_KEYS:
      OUTLAST_ENCRYPT:
      OUTLAST_REDIS_URL:
      OUTLAST_AUDIT:
      AWS_ENDPOINT_URL_S3:
      AWS_REGION:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_BEARER_TOKEN_BEDROCK:
    volumes:
      - worker:/data

  # The optional services. docs/reference/deployment.md has the lines for .env that go with each profile.
  valkey:
    profiles: [redis]
    image: valkey/valkey:9
    restart: unless-stopped
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 2s
      retries: 60

  s3:
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      [server, -s3, -ip=s3, -ip.bind=0.0.0.0, -master.telemetry=false, -volume.max=0, -master.volumeSizeLimitMB=1024]
    # It accepts the worker's keys, and no others.
    environment:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
    volumes:
      - s3:/data
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60

  s3-bucket:
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    depends_on:
      s3: { condition: service_healthy }
    entrypoint: [sh, -c, "echo 's3.bucket.create -name outlast' | weed shell -master=s3:9333"]

  # Apart from Temporal's, whose owner should not be able to change the trail.
  audit-db:
    profiles: [audit]
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: audit
      POSTGRES_PASSWORD: ${AUDIT_PASSWORD:-audit}
    volumes:
      - audit:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=audit]
      interval: 2s
      retries: 60

  audit-tables:
    profiles: [audit]
    build: .
    command: [audit, migrate]
    depends_on:
      audit-db: { condition: service_healthy }
    environment:
      OUTLAST_AUDIT: postgres://audit:${AUDIT_PASSWORD:-audit}@audit-db/audit
      OUTLAST_KEYS:

  audit-user:
    profiles: [audit]
    image: postgres:16
    depends_on:
      audit-tables: { condition: service_completed_successfully }
    environment:
      PGPASSWORD: ${AUDIT_PASSWORD:-audit}
    entrypoint: [psql, --host=audit-db, --username=audit, --command]
    command:
      - >-
        do 'begin if to_regrole(''worker'') is null then
        create user worker password ''worker'' in role outlast_audit_writer; end if; end'

  prometheus:
    profiles: [observability]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./monitoring/prometheus.compose.yml:/etc/prometheus/prometheus.yml:ro
      - ./monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports:
      - 127.0.0.1:9090:9090

  grafana:
    profiles: [observability]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    depends_on: [prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /var/lib/grafana/dashboards/outlast.json
    volumes:
      - ./monitoring/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./monitoring/grafana/dashboards:/var/lib/grafana/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000

volumes:
  prometheus:
  audit:
  s3:
  postgres:
  worker:
