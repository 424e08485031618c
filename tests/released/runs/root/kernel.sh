# Usage: kernel.sh build|run LANES [LENGTH]
[ "$1" = build ] && exit 0
echo "$2" >> ../ran
[ "$2" = 4 ] && [ -e ../hold ] && touch ../held && sleep 600
[ "$2" = 8 ] && [ "$3" = 100 ] && echo "mismatch at 96" && exit 1
echo "correct in $(($3 / $2)) ms"
