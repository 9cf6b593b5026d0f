version: 2
project_name: decklog

before:
  hooks:
    - mkdir -p completions
    - sh -c 'go run ./cmd/decklog completion bash > completions/decklog.bash'
    - sh -c 'go run ./cmd/decklog completion zsh > completions/_decklog'
    - sh -c 'go run ./cmd/decklog completion fish > completions/decklog.fish'
    - sh -c 'go run ./cmd/decklog completion powershell > completions/decklog.ps1'

builds:
  - main: ./cmd/decklog
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/decklog/decklog/internal/cli.release=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README*
      - LICENSE*
      - CHANGELOG.md
      - docs/*
      - deploy/*
      - completions/*decklog*

checksum:
  name_template: checksums.txt

release:
  draft: true
