/* SPDX-License-Identifier: GPL-2.0 */
/*
 * sisert's three subjects. They are linked with LIO's own parsers of SCSI commands, CDBs and the
 * header of a Login Request, because sisert relies on what those refuse.
 */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include "siser/target/pdu.h"

#include "../fuzz.h"

union message {
	struct siser_pdu pdu;
	u8 bytes[MAX_MESSAGE];
};

/* conn.c. @arrived is the message at hand, as the initiator has sent it. */
extern union message arrived;
extern struct sisert_conn conn;
extern struct iscsit_conn lio;
void conn_open(void);
void conn_open_session(void);
struct siser_pdu *conn_copy_arrived(u32 size);
void conn_receive(u32 size);
void conn_close(void);

/* lun.c. If @lun_expects is set, each write must have those bytes. */
#define LUN_MAX_DATA	SZ_512K
extern const u8 *lun_expects;
void lun_open(void);
u32 lun_block_size(void);
void lun_finish(struct se_cmd *se);
bool lun_is_finished(const struct se_cmd *se);
void lun_release(struct se_cmd *se);

#endif /* FUZZ_TARGET_H */
