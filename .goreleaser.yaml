# goreleaser release --snapshot --clean   writes the archives and packages to dist/
version: 2
project_name: iflow

env:
  - CGO_ENABLED=0

before:
  hooks:
    - hack/extras

builds:
  - main: ./cmd/iflow
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - docs
      - { src: build/iflow-guest-linux-*, strip_parent: true }
      - { src: build/completions, dst: completions }
      - { src: build/iflow.1.gz, strip_parent: true }
      - { src: build/THIRD-PARTY-NOTICES, strip_parent: true }

nfpms:
  - formats: [deb, rpm]
    maintainer: The iflow maintainers
    description: A coding agent that does its work inside a sandbox
    section: devel
    recommends: [git]
    contents:
      - { src: build/iflow-guest-linux-*, dst: /usr/libexec/iflow/ }
      - { src: build/completions/iflow.bash, dst: /usr/share/bash-completion/completions/iflow }
      - { src: build/completions/iflow.fish, dst: /usr/share/fish/vendor_completions.d/iflow.fish }
      - { src: build/completions/iflow.zsh, dst: /usr/share/zsh/vendor-completions/_iflow, packager: deb }
      - { src: build/completions/iflow.zsh, dst: /usr/share/zsh/site-functions/_iflow, packager: rpm }
      - { src: build/iflow.1.gz, dst: /usr/share/man/man1/iflow.1.gz }
      - { src: README.md, dst: /usr/share/doc/iflow/README.md }
      - { src: docs, dst: /usr/share/doc/iflow/docs, type: tree }
      - { src: build/THIRD-PARTY-NOTICES, dst: /usr/share/doc/iflow/copyright, packager: deb }
      - { src: build/THIRD-PARTY-NOTICES, dst: /usr/share/licenses/iflow/THIRD-PARTY-NOTICES, packager: rpm }
      - { src: hack/deb/apparmor-profile, dst: /usr/share/iflow/apparmor-profile, packager: deb }
    overrides:
      deb:
        scripts:
          postinstall: hack/deb/postinst
          preremove: hack/deb/prerm

checksum:
  name_template: checksums.txt
