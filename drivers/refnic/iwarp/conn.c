// SPDX-License-Identifier: GPL-2.0
/* A TCP connection, and the bytes that wait for it. All of this is for its owner. */

#include "iwarp.h"

#include <linux/sched/mm.h>
#include <net/ipv6.h>
#include <net/tcp.h>

static void iwarp_socket_set_tos(struct socket *sock, int tos)
{
	ip_sock_set_tos(sock->sk, tos);
	if (sock->sk->sk_family == AF_INET6)
		sock->ops->setsockopt(sock, SOL_IPV6, IPV6_TCLASS, KERNEL_SOCKPTR(&tos),
				      sizeof(tos));
}

/* A socket with the options of @id. */
struct socket *iwarp_socket(struct net *net, struct iw_cm_id *id)
{
	struct socket *sock;
	int err;

	/* Not the kernel's kind, which neither holds its namespace nor retransmits once closed. */
	err = __sock_create(net, id->m_local_addr.ss_family, SOCK_STREAM, IPPROTO_TCP, &sock,
			    false);
	if (err)
		return ERR_PTR(err);

	tcp_sock_set_nodelay(sock->sk);
	if (id->tos_set)
		iwarp_socket_set_tos(sock, id->tos);
	return sock;
}

/* Takes over @sock, whether it succeeds or not. */
struct iwarp_conn *iwarp_conn_create(struct socket *sock)
{
	struct iwarp_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);

	if (!conn) {
		sock_release(sock);
		return NULL;
	}
	conn->sock = sock;
	return conn;
}

/* Once it is certain that the socket is a QP's, and no TCP service's. */
void iwarp_conn_dedicate(struct iwarp_conn *conn, bool reserves)
{
	struct sock *sk = conn->sock->sk;

	sock_set_keepalive(sk);
	lock_sock(sk);
	/* An skb is tried without the reserves first, for ever if that may sleep. */
	sk->sk_allocation = reserves ? GFP_ATOMIC | __GFP_MEMALLOC | __GFP_NOWARN : GFP_NOIO;
	sk->sk_use_task_frag = false;
	/* Never cleared: a segment from the reserves in the backlog would then be a BUG. */
	sock_valbool_flag(sk, SOCK_MEMALLOC, reserves);
	release_sock(sk);
}

void iwarp_conn_free(struct iwarp_conn *conn)
{
	iwarp_conn_unwatch(conn);
	sock_release(conn->sock);
	if (conn->batch.page)
		put_page(conn->batch.page);
	kfree(conn);
}

/* On return the last owner's wake function is not running, and will not. */
void iwarp_conn_unwatch(struct iwarp_conn *conn)
{
	if (conn->waiter.func)
		remove_wait_queue(&conn->sock->wq.wait, &conn->waiter);
	conn->waiter.func = NULL;
}

/* @wake hears of what happens from now on, so the owner must look once by itself. */
void iwarp_conn_watch(struct iwarp_conn *conn, wait_queue_func_t wake, void *owner)
{
	iwarp_conn_unwatch(conn);
	init_waitqueue_func_entry(&conn->waiter, wake);
	conn->waiter.private = owner;
	add_wait_queue(&conn->sock->wq.wait, &conn->waiter);
}

/* Returns how many bytes it read, -EAGAIN, or another error. The end of the stream is one. */
int iwarp_conn_read(struct iwarp_conn *conn, void *buf, u32 len, int flags)
{
	struct kvec vec = { .iov_base = buf, .iov_len = len };
	struct msghdr msg = {};

	return kernel_recvmsg(conn->sock, &msg, &vec, 1, len, flags | MSG_DONTWAIT) ?: -ECONNRESET;
}

/* Room for what must go out even if memory is short: an MPA frame, an RTR, a Terminate. */
void *iwarp_conn_note(struct iwarp_conn *conn, u32 len)
{
	conn->note_length += len;
	return conn->note + conn->note_length - len;
}

static int iwarp_conn_write(struct iwarp_conn *conn, struct msghdr *msg, u32 *sent)
{
	bool reserves = sock_flag(conn->sock->sk, SOCK_MEMALLOC);
	const struct tcp_sock *tp = tcp_sk(conn->sock->sk);
	bool idle = READ_ONCE(tp->snd_una) == READ_ONCE(tp->write_seq);
	unsigned int flags;
	int taken;

	if (unlikely(conn->starved) && time_before(jiffies, conn->retry_at))
		return -EAGAIN;

	msg->msg_flags |= MSG_DONTWAIT | MSG_NOSIGNAL;
	/* The layers below TCP allocate too, to cut a segment up or to copy it. */
	flags = memalloc_flags_save(reserves ? PF_MEMALLOC : 0);
	taken = sock_sendmsg(conn->sock, msg);
	memalloc_flags_restore(flags);
	/* Without memory for its only skb, TCP wakes us at once, and we would spin. */
	conn->starved = idle && taken == -EAGAIN;
	if (unlikely(conn->starved))
		conn->retry_at = jiffies + IWARP_RETRY_DELAY;
	if (taken < 0)
		return taken;
	*sent += taken;
	return msg_data_left(msg) ? -EAGAIN : 0;
}

/* TCP takes references to the page. Nothing in it changes until they are gone. */
static int iwarp_conn_flush_up_to(struct iwarp_conn *conn, u32 end, unsigned int flags)
{
	struct msghdr msg = { .msg_flags = MSG_SPLICE_PAGES | flags };
	struct bio_vec vec;

	if (end <= conn->batch_sent)
		return 0;
	bvec_set_page(&vec, conn->batch.page, end - conn->batch_sent, conn->batch_sent);
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, vec.bv_len);
	return iwarp_conn_write(conn, &msg, &conn->batch_sent);
}

static int iwarp_conn_flush_batch(struct iwarp_conn *conn)
{
	bool more = conn->batch_continues && !conn->batch_cut;

	if (conn->batch_sent == conn->batch.offset)
		return 0;
	return iwarp_conn_flush_up_to(conn, min(conn->batch_cut, conn->batch.offset), MSG_EOR) ?:
	       iwarp_conn_flush_up_to(conn, conn->batch.offset, more ? MSG_MORE : 0);
}

static int iwarp_conn_flush_note(struct iwarp_conn *conn)
{
	struct kvec vec = { conn->note + conn->note_sent, conn->note_length - conn->note_sent };
	struct msghdr msg = { .msg_flags = MSG_EOR };

	if (!vec.iov_len)
		return 0;
	iov_iter_kvec(&msg.msg_iter, ITER_SOURCE, &vec, 1, vec.iov_len);
	return iwarp_conn_write(conn, &msg, &conn->note_sent);
}

/* Returns 0 if TCP has taken everything. After -EAGAIN a wake-up follows, unless starved. */
int iwarp_conn_flush(struct iwarp_conn *conn)
{
	return iwarp_conn_flush_batch(conn) ?: iwarp_conn_flush_note(conn);
}
