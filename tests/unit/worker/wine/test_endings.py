import sys

import pytest

if sys.platform == "win32":
    pytest.skip("the supervisor runs on Linux", allow_module_level=True)

from onnx_matrix.worker.wine import endings


@pytest.mark.parametrize(
    ("code", "state", "words"),
    [
        (5, "crash", "access violation"),
        (9, "crash", "abort"),
        (3, "crash", "exit code 3"),
        (-9, "crash", "memory"),
        (-11, "unavailable", "Wine failed"),
    ],
)
def test_a_death_is_the_runtimes_unless_wine_itself_faulted(code, state, words):
    ending = endings.from_exit_code(code)
    assert ending["state"] == state
    assert words in ending["detail"]


def test_an_illegal_instruction_is_a_crash_unless_it_may_be_amx():
    assert endings.from_exit_code(0x1D)["state"] == "crash"
    assert endings.from_exit_code(0x1D, is_amx_withheld=True)["reason"] == "emulator-failed"
    assert endings.from_exit_code(5, is_amx_withheld=True)["state"] == "crash"


def test_a_function_that_wine_lacks_is_its_failure_and_a_page_fault_is_not():
    lacking = "wine: Call from 000000017002F6C8 to unimplemented function ucrtbase.dll.crealf, aborting"
    assert endings.complaint_in(f"Starting\n{lacking}\n") == lacking
    assert not endings.complaint_in("wine: Unhandled page fault on read access to 000000000000013C")


@pytest.mark.parametrize(
    ("state", "reason", "was_asleep", "is_in_doubt"),
    [
        ("error", "runtime-error", False, True),
        ("crash", "signal", False, True),
        ("timeout", "timeout", True, True),
        ("timeout", "timeout", False, False),
        ("crash", "out-of-memory", False, False),
        ("unsupported", "unsupported", False, False),
    ],
)
def test_a_failure_that_forking_could_cause_is_in_doubt(state, reason, was_asleep, is_in_doubt):
    assert endings.may_come_from_forking({"state": state, "reason": reason}, was_asleep) == is_in_doubt
