# Targets: server (the default), server-gpu and trainer. All run as user 10001, with the store at /store.
ARG PYTHON_IMAGE=python:3.14-slim

FROM ${PYTHON_IMAGE} AS source
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
RUN python -m venv /opt/prognograph
WORKDIR /source
COPY . .

FROM source AS server-packages
RUN /opt/prognograph/bin/pip install ".[server]"

FROM source AS server-gpu-packages
# These extras bring the CUDA and cuDNN libraries, so the host needs only its driver.
RUN /opt/prognograph/bin/pip install ".[server-gpu]" "onnxruntime-gpu[cuda,cudnn]"

FROM source AS trainer-packages
RUN /opt/prognograph/bin/pip install ".[train]"

FROM ${PYTHON_IMAGE} AS base
RUN useradd --uid 10001 --create-home prognograph && install -d -o prognograph /store
ENV PATH=/opt/prognograph/bin:$PATH PROGNOGRAPH_STORE=/store
USER 10001
WORKDIR /home/prognograph
ENTRYPOINT ["prognograph"]

FROM base AS trainer
# LightGBM links to the system's OpenMP.
USER root
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
USER 10001
COPY --from=trainer-packages /opt/prognograph /opt/prognograph
CMD ["--help"]

FROM base AS server-gpu
COPY --from=server-gpu-packages /opt/prognograph /opt/prognograph
ENV PROGNOGRAPH_SERVE_HOST=0.0.0.0 PROGNOGRAPH_SERVE_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
EXPOSE 50051 9464
CMD ["serve"]

FROM base AS server
COPY --from=server-packages /opt/prognograph /opt/prognograph
# On this address it will not start without TLS and a sign-in, or --insecure.
ENV PROGNOGRAPH_SERVE_HOST=0.0.0.0
EXPOSE 50051 9464
CMD ["serve"]
