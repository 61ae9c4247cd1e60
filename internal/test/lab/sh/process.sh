# shellcheck shell=bash
# Starts, awaits and stops the processes of the lab, each known by a name.

# A pid file also holds the boot id and start time, so a reused pid is never taken for ours.
# A killed process shows as a zombie while its other threads still hold its ports.
identity() { # PID; fails once the process has ended
  local stat fields
  read -r stat 2>/dev/null <"/proc/$1/stat" && read -ra fields <<<"${stat##*) }" &&
    [[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] && echo "$(</proc/sys/kernel/random/boot_id)/${fields[19]}"
}
record() { echo "$2 $(identity "$2" || echo ended)" >"$LAB_DIR/pids/$1"; } # NAME PID
pid_of() { # NAME; fails unless it is running
  local pid id
  [[ -f $LAB_DIR/pids/$1 ]] && read -r pid id <"$LAB_DIR/pids/$1" && [[ $(identity "$pid") == "$id" ]] && echo "$pid"
}
family() { echo "$1"; for child in $(ps -o pid= --ppid "$1"); do family "$child"; done; }
spawn() { setsid "${@:2}" </dev/null >"$LAB_DIR/logs/$1.log" 2>&1 9<&- & record "$1" $!; } # NAME CMD...
enter() { # NAMESPACE; sets ENTER to the command prefix that joins it
  local pid
  pid=$(pid_of "ns-$1") || die "not up; run: $0 up"
  ENTER=(nsenter --target "$pid" "${JOIN_USER[@]}" --net --mount env -C "$PWD" --)
}
inside() { enter "$1"; "${ENTER[@]}" "${@:2}"; }            # NAMESPACE CMD...
serve() { enter "$1"; spawn "$2" "${ENTER[@]}" "${@:3}"; }  # NAMESPACE NAME CMD...
await() { # NAME CMD...; retries CMD for PATIENCE seconds, or a minute, while NAME is running
  local deadline=$((SECONDS + ${PATIENCE:-60}))
  until "${@:2}" >/dev/null 2>&1; do
    if ! pid_of "$1" >/dev/null || ((SECONDS > deadline)); then
      tail -n 15 "$LAB_DIR/logs/$1.log" >&2; die "$1 did not become ready; see $LAB_DIR/logs"
    fi
    sleep 0.1
  done
}
stop() { # NAME...; the state is disposable, so nothing needs a graceful shutdown
  local file pid pids=()
  for file; do
    if pid=$(pid_of "${file##*/}"); then mapfile -t -O ${#pids[@]} pids < <(family "$pid"); fi
  done
  ((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" 2>/dev/null || true
  for pid in "${pids[@]}"; do while identity "$pid" >/dev/null; do sleep 0.05; done; done
}
