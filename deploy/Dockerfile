# Untested: no Docker engine has built this file. From the repository's root:
#   docker build -f deploy/Dockerfile -t decklog .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o /out/decklog ./cmd/decklog && mkdir /out/home

# Root certificates and a user, but no shell. Stdio servers need a fuller base.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/decklog /usr/local/bin/decklog
COPY --from=build --chown=65532:65532 /out/home /var/lib/decklog
ENV DECKLOG_HOME=/var/lib/decklog DECKLOG_CONFIG=/etc/decklog/decklog.yaml
VOLUME /var/lib/decklog
EXPOSE 7411
ENTRYPOINT ["/usr/local/bin/decklog"]
CMD ["serve", "--listen", "0.0.0.0:7411"]
