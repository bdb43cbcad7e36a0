# shellcheck shell=bash
# Installs programs for the checks, once, and puts them on PATH. Sourced by other scripts.

tools=${XDG_CACHE_HOME:-$HOME/.cache}/a2a-sidecar/tools

# from_debian PROGRAM PACKAGE...: the tests start their own servers, so no service is started.
from_debian() (
  command -v "$1" >/dev/null && return
  local sudo=() policy=/usr/sbin/policy-rc.d
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  if [ ! -e $policy ]; then
    trap '"${sudo[@]}" rm -f $policy' EXIT
    printf '#!/bin/sh\nexit 101\n' | "${sudo[@]}" install -m 755 /dev/stdin $policy
  fi
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${@:2}" >/dev/null
)

# from_conda PACKAGE...: each list of packages gets a folder of its own.
from_conda() {
  local prefix
  prefix=$tools/$(echo "$*" | tr -c 'a-z0-9.\n' -)
  if [ ! -e "$prefix/installed" ]; then
    command -v micromamba >/dev/null || { echo "micromamba is needed to install $*" >&2; return 1; }
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >/dev/null
    touch "$prefix/installed"
  fi
  PATH=$prefix/bin:$PATH
}
