# SPDX-License-Identifier: GPL-2.0
#
# open-iscsi, the disks that it finds, and I/O on them.

iscsid_listens() {
	[[ $(</proc/net/unix) == *@ISCSIADM_ABSTRACT_NAMESPACE* ]]
}

start_iscsid() {
	! iscsid_listens || return 0
	echo "InitiatorName=$INITIATOR_IQN" >/etc/iscsi/initiatorname.iscsi
	# An emulated guest on a busy host can stall for longer than the defaults allow.
	cat >/etc/iscsi/iscsid.conf <<-EOT
		node.conn[0].timeo.login_timeout = 60
		node.conn[0].timeo.logout_timeout = 60
		node.conn[0].timeo.noop_out_timeout = 60
		node.session.initial_login_retry_max = 1
	EOT
	setsid -f iscsid --foreground </dev/null >&2
	wait_for iscsid_listens
}

# iscsid forks for each scan of a session, so there can be several.
stop_iscsid() {
	pkill -KILL -x iscsid || return 0
	wait_for not iscsid_listens
}

# assert_initiator MODULE: only one module can register the transport "iser".
assert_initiator() {
	local module present=()

	for module in siser ib_iser; do
		! loaded $module || present+=("$module")
	done
	assert_eq "${present[*]}" "$1" 'the initiator'
	assert test -d /sys/class/iscsi_transport/iser
}

# load_initiator siser|ib_iser [PARAMETER=VALUE...]
load_initiator() {
	modprobe "$@"
	assert_initiator "$1"
	start_iscsid
}

# discover [PORTAL]
discover() {
	iscsiadm -m discovery -t sendtargets -I iser -p "${1:-$PORTAL}"
}

# login [iqn=] [portal=] [iface=iser] [node.SETTING=VALUE...]
login() {
	local iqn=$TARGET_IQN portal=$PORTAL iface=iser settings=() option node

	for option; do
		case $option in
		iqn=* | portal=* | iface=*) local "$option" ;;
		*) settings+=(-n "${option%%=*}" -v "${option#*=}") ;;
		esac
	done
	node=(iscsiadm -m node -T "$iqn" -p "$portal,1" -I "$iface")
	"${node[@]}" -o new >/dev/null
	((!${#settings[@]})) || "${node[@]}" -o update "${settings[@]}"
	"${node[@]}" --login >&2
}

has_sessions() {
	local sessions=(/sys/class/iscsi_session/*)

	((${#sessions[@]}))
}

# logout_all [IQN]: ends every session, or those with one target.
# shellcheck disable=SC2120 # tests pass one
logout_all() {
	has_sessions || return 0
	iscsiadm -m node ${1:+-T "$1"} --logout >&2
}

# The disk can be opened only once sd has finished probing it.
print_disk() {
	local session disk

	for session in /sys/class/iscsi_session/*; do
		reads "$session/targetname" "$2" || continue
		for disk in "$session"/device/target*/*:"$1"/block/*; do
			{ : <"/dev/${disk##*/}"; } 2>/dev/null || continue
			echo "/dev/${disk##*/}"
			return
		done
	done
	return 1
}

# find_disk [LUN [IQN]]: waits for it, and prints its path, such as /dev/sda.
find_disk() {
	wait_for print_disk "${1:-0}" "${2:-$TARGET_IQN}"
}

# generic_device DISK: unlike the disk, it takes short timeouts and never retries.
generic_device() {
	local nodes=(/sys/block/"${1##*/}"/device/scsi_generic/*)

	echo "/dev/${nodes[0]##*/}"
}

# assert_protected DISK
assert_protected() {
	assert reads "/sys/block/${1##*/}/integrity/format" T10-DIF-TYPE1-CRC
}

# No connection has failed since the case began.
assert_undisturbed() {
	assert not logged 'connection failed|conn error'
}

# session_counter NAME, such as dataout_pdus
session_counter() {
	[[ $(iscsiadm -m session --stats) =~ $1:\ ([0-9]+) ]] || fail "no counter $1"
	echo "${BASH_REMATCH[1]}"
}

# disk_writes DISK: prints how many it has completed.
disk_writes() {
	local fields

	read -r -a fields <"/sys/block/${1##*/}/stat"
	echo "${fields[4]}"
}

# writes_beyond DISK COUNT
writes_beyond() {
	local fields

	# This is polled, and a fork for each look would keep an emulated processor busy.
	read -r -a fields <"/sys/block/${1##*/}/stat"
	((fields[4] > $2))
}

# writes_in_flight DISK [COUNT]: are there that many, or any?
writes_in_flight() {
	local writes

	read -r _ writes <"/sys/block/${1##*/}/inflight"
	((writes >= ${2:-1}))
}

# fio_verify DISK [FIO_OPTION...]: writes at random, then reads back and compares.
fio_verify() {
	fio --name=verify --filename="$1" --direct=1 --ioengine=libaio --iodepth=8 \
		--rw=randwrite --bs=4k --size=1m --randseed=1 --verify=crc32c --verify_fatal=1 \
		--verify_state_save=0 --thread --clocksource=clock_gettime --eta=never \
		--output=/tmp/fio.out "${@:2}" || {
		cat /tmp/fio.out
		fail "fio failed on $*"
	}
}
