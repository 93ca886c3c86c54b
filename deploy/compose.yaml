# The service, Prometheus and Grafana on one machine. See docs/deploying.md.
name: lpiwatch

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    credentials:
      condition: service_completed_successfully

services:
  # Makes the keys, the token and Grafana's password once, and hands each to its one reader.
  credentials:
    build: ..
    user: "0:0"
    network_mode: none
    entrypoint:
      - sh
      - -ec
      - |
        lpiwatch keys /keys --client console --client receiver
        chown -R 10001:10001 /keys
        install -m 400 -o 65534 /keys/service/http-token /for-prometheus/lpiwatch-token
        if [ ! -s /for-grafana/admin-password ]; then
          head -c 24 /dev/urandom | base64 | install -m 400 -o 472 /dev/stdin /for-grafana/admin-password
        fi
    healthcheck:
      disable: true
    volumes:
      - keys:/keys
      - prometheus-secrets:/for-prometheus
      - grafana-secrets:/for-grafana

  lpiwatch:
    <<: *confined
    build: ..
    read_only: true
    environment:
      LPIWATCH_SOURCE: ${LPIWATCH_SOURCE-tcp://0.0.0.0:7555} # empty for the simulated scene
      LPIWATCH_RECEIVER: ${LPIWATCH_RECEIVER:-main}
      LPIWATCH_PUBLISH: tcp://0.0.0.0:7556
      LPIWATCH_HTTP: 0.0.0.0:7580
      LPIWATCH_KEYS: /keys/service
      LPIWATCH_JOURNAL: /var/lib/lpiwatch/journal.jsonl
    ports:
      - 127.0.0.1:7555:7555
      - 127.0.0.1:7556:7556
      - 127.0.0.1:7580:7580
    tmpfs: [/tmp]
    volumes:
      - keys:/keys:ro
      - cache:/var/cache/lpiwatch
      - journal:/var/lib/lpiwatch
    logging:
      driver: local # rotates, unlike the default

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.3
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus-secrets:/run/secrets:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:11.4.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/admin-password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-secrets:/run/secrets:ro
      - grafana:/var/lib/grafana

volumes:
  cache:
  grafana:
  grafana-secrets:
  journal:
  keys:
  prometheus:
  prometheus-secrets:
