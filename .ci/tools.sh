# shellcheck shell=bash
# Installs what each tier of .ci/run needs, and puts it on the PATH. A tool that is there already is kept.
# The tests install the control plane, kubectl and helm themselves: see tests/lab.

cache=${XDG_CACHE_HOME:-$HOME/.cache}
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo -E)

has() {
    command -v "$1" >/dev/null
}

apt_update() {
    [ -n "${apt_is_updated:-}" ] || "${as_root[@]}" apt-get update -qq
    apt_is_updated=yes
}

apt_install() {
    apt_update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

conda_install() {
    local program=$1 prefix=$cache/outlive-$1
    PATH=$PATH:$prefix/bin
    has "$program" ||
        micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$program"
}

# Debian's package is unpacked, not installed: installing it would start a server.
unpack_promtool() {
    local folder=$cache/outlive-promtool package=prometheus
    PATH=$PATH:$folder/usr/bin
    if promtool --version >/dev/null 2>&1; then return; fi
    apt_update
    # From Debian 13 on, promtool has a package of its own.
    if apt-cache show promtool 2>/dev/null | grep '^Package: promtool$' >/dev/null; then package=promtool; fi
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq "$package" && dpkg -x "$package"_*.deb . && rm "$package"_*.deb)
}

install_for_every_tier() {
    has micromamba || { echo "error: .ci/run needs micromamba on the PATH, to install from conda-forge" >&2 && exit 2; }
    has cc || apt_install gcc libc6-dev
    has ip || apt_install iproute2
}

install_for_the_gate() {
    install_for_every_tier
    cargo fmt --version >/dev/null 2>&1 || rustup component add rustfmt
    cargo clippy --version >/dev/null 2>&1 || rustup component add clippy
    has shellcheck || apt_install shellcheck
    has readelf || apt_install binutils
    unpack_promtool
    conda_install actionlint
    conda_install cargo-deny
    conda_install opa
}

install_for_the_machines() {
    install_for_every_tier
    has debugfs || apt_install e2fsprogs
    has strip || apt_install binutils
    # The tests download the guest's packages with apt.
    apt_update
    # QEMU is unpacked too: installing it would remove a newer qemu-utils.
    PATH=$PATH:$cache/outlive-qemu/bin
    has qemu-system-x86_64 || scripts/unpack-qemu.sh "$cache/outlive-qemu"
}

install_for_the_slow_checks() {
    has chromium || apt_install chromium fonts-dejavu-core
    has jq || apt_install jq
    conda_install syft

    /usr/bin/python3 -c 'import jsonschema' 2>/dev/null || apt_install python3-jsonschema
    # The crate serde-sarif holds SARIF's schema, and `cargo info` unpacks it.
    cargo info --quiet serde-sarif@0.8.0 >/dev/null
    local schemas=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/serde-sarif-0.8.0/src/schema.json)
    export OUTLIVE_SARIF_SCHEMA=${schemas[0]}

    export OUTLIVE_EMULATORS=$cache/outlive-emulators
    if [ ! -e "$OUTLIVE_EMULATORS/installed" ]; then
        apt_update
        scripts/install-emulators.sh "$OUTLIVE_EMULATORS"
    fi

    export OUTLIVE_HOME_ASSISTANT=$cache/outlive-home-assistant
    [ -e "$OUTLIVE_HOME_ASSISTANT/installed" ] || scripts/install-home-assistant.sh "$OUTLIVE_HOME_ASSISTANT"

    export OUTLIVE_GITOPS_TOOLS=$cache/outlive-gitops
    [ -e "$OUTLIVE_GITOPS_TOOLS/installed" ] || scripts/install-gitops-tools.sh "$OUTLIVE_GITOPS_TOOLS"
}
