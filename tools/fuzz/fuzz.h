/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A subject is one fuzzer. It reads an input as a few choices, and then as a row of steps, in
 * which a peer, a consumer or the clock does something. The choices are short codes, and zeros
 * give what is valid, so the fuzzer needs no samples to start from.
 */
#ifndef FUZZ_H
#define FUZZ_H

typedef void (*step_t)(void);

/* input.c. Behind its end, an input has zeros. */
void input_begin(const u8 *bytes, size_t size);
size_t input_left(void);
u8 take_u8(void);
u32 take_u32(void);
u8 take_flags(void);
u64 take_number(void);
u64 take_deviation(void);
void take_bytes(void *to, size_t size);
size_t take_text(const u8 **text);
void take_patch(void *bytes, size_t size);
void check_initialized(const void *bytes, size_t size);

#define take_one_of(array) \
	({ typeof(array) *__array = &(array); (*__array)[take_u8() % ARRAY_SIZE(*__array)]; })

/* pdu.c. The size is that of the largest receive, which is for a Login Request. */
#define MAX_MESSAGE	(76 + 1020 + SZ_8K)
struct siser_pdu;
void take_pdu_headers(struct siser_pdu *pdu, u8 opcode, u32 cmdsn);
void pdu_append(struct siser_pdu *pdu, const void *bytes, size_t size);
void take_pair(struct siser_pdu *pdu, const char *key);
u32 take_pdu_end(struct siser_pdu *pdu);

/* The subjects */
void fuzz_roce(void);
void fuzz_mpa(void);
void fuzz_ddp(void);
void fuzz_rings(void);
void fuzz_rules(void);
void fuzz_login(void);
void fuzz_target(void);
void fuzz_commands(void);
void fuzz_initiator(void);

/* The peers, which other subjects use too. A consumer is open around each. */
void roce_peer_open(void);
void roce_peer_step(void);
void iwarp_peer_open(void);
void iwarp_peer_step(void);
void iwarp_peer_close(void);

#endif /* FUZZ_H */
