# shellcheck shell=bash
# A private Docker engine for the tests. Source this file as root on Debian:
#
#     . .ci/docker.sh && trap stop_docker EXIT
#
# The engine listens on a unix socket in a folder of its own, changes no network setting, and
# shares nothing with any other engine on the machine.

start_docker() {
    if ! command -v dockerd >/dev/null; then
        apt-get update -qq || return
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends docker.io >/dev/null ||
            return
    fi
    # Not under TMPDIR, which can be too long for a socket's path.
    docker_home=$(mktemp -d /tmp/onnx-matrix-docker.XXXXXX) || return
    echo '{}' >"$docker_home/daemon.json"
    dockerd --config-file "$docker_home/daemon.json" \
        --data-root "$docker_home/data" --exec-root "$docker_home/exec" --pidfile "$docker_home/pid" \
        --containerd-namespace "${docker_home##*/}" --host "unix://$docker_home/docker.sock" \
        --iptables=false --ip6tables=false --bridge=none --ip-forward=false --ip-masq=false \
        </dev/null >"$docker_home/log" 2>&1 &
    docker_pid=$!
    local _
    for _ in $(seq 300); do
        if grep -qs "API listen on" "$docker_home/log"; then
            export DOCKER_HOST="unix://$docker_home/docker.sock"
            # The tests make their base images, so nothing is to come from a registry.
            export ONNX_MATRIX_PULL=never
            return 0
        fi
        kill -0 "$docker_pid" 2>/dev/null || break
        sleep 0.2
    done
    echo "The private Docker engine did not start:" >&2
    tail -n 20 "$docker_home/log" >&2
    stop_docker
    return 1
}

stop_docker() {
    [ -n "${docker_home:-}" ] || return 0
    kill "$docker_pid" 2>/dev/null || true
    wait "$docker_pid" 2>/dev/null || true
    # The engine leaves this mount behind.
    umount "$docker_home/exec/netns/default" 2>/dev/null || true
    rm -rf --one-file-system "$docker_home"
    unset DOCKER_HOST ONNX_MATRIX_PULL docker_home docker_pid
}

start_docker
