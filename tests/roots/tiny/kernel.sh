# Usage: kernel.sh build|run FOLDER TARGET-ID [LENGTH]
# Tests plant faults by replacing the marked lines with shell code that looks at $id.
id=$3
if [ "$1" = build ]; then
  : BUILD-FAULT
  echo "$id" > "$2/program"
else
  : RUN-FAULT
  [ "$(cat "$2/program")" = "$id" ] && echo correct && echo "took $4 ms"
fi
