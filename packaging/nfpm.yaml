# Describes both packages. build.sh sets the variables, and runs nfpm in the folder that it has laid out.
name: ${PACKAGE}
description: ${DESCRIPTION}
arch: ${GOARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
maintainer: ${MAINTAINER}
homepage: https://github.com/fleetload/fleetload
license: Apache-2.0

contents:
  - {src: usr, dst: /usr, type: tree}
  - {src: etc/fleetload, dst: /etc/fleetload, type: config|noreplace|tree}
  - {src: debian, dst: /usr, type: tree, packager: deb}
  - {src: zsh/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: zsh/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {dst: "/usr/share/licenses/${PACKAGE}", type: dir, packager: rpm, expand: true}
  - {src: LICENSE, dst: "/usr/share/licenses/${PACKAGE}/LICENSE", type: license, packager: rpm, expand: true}

scripts:
  postinstall: postinstall.sh
  preremove: preremove.sh
  postremove: postremove.sh

rpm:
  buildhost: fleetload # The same from any machine.

overrides:
  deb:
    depends: ["${DEB_DEPENDS}"]
  rpm:
    depends: ["${RPM_DEPENDS}"]
