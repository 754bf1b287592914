# One gateway with its ledger in PostgreSQL. docs/guides/teams.md says how to start it.
services:
  gateway:
    build: {context: .., dockerfile: deploy/Containerfile}
    ports: ["8742:8742"]
    env_file: [.env] # DB_PASSWORD, and the variables that the upstreams need
    environment:
      MCPGATE_LEDGER: postgres://mcpgate@db/mcpgate?sslmode=disable
      PGPASSWORD: ${DB_PASSWORD:?put DB_PASSWORD in deploy/.env}
    volumes:
      # A folder, since a mounted file would not show an editor's changes.
      - ./etc:/etc/mcpgate:ro
      - state:/var/lib/mcpgate
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 20s # Calls in flight have ten seconds to finish.
    restart: unless-stopped
    depends_on:
      db: {condition: service_healthy}

  db:
    image: postgres:17
    environment:
      POSTGRES_USER: mcpgate
      POSTGRES_PASSWORD: ${DB_PASSWORD:?put DB_PASSWORD in deploy/.env}
    volumes: ["db:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mcpgate]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  state:
  db:
