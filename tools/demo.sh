# SPDX-License-Identifier: GPL-2.0
#
# The guest's side of "make demo". Every command that it prints is what it runs,
# and it fails if one does not do what the text says.
#
# shellcheck disable=SC2016 # commands are printed first, and expanded later

# step TITLE LINE...
step() {
	printf '\n== %s\n' "$1"
	printf '   %s\n' "${@:2}"
	echo
}

# Prints a command, runs it and prints its output. Sets OUTPUT and STATUS.
enter() {
	printf '$ %s\n' "$1"
	STATUS=0
	eval "$1" >/run/demo.out 2>&1 || STATUS=$?
	OUTPUT=$(</run/demo.out)
	# targetcli greets, and puts its prompt ahead of each answer.
	if [[ $1 == targetcli* ]]; then
		OUTPUT=${OUTPUT#*'/> '}
		OUTPUT=${OUTPUT//'/> '/}
		OUTPUT=${OUTPUT/$'\nexit\n'/$'\n'}
	fi
	[[ -z $OUTPUT ]] || printf '%s\n' "$OUTPUT"
}

# run COMMAND [REGEX...]: it must succeed, and its output must match.
run() {
	enter "$1"
	((!STATUS)) || fail "that command ended with status $STATUS"
	expect "${@:2}"
}

# run_failing COMMAND REGEX...
run_failing() {
	enter "$1"
	((STATUS)) || fail 'that command should have failed'
	expect "${@:2}"
}

expect() {
	local regex

	for regex; do
		assert_match "$OUTPUT" "$regex" 'its output'
	done
}

# What a host's packages and init system would have set up
mkdir -p /etc/target
start_dbus
start_iscsid 2>/dev/null
cd /root || exit

step '1. Two software RDMA NICs, back to back' \
	'Target and initiator share this guest. The routing rules make their packets' \
	'cross the veth pair, not the loopback device. Two hosts need none of them.'
run 'ip -batch - <<EOF
link add v0 type veth peer name v1
address add 192.0.2.1/24 dev v0
address add 192.0.2.2/24 dev v1
link set v0 up
link set v1 up
route add 192.0.2.1 dev v1 src 192.0.2.2 table 100
route add 192.0.2.2 dev v0 src 192.0.2.1 table 100
rule add pref 10 iif lo lookup 100
rule add pref 20 lookup local
rule del pref 0
EOF'
run 'sysctl -q net.ipv4.conf.all.accept_local=1 net.ipv4.conf.all.arp_ignore=1'
run 'rdma link add roce0 type refnic_roce netdev v0'
run 'rdma link add roce1 type refnic_roce netdev v1'
run 'rdma link' 'roce0/1 state ACTIVE' 'roce1/1 state ACTIVE'

step '2. The target: a file, exported over iSER with T10-PI type 1' \
	'pi_prot_verify=0 turns off the check in the backstore, so whatever is caught' \
	'below is caught on the RDMA path.'
run 'modprobe sisert'
run 'target=iqn.2026-12.org.example:disk; . /etc/iscsi/initiatorname.iscsi'
run 'targetcli <<EOF
/backstores/fileio create demo /tmp/demo.img 64M
/backstores/fileio/demo set attribute block_size=4096 pi_prot_type=1
/backstores/fileio/demo set attribute pi_prot_format=1 pi_prot_verify=0
/iscsi create $target
/iscsi/$target/tpg1 set attribute t10_pi=1
/iscsi/$target/tpg1/luns create /backstores/fileio/demo
/iscsi/$target/tpg1/acls create $InitiatorName
/iscsi/$target/tpg1/portals/0.0.0.0:3260 enable_iser true
EOF' "pi_prot_verify is now '0'" 'iSER enable now: True'

step '3. The initiator: log in, and find a protected disk' \
	'Each block travels with a CRC (the guard tag) and its LBA (the reference tag).'
run 'modprobe siser'
run 'iscsiadm -m discovery -t sendtargets -I iser -p 192.0.2.1' "$TARGET_IQN"
run 'iscsiadm -m node -T $target -I iser --login' successful
find_disk >/dev/null
run 'disk=$(lsblk -Sno NAME,MODEL | awk '\''$2 == "demo" { print $1 }'\'')'
run 'cat /sys/block/$disk/integrity/format' '^T10-DIF-TYPE1-CRC$'
run 'dmesg -t | grep "^siser.*protection" | tail -n 2' \
	'siser: [^'$'\n'']*protection offloaded' 'sisert: [^'$'\n'']*protection offloaded'

step '4. Write a filesystem, and read it back' \
	'Mounting it again empties the cache, so the check reads from the target.'
run 'mkfs.ext4 -q /dev/$disk && mount /dev/$disk /mnt'
run 'seq 300000 >/mnt/ledger; seq 100000 >/mnt/notes'
run 'sha256sum /mnt/ledger /mnt/notes >/tmp/sums'
run 'umount /mnt && mount /dev/$disk /mnt'
run 'sha256sum -c /tmp/sums' 'ledger: OK' 'notes: OK'

step "5. Tell the target's NIC to flip one bit" \
	'It does so once, in the sixth block that it sends, and beneath the packet CRC, as a' \
	'faulty DMA engine would. ext4 has no checksums for data, and would never notice.'
run 'debugfs -R "bmap /ledger 5" /dev/$disk 2>/dev/null' '^[1-9][0-9]*$'
bad_lba=$OUTPUT
run 'echo flip opcode=write way=out block=5 nth=1 >/sys/kernel/debug/refnic/roce0/faults'

step '6. Read the file again' \
	'The read fails with EILSEQ, which the C library words rather oddly.'
run_failing 'dd if=/mnt/ledger of=/dev/null bs=64k iflag=direct status=none' \
	'Invalid or incomplete multibyte or wide character'
run 'dmesg -t | grep "^siser.*LBA"' "read failed: initiator found a bad guard tag at LBA $bad_lba"
run 'cat /sys/kernel/debug/refnic/roce0/faults' 'fired=1'

step '7. The session carries on' \
	'The disk itself was never harmed, so the next read is good.'
run 'dd if=/mnt/ledger iflag=direct bs=64k status=none | tail -n 1' '^300000$'
run 'umount /mnt && iscsiadm -m node -T $target -I iser --logout' successful

step '8. The same disk over iWARP' \
	'The target gets a second device on the same netdev, and its portal serves both.' \
	'An initiator connects through the older link, so its RoCE link has to go.'
run 'rdma link add iwarp0 type refnic_iwarp netdev v0'
run 'rdma link add iwarp1 type refnic_iwarp netdev v1; rdma link delete roce1'
run 'dmesg --clear; iscsiadm -m node -T $target -I iser --login' successful
find_disk >/dev/null
run 'disk=$(lsblk -Sno NAME,MODEL | awk '\''$2 == "demo" { print $1 }'\'')'
run 'mount /dev/$disk /mnt'
run 'echo flip opcode=write way=out block=5 nth=1 >/sys/kernel/debug/refnic/iwarp0/faults'
run_failing 'dd if=/mnt/ledger of=/dev/null bs=64k iflag=direct status=none' \
	'Invalid or incomplete multibyte or wide character'
run 'dmesg -t | grep -E "^siser.*(offloaded|LBA)"' \
	'on iwarp0: protection offloaded' 'through iwarp1, protection offloaded' \
	"read failed: initiator found a bad guard tag at LBA $bad_lba"
run 'sha256sum -c /tmp/sums' 'ledger: OK' 'notes: OK'
run 'umount /mnt && iscsiadm -m node -T $target -I iser --logout' successful

printf '\nOne wrong bit was caught over RoCE and over iWARP: bad guard tag at LBA %s.\n' "$bad_lba"
printf 'To do this between two hosts, see Documentation/usage.rst.\n'
