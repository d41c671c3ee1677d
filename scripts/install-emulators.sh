#!/bin/sh
# Installs the third-party emulators that the power drivers are tested against. It needs Debian, but not root.
# The tests find them through OUTLIVE_EMULATORS, which names the folder given.
set -eu

mkdir -p "$1"
cd "$1"

micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$PWD/python" \
    python=3.11 pip pycurl pexpect
python/bin/python -m pip install --quiet --root-user-action ignore sushy-tools==2.2.0 fakepve==0.5.0

# The packages are only unpacked, because installing snmpd would start a server.
packages=$(apt-get install --simulate --reinstall --no-install-recommends snmpd | awk '$1 == "Inst" {print $2}')
# shellcheck disable=SC2086 # It is a list.
apt-get download -qq fence-agents $packages
for package in *.deb; do
    dpkg -x "$package" debian
    rm "$package"
done
touch installed
