FROM python:3.15-slim-trixie AS build
COPY . /source
RUN python -m venv /opt/mozi \
    && /opt/mozi/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[analysis]'

FROM python:3.15-slim-trixie
# The browser tool adds about 350 MB: --build-arg PACKAGES="chromium fonts-wqy-microhei"
ARG PACKAGES=""
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git tini $PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home mozi \
    && install -d -o mozi -g mozi -m 700 /data
COPY --from=build /opt/mozi /opt/mozi
ENV PATH=/opt/mozi/bin:$PATH MOZI_HOME=/data PORT=3000
USER mozi
VOLUME /data
EXPOSE 3000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import os, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ['PORT']), timeout=5); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "mozi"]
CMD ["start", "--host", "0.0.0.0"]
