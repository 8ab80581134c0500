# From the repository root: docker build -f deploy/Dockerfile -t shunter:0.3.0 .
# With `--target server`, the image only serves: it runs workers and gateways, and has neither torch nor Chroma.
FROM python:3.11-slim-bookworm AS builder
ENV PATH=/opt/shunter/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY constraints.txt .
RUN python -m venv /opt/shunter

FROM builder AS build-server
COPY . .
RUN pip install --constraint constraints.txt ./server

FROM builder AS build-full
# The default build of torch for Linux brings gigabytes of CUDA. Only compiling a catalogue uses torch, on the CPU.
RUN pip install --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu --no-deps torch
COPY . .
RUN pip install --constraint constraints.txt .

FROM python:3.11-slim-bookworm AS runtime
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/shunter shunter
ENV PATH=/opt/shunter/bin:$PATH SHUNTER_HOME=/var/lib/shunter SHUNTER_METRICS_HOST=0.0.0.0 SHUNTER_METRICS_PORT=9464
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001
WORKDIR /var/lib/shunter
EXPOSE 9464
ENTRYPOINT ["shunter"]
CMD ["worker"]

FROM runtime AS server
COPY --from=build-server /opt/shunter /opt/shunter

FROM runtime AS full
COPY --from=build-full /opt/shunter /opt/shunter
COPY prototypes /samples
