#!/usr/bin/env bash
# Builds both packages, as deb and rpm. `make packages` runs it; docs/install.md has the variables.
set -euo pipefail
shopt -s inherit_errexit
umask 022
cd "$(dirname "$0")/.."

NFPM_VERSION=v2.48.0
OLD_GLIBC=2.17
TOOLS=$PWD/.tools
DIST=$(realpath -m "${DIST:-dist}")
HOST_ARCH=$(go env GOHOSTARCH)
MAINTAINER=${MAINTAINER:-The fleetload authors <fleetload@users.noreply.github.com>}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export VERSION MAINTAINER SOURCE_DATE_EPOCH
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# old_compiler ARCH prints the path of a C compiler for the old glibc, installing it on first use.
old_compiler() {
  local prefix=$TOOLS/gcc-$1 platform machine
  case $1 in
    amd64) platform=linux-64 machine=x86_64 ;;
    arm64) platform=linux-aarch64 machine=aarch64 ;;
    *) die "$1 is not an architecture: choose amd64 or arm64" ;;
  esac
  if [ ! -e "$prefix/ready" ]; then
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "gcc_$platform=14" "sysroot_$platform=$OLD_GLIBC" >&2 ||
      die "could not install the compiler for $1; \`make packages CC=cc\` builds with this machine's own"
    # It would have every program look for libraries in this folder.
    sed -i -E 's/-rpath +[^ }]+//g' "$prefix"/lib/gcc/*/*/specs
    touch "$prefix/ready"
  fi
  echo "$prefix/bin/$machine-conda-linux-gnu-gcc"
}

# for_arch ARCH COMMAND... runs a command with Go set to build the present package for an architecture.
for_arch() {
  local compiler=${CC:-}
  [[ $CGO_ENABLED == 0 || -n $compiler ]] || compiler=$(old_compiler "$1")
  GOARCH=$1 CC=$compiler "${@:2}"
}

# add_manual writes man pages and completions, which a variant of the program prints.
add_manual() {
  local share=$ROOT/usr/share
  for_arch "$HOST_ARCH" go build -trimpath -tags manual -ldflags "$GO_LDFLAGS" -o "$WORK/manual" "$MAIN"
  mkdir -p "$share"/{man/man1,bash-completion/completions,fish/vendor_completions.d} "$ROOT/zsh"
  XDG_CONFIG_HOME=/etc XDG_STATE_HOME=/var/lib "$WORK/manual" manual "$share/man/man1"
  gzip -9n "$share"/man/man1/*
  "$WORK/manual" completion bash >"$share/bash-completion/completions/$PACKAGE"
  "$WORK/manual" completion fish >"$share/fish/vendor_completions.d/$PACKAGE.fish"
  "$WORK/manual" completion zsh >"$ROOT/zsh/_$PACKAGE"
}

library_licenses() {
  local module dir file
  while read -r module dir; do
    for file in "$dir"/{LICEN[CS]E,NOTICE,COPYING}*; do
      [ ! -f "$file" ] || printf '==> %s: %s\n\n%s\n\n' "$module" "${file##*/}" "$(<"$file")"
    done
  done < <(
    echo "Go $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' "$MAIN" | sort -u
  )
}

add_documents() {
  local doc=$ROOT/usr/share/doc/$PACKAGE debian=$ROOT/debian/share
  install -m 644 -D -t "$doc" docs/*.md
  install -m 644 LICENSE "$ROOT"
  gzip -9n <CHANGELOG.md >"$doc/changelog.gz"
  library_licenses | gzip -9n >"$doc/library-licenses.gz"

  install -m 644 -D -t "$debian/doc/$PACKAGE" packaging/copyright
  install -m 644 -D "$SOURCE/lintian-overrides" "$debian/lintian/overrides/$PACKAGE"
  printf '%s (%s-1) unstable; urgency=medium\n\n  * See changelog.gz.\n\n -- %s  %s\n' \
    "$PACKAGE" "$VERSION" "$MAINTAINER" "$(date -uRd "@$SOURCE_DATE_EPOCH")" |
    gzip -9n >"$debian/doc/$PACKAGE/changelog.Debian.gz"
}

add_services() {
  local units=$ROOT/usr/lib/systemd/system unit script
  install -m 644 -D -t "$units" "$SOURCE"/fleetload*
  for unit in $UNITS ${HELPERS:-}; do
    install -m 644 -D packaging/sandbox.conf "$units/$unit.d/10-sandbox.conf"
    [ ! -e "$SOURCE/isolation.conf" ] || install -m 644 "$SOURCE/isolation.conf" "$units/$unit.d/20-isolation.conf"
  done
  install -m 644 -D "$SOURCE/users.conf" "$ROOT/usr/lib/sysusers.d/$PACKAGE.conf"
  [ ! -e "$SOURCE/sysctl.conf" ] || install -m 644 -D "$SOURCE/sysctl.conf" "$ROOT/usr/lib/sysctl.d/50-$PACKAGE.conf"
  mkdir "$ROOT/etc"
  cp -r --no-preserve=mode "$SOURCE/etc" "$ROOT/etc/fleetload"
  # A template is disabled by its own name, and its instances are stopped by a pattern.
  for script in packaging/scripts/*; do
    sed "s|@PACKAGE@|$PACKAGE|; s|@ENABLED@|$UNITS|; s|@RUNNING@|${UNITS//@./@\\\\*.}|; s|@TOKENS@|$TOKENS|" \
      "$script" >"$ROOT/${script##*/}"
  done
}

