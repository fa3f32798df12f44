// SPDX-License-Identifier: GPL-2.0
/* Takes choices from the input. */

#include "../fuzz.h"

/* No CRC is this long, so none passes for uninitialized memory by chance. */
#define UNINITIALIZED_RUN	6

static const u8 *next, *end;
static bool imitates_uninitialized;

static size_t longest_uninitialized_run(const u8 *bytes, size_t size)
{
	const u8 *stop = bytes + size;
	size_t longest = 0, run;

	for (; (bytes = memchr(bytes, UNINITIALIZED, stop - bytes)); bytes += run) {
		for (run = 1; bytes + run < stop && bytes[run] == UNINITIALIZED; run++)
			continue;
		longest = max(longest, run);
	}
	return longest;
}

void input_begin(const u8 *bytes, size_t size)
{
	next = bytes;
	end = bytes + size;
	imitates_uninitialized = longest_uninitialized_run(bytes, size) > 1;
}

/*
 * For whatever the driver has sent or placed. Memory that a peer may not read, and a packet that
 * has to be dropped, are filled like uninitialized memory, so this finds their bytes too.
 */
void check_initialized(const void *bytes, size_t size)
{
	check(imitates_uninitialized || longest_uninitialized_run(bytes, size) < UNINITIALIZED_RUN);
}

size_t input_left(void)
{
	return end - next;
}

void take_bytes(void *to, size_t size)
{
	size_t taken = min(size, input_left());

	memcpy_and_pad(to, size, next, taken, 0);
	next += taken;
}

u8 take_u8(void)
{
	return next < end ? *next++ : 0;
}

u32 take_u32(void)
{
	u32 value;

	take_bytes(&value, sizeof(value));
	return value;
}

/* Even in a random input few are set, since one mistake of a peer ends most connections. */
u8 take_flags(void)
{
	u8 first = take_u8();

	return first < 0x80 ? 0 : first < 0xe0 ? BIT(first % 8) : take_u8();
}

/* Mostly small. It can also be a little below zero, near a power of two, or anything. */
u64 take_number(void)
{
	u8 first = take_u8();
	u64 value;

	if (first < 0x80)
		return first;
	if (first < 0xd0)
		return (first & 0x1f) << BITS_PER_BYTE | take_u8();
	if (first < 0xe0)
		return -(first & 0xf) - 1;
	if (first < 0xf8)
		return BIT_ULL(take_u8() % BITS_PER_LONG_LONG) + (first & 7) - 4;
	take_bytes(&value, sizeof(value));
	return value;
}

/* Mostly zero. */
u64 take_deviation(void)
{
	u8 first = take_u8();

	return first < 0xe8 ? 0 : first < 0xf8 ? first % 8 - 4 : take_number();
}

/* Takes the bytes up to the next one that no text has. Returns how many they are. */
size_t take_text(const u8 **text)
{
	size_t size = ((const u8 *)memchr(next, U8_MAX, input_left()) ?: end) - next;

	*text = next;
	next += size;
	take_u8();
	return size;
}

/* Overwrites up to 16 bytes, mostly of the headers, so that any field can have any value. */
void take_patch(void *bytes, size_t size)
{
	static const u8 counts[] = { 1, 1, 1, 2, 4, 4, 8, 16 };
	u8 choices = take_u8();
	size_t at = take_number() % (choices & BIT(7) ? size + 1 : min(size + 1, 32));

	take_bytes(bytes + at, min(counts[choices % ARRAY_SIZE(counts)], size - at));
}
