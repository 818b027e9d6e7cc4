version: 2
project_name: plangate

# plangate version prints what Go records of the tag, so no flag sets it.
builds:
  - id: plangate
    main: ./cmd/plangate
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]

  - id: module
    main: ./cmd/libplangate
    binary: libplangate
    buildmode: c-shared
    env:
      - CGO_ENABLED=1
      - CC={{ if eq .Arch "arm64" }}aarch64{{ else }}x86_64{{ end }}-linux-gnu-gcc
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
    # Only the archives for Linux have the module.
    allow_different_binary_count: true
    files:
      - LICENSE
      - README*
      - plangate.yaml
      - {src: schema/policy.schema.json, dst: plangate.schema.json}
      - docs
      - deploy/helm
      - deploy/*/*.yaml

checksum:
  name_template: checksums.txt

# A person reads the release before it is public.
release:
  draft: true
