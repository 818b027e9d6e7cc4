# The last stage is plangate itself; docker-compose.yml also builds envoy, echo and e2e.
#
#   docker build -t plangate .
#   docker run --rm -v "$PWD/plangate.yaml:/etc/plangate/plangate.yaml:ro" -p 127.0.0.1:8081:8081 plangate

# The version is that of go.mod, which a test checks.
FROM golang:1.26.8 AS source
ENV CGO_ENABLED=0
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

# With E2E_LISTENERS set, tests that start programs of their own are skipped.
FROM source AS e2e
RUN go test -c -o /dev/null ./e2e
CMD ["go", "test", "-count=1", "-v", "./e2e"]

FROM source AS build-echo
RUN go build -trimpath -ldflags="-s -w" -o /out/ ./examples/echo

FROM scratch AS echo
COPY --from=build-echo /out/echo /usr/local/bin/echo
USER 65532:65532
EXPOSE 8000
ENTRYPOINT ["/usr/local/bin/echo", "-listen", ":8000"]

FROM source AS build-module
RUN CGO_ENABLED=1 go build -buildmode=c-shared -trimpath -ldflags="-s -w" -o /out/libplangate.so ./cmd/libplangate

# Envoy's own image, with plangate as a module.
FROM envoyproxy/envoy:v1.40.2 AS envoy
COPY --from=build-module /out/libplangate.so /usr/local/lib/libplangate.so
ENV ENVOY_DYNAMIC_MODULES_SEARCH_PATH=/usr/local/lib
WORKDIR /etc/plangate

FROM source AS build
RUN go build -trimpath -ldflags="-s -w" -o /out/ ./cmd/plangate
RUN mkdir /data /links && ln -s /usr/local/bin/plangate /links/ratelimit

FROM scratch AS plangate
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/plangate /usr/local/bin/plangate
# Under the name ratelimit, plangate takes the place of envoyproxy/ratelimit.
COPY --from=build /links/ /bin/
# A new volume mounted here, for --store sqlite:/data/FILE, takes on this owner.
COPY --from=build --chown=65532:65532 /data /data
ENV PATH=/usr/local/bin:/bin
# Nothing outside a container can reach its loopback address, which is the program's default.
ENV PLANGATE_GRPC=0.0.0.0:8081 PLANGATE_ADMIN=0.0.0.0:8080
WORKDIR /etc/plangate
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["plangate"]
CMD ["serve"]
