#!/usr/bin/env bash
# Starts Redis and two instances of the sample, and shows them sharing the search limit of 5 a minute.
#
# Usage: shared-limit.sh [first port] [second port] [Redis port]
set -euo pipefail
ports=("${1:-8081}" "${2:-8082}")
redis_port=${3:-6390}
source "$(dirname "$0")/servers.sh"

echo "Starting Redis on port $redis_port, and the sample on ports ${ports[0]} and ${ports[1]}"
start_redis "$redis_port"
for port in "${ports[@]}"; do
  launch_sample "$port" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC \
    -Dspring.profiles.active=redis -Dspring.data.redis.port="$redis_port"
  samples[port]=$sample
done
for port in "${ports[@]}"; do await_sample "$port" "${samples[port]}"; done

for request in 0 1 2 3 4 5 6 7; do
  port=${ports[request % 2]}
  answer=$(curl -sS --noproxy '*' -o /dev/null -D - "http://127.0.0.1:$port/api/search?q=time" | tr -d '\r')
  echo "port $port:" $(grep -iE '^(HTTP/|X-RateLimit-Remaining|Retry-After)' <<<"$answer")
done
