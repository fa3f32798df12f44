/* SPDX-License-Identifier: GPL-2.0 */
/* LIO's files are compiled with this, so that they too call this folder's stand-ins. */

#pragma weak iscsit_handle_logout_cmd
#pragma weak iscsit_process_nop_out
#pragma weak target_alloc_sgl
#pragma weak target_execute_cmd
#pragma weak target_submit
#pragma weak transport_send_check_condition_and_sense
