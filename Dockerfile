# Targets: server (the default), server-gpu, trainer and trainer-gpu.
# All run as user 10001, with the store at /store.
ARG PYTHON_IMAGE=python:3.14-slim

FROM ${PYTHON_IMAGE} AS source
ENV UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 VIRTUAL_ENV=/opt/prognograph
RUN pip install --no-cache-dir uv && python -m venv --without-pip /opt/prognograph
WORKDIR /source
COPY . .

FROM source AS server-packages
RUN uv pip install ".[server]"

FROM source AS server-gpu-packages
RUN uv pip install ".[server-gpu]"

FROM source AS trainer-packages
# From PyTorch's own index, since the torch on PyPI brings 5 GB of CUDA.
RUN uv pip install --torch-backend cpu ".[train]"

FROM source AS trainer-gpu-packages
RUN uv pip install ".[train]"

FROM ${PYTHON_IMAGE} AS base
RUN groupadd --gid 10001 prognograph && useradd --uid 10001 --gid 10001 --create-home prognograph \
    && install -d -o prognograph /store
ENV PATH=/opt/prognograph/bin:$PATH PROGNOGRAPH_STORE=/store
USER 10001
WORKDIR /home/prognograph
ENTRYPOINT ["prognograph"]

FROM base AS trainer-base
# LightGBM links to the system's OpenMP.
USER root
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
USER 10001
# Even with reporting off, `ray start` sends one report, and without this file asks cloud metadata services.
RUN echo '{}' > ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
CMD ["--help"]

FROM trainer-base AS trainer
COPY --from=trainer-packages /opt/prognograph /opt/prognograph

FROM trainer-base AS trainer-gpu
COPY --from=trainer-gpu-packages /opt/prognograph /opt/prognograph
# The packages hold CUDA, and the host lends its driver. GKE mounts that here, and tells the loader nothing.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM base AS server-base
# On this address it will not start without TLS and a sign-in, or --insecure.
ENV PROGNOGRAPH_SERVE_HOST=0.0.0.0
EXPOSE 50051 9464
CMD ["serve"]

FROM server-base AS server-gpu
COPY --from=server-gpu-packages /opt/prognograph /opt/prognograph
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV PROGNOGRAPH_SERVE_DEVICE=cuda

FROM server-base AS server
COPY --from=server-packages /opt/prognograph /opt/prognograph
