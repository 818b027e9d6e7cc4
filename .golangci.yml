version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nilerr, noinlineerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    # Each layer imports only the layers below it. docs/architecture.md lists them.
    depguard:
      rules:
        envoy:
          files: ["${base-path}/envoy/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
        doors:
          files: ["${base-path}/extauthz/**", "${base-path}/ratelimit/**", "${base-path}/extproc/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
        door:
          files: ["${base-path}/door/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
        gate:
          files: ["${base-path}/gate/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
            - pkg: github.com/plangate/plangate/door
        keys:
          files: ["${base-path}/keys/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
            - pkg: github.com/plangate/plangate/door
            - pkg: github.com/plangate/plangate/gate
        books:
          files: ["${base-path}/books/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
            - pkg: github.com/plangate/plangate/door
            - pkg: github.com/plangate/plangate/gate
            - pkg: github.com/plangate/plangate/keys
        plans:
          files: ["${base-path}/plans/**", "${base-path}/schema/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
            - pkg: github.com/plangate/plangate/door
            - pkg: github.com/plangate/plangate/gate
            - pkg: github.com/plangate/plangate/keys
            - pkg: github.com/plangate/plangate/books
        meter:
          files: ["${base-path}/meter/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
            - pkg: github.com/plangate/plangate/door
            - pkg: github.com/plangate/plangate/gate
            - pkg: github.com/plangate/plangate/keys
            - pkg: github.com/plangate/plangate/books
            - pkg: github.com/plangate/plangate/plans
            - pkg: github.com/plangate/plangate/schema
            - pkg: github.com/plangate/plangate/store
        store:
          files: ["${base-path}/store/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
            - pkg: github.com/plangate/plangate/door
            - pkg: github.com/plangate/plangate/gate
            - pkg: github.com/plangate/plangate/keys
            - pkg: github.com/plangate/plangate/books
            - pkg: github.com/plangate/plangate/plans
            - pkg: github.com/plangate/plangate/schema
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/testing/testbooks/**"]
          deny:
            - pkg: github.com/plangate/plangate/cmd
            - pkg: github.com/plangate/plangate/envoy
            - pkg: github.com/plangate/plangate/extauthz
            - pkg: github.com/plangate/plangate/ratelimit
            - pkg: github.com/plangate/plangate/extproc
            - pkg: github.com/plangate/plangate/door
            - pkg: github.com/plangate/plangate/gate
            - pkg: github.com/plangate/plangate/keys
            - pkg: github.com/plangate/plangate/books
            - pkg: github.com/plangate/plangate/plans
            - pkg: github.com/plangate/plangate/schema
            - pkg: github.com/plangate/plangate/meter
            - pkg: github.com/plangate/plangate/store
    nolintlint: {require-explanation: true, require-specific: true}
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: var-naming
        - name: unused-parameter
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [github.com/plangate/plangate]}
