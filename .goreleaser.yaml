version: 2
project_name: whyhook

before:
  hooks:
    - sh -c 'mkdir -p build/completions && go run . man | gzip -9n > build/whyhook.1.gz'
    - sh -c 'for shell in bash zsh fish powershell; do go run . completion $shell > build/completions/whyhook.$shell || exit; done'

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X whyhook/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/**/*
      - { src: build/whyhook.1.gz, dst: man, strip_parent: true }
      - { src: build/completions/*, dst: completions, strip_parent: true }

nfpms:
  - formats: [deb]
    description: A webhook tunnel and inspector that tells you why a signature fails
    maintainer: The whyhook authors
    license: MIT
    section: devel
    contents:
      - { src: build/whyhook.1.gz, dst: /usr/share/man/man1/whyhook.1.gz }
      - { src: build/completions/whyhook.bash, dst: /usr/share/bash-completion/completions/whyhook }
      - { src: build/completions/whyhook.zsh, dst: /usr/share/zsh/vendor-completions/_whyhook }
      - { src: build/completions/whyhook.fish, dst: /usr/share/fish/vendor_completions.d/whyhook.fish }
      - { src: LICENSE, dst: /usr/share/doc/whyhook/copyright }

changelog:
  disable: true
