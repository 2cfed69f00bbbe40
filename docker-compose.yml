# Postgres, Redis and two replicas, for trying Frescor out. Only the replicas and Varnish are
# published, on loopback. Reach the stores with `docker compose exec redis redis-cli`,
# or `postgres psql -U frescor`.
name: frescor

x-settings: &settings
  DATABASE_URL: postgres://frescor:frescor@postgres:5432/frescor
  REDIS_URL: redis://redis:6379
  HOST: 0.0.0.0
  # These come from the shell or from .env, if they are set there.
  ADMIN_TOKEN:
  CACHE_AUDITS_PER_MINUTE:
  CACHE_ENABLED:
  CACHE_MEMORY:
  CACHE_OVERRIDES:
  CACHE_PREFIX:
  CACHE_STAMPEDE_PROTECTION:
  CACHE_TTL_EVENT:
  CACHE_TTL_LIST:
  CORS_ORIGINS:
  LOG_LEVEL:
  PROXY_HOPS:
  RATE_LIMIT_ENABLED:
  SESSION_TTL:
  TOKEN_TTL:
  CDN:
  # These two count only with CDN=varnish.
  VARNISH_URLS: http://varnish
  CDN_TOKEN: &purge-token ${CDN_TOKEN:-demo-purge-token}

x-replica: &replica
  build: .
  environment: *settings
  stop_grace_period: 20s
  depends_on:
    seed:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

services:
  api:
    <<: *replica
    ports: ['127.0.0.1:4000:4000']

  api2:
    <<: *replica
    ports: ['127.0.0.1:4001:4000']

  # CDN=varnish PROXY_HOPS=1 docker compose --profile varnish up
  varnish:
    profiles: [varnish]
    image: varnish:7.7
    environment:
      CDN_TOKEN: *purge-token
    volumes: ['./deploy/varnish:/etc/varnish:ro']
    tmpfs: ['/var/lib/varnish/varnishd:exec']
    ports: ['127.0.0.1:8080:80']
    depends_on: [api, api2]

  # Writes the demo data that is missing, which after the first time is none.
  seed:
    build: .
    command: seed
    environment: *settings
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:17-alpine
    command: [postgres, -c, shared_preload_libraries=pg_stat_statements]
    environment:
      POSTGRES_USER: frescor
      POSTGRES_PASSWORD: frescor
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      # Over TCP, which the temporary server of the first start does not answer.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, frescor]
      interval: 1s
      retries: 60

  redis:
    image: redis:8-alpine
    command: [redis-server, --save, '', --maxmemory, 512mb, --maxmemory-policy, volatile-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 1s
      retries: 30

volumes:
  postgres:
