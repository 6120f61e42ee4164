/* A qemu plugin. At each getppid() of the guest, prints the instructions since the one before.
 * Debian ships no header for plugins, so the little that is needed of qemu 7.2's is declared here. */
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>

enum { INLINE_ADD_U64 = 0, AARCH64_GETPPID = 173 };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t plugin, void (*callback)(uint64_t, void *));
void qemu_plugin_register_vcpu_tb_exec_inline(void *block, int operation, void *sum, uint64_t term);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t plugin, void *callback);
size_t qemu_plugin_tb_n_insns(const void *block);

int qemu_plugin_version = 1;
static uint64_t instructions;

static void on_translation(uint64_t plugin, void *block) {
  qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD_U64, &instructions,
                                           qemu_plugin_tb_n_insns(block));
}

static void on_system_call(uint64_t plugin, unsigned cpu, int64_t number) {
  if (number == AARCH64_GETPPID) {
    dprintf(1, "instructions %" PRIu64 "\n", instructions);
    instructions = 0;
  }
}

int qemu_plugin_install(uint64_t plugin, const void *info, int argc, char **argv) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, on_translation);
  qemu_plugin_register_vcpu_syscall_cb(plugin, on_system_call);
  return 0;
}
