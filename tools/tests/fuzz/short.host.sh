# SPDX-License-Identifier: GPL-2.0
#
# Each subject of the fuzzer on the host, for a fixed number of seeded inputs. It must find
# nothing, and must get as far as some functions that only a nearly valid input reaches.

BUILD=$(JOBS=1 tools/rig/rig fuzzer)

# reaches SUBJECT INPUTS FUNCTION...
reaches() {
	local log=$OUT/$1/log name

	tools/fuzz/run "$BUILD" "$1" "$OUT/$1" -seed=1 -runs="$2" -reload=0 -print_funcs=1000 ||
		fail "$(grep -m 1 -E 'check failed|runtime error|SUMMARY' "$log"): see $log"
	for name in "${@:3}"; do
		grep -q "NEW_FUNC.* in $name " "$log" || fail "no input has reached $name"
	done
}

test_case roce reaches roce 1500 rdma_pi_from_pieces rdma_pi_to_pieces
test_case mpa reaches mpa 1500 iwarp_accept
test_case ddp reaches ddp 1000 rdma_pi_from_pieces rdma_pi_to_pieces
test_case rings reaches rings 1000 refnic_rxe_get_recv refnic_rxe_put_cqe
test_case rules reaches rules 500 refnic_rule_fires
test_case login reaches login 100000 sisert_lio_resume_login sisert_lio_limit_send_data
test_case target reaches target 10000 sisert_lio_send_targets
test_case commands reaches commands 10000 sisert_scsi_execute sisert_prot_report
test_case initiator reaches initiator 5000 siser_task_response