# add_monitoring keeps these out of the doc folder, which an image may leave out.
add_monitoring() {
  install -m 644 -D -t "$ROOT/usr/share/fleetload/monitoring" packaging/monitoring/{alerts.yml,dashboard.json}
}

# pack builds the program for $GOARCH, and packs it with a dependency on the newest glibc that it names.
pack() {
  local program=$ROOT/usr/bin/$PACKAGE glibc format
  go build -trimpath -ldflags "$GO_LDFLAGS" -o "$program" "$MAIN"
  glibc=$(readelf --version-info "$program" | sed -n 's/.*Name: GLIBC_\([0-9.]*\) .*/\1/p' | sort -V | tail -1)
  find "$ROOT" -exec touch -d "@$SOURCE_DATE_EPOCH" {} + # One commit always gives the same bytes.
  for format in deb rpm; do
    (cd "$ROOT" && DEB_DEPENDS=${glibc:+libc6 (>= $glibc)} RPM_DEPENDS=${glibc:+glibc >= $glibc} \
      "$NFPM" package --config "$OLDPWD/packaging/nfpm.yaml" --packager $format --target "$WORK/dist" >/dev/null)
  done
  echo "$PACKAGE $VERSION for $GOARCH needs ${glibc:+glibc }${glibc:-no C library}"
}

# build FOLDER builds $PACKAGE from a program's top folder, and its namesake here.
build() {
  local SOURCE=packaging/$1 MAIN=./$1/cmd/$PACKAGE ROOT=$WORK/$1 arch
  local -x DESCRIPTION
  DESCRIPTION=$(<"$SOURCE/description")
  add_manual
  add_documents
  add_services
  [ "$PACKAGE" != fleetload ] || add_monitoring
  for arch in $ARCHES; do for_arch "$arch" pack; done
}

[[ $VERSION =~ ^[0-9][0-9A-Za-z.+~]*$ ]] || die "the version $VERSION must start with a digit, and have only letters, digits and . + ~"
if [ -z "${CC:-}" ] && ! command -v micromamba >/dev/null; then
  echo "Without micromamba, these packages are for this machine's architecture and glibc only." >&2
  CC=$(go env CC)
fi
if [ -n "${CC:-}" ]; then ARCHES=${ARCHES:-$HOST_ARCH}; else ARCHES=${ARCHES:-amd64 arm64}; fi

NFPM=$TOOLS/nfpm-$NFPM_VERSION/nfpm
[ -x "$NFPM" ] || GOBIN=${NFPM%/*} CGO_ENABLED=0 go install -trimpath github.com/goreleaser/nfpm/v2/cmd/nfpm@$NFPM_VERSION

mkdir -p "$WORK/dist" "$DIST"
PACKAGE=fleetload-agent CGO_ENABLED=1 UNITS=fleetload-agent.service HELPERS=fleetload-agent-engines.service TOKENS=/etc/fleetload/agent.token build agent
PACKAGE=fleetload CGO_ENABLED=0 UNITS='fleetload.service fleetload-source@.service' TOKENS='/etc/fleetload/source/*.token' build aggregator
rm -f "$DIST"/fleetload[-_]*.{deb,rpm}
mv "$WORK"/dist/* "$DIST"
