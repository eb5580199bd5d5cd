# The demo project's check: every tool must parse, and every test must pass.
for tool in tools/*.sh; do
  [ ! -e "$tool" ] || sh -n "$tool" || exit 1
done
for test in tests/*.sh; do
  [ ! -e "$test" ] || sh "$test" || { echo "FAIL: $test"; exit 1; }
done
