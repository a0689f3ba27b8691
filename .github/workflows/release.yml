# Builds the archives, wheels and npm package for a tag, and attaches them to a draft release.
# It uploads nothing to a package registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # A static binary runs on both kinds of Linux, so its wheel is tagged for both.
          - { system: linux-x64, os: ubuntu-24.04, target: x86_64-unknown-linux-musl, tags: manylinux2014 musllinux_1_1 }
          - { system: linux-arm64, os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, tags: manylinux2014 musllinux_1_1 }
          - { system: darwin-arm64, os: macos-latest, target: aarch64-apple-darwin }
          - { system: darwin-x64, os: macos-latest, target: x86_64-apple-darwin }
          - { system: win32-x64, os: windows-latest, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/ruleform${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.100 --profile minimal --target "$TARGET" && rustup default 1.100
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y musl-tools
          echo "TARGET_CC=musl-gcc" >> "$GITHUB_ENV"
      - name: Build the binary and its wheel
        working-directory: .github/packaging/python
        env:
          TAGS: ${{ matrix.tags }}
        run: |
          read -ra tags <<< "${TAGS:+--compatibility $TAGS}"
          pipx run 'maturin>=1.8,<2' build --release --target "$TARGET" --out ../../../dist "${tags[@]}"
      - name: Try the binary
        run: |
          mkdir "$RUNNER_TEMP/trial"
          for command in init apply "plan --check"; do
            read -ra words <<< "$command"
            "$BINARY" -C "$RUNNER_TEMP/trial" "${words[@]}"
          done
      - name: Make the archive
        env:
          SYSTEM: ${{ matrix.system }}
        run: |
          mkdir -p stage/completions
          cp "$BINARY" README.md LICENSE CHANGELOG.md stage
          "$BINARY" man > stage/ruleform.1
          for shell in bash zsh fish powershell; do
            "$BINARY" completions "$shell" > "stage/completions/ruleform.$shell"
          done
          tar -czf "dist/ruleform-$SYSTEM.tar.gz" -C stage .
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.system }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - name: Make the npm package
        working-directory: dist
        run: |
          binaries=()
          for archive in ruleform-*.tar.gz; do
            system=$(basename "${archive#ruleform-}" .tar.gz)
            mkdir "$RUNNER_TEMP/$system" && tar -xzf "$archive" -C "$RUNNER_TEMP/$system"
            binaries+=("$system=$(find "$RUNNER_TEMP/$system" -name ruleform -o -name ruleform.exe)")
          done
          ../.github/packaging/npm/pack "${binaries[@]}"
          sha256sum ruleform-* > SHA256SUMS
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --draft --notes-file CHANGELOG.md
