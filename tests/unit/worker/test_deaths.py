import pytest

from onnx_matrix.worker.deaths import emulator_failure


@pytest.mark.parametrize(
    ("code", "log", "emulators_fault"),
    [
        (-11, "qemu: uncaught target signal 11 (Segmentation fault) - core dumped\n", False),
        (-6, "qemu-x86_64: warning: TCG doesn't support requested feature\nfree(): invalid size\n", False),
        (-4, "", True),
        (-11, "qemu-aarch64: QEMU internal SIGSEGV {code=MAPERR, addr=0x20}\n", True),
        (-6, "Bail out! ERROR:../accel/tcg/cpu-exec.c:532:cpu_exec_longjmp_cleanup: assertion\n", True),
        (-6, "qemu: unhandled CPU exception 0x10004 - aborting\n", True),
    ],
)
def test_a_death_under_emulation_is_laid_to_the_right_party(code, log, emulators_fault):
    ending = emulator_failure(code, log)
    assert (ending and ending["state"]) == ("unavailable" if emulators_fault else None)
