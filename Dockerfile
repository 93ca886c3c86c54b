# Any Debian 12 or later serves as the base. See docs/deploying.md.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb


FROM python AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv \
    && python3 -m venv /opt/pip \
    && python3 -m venv --without-pip --system-site-packages /opt/lpiwatch
# For a site with a package mirror of its own.
ARG PIP_INDEX_URL
ARG PIP_CERT
ENV PIP_PYTHON=/opt/lpiwatch/bin/python PIP_NO_CACHE_DIR=1
COPY deploy/requirements.lock /src/
RUN /opt/pip/bin/pip install --no-compile --no-deps --requirement /src/requirements.lock \
    && find /opt/lpiwatch -type d -name tests -prune -exec rm -r {} + \
    && python3 -m compileall -q /opt/lpiwatch/lib
COPY pyproject.toml README.md /src/
COPY models /src/models
COPY service /src/service
RUN /opt/pip/bin/pip install --no-deps /src && /opt/pip/bin/pip check


FROM python
RUN groupadd --gid 10001 lpiwatch \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/lpiwatch lpiwatch \
    && install -d -o lpiwatch -g lpiwatch /var/lib/lpiwatch /var/cache/lpiwatch
COPY --from=build /opt/lpiwatch /opt/lpiwatch
ENV PATH=/opt/lpiwatch/bin:/usr/sbin:/usr/bin:/sbin:/bin LPIWATCH_CACHE_DIR=/var/cache/lpiwatch
USER 10001:10001
WORKDIR /var/lib/lpiwatch
# IQ input, messages, HTTP. They stay on the container's loopback until settings say otherwise.
EXPOSE 7555 7556 7580
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('LPIWATCH_HTTP', '7580').rpartition(':')[2])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["lpiwatch"]
CMD ["run"]
