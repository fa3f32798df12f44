# SPDX-License-Identifier: GPL-2.0
#
# A model of GitHub's runner, which follows action.yml step by step. It knows only the YAML and
# the expressions that the file has, and fails on any other. Archives stand for GitHub's cache.
#
# Under $RUNNER are the action, the workspace, the user's home, those archives, and in "bin"
# the commands that replace the machine's.

declare -A STEP CONTEXT OUTPUT
# What starts a step as the runner's user.
AS_USER=()
# The job's own variables.
JOB_ENV=()

# make_runner DIR ACTION
make_runner() {
	RUNNER=$1 ACTION=$2 WORKSPACE="$1/work space"
	mkdir -p "$WORKSPACE" "$RUNNER"/{bin,home,temp,archives}
}

# Leaves only the archives, as for a job on another hosted runner.
next_job() {
	find "$RUNNER"/{home,temp} -mindepth 1 -delete
}

# mock COMMAND SCRIPT
mock() {
	printf '#!/bin/bash\n%s\n' "$2" >"$RUNNER/bin/$1"
	chmod +x "$RUNNER/bin/$1"
}

# expand TEXT: sets VALUE.
expand() {
	VALUE=$1
	[[ $1 == *\$\{\{* ]] || return 0
	[[ $1 =~ ^\$\{\{\ ([a-z.-]+)\ \}\}$ ]] || fail "the model has no expression $1"
	VALUE=${CONTEXT[${BASH_REMATCH[1]}]:-}
}

# Without a function of the status, a step needs all before it to have succeeded.
step_is_due() {
	local condition=${STEP[if]:-} value

	[[ $condition == *'!cancelled() && '* ]] || ((!ACTION_STATUS)) || return 1
	[[ -n $condition ]] || return 0
	[[ ${condition/!cancelled() && /} =~ ^\$\{\{\ ([a-z.-]+)\ ([=!])=\ \'([a-z]*)\'\ \}\}$ ]] ||
		fail "the model has no condition $condition"
	value=${CONTEXT[${BASH_REMATCH[1]}]:-}
	if [[ ${BASH_REMATCH[2]} == = ]]; then
		[[ $value == "${BASH_REMATCH[3]}" ]]
	else
		[[ $value != "${BASH_REMATCH[3]}" ]]
	fi
}

run_script() {
	local key line variables=() script=${STEP[run]//\'/} outputs=$RUNNER/temp/outputs

	[[ $script != *\$\{\{* ]] || fail "an expression is pasted into a script: $script"
	for key in "${!STEP[@]}"; do
		[[ $key == env.* ]] || continue
		expand "${STEP[$key]}"
		variables+=("${key#env.}=$VALUE")
	done
	rm -f "$outputs"
	"${AS_USER[@]}" env -i -C "$WORKSPACE" PATH="$RUNNER/bin:$PATH" HOME="$RUNNER/home" \
		GITHUB_ACTION_PATH="$ACTION" GITHUB_WORKSPACE="$WORKSPACE" GITHUB_OUTPUT="$outputs" \
		RUNNER_TEMP="$RUNNER/temp" "${JOB_ENV[@]}" "${variables[@]}" \
		bash -e -o pipefail -c "$script" </dev/null >>"$RUNNER/log" 2>&1 || ACTION_STATUS=$?
	[[ -e $outputs ]] || return 0
	while IFS= read -r line; do
		CONTEXT[steps.${STEP[id]}.outputs.${line%%=*}]=${line#*=}
	done <"$outputs"
}

# Sets CACHE_KEY, and CACHE_PATH. An entry is found only under the path that it was saved from.
read_cache_inputs() {
	expand "${STEP[with.key]}"
	CACHE_KEY=$VALUE
	assert_match "$CACHE_KEY" '^[^,]{1,512}$' "the cache's key"
	expand "${STEP[with.path]}"
	CACHE_PATH=$VALUE
}

restore_cache() {
	local key path found=

	read_cache_inputs
	expand "${STEP[with.restore-keys]}"
	[[ -e $RUNNER/archives/index ]] || return 0
	while read -r key path; do
		[[ $key != "$VALUE"* || $path != "$CACHE_PATH" ]] || found=$key
	done <"$RUNNER/archives/index"
	[[ -n $found ]] || return 0
	"${AS_USER[@]}" tar -x -P -f "$RUNNER/archives/$found"
	CONTEXT[steps.${STEP[id]:-}.outputs.cache-matched-key]=$found
}

save_cache() {
	read_cache_inputs
	[[ ! -e $RUNNER/archives/$CACHE_KEY ]] || fail "the cache already has $CACHE_KEY"
	tar -c -P --posix -f "$RUNNER/archives/$CACHE_KEY" "$CACHE_PATH"
	echo "$CACHE_KEY $CACHE_PATH" >>"$RUNNER/archives/index"
	SAVED+=("$CACHE_KEY")
}

run_step() {
	((${#STEP[@]})) && step_is_due || return 0
	case ${STEP[uses]:-${STEP[shell]}} in
	bash) run_script ;;
	actions/cache/restore@*) restore_cache ;;
	actions/cache/save@*) save_cache ;;
	*) fail "the model cannot run the step '${STEP[name]}'" ;;
	esac
}

# section NAME: prints that part of action.yml, without comments and empty lines.
section() {
	sed -n "/^ *#/d; /^\$/d; /^$1:/,/^[a-z]/{/^ /p}" "$ACTION/action.yml"
}

run_steps() {
	local line lines map=

	STEP=()
	mapfile -t lines < <(section runs)
	for line in "${lines[@]:2}"; do
		if [[ $line == '    - '* ]]; then
			run_step
			STEP=()
		fi
		[[ $line =~ ^\ {4}[\ -]\ (\ \ )?([A-Za-z_-]+):\ ?(.*)$ ]] || fail "the model cannot read: $line"
		[[ -n ${BASH_REMATCH[1]} ]] || map=${BASH_REMATCH[2]}
		STEP[${BASH_REMATCH[1]:+$map.}${BASH_REMATCH[2]}]=${BASH_REMATCH[3]}
	done
	run_step
}

# shellcheck disable=SC2034 # for the tests
read_outputs() {
	local key value name

	while read -r key value; do
		[[ -n $value ]] || name=${key%:}
		[[ $key == value: ]] || continue
		expand "$value"
		OUTPUT[$name]=$VALUE
	done <<<"$(section outputs)"
}

# try_action NAME=VALUE...: sets ACTION_STATUS, OUTPUT, SAID, and in SAVED the new keys.
try_action() {
	local input

	CONTEXT=() SAVED=() ACTION_STATUS=0
	for input; do
		CONTEXT[inputs.${input%%=*}]=${input#*=}
	done
	: >"$RUNNER/log"
	run_steps
	read_outputs
	SAID=$(<"$RUNNER/log")
	[[ -z $SAID ]] || echo "$SAID"
}

use_action() {
	try_action "$@"
	((!ACTION_STATUS)) || fail "the action failed: ${SAID##*$'\n'}"
}

# is_refused REGEX NAME=VALUE...: the last line is the only command to the runner, and an error.
is_refused() {
	try_action "${@:2}"
	((ACTION_STATUS)) || fail "the action should have refused: ${*:2}"
	assert_match "${SAID##*$'\n'}" "^::error title=refnic::.*$1" 'the last line'
	[[ ! $SAID =~ ::.*[$'\r\n'][[:space:]]*:: ]] || fail "more than one command: $SAID"
}
