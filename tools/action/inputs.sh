# SPDX-License-Identifier: GPL-2.0
#
# Checks the inputs, and puts them into PLAN. Exactly one of USES is given.

declare -A PLAN
USES=(link run subject)

# For each input, the function that checks it, and the uses that take it.
declare -A INPUTS=(
	[link]='link_type link' [name]='device link' [netdev]='device link' [card]='word link'
	[run]='file run' [subject]='subject subject'
	[kernel]='kernel run subject' [ksrc]='tree run subject' [config]='file run subject'
	[module]='folder run subject' [packages]='packages run subject' [apt-sources]='file run subject'
	[share]='folder run subject' [drop-in]='boolean run subject'
	[minutes]='number subject' [jobs]='number subject' [seed]='number subject'
	[known]='file subject' [results]='path subject' [trial]='words subject'
)

# refuse NAME REASON
refuse() {
	die "the input $1 is ${PLAN[$1]@Q}: $2"
}

# must_match NAME REGEX REASON
must_match() {
	[[ ${PLAN[$1]} =~ ^($2)$ ]] || refuse "$1" "$3"
}

check_link_type() {
	must_match "$1" 'refnic_roce|refnic_iwarp|rxe|siw' 'choose refnic_roce, refnic_iwarp, rxe or siw'
}

check_kernel() {
	must_match "$1" 'debug|bench|stock' 'choose debug, bench or stock'
}

check_device() {
	must_match "$1" '[[:alnum:]_][[:alnum:]_.-]{0,14}' \
		"a name has up to 15 letters, digits, '_', '.' and '-', and begins with none of the last two"
}

check_word() {
	must_match "$1" '[a-z0-9]+' 'not a word of small letters and digits'
}

check_number() {
	must_match "$1" '0|[1-9][0-9]{0,8}' 'not a whole number of up to nine digits'
}

check_boolean() {
	case ${PLAN[$1],,} in
	true | 1) PLAN[$1]=1 ;;
	false | 0) PLAN[$1]= ;;
	*) refuse "$1" 'choose true or false' ;;
	esac
}

check_words() {
	local words

	IFS=$' \t\r\n' read -r -d '' -a words < <(printf '%s\0' "${PLAN[$1]}")
	PLAN[$1]=${words[*]}
	must_match "$1" '[^[:cntrl:]]*' 'it has a control character'
}

check_packages() {
	PLAN[$1]=${PLAN[$1]//,/ }
	check_words "$1"
	must_match "$1" '([a-z0-9][a-z0-9+.-]+( |$))+' 'not names of Debian packages'
}

# The rig works in its own checkout, so it gets absolute paths.
check_path() {
	must_match "$1" '[^[:cntrl:]]*' 'not a path on one line'
	[[ ${PLAN[$1]} == /* ]] || PLAN[$1]=$GITHUB_WORKSPACE/${PLAN[$1]}
}

check_file() {
	check_path "$1"
	[[ -f ${PLAN[$1]} ]] || refuse "$1" 'no such file. Has actions/checkout run?'
}

check_folder() {
	check_path "$1"
	[[ -d ${PLAN[$1]} ]] || refuse "$1" 'no such folder. Has actions/checkout run?'
}

# kbuild puts the real path of its source into commands, without quotes.
check_tree() {
	check_folder "$1"
	PLAN[$1]=$(realpath -- "${PLAN[$1]}")
	must_match "$1" '[[:alnum:]_./+-]+' "kbuild needs a path of letters, digits and '_./+-'"
}

# As for "make hunt", a word is one of ours, and anything with a slash or a dot is a path.
check_subject() {
	if [[ ${PLAN[$1]} == *[./]* ]]; then
		check_file "$1"
	elif [[ ${PLAN[$1]} == lib* || ! -f $GITHUB_ACTION_PATH/tools/hunt/subjects/${PLAN[$1]}.sh ]]; then
		refuse "$1" "none of refnic's subjects. Begin the path of your own with ./"
	fi
}

# YAML's blocks end in a newline, and a workflow may have CRLF.
read_input() {
	local variable=INPUT_${1^^}

	variable=${variable//-/_}
	PLAN[$1]=
	[[ ! ${!variable:-} =~ [^[:space:]](.*[^[:space:]])? ]] || PLAN[$1]=${BASH_REMATCH[0]}
}

choose_use() {
	local name given=()

	for name in "${USES[@]}"; do
		[[ -z ${PLAN[$name]} ]] || given+=("$name")
	done
	((${#given[@]} == 1)) ||
		die "give exactly one of the inputs link, run and subject. Given: ${given[*]:-none}"
	PLAN[use]=${given[0]}
}

check_input() {
	local check=${INPUTS[$1]%% *} uses=${INPUTS[$1]#* }

	[[ " $uses " == *" ${PLAN[use]} "* ]] ||
		refuse "$1" "it goes with ${uses// / or }, not with ${PLAN[use]}"
	"check_$check" "$1"
}

check_inputs() {
	local name

	for name in "${!INPUTS[@]}"; do
		read_input "$name"
	done
	choose_use
	for name in "${!INPUTS[@]}"; do
		[[ -z ${PLAN[$name]} ]] || check_input "$name"
	done
}
