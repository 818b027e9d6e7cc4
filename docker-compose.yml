# Envoy, two replicas of plangate on one Redis and one PostgreSQL, and an echo API.
#
#   docker compose up --build
#   curl -i -H 'x-api-key: token-1234' http://127.0.0.1:10000/hello
#   docker compose run --rm --build e2e
#   docker compose --profile monitoring up --build    adds Grafana on 127.0.0.1:3000
#   docker compose --profile module up --build        adds an Envoy with plangate inside, on 127.0.0.1:10002
#
# An edit to plangate.yaml is reloaded. If plangate then logs that Envoy needs a new
# config, as it does for a first concurrent or llm rule, run:
#
#   make generate && docker compose restart envoy
#
# A rule that reads request bodies works only on port 10000, so for such a policy
# leave "--door both" out of that target's command.
#
# To upgrade with no gap, replace one replica at a time. Each first finishes its calls:
#
#   docker compose up -d --build --no-deps plangate-1
#   docker compose up -d --build --no-deps plangate-2
#
# Set PLANGATE_ADMIN_TOKEN for the admin API and the dashboard, on 127.0.0.1:8080.
# POSTGRES_PASSWORD, if set before the first start, replaces the password of the books.
name: plangate

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# Only the containers can reach PostgreSQL.
x-books: &books
  PLANGATE_BOOKS: postgres://plangate@postgres:5432/plangate?sslmode=disable
  PGPASSWORD: &password ${POSTGRES_PASSWORD:-plangate}

x-replica: &replica
  <<: *locked-down
  build: .
  command: [serve]
  # A stopping replica follows the responses that are still running for up to 10
  # minutes, so that they are charged in full. With none running, it stops in 2 s.
  stop_grace_period: 10m30s
  environment:
    <<: *books
    PLANGATE_POLICY: /etc/plangate/plangate.yaml
    PLANGATE_STORE: redis://redis:6379
    PLANGATE_GRPC: 0.0.0.0:8081
    PLANGATE_ADMIN: 0.0.0.0:8080
    PLANGATE_ADMIN_TOKEN: ${PLANGATE_ADMIN_TOKEN:-}
  # The whole folder: an editor saves a new file, which a mount of the old one never shows.
  volumes: ["./:/etc/plangate:ro"]
  depends_on:
    redis: {condition: service_healthy}
    postgres: {condition: service_healthy}

services:
  envoy:
    image: envoyproxy/envoy:v1.40.2
    volumes: ["./envoy/envoy.yaml:/etc/envoy/envoy.yaml:ro"]
    ports:
      - 127.0.0.1:10000:10000 # ext_authz
      - 127.0.0.1:10001:10001 # the rate limit API
    depends_on: [plangate-1, plangate-2, api]

  # This one calls no replica. It shares their Redis and their books, and so their limits and keys.
  envoy-module:
    profiles: [module]
    build: {context: ., target: envoy}
    environment:
      <<: *books
      PLANGATE_ADMIN_TOKEN: ${PLANGATE_ADMIN_TOKEN:-}
    volumes: ["./envoy/module.yaml:/etc/envoy/envoy.yaml:ro", "./:/etc/plangate:ro"]
    ports:
      - 127.0.0.1:10002:10000
      - 127.0.0.1:8082:8080 # plangate's admin port
    depends_on:
      api: {condition: service_started}
      redis: {condition: service_healthy}
      postgres: {condition: service_healthy}

  plangate-1:
    <<: *replica
    ports: ["127.0.0.1:8080:8080"]

  plangate-2: *replica

  redis:
    image: redis:8-alpine
    command: [redis-server, --appendonly, "yes"]
    volumes: ["counters:/data"]
    healthcheck: {test: [CMD, redis-cli, ping], interval: 1s, retries: 30}

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: plangate
      POSTGRES_PASSWORD: *password
    volumes: ["books:/var/lib/postgresql/data"]
    # Over TCP, as the server that makes the database on a first start listens only on a socket.
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1, --username=plangate], interval: 1s, retries: 60}

  api:
    <<: *locked-down
    build: {context: ., target: echo}

  e2e:
    profiles: [e2e]
    build: {context: ., target: e2e}
    environment:
      E2E_LISTENERS: envoy:10000 envoy:10001
    depends_on: [envoy]

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    volumes: ["./deploy/prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    # Anyone on this host may look, and nobody can log in with the default password.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/plangate.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  counters:
  books:
