# SPDX-License-Identifier: GPL-2.0
# rig: stock=1 long=1 packages=libfabric-bin,openmpi-bin,python3-mpi4py,ucx-utils
#
# Open MPI, with a rank on each link, over libfabric and over UCX. mpi.py compares the data of
# messages, collectives and one-sided operations. Debian builds the BTL openib without rdma_cm,
# so that needs InfiniBand.

. tools/tests/programs/lib.sh
. tools/tests/programs/lib_ucx.sh

SIZES=(1 4000 70001 $((MIB + 1)))
OPERATIONS=5

# run_ranks PARAMETER=VALUE...: with the prefixes RANK0 and RANK1.
run_ranks() {
	local program=(python3 -I "$HERE/mpi.py" "${SIZES[@]}") bytes

	bytes=$((OPERATIONS * $(sum "${SIZES[@]}")))
	crosses "$bytes" "$bytes" alone env "${@/#/OMPI_MCA_}" "${POLLING[@]}" \
		mpirun --allow-run-as-root --oversubscribe --bind-to none --mca plm isolated \
		-n 1 "${RANK0[@]}" "${program[@]}" : -n 1 "${RANK1[@]}" "${program[@]}"
	assert_eq "$(grep -c 'is right' /tmp/client)" $((2 * OPERATIONS)) 'the number of results'
}

over_libfabric() {
	local RANK0=(env FI_VERBS_IFACE=v0) RANK1=(env FI_VERBS_IFACE=v1)

	run_ranks pml=cm mtl=ofi 'mtl_ofi_provider_include=verbs;ofi_rxm' btl=self osc=pt2pt
}

over_ucx() {
	ucx_on ipv6
	local RANK0=("${UCX_SERVER[@]}") RANK1=("${UCX_CLIENT[@]}")

	run_ranks pml=ucx osc=ucx btl=self opal_common_ucx_{tls,devices}=any
}

for type in refnic_roce refnic_iwarp rxe; do
	on_links "$type"
	link_case libfabric over_libfabric
	[[ $LINK == refnic_iwarp ]] || link_case UCX over_ucx
done
