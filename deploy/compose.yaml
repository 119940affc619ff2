# Set POSTGRES_PASSWORD, and PREFECT_AUTH as user:password. Then give Sweepyard
#   SWEEPYARD_DATABASE_URL=postgresql://sweepyard:PASSWORD@HOST:5439/sweepyard
#   PREFECT_API_URL=http://HOST:4200/api and PREFECT_API_AUTH_STRING
# Both listen on loopback unless LISTEN names another address.
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: sweepyard
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    ports: ["${LISTEN:-127.0.0.1}:5439:5432"]
    volumes: [results:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=sweepyard]
      interval: 5s

  prefect:
    image: prefecthq/prefect:3-latest
    restart: unless-stopped
    command: prefect server start --host 0.0.0.0
    depends_on:
      postgres: {condition: service_healthy}
    environment:
      # The server's own first database, which Sweepyard does not use.
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://sweepyard:${POSTGRES_PASSWORD}@postgres/postgres
      PREFECT_SERVER_API_AUTH_STRING: ${PREFECT_AUTH:?}
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_UI_API_URL: /api
    ports: ["${LISTEN:-127.0.0.1}:4200:4200"]

volumes:
  results:
