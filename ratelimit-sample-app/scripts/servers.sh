# Sourced by the other scripts: starts Redis and the sample on loopback, and stops them when the script ends.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
jar=$scripts/../target/ratelimit-sample-app.jar

fail() {
  echo "$*" >&2
  exit 1
}

need() {
  for program; do command -v "$program" >/dev/null || fail "This script needs $program on the PATH."; done
}

[ -f "$jar" ] || fail "Build the sample first, in the root folder: mvn package -Dmaven.test.skip"
need java curl
work=$(mktemp -d)
cd "$work"

# Keeps the logs if the script failed.
clean_up() {
  local status=$?
  exec 3>&2 2>/dev/null
  kill -KILL $(jobs -p) || true
  wait
  if [ "$status" = 0 ]; then rm -rf "$work"; else echo "The logs are in $work" >&3; fi
}
trap clean_up EXIT
trap 'exit 130' INT TERM

# await <process> <its log> <what it logs once it listens>
# Asking the port instead would take any other server there for ours.
await() {
  local deadline=$((SECONDS + 180))
  until grep -qs "$3" "$2"; do
    kill -0 "$1" 2>/dev/null && ((SECONDS < deadline)) || fail "$(tail -n 20 "$2")"
    sleep 0.1
  done
}

# start_redis <port> [options]; sets $redis to its process.
start_redis() {
  need redis-server
  rm -f redis.log
  redis-server --bind 127.0.0.1 --port "$1" --save '' "${@:2}" >redis.log 2>&1 &
  redis=$!
  await "$redis" redis.log 'Ready to accept connections'
}

# launch_sample <port> [JVM options]; sets $sample to its process.
launch_sample() {
  java "${@:2}" -jar "$jar" --server.port="$1" >"sample-$1.log" 2>&1 &
  sample=$!
}

# await_sample <port> <process>
await_sample() {
  await "$2" "sample-$1.log" 'Started BookshopApplication'
}

# start_sample <port> [JVM options]; launches it and waits.
start_sample() {
  launch_sample "$@"
  await_sample "$1" "$sample"
}
