# The stories' worker. It keeps its prompt as ~/signs/ROLE-TASK-TURN, plays the story's
# ROLE-TASK.sh or ROLE.sh, and advances. With neither, an implementer writes a file.
set -e
task=$AINARRES_TASK role=$AINARRES_ROLE turn=1
while [ -e ~/signs/"$role-$task-$turn" ]; do turn=$((turn + 1)); done
cat >~/signs/"$role-$task-$turn"

# await NAME waits for a sign, for as long as the story lasts.
await() {
  until [ -e ~/signs/"$1" ]; do test -d ~/signs || exit 1; sleep 0.05; done
}

if [ -e ~/"$role-$task.sh" ]; then
  . ~/"$role-$task.sh"
elif [ -e ~/"$role.sh" ]; then
  . ~/"$role.sh"
elif [ "$role" = implementer ]; then
  echo "$task" >"task-$task.txt"
fi
ainarres advance
