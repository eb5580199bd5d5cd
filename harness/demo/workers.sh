# The demo's workers. They are scripts, not models: each reads its briefing from
# standard input, as an agent would, and ends with a verdict.
set -eu
briefing=$(cat)
title=$(printf '%s\n' "$briefing" | sed -n '/^# Task /{n;n;n;p;q;}')
told() { printf '%s\n' "$briefing" | grep -q "$1"; }

# tool NAME CODE writes a tool, and tested NAME INPUT OUTPUT writes its test.
tool() { mkdir -p tools && printf '%s\n' "$2" >"tools/$1.sh"; }
tested() { mkdir -p tests && printf '[ "$(echo %s | sh tools/%s.sh)" = %s ]\n' "$2" "$1" "$3" >"tests/$1.sh"; }

design() {
  if told '^# Task .* at validating'; then
    test -e tools/shout.sh && test -e tools/whisper.sh && grep -q whisper README.md
    ainarres advance --note "Both tools are there, tested and documented."
  else
    ainarres split <<'JSON'
[{"title": "Add shout"}, {"title": "Add whisper"}, {"title": "Document shout and whisper", "after": [0, 1]}]
JSON
  fi
}

implement() {
  case $1:$title in
  *:"Add shout") tool shout 'tr a-z A-Z' && tested shout hello HELLO ;;
  *:"Add whisper") tool whisper 'tr A-Z a-z' && tested whisper HELLO hello ;;
  *:Document*) echo 'tools/shout.sh and tools/whisper.sh change the case of their input.' >README.md ;;
  senior:*) tested rot13 hello uryyb ;;
  junior:*)
    if told '^rejected at checking'; then
      tool rot13 'tr a-zA-Z n-za-mN-ZA-M' # mended, but still with no test
    else
      tool rot13 'tr "a-zA-Z n-za-mN-ZA-M' # the quote is never closed
    fi
    ;;
  esac
  ainarres advance --note "Done by a script."
}

review() {
  for file in tools/*.sh; do
    if [ -e "$file" ] && [ ! -e "tests/${file#tools/}" ]; then
      exec ainarres reject --reason "$file has no test."
    fi
  done
  ainarres advance --note "Every tool has a test."
}

sleep 0.2 # long enough to see work overlap
case $AINARRES_ROLE in
designer) design ;;
implementer) implement "$1" ;;
reviewer) review ;;
esac
