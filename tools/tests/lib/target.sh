# SPDX-License-Identifier: GPL-2.0
#
# LIO, through configfs: targetcli takes seconds for each command.

LIO=/sys/kernel/config/target

# load_target sisert|ib_isert [PARAMETER=VALUE...]
load_target() {
	modprobe "$@"
	mkdir -p "$LIO/iscsi"
}

# assert_target MODULE: a portal holds a reference to the module that serves it.
assert_target() {
	local module serving=()

	for module in sisert ib_isert; do
		! loaded $module || reads /sys/module/$module/refcnt 0 || serving+=("$module")
	done
	assert_eq "${serving[*]}" "$1" 'the module behind the portals'
}

# assert_one_login [IQN]: an initiator that reconnects retries its commands, which would
# hide a broken connection.
# shellcheck disable=SC2120 # some tests pass one
assert_one_login() {
	assert reads "$LIO/iscsi/${1:-$TARGET_IQN}/fabric_statistics/iscsi_login_stats/accepts" 1
}

# backstore_dir NAME
backstore_dir() {
	local dirs=("$LIO"/core/*/"$1"/)

	((${#dirs[@]})) || fail "no backstore $1"
	echo "${dirs[0]%/}"
}

# make_backstore NAME [type=ramdisk] [mib=64] [path=] [control=] [ATTRIBUTE=VALUE...]
#
#   type=      ramdisk, fileio, iblock, pscsi or user
#   path=      the file or device. For fileio it is /tmp/NAME.img by default, with the
#              tuples in /tmp/NAME.img.protection.
#   control=   more for the backstore's control file, such as fd_buffered_io=1
#
# Attributes, such as block_size, pi_prot_type and pi_prot_verify, are set in the
# order given.
make_backstore() {
	local name=$1 type=ramdisk mib=64 path=/tmp/$1.img control='' attributes=() option dir
	local setup address

	for option in "${@:2}"; do
		case $option in
		type=* | mib=* | path=* | control=*) local "$option" ;;
		*) attributes+=("$option") ;;
		esac
	done
	dir=$LIO/core/${type/ramdisk/rd_mcp}_0/$name
	case $type in
	ramdisk) setup=rd_pages=$((mib * 256)) ;;
	fileio)
		[[ -b $path ]] || truncate -s "${mib}M" "$path"
		setup=fd_dev_name=$path,fd_dev_size=$((mib << 20))
		;;
	iblock) setup=udev_path=$path ;;
	pscsi)
		address=("/sys/block/${path##*/}/device/scsi_device/"*)
		IFS=: read -r -a address <<<"${address[0]##*/}"
		printf -v setup scsi_host_id=%s,scsi_channel_id=%s,scsi_target_id=%s,scsi_lun_id=%s \
			"${address[@]}"
		;;
	user) setup=dev_size=$((mib << 20)) ;;
	*) fail "no backstore type $type" ;;
	esac
	[[ $type == ramdisk ]] || modprobe "target_core_${type/fileio/file}"
	mkdir -p "$dir"
	[[ $type != pscsi ]] || put "$dir/udev_path" "$path"
	put "$dir/control" "$setup${control:+,$control}"
	put "$dir/enable" 1
	[[ $type == pscsi ]] || put "$dir/wwn/vpd_unit_serial" "$name"
	for option in "${attributes[@]}"; do
		put "$dir/attrib/${option%%=*}" "${option#*=}"
		[[ $type/$option != fileio/pi_prot_type=[13] ]] || put "$dir/attrib/pi_prot_format" 1
	done
}

# add_lun IQN NUMBER BACKSTORE
add_lun() {
	local lun=$LIO/iscsi/$1/tpgt_1/lun/lun_$2

	mkdir "$lun"
	ln -s "$(backstore_dir "$3")" "$lun/backstore"
}

# [ISER=0] add_portal IQN ADDRESS:PORT
add_portal() {
	local portal=$LIO/iscsi/$1/tpgt_1/np/$2

	# siw needs the TCP port to itself, so LIO's own socket goes into another namespace.
	if grep -qs 'Software iWARP' /dev/null /sys/class/infiniband/*/node_desc; then
		unshare --net mkdir "$portal"
	else
		mkdir "$portal"
	fi
	((!${ISER:-1})) || put "$portal/iser" 1
}

# make_target [OPTION=VALUE...] BACKSTORE...: an iSER target with LUNs 0, 1, ...
#
#   iqn=, portal=        default to $TARGET_IQN and $PORTAL; portal= may repeat
#   userid=, password=   CHAP; with userid_mutual= and password_mutual=, both ways
#   CamelCase=           an iSCSI parameter, such as ImmediateData=No
#   anything_else=       an attribute of the portal group, such as t10_pi=1
make_target() {
	local iqn=$TARGET_IQN portals=() lun=0 option tpg

	for option; do
		[[ $option != iqn=* ]] || iqn=${option#*=}
	done
	tpg=$LIO/iscsi/$iqn/tpgt_1
	mkdir -p "$tpg"
	put "$tpg/attrib/authentication" 0
	put "$tpg/attrib/generate_node_acls" 1
	put "$tpg/attrib/demo_mode_write_protect" 0
	for option; do
		case $option in
		iqn=*) ;;
		portal=*) portals+=("${option#*=}") ;;
		userid*=* | password*=*)
			put "$tpg/auth/${option%%=*}" "${option#*=}"
			put "$tpg/attrib/authentication" 1
			;;
		[A-Z]*=*) put "$tpg/param/${option%%=*}" "${option#*=}" ;;
		*=*) put "$tpg/attrib/${option%%=*}" "${option#*=}" ;;
		*) add_lun "$iqn" $((lun++)) "$option" ;;
		esac
	done
	for option in "${portals[@]:-$PORTAL}"; do
		add_portal "$iqn" "$option"
	done
	put "$tpg/enable" 1
}

# remove_each DIRECTORY...: configfs wants the links in a directory gone first.
remove_each() {
	(($#)) || return 0
	# LIO reads freed memory if the task that unlinks a LUN is preempted for long.
	chrt --fifo 1 find "$@" -maxdepth 1 -type l -delete
	rmdir "$@"
}

# remove_target [IQN]
remove_target() {
	local dir=$LIO/iscsi/${1:-$TARGET_IQN} tpg

	for tpg in "$dir"/tpgt_*; do
		reads "$tpg/enable" 0 || put "$tpg/enable" 0
		remove_each "$tpg"/np/* "$tpg"/acls/*/lun_* "$tpg"/acls/* "$tpg"/lun/* "$tpg"
	done
	rmdir "$dir"
}

# Removes every target and backstore.
clear_lio() {
	local dir

	for dir in "$LIO"/iscsi/{iqn,eui,naa}.*; do
		remove_target "${dir##*/}"
	done
	remove_each "$LIO"/core/*_[0-9]*/*/ "$LIO"/core/*_[0-9]*
	rm -f /tmp/*.img /tmp/*.img.protection
}

# targetcli cannot start without the system bus.
start_dbus() {
	[[ ! -S /run/dbus/system_bus_socket ]] || return 0
	mkdir -p /run/dbus
	dbus-daemon --system --fork
}
