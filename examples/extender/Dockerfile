# From the repository's root: docker build -f examples/extender/Dockerfile -t gpualloc-extender .
FROM debian:12 AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
    cmake g++ ninja-build pkg-config libboost1.81-dev nlohmann-json3-dev libcpp-httplib-dev libssl-dev libyaml-cpp-dev
COPY . /source
RUN cmake -S /source/examples/extender -B /build -G Ninja -DCMAKE_BUILD_TYPE=Release && cmake --build /build

FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends libcpp-httplib0.11 libssl3 libyaml-cpp0.7 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/example_extender /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["example_extender"]
