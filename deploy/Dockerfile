# From the repository's root: docker build --file deploy/Dockerfile --tag streamdetect .

FROM python:3.11-slim AS build
# Optional features, such as [confluent,onnx].
ARG EXTRAS=""
COPY . /src
RUN python -m venv /opt/streamdetect \
    && /opt/streamdetect/bin/pip install --no-cache-dir "/src${EXTRAS}"

FROM python:3.11-slim
COPY --from=build /opt/streamdetect /opt/streamdetect
RUN useradd --uid 10001 --user-group --no-create-home streamdetect \
    && install --directory --owner 10001 --group 10001 /var/cache/streamdetect
USER 10001:10001
ENV PATH=/opt/streamdetect/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/streamdetect \
    STREAMDETECT_HTTP__HOST=0.0.0.0
# Compiles the kernels for this kind of processor. On another kind, the first start compiles them again.
RUN streamdetect demo --seconds 1 --set http.host=127.0.0.1 --set http.port=0 >/dev/null
# A volume starts as a copy, and is writable under --read-only.
VOLUME /var/cache/streamdetect
EXPOSE 9464
ENTRYPOINT ["streamdetect"]
CMD ["run"]
