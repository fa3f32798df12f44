# SPDX-License-Identifier: GPL-2.0
# rig: stock=1
#
# On-demand paging in huge and in secret pages, and who pays for its page table.
#
# On Debian's kernel, because the debug kernel has none of these, and no cgroups.

. tools/tests/memory/lib.sh

CGROUPS=/tmp/cgroups

hugetlb() {
	[[ -e /proc/sys/vm/nr_hugepages ]] || skip 'the kernel has no hugetlbfs'
	put /proc/sys/vm/nr_hugepages 2
	raises page_faults scenario hugetlb
}

charged() {
	grep -qw cgroup2 /proc/filesystems || skip 'the kernel has no cgroups'
	mkdir $CGROUPS
	mount -t cgroup2 none $CGROUPS
	grep -qw memory $CGROUPS/cgroup.controllers || skip 'the kernel has no memory cgroups'
	put $CGROUPS/cgroup.subtree_control +memory
	mkdir $CGROUPS/process
	put $CGROUPS/process/cgroup.procs $BASHPID
	MEMORY_STAT=$CGROUPS/process/memory.stat scenario charged
}

use_link refnic_roce
test_case 'refnic_roce: hugetlb' hugetlb
paging_cases transparent_huge_pages secret
test_case 'refnic_roce: the process pays for the page table' charged
