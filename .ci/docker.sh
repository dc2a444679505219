# shellcheck shell=bash
# Private Docker engines for the tests. Source this file as root on Debian:
#
#     . .ci/docker.sh && trap stop_docker EXIT
#
# DOCKER_HOST is then an engine with the classic image store, and TEST_CONTAINERD_HOST one with the
# containerd image store. Each listens on a unix socket in a folder of its own, changes no network
# setting, and shares nothing with any other engine on the machine.

start_docker() {
    if ! command -v dockerd >/dev/null; then
        apt-get update -qq || return
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends docker.io >/dev/null ||
            return
    fi
    # Not under TMPDIR, which can be too long for a socket's path.
    docker_home=$(mktemp -d /tmp/onnx-matrix-docker.XXXXXX) || return
    docker_pids=()
    if ! start_engine classic false "$PATH"; then
        stop_docker
        return 1
    fi
    export DOCKER_HOST="unix://$docker_home/classic/docker.sock"
    # The tests make their base images, so nothing is to come from a registry.
    export ONNX_MATRIX_PULL=never
    local programs="$docker_home/debian-13/usr"
    if unpack_debian_13 && start_engine containerd true "$programs/sbin:$programs/bin:$PATH"; then
        export TEST_CONTAINERD_HOST="unix://$docker_home/containerd/docker.sock"
    else
        echo "There is no engine with the containerd image store, so its tests will skip." >&2
    fi
}

# Debian 12's engine is too old for the containerd store. Debian 13's runs there, and is not installed.
unpack_debian_13() (
    mkdir -p "$docker_home/apt/lists/partial" "$docker_home/apt/sources" && cd "$docker_home/apt" || return
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian trixie main" \
        >sources/debian-13.list
    private=(-qq -oDir::Etc::SourceList=/dev/null "-oDir::Etc::SourceParts=$PWD/sources"
        "-oDir::State::Lists=$PWD/lists" "-oDir::Cache=$PWD" -oAPT::Sandbox::User=root)
    apt-get "${private[@]}" update && apt-get "${private[@]}" download docker.io containerd || return
    for package in ./*.deb; do
        dpkg-deb -x "$package" "$docker_home/debian-13" || return
    done
)

# start_engine NAME WITH_THE_CONTAINERD_STORE PATH
start_engine() {
    local home="$docker_home/$1" _
    mkdir "$home" || return
    echo "{\"features\": {\"containerd-snapshotter\": $2}}" >"$home/daemon.json"
    PATH="$3" dockerd --config-file "$home/daemon.json" \
        --data-root "$home/data" --exec-root "$home/exec" --pidfile "$home/pid" \
        --containerd-namespace "${docker_home##*/}-$1" --host "unix://$home/docker.sock" \
        --iptables=false --ip6tables=false --bridge=none --ip-forward=false --ip-masq=false \
        </dev/null >"$home/log" 2>&1 &
    docker_pids+=($!)
    for _ in $(seq 300); do
        grep -qs "API listen on" "$home/log" && return 0
        kill -0 "${docker_pids[-1]}" 2>/dev/null || break
        sleep 0.2
    done
    echo "The private Docker engine with the $1 image store did not start:" >&2
    tail -n 20 "$home/log" >&2
    return 1
}

stop_docker() {
    [ -n "${docker_home:-}" ] || return 0
    kill "${docker_pids[@]}" 2>/dev/null || true
    wait "${docker_pids[@]}" 2>/dev/null || true
    # An engine leaves this mount behind.
    umount "$docker_home"/*/exec/netns/default 2>/dev/null || true
    rm -rf --one-file-system "$docker_home"
    unset DOCKER_HOST TEST_CONTAINERD_HOST ONNX_MATRIX_PULL docker_home docker_pids
}

start_docker
