# `sim` runs kernels on the CPU. `cann` adds the vendor's toolkit, for a machine with a card. See docs/containers.md.
ARG CANN_VERSION=8.5.0
ARG CANN_CHIP=910b

FROM python:3.11-slim-bookworm AS build
# Debian keeps only the current version of a package, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends g++ libhwy-dev libxbyak-dev \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheels /source

FROM python:3.11-slim-bookworm AS sim
ARG TORCH_VERSION=2.13.0
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# C++ kernels need a compiler, and CATLASS needs it to be clang. Their projects build with CMake and make.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends binutils clang-19 cmake g++ libucx0 make \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /wheels /wheels
RUN pip install --no-cache-dir --index-url "${TORCH_INDEX}" "torch==${TORCH_VERSION}" \
    && pip install --no-cache-dir /wheels/*.whl \
    && tilewright doctor
WORKDIR /kernels
CMD ["bash"]

FROM ascendai/cann:${CANN_VERSION}-${CANN_CHIP}-ubuntu22.04-py3.11 AS toolkit

FROM sim AS cann
# The vendor's stacks fetch headers with git.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*
COPY --from=toolkit /usr/local/Ascend /usr/local/Ascend
ENV LD_LIBRARY_PATH=/usr/local/Ascend/driver/lib64/common:/usr/local/Ascend/driver/lib64/driver
ENTRYPOINT ["bash", "-c", "source /usr/local/Ascend/ascend-toolkit/set_env.sh && exec \"$@\"", "--"]
CMD ["bash"]
