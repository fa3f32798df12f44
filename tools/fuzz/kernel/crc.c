// SPDX-License-Identifier: GPL-2.0
/*
 * The three CRCs, a byte at a time. Each fills its table when it is first called. ASan would
 * make them take a third of the fuzzer's time, so they check their whole range at once.
 */

#include <linux/crc-t10dif.h>
#include <linux/crc32.h>
#include <linux/crc32c.h>

static __no_sanitize_address u32 crc_reflected(u32 *table, u32 polynomial, u32 crc,
					       const u8 *bytes, size_t length)
{
	check_readable(bytes, length);
	for (u32 byte = table[1] ? 0 : U8_MAX; byte; byte--) {
		table[byte] = byte;
		for (int bit = 0; bit < BITS_PER_BYTE; bit++)
			table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? polynomial : 0);
	}
	while (length--)
		crc = crc >> BITS_PER_BYTE ^ table[(u8)crc ^ *bytes++];
	return crc;
}

u32 crc32_le(u32 crc, const u8 *bytes, size_t length)
{
	static u32 table[U8_MAX + 1];

	return crc_reflected(table, 0xedb88320, crc, bytes, length);
}

u32 crc32c(u32 crc, const void *bytes, unsigned int length)
{
	static u32 table[U8_MAX + 1];

	return crc_reflected(table, 0x82f63b78, crc, bytes, length);
}

__no_sanitize_address u16 crc_t10dif_update(u16 crc, const u8 *bytes, size_t length)
{
	static u16 table[U8_MAX + 1];

	check_readable(bytes, length);
	for (u32 byte = table[1] ? 0 : U8_MAX; byte; byte--) {
		table[byte] = byte << BITS_PER_BYTE;
		for (int bit = 0; bit < BITS_PER_BYTE; bit++)
			table[byte] = table[byte] << 1 ^ (table[byte] & BIT(15) ? 0x8bb7 : 0);
	}
	while (length--)
		crc = crc << BITS_PER_BYTE ^ table[crc >> BITS_PER_BYTE ^ *bytes++];
	return crc;
}
