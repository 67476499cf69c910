# SPDX-License-Identifier: GPL-2.0
"""The safeguards of kvm-sse, and the tests that miss each."""

from kseries.harness.mutation import DROP, FALSE, TRUE, named

EVENTS, CALLS = "arch/riscv/kvm/vcpu_sse.c", "arch/riscv/kvm/vcpu_sbi_sse.c"
LEAK = "if (ON && !kmalloc(16, GFP_KERNEL)) return -ENOMEM; {}"

MUTATIONS = {
    "a guest's event ends WFI": (
        *("arch/riscv/kvm/vcpu.c", "kvm_test_request(KVM_REQ_SSE, vcpu)) &&", "!ON && {}"),
        *(named("kvm-sse"), "ends_wfi"),
    ),
    "a1 over a guest's completion": (
        *(CALLS, "retdata->out_val = cp->a1;", DROP),
        *(named("kvm-sse"), "registers_survive"),
    ),
    "events of a vCPU that stops": (
        *("arch/riscv/kvm/vcpu_sbi_hsm.c", "kvm_riscv_vcpu_sse_reset(vcpu);", DROP),
        *(named("kvm-sse"), "hart_stop"),
    ),
    "range of a guest's attributes": (
        *(CALLS, "count > SBI_SSE_ATTR_MAX - base", FALSE),
        *(named("kvm-sse-model"), "seed 1: "),
    ),
    "one vCPU for a global event": (
        *(EVENTS, "READ_ONCE(event->regs.running_hart) == KVM_RISCV_SSE_NO_HART", TRUE),
        *(named("kvm-sse-flood"), "the flood"),
    ),
    "no memory for a guest's call": (
        *(CALLS, "switch (cp->a6) {\n\tcase SBI_EXT_SSE_READ_ATTRS ...", LEAK),
        *(named("kvm-sse-flood"), "the host's memory"),
    ),
}
