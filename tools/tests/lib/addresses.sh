# SPDX-License-Identifier: GPL-2.0
# shellcheck disable=SC2034 # other files use them

# The two ends of the veth pair: see net.sh.
TARGET_IP=192.0.2.1
TARGET_IP6=2001:db8::1
INITIATOR_IP=192.0.2.2
INITIATOR_IP6=2001:db8::2

TARGET_IQN=iqn.2026-12.org.example:disk
INITIATOR_IQN=iqn.2026-12.org.example:host
PORTAL=$TARGET_IP:3260
PORTAL6=[$TARGET_IP6]:3260

# Two guests: see peer.sh.
OUR_IP=198.51.100.1
OUR_IP6=2001:db8:1::1
PEER_IP=198.51.100.2
PEER_IP6=2001:db8:1::2
