# SPDX-License-Identifier: GPL-2.0
# rig: stock=1
#
# What runs under libiscsi's session locks, and what does not. Each spinlock that is held adds
# one to the preemption count, which a kprobe records.

. tools/tests/initiator/lib_disks.sh

TRACING=/sys/kernel/tracing

[[ -e $TRACING/kprobe_events ]] || skip_test 'this kernel has no kprobes'

# depths FUNCTION: prints the different counts at its calls.
depths() {
	awk -v event="$1:" '$5 == event { print substr($3, 4, 1) }' $TRACING/trace | tr . 0 | sort -u
}

# runs_unlocked IO FUNCTION LOCKED_FUNCTION: libiscsi calls the last with the lock.
runs_unlocked() {
	local locked

	: >$TRACING/trace
	"$1" "$DISK"
	locked=$(depths "$3")
	assert_match "$locked" '^[1-9]$' "the count in $3"
	assert_eq "$(depths "$2")" $((locked - 1)) "the count in $2"
}

# CHAP takes several Login Requests. iscsid sends each while the last response's CPU stalls.
awaits_the_response() {
	local iqn=$TARGET_IQN-chap

	make_target iqn="$iqn" userid=host password=host-secret ram
	# The oldest is the daemon. A newer one only scans the first session, and exits.
	taskset -p 1 "$(pgrep --oldest -x iscsid)"
	put /sys/class/net/v1/queues/rx-0/rps_cpus 2
	modprobe slow_response
	login iqn="$iqn" node.session.auth.{authmethod=CHAP,username=host,password=host-secret}
	assert not logged 'Login/Text in progress'
}

make_fabric refnic_roce
load_target sisert
load_initiator siser pi_offload=N
make_backstore ram mib=1 pi_prot_type=1
make_target t10_pi=1 ram
login
DISK=$(find_disk)
assert_protected "$DISK"
wait_for logged 'Attached SCSI disk'

for function in handover_bounce_{prepare,deliver} siser_{init,cleanup}_task; do
	echo "p:locks/$function $function" >>$TRACING/kprobe_events
done
put $TRACING/events/locks/enable 1

test_case 'a write is copied outside frwd_lock' \
	runs_unlocked write_block handover_bounce_prepare siser_init_task
test_case 'a read is checked outside back_lock' \
	runs_unlocked read_block handover_bounce_deliver siser_cleanup_task

put $TRACING/events/locks/enable 0
: >$TRACING/kprobe_events

test_case 'a Login Request waits until the last response is finished' awaits_the_response
