# SPDX-License-Identifier: GPL-2.0

# ucx_on ipv4|ipv6: sets UCX_SERVER and UCX_CLIENT, which confine UCX to one link and one GID.
# shellcheck disable=SC2034 # the tests use them
ucx_on() {
	local server=$TARGET_IP client=$INITIATOR_IP

	[[ $1 == ipv4 ]] || server=^2001: client=^2001:
	UCX_SERVER=(env UCX_NET_DEVICES=rdma0:1 UCX_IB_GID_INDEX="$(gid_index rdma0 "$server")")
	UCX_CLIENT=(env UCX_NET_DEVICES=rdma1:1 UCX_IB_GID_INDEX="$(gid_index rdma1 "$client")")
}

export UCX_TLS=rc_verbs,ud_verbs,self UCX_SOCKADDR_TLS_PRIORITY=rdmacm
