version: 2
project_name: plangate

# plangate version prints what Go records of the tag, so no flag sets it.
builds:
  - main: ./cmd/plangate
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]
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
