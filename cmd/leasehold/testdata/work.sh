#!/bin/sh
# A command that forks. All of its processes share a flock, so the next leader's
# copy can tell whether any of them is left. $1 says how they take SIGTERM:
#   obey      they exit
#   drain     the first exits, and its children once the file "drained" exists
#   stubborn  they ignore it
# With "escape" as $2, one of them leaves the process group.
say() { echo "$LEASEHOLD_IDENTITY $*" >>journal; }

if [ "$1" = child ]; then
	case $2 in
	drain) trap 'say draining; until [ -e drained ]; do sleep 0.05; done; say drained; exit' TERM ;;
	stubborn) trap 'say ignoring' TERM ;;
	esac
	touch "$3"
	while :; do
		sleep 600 &
		wait
	done
fi

exec 9>>working
flock -n 9 || say OVERLAP
[ "$1" = stubborn ] && trap : TERM
trap 'say reloading' HUP
("$0" child "$1" "$LEASEHOLD_TOKEN.1" &)
${2:+setsid} "$0" child "$1" "$LEASEHOLD_TOKEN.2" &
until [ -e "$LEASEHOLD_TOKEN.1" ] && [ -e "$LEASEHOLD_TOKEN.2" ]; do sleep 0.02; done
say "working token=$LEASEHOLD_TOKEN guardian=$PPID${2:+ escaped=$!}"
while :; do
	sleep 600 &
	wait
done
