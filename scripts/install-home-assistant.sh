#!/bin/sh
# Installs the Home Assistant that its power driver is tested against. It does not need root.
# The tests find it through OUTLIVE_HOME_ASSISTANT, which names the folder given.
set -eu

mkdir -p "$1"
cd "$1"

micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$PWD/python" python=3.14 pip
python/bin/python -m pip install --quiet --root-user-action ignore --no-compile homeassistant==2026.12.4
touch installed
