#!/usr/bin/env bash
# Runs ./setup on the last commit in a minimal Debian 12 root, then both ways of installing, and then the tests.
# It needs root and debootstrap, and makes DIR unless that is such a root already.
#
#   tests/fresh_root.sh DIR
set -euo pipefail
root=$(realpath "${1:?usage: tests/fresh_root.sh DIR}")
[[ -e $root/etc/debian_version ]] || debootstrap --variant=minbase bookworm "$root"
git clone --quiet "file://$(git -C "$(dirname "$0")" rev-parse --show-toplevel)" "$root/tq"

# The mounts end with the namespace. The root is a mount too, so that the tests can make network namespaces.
# shellcheck disable=SC2016
unshare --mount --fork bash -euc '
  mount --bind "$1" "$1"
  mount --types proc proc "$1/proc"
  mount --rbind /dev "$1/dev"
  mount --rbind /sys "$1/sys"
  exec chroot "$1" env -i PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root bash -euxc "$2"
' - "$root" '
  cd /tq
  ./setup
  cmake --install build >/dev/null
  cpack --config build/CPackConfig.cmake -B /tmp/dist
  apt-get install -qq /tmp/dist/*.deb
  cd /
  /usr/local/bin/tq top-talkers -r /usr/local/share/tq/sample.pcap
  /usr/bin/tq top-talkers -r /usr/share/tq/sample.pcap
  /tq/setup test
'
