# PostgreSQL, the API and workers. docs/scaling.md says how to start it.
# Only PostgreSQL has a volume: uploads, images and sessions are all in the database.
x-gradewell: &gradewell
  build: .
  restart: unless-stopped
  init: true
  # Longer than Gradewell waits for the calls in flight, which are already paid for.
  stop_grace_period: 75s
  depends_on:
    postgres:
      condition: service_healthy
  env_file:
    - path: .env
      required: false
  environment:
    GRADEWELL_DATABASE_URL: postgresql://gradewell@postgres/gradewell
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    GRADEWELL_JUDGE_PROVIDER: ${GRADEWELL_JUDGE_PROVIDER:-}
    GRADEWELL_JUDGE_URL: ${GRADEWELL_JUDGE_URL:-}
    GRADEWELL_JUDGE_MODEL: ${GRADEWELL_JUDGE_MODEL:-}
    GRADEWELL_JUDGE_KEY: ${GRADEWELL_JUDGE_KEY:-}
    OPENAI_API_KEY: ${OPENAI_API_KEY:-}
    ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    GEMINI_API_KEY: ${GEMINI_API_KEY:-}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: gradewell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    command: [postgres, -c, max_connections=300]
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, gradewell]
      interval: 5s
      retries: 20

  api:
    <<: *gradewell
    command: [serve, --host, 0.0.0.0, --no-work, --workers, "${API_WORKERS:-2}"]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *gradewell
    command: [worker, --alive-file, /tmp/alive]
    deploy:
      replicas: 2
    healthcheck:
      test: [CMD-SHELL, find /tmp/alive -mmin -1 | grep -q .]
      interval: 10s
      start_period: 60s

volumes:
  postgres:
