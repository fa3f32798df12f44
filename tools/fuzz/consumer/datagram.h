/* SPDX-License-Identifier: GPL-2.0 */
/* The network between a RoCE link and its peer. A packet runs from its BTH to its ICRC. */
#ifndef FUZZ_DATAGRAM_H
#define FUZZ_DATAGRAM_H

#include "refnic/roce/wire.h"

struct packet {
	u32 size;
	bool corrupt;			/* it gets a wrong ICRC */
	u8 bytes[ROCE_MAX_PACKET + 64];
};

struct network {
	bool ipv6;
	struct in6_addr ours, peer, group;
	u8 refusals;			/* of the next skbs that the link sends */
};

extern struct network network;

void network_open(bool ipv6);
void network_add(const struct packet *packet);
void network_deliver(void);
void network_deliver_oddly(void);
const struct packet *network_next_sent(void);

#endif /* FUZZ_DATAGRAM_H */
