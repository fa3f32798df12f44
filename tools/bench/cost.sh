# SPDX-License-Identifier: GPL-2.0
# rig: icount=1 timeout=3600 loglevel=3
#
# Instructions per I/O, for initiator, wire and target together, beside every peer.

. tools/bench/lib.sh

echo "Linux $(uname -r), MTU 1500"
print_heading 'Thousand instructions per I/O'
measure iscsi/tcp{,/digests} stock/{rxe,siw} ours/refnic_{roce,iwarp}{,/pi} ours/refnic_iwarp/{nocrc,mulpdu} \
	stock/refnic_{roce,iwarp/nocrc{,/mulpdu}} ours/rxe \
	stock/{rxe,siw}/nogso ours/refnic_{roce,iwarp/nocrc}/nogso

print_heading 'Ratio (and the most that is aimed at)'
echo 'Against iSCSI over TCP'
compare ours/refnic_roce iscsi/tcp 100
compare ours/refnic_iwarp iscsi/tcp 100
echo 'Against in-tree iSER'
compare ours/refnic_roce stock/rxe 100
compare ours/refnic_iwarp/nocrc stock/siw 100
echo 'With protection, against in-tree iSER without'
compare ours/refnic_roce/pi stock/rxe 100 60
compare ours/refnic_iwarp/pi stock/siw 100 60
echo 'With protection, against iSCSI over TCP with both digests'
compare ours/refnic_roce/pi iscsi/tcp/digests 125
compare ours/refnic_iwarp/pi iscsi/tcp/digests 110
echo "The provider's share"
compare stock/refnic_roce stock/rxe 80
compare stock/refnic_iwarp/nocrc stock/siw 80
echo 'With FPDUs that fit the MULPDU, as those of siw do'
compare ours/refnic_iwarp/mulpdu stock/siw 100
compare stock/refnic_iwarp/nocrc/mulpdu stock/siw 100
echo "The consumer's share"
compare ours/rxe stock/rxe 100
echo 'Without segmentation offloads'
compare ours/refnic_roce/nogso stock/rxe/nogso 90
compare ours/refnic_iwarp/nocrc/nogso stock/siw/nogso 90
report_misses
