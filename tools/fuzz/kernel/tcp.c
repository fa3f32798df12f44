// SPDX-License-Identifier: GPL-2.0
/* One TCP socket, whose far end is the fuzzer. It connects at once, and loses nothing. */

struct tcp_peer tcp_peer;

int __sock_create(struct net *net, int family, int type, int protocol, struct socket **result,
		  int kernel)
{
	struct socket *sock = kzalloc(sizeof(*sock), GFP_KERNEL);
	struct tcp_sock *tcp = kzalloc(sizeof(*tcp), GFP_KERNEL);

	check(!tcp_peer.sock);
	sock->sk = (struct sock *)tcp;
	sock->sk->sk_state = TCP_CLOSE;
	skb_queue_head_init(&sock->sk->sk_receive_queue);
	INIT_LIST_HEAD(&sock->wq.wait.head);
	tcp_peer.sock = sock;
	*result = sock;
	return 0;
}

void sock_release(struct socket *sock)
{
	check(list_empty(&sock->wq.wait.head));
	__skb_queue_purge(&sock->sk->sk_receive_queue);
	kfree(sock->sk);
	kfree(sock);
	tcp_peer.sock = NULL;
}

void add_wait_queue(struct wait_queue_head *queue, struct wait_queue_entry *wait)
{
	__add_wait_queue(queue, wait);
}

void remove_wait_queue(struct wait_queue_head *queue, struct wait_queue_entry *wait)
{
	__remove_wait_queue(queue, wait);
}

void tcp_peer_wake(void)
{
	struct wait_queue_entry *wait;

	list_for_each_entry(wait, &tcp_peer.sock->wq.wait.head, entry)
		wait->func(wait, 0, 0, NULL);
}

/* With an @error the peer resets the connection, and otherwise it ends its own direction. */
void tcp_peer_close(int error)
{
	struct sock *sk = tcp_peer.sock->sk;

	sk->sk_shutdown |= error ? SHUTDOWN_MASK : RCV_SHUTDOWN;
	if (error) {
		sk->sk_err = error;
		sk->sk_state = TCP_CLOSE;
	}
	tcp_peer_wake();
}

int tcp_abort(struct sock *sk, int error)
{
	tcp_peer_close(error);
	return 0;
}

/* AF_UNSPEC resets the connection. */
int kernel_connect(struct socket *sock, struct sockaddr *address, int size, int flags)
{
	struct sock *sk = sock->sk;

	__skb_queue_purge(&sk->sk_receive_queue);
	sk->sk_shutdown = 0;
	sk->sk_err = 0;
	sk->sk_state = TCP_CLOSE;
	if (address->sa_family == AF_UNSPEC)
		return 0;

	sk->sk_state = TCP_ESTABLISHED;
	tcp_sk(sk)->lsndtime = tcp_jiffies32;
	tcp_sk(sk)->mss_cache = tcp_peer.mss;
	tcp_sk(sk)->advmss = tcp_peer.mss;
	tcp_peer.connections++;
	tcp_peer.length = 0;
	return -EINPROGRESS;
}

int kernel_sock_shutdown(struct socket *sock, enum sock_shutdown_cmd how)
{
	sock->sk->sk_shutdown |= SEND_SHUTDOWN;
	return 0;
}

/* Sends one segment, unless the connection has ended. */
void tcp_peer_send(const void *bytes, u32 length)
{
	struct sock *sk = tcp_peer.sock ? tcp_peer.sock->sk : NULL;
	struct sk_buff *skb;

	if (!sk || !length || sk->sk_state != TCP_ESTABLISHED || (sk->sk_shutdown & RCV_SHUTDOWN))
		return;
	skb = alloc_skb(length, GFP_KERNEL);
	skb_put_data(skb, bytes, length);
	__skb_queue_tail(&sk->sk_receive_queue, skb);
	tcp_peer_wake();
}

static void tcp_consume(struct sock *sk, struct sk_buff *skb, u32 length)
{
	__skb_pull(skb, length);
	if (!skb->len)
		kfree_skb(__skb_dequeue(&sk->sk_receive_queue));
}

int tcp_read_sock(struct sock *sk, read_descriptor_t *desc, sk_read_actor_t actor)
{
	struct sk_buff *skb;
	int used, total = 0;

	while (desc->count && (skb = skb_peek(&sk->sk_receive_queue)) &&
	       (used = actor(desc, skb, 0, skb->len)) > 0) {
		check(used <= skb->len);
		tcp_consume(sk, skb, used);
		total += used;
	}
	return total;
}

int kernel_recvmsg(struct socket *sock, struct msghdr *msg, struct kvec *vec, size_t count,
		   size_t length, int flags)
{
	struct sock *sk = sock->sk;
	struct sk_buff *skb = skb_peek(&sk->sk_receive_queue);

	if (!skb && (sk->sk_err || (sk->sk_shutdown & RCV_SHUTDOWN)))
		return sock_error(sk);
	if (!skb)
		return sk->sk_state == TCP_CLOSE ? -ENOTCONN : -EAGAIN;
	length = min_t(size_t, length, skb->len);
	if (!(flags & MSG_TRUNC))
		memcpy(vec->iov_base, skb->data, length);
	tcp_consume(sk, skb, length);
	return length;
}

int sock_sendmsg(struct socket *sock, struct msghdr *msg)
{
	struct sock *sk = sock->sk;
	u32 length = min_t(size_t, tcp_peer.window, msg_data_left(msg));

	if (sk->sk_state != TCP_ESTABLISHED || (sk->sk_shutdown & SEND_SHUTDOWN))
		return sock_error(sk) ?: -EPIPE;
	length = min_t(u32, length, sizeof(tcp_peer.received) - tcp_peer.length);
	if (!length)
		return -EAGAIN;
	tcp_peer.length += _copy_from_iter(tcp_peer.received + tcp_peer.length, length,
					   &msg->msg_iter);
	tcp_peer.window -= length;
	tcp_sk(sk)->write_seq += length;
	tcp_sk(sk)->lsndtime = tcp_jiffies32;
	return length;
}

bool skb_page_frag_refill(unsigned int size, struct page_frag *frag, gfp_t flags)
{
	if (frag->page && frag->offset + size <= frag->size)
		return true;
	if (frag->page)
		put_page(frag->page);
	frag->page = alloc_pages(flags, SKB_FRAG_PAGE_ORDER);
	frag->offset = 0;
	frag->size = page_size(frag->page);
	return true;
}

int rdma_addr_size(const struct sockaddr *address)
{
	return sizeof(struct sockaddr_in);
}
