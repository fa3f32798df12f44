/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The transports' 32-bit CRCs. The CPU's instructions for them are reachable
 * only through the crypto API: crc32_le() is table code, and crc32c() keeps the
 * driver that it found at boot.
 */
#ifndef REFNIC_CRC_H
#define REFNIC_CRC_H

#include <crypto/hash.h>

/* The fastest driver that is loaded. A soft dependency on @name loads them all. */
static inline struct crypto_shash *refnic_crc_open(const char *name)
{
	struct crypto_shash *tfm = crypto_alloc_shash(name, 0, 0);

	if (!IS_ERR(tfm) && crypto_shash_descsize(tfm) != sizeof(u32)) {
		crypto_free_shash(tfm);
		tfm = ERR_PTR(-EOPNOTSUPP);
	}
	if (IS_ERR(tfm))
		pr_err(KBUILD_MODNAME ": no usable %s in the crypto API: %pe\n", name, tfm);
	return tfm;
}

/* SHASH_DESC_ON_STACK() has room for any hash, and the compiler would clear all of it. */
static inline u32 refnic_crc(struct crypto_shash *tfm, u32 crc, const void *data, unsigned int len)
{
	u8 room[sizeof(struct shash_desc) + sizeof(crc)] __aligned(__alignof__(struct shash_desc));
	struct shash_desc *desc = (struct shash_desc *)room;
	u32 *state = shash_desc_ctx(desc);

	desc->tfm = tfm;
	*state = crc;
	/* It cannot fail for a checksum. */
	crypto_shash_update(desc, data, len);
	return *state;
}

#endif /* REFNIC_CRC_H */
