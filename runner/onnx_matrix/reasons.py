"""Every reason code, and what each implies. docs/reasons.md lists them for users.

A `reason` field holds a plain string, since a stored file may have a code that this release lacks.
So compare it with `==` or `in`, and never convert it to a `Reason`.
"""

from enum import StrEnum


class Reason(StrEnum):
    def __repr__(self) -> str:
        """Print as the plain code, so that a record looks the same before and after it is stored."""
        return repr(self.value)

    # A cell that cannot be had.
    NO_GPU = "no-gpu"
    """There is no NVIDIA GPU, or no driver for one."""
    NO_SYSTEM = "no-system"
    """This machine, or every worker of the cluster, has no way to run the cell's operating system."""
    GPU_FAILED = "gpu-failed"
    """The driver does not work or is too old for this CUDA, or the GPU does not reach the container."""
    NO_BROWSER = "no-browser"
    """There is no Chromium or Chrome, or it has no WebGPU adapter."""
    NO_GPU_FEATURE = "no-gpu-feature"
    """The WebGPU adapter lacks float16, or the model passes one of its limits."""
    NO_LIBRARY = "no-library"
    """cuDNN, cuFFT or TensorRT's libraries cannot be loaded."""
    NO_LOCALE = "no-locale"
    """The system lacks a locale that the model needs, and no other can stand in for it."""
    FELL_BACK = "fell-back"
    """Another provider would have run the model, or the one that was asked for took no node."""
    NO_SUCH_OPTION = "no-such-option"
    """This release or device lacks an option that the cell names."""
    CUSTOM_OPS = "custom-ops"
    """A library of custom operators cannot be loaded."""
    NO_INDEX = "no-index"
    """An index does not answer, refuses the login, or sends a page that cannot be read."""
    NO_WHEEL = "no-wheel"
    """The release or build has no wheel for this system, architecture or Python."""
    NO_PYTHON = "no-python"
    """No suitable Python can be had, or your interpreter or image has none that works."""
    INSTALL_FAILED = "install-failed"
    """The runtime, or something that it needs, does not install."""
    IMPORT_FAILED = "import-failed"
    """The runtime is missing or does not import."""
    WRONG_VERSION = "wrong-version"
    """Another version was imported than the one that was asked for."""
    BROKEN_ENVIRONMENT = "broken-environment"
    """The runtime cannot run a model of one `Add`, or its files changed as soon as it was installed."""
    NO_ENGINE = "no-engine"
    """No container engine answers, or it runs Windows containers."""
    ENGINE_FAILED = "engine-failed"
    """The container engine refused a request."""
    NO_IMAGE = "no-image"
    """The image cannot be pulled or built, or the base does not suit the release."""
    NO_EMULATOR = "no-emulator"
    """Neither the container engine nor this machine can emulate the architecture."""
    NO_SUCH_CPU = "no-such-cpu"
    """QEMU lacks the CPU model."""
    WRONG_ARCHITECTURE = "wrong-architecture"
    """The machine, interpreter or image is for another architecture."""
    NEEDS_EMULATION = "needs-emulation"
    """The cell has `cpu=`, and the platform does not emulate."""
    NEEDS_NATIVE = "needs-native"
    """The cell needs a GPU or an interpreter of this machine, and the platform cannot reach it."""
    NEEDS_ENGINE = "needs-engine"
    """The build is an image, and the platform runs no containers."""
    NO_WORKER = "no-worker"
    """No worker of the cluster can run the cell."""

    # A job that the machine spoiled.
    DISK_FULL = "disk-full"
    """A disk had no room, or the job passed a limit on file size."""
    SYSTEM_ERROR = "system-error"
    """The system refused to read or write a file, or to start a process."""
    EMULATOR_FAILED = "emulator-failed"
    """QEMU or Wine failed, or the job met an illegal instruction."""
    WORKER_FAILED = "worker-failed"
    """The worker could not start the job's process, or speaks another version of the protocol."""
    WORKER_DIED = "worker-died"
    """The worker, its container or its cluster worker was ended during the job."""
    MODEL_CHANGED = "model-changed"
    """The model, its external data or a library changed during the run."""
    CACHE_DAMAGED = "cache-damaged"
    """An input in the cache was damaged during the run."""
    ENVIRONMENT_CHANGED = "environment-changed"
    """Installed files changed during the job."""
    NOT_RUN = "not-run"
    """A part of the run is missing, or an interrupted run did not reach the job."""

    # A runtime that fails.
    UNSUPPORTED = "unsupported"
    """The release says that it lacks an IR version, opset, operator, form of an operator or type."""
    RUNTIME_ERROR = "runtime-error"
    """The runtime raised an error."""
    TIMEOUT = "timeout"
    """The job passed its time limit."""
    OUT_OF_MEMORY = "out-of-memory"
    """The job passed its memory limit, could not allocate, or was killed by the system."""
    SIGNAL = "signal"
    """The job's process died of a signal or, on Windows, of a fault."""
    EXITED = "exited"
    """The runtime ended the job's process."""

    # Outputs that differ.
    MISSING = "missing"
    """An output of the golden is missing."""
    EXTRA = "extra"
    """There is an output that the golden lacks."""
    TYPE = "type"
    """A value is of another kind: tensor, sequence, map or empty optional."""
    LENGTH = "length"
    """A sequence or a map has another number of members."""
    KEYS = "keys"
    """A map has other keys."""
    DTYPE = "dtype"
    """A tensor has another element type."""
    SHAPE = "shape"
    """A tensor has another shape."""
    NON_FINITE = "non-finite"
    """NaN or infinities differ in place or sign."""
    VALUES = "values"
    """Values differ by more than the tolerance."""
    CONSTANT = "constant"
    """A random output is constant on one side only."""
    COSINE = "cosine"
    """A row's cosine similarity is below the limit."""
    TOP_K = "top-k"
    """Too many rows have another top k."""
    METRIC = "metric"
    """The user's own metric is beyond its limit."""

    # A verdict that is not clear.
    WITHIN_NOISE = "within-noise"
    """The difference is within the model's measured rounding noise."""
    GOLDEN_DISPUTED = "golden-disputed"
    """The sources of the golden disagree, and the cell agrees with one of them."""
    GOLDEN_MISSING = "golden-missing"
    """No golden could be had."""
    BAD_INPUTS = "bad-inputs"
    """The golden itself cannot run these inputs."""
    CONTRADICTORY_MODEL = "contradictory-model"
    """The cell fails because the model contradicts itself or its inputs."""
    REPEATS_DISAGREE = "repeats-disagree"
    """The cell gives different verdicts from run to run."""
    NOTHING_COMPARED = "nothing-compared"
    """Every output is ignored, masked or of other random draws, or generated inputs left it blank."""
    METRIC_FAILED = "metric-failed"
    """The user's own metric raised or gave no number, or its value is not stored."""
    VARIES = "varies"
    """The outputs vary from run to run, within the tolerance."""
    RUNTIME_ALONE = "runtime-alone"
    """The cell passes, but all or part of the golden comes from its own runtime alone."""

    # What a qualification did not cover.
    NO_RELEASE = "no-release"
    """The baseline or the candidate has no release for this platform."""
    NEITHER_RUNS = "neither-runs"
    """Neither the baseline nor the candidate gives outputs for a case."""
    NO_VALUES = "no-values"
    """No output of a case could be compared."""
    SOME_OUTPUTS = "some-outputs"
    """Some outputs are random, ignored or masked, or generated inputs left them without a finite value."""
    NOT_TIMED = "not-timed"
    """A measure of speed cannot be had from these two cells."""
    TIMING_FAILED = "timing-failed"
    """A cell ran the case, and then failed or could not be had while it was timed."""


# The hardware or the system is not there. This is all that `optional` excuses.
ABSENT_HARDWARE = frozenset({Reason.NO_GPU, Reason.NO_BROWSER, Reason.NO_SYSTEM})

# The platform failed, so the next one is tried. Any other failure would be the same on every platform.
ANOTHER_MAY_SERVE = frozenset({Reason.NO_ENGINE, Reason.ENGINE_FAILED, Reason.NO_IMAGE, Reason.NO_EMULATOR})

# The failure would happen again, so its outcome may be cached.
MAY_BE_CACHED = frozenset({Reason.UNSUPPORTED, Reason.RUNTIME_ERROR, Reason.SIGNAL, Reason.EXITED})

# The message says what to do, and `doctor` would add nothing.
SELF_EXPLAINING = frozenset(
    {
        Reason.NOT_RUN,
        Reason.MODEL_CHANGED,
        Reason.CACHE_DAMAGED,
        Reason.ENVIRONMENT_CHANGED,
        Reason.DISK_FULL,
        Reason.NO_SUCH_OPTION,
        Reason.NO_LOCALE,
    }
)

# The outputs differ, perhaps through no fault of the cell. `explain` can still locate the difference.
DOUBTFUL_DIFFERENCE = frozenset({Reason.WITHIN_NOISE, Reason.GOLDEN_DISPUTED})
