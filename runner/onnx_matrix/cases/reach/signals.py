"""Floats other than noise around zero: pictures, tones, and other scales."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from onnx_matrix.arrays import Array
from onnx_matrix.cases.generation.draws import Draws
from onnx_matrix.cases.reach.features import Tracer
from onnx_matrix.cases.reach.first_sample import FirstSample, Place
from onnx_matrix.cases.reach.goals import Candidate, Changes

# Each a factor and a shift, the mildest first.
_SCALES = ((1, 3), (1, -3), (0.1, 0), (10, 0), (42, 127), (0.01, 0), (10, -100), (1000, 0))
# A picture from -1 to 1, from 0 to 1, and from 0 to 255.
_BRIGHTNESSES = ((1, 0), (0.5, 0.5), (127.5, 127.5))
_MIN_SIDE = 16
_MIN_TONE = 128
_MAX_CHANNELS = 4
_TABLE_ROWS = 256
# Noise is measured for each sample, so a row that happens to lie on a threshold blurs only its own.
_SAMPLE_ROWS = 32


def rescaled(first: FirstSample, names: Sequence[str]) -> Iterator[Changes]:
    """Yield these inputs of the first sample at other scales."""
    for factor, shift in _SCALES:
        yield {name: _scale(first, name, first.tensors[name], factor, shift) for name in names}


def structured(first: FirstSample) -> Iterator[Changes]:
    """Yield pictures for the inputs that are shaped like images, and a tone for those like sound."""
    images = [name for name in first.floats if _image_axes(first.tensors[name])]
    for factor, shift in _BRIGHTNESSES:
        for paint in (_writing, _blobs):
            changes = {}
            for name in images:
                picture = _picture(first.tensors[name], paint, first.draws(f"picture/{name}"))
                changes[name] = _scale(first, name, picture, factor, shift)
            yield changes
    sounds = [name for name in first.floats if name not in images and _is_like_sound(first.tensors[name])]
    yield {name: first.fit(name, _tone(first.tensors[name])) for name in sounds}


def standardised(first: FirstSample, tracer: Tracer, rows: int) -> Iterator[Candidate]:
    """Yield a table that the model's own scaling turns into noise around zero, if it has any."""
    table = {}
    for place, feature in tracer.scaled_columns().items():
        if place[0] in first.floats:
            table[place] = feature.backward(first.draws(f"standard/{place}").bell(rows))
    if table:
        yield _in_small_samples(table, rows, first)


def random_tables(first: FirstSample, tracer: Tracer) -> Iterator[Candidate]:
    """Yield many rows of noise at several scales, for features whose way from the inputs is not known."""
    yield from standardised(first, tracer, _TABLE_ROWS)
    places: list[Place] = []
    for name in first.floats:
        places += [feature.place for feature in tracer.features_of(name) if feature]
    for factor in (1, 10, 100, 1000):
        table = {place: factor * first.draws(f"{factor}/{place}").bell(_TABLE_ROWS) for place in places}
        if table:
            yield _in_small_samples(table, _TABLE_ROWS, first)


def _in_small_samples(table: dict[Place, Array], rows: int, first: FirstSample) -> Candidate:
    samples = []
    for start in range(0, rows, _SAMPLE_ROWS):
        samples += first.from_table({place: table[place][start : start + _SAMPLE_ROWS] for place in table})
    return Candidate(samples)


def _scale(first: FirstSample, name: str, values: Array, factor: float, shift: float) -> Array:
    return first.fit(name, values.astype(np.float64) * factor + shift)


def _image_axes(tensor: Array) -> tuple[int, ...]:
    """Return the axes of an image's height and width; none if the tensor is not shaped like one."""
    rank = tensor.ndim
    if rank < 3:
        return ()
    axes = (rank - 3, rank - 2) if tensor.shape[-1] <= _MAX_CHANNELS else (rank - 2, rank - 1)
    return axes if all(tensor.shape[axis] >= _MIN_SIDE for axis in axes) else ()


def _picture(noise: Array, paint: Callable[[int, int, Draws], Array], draws: Draws) -> Array:
    """Paint the same picture on every channel and every image, and keep a little of the noise."""
    axes = _image_axes(noise)
    height = noise.shape[axes[0]]
    width = noise.shape[axes[1]]
    other_axes = tuple(axis for axis in range(noise.ndim) if axis not in axes)
    painted = np.expand_dims(paint(height, width, draws), other_axes)
    return np.asarray(np.clip(0.9 * painted + 0.02 * noise.astype(np.float64), -1, 1))


def _writing(height: int, width: int, draws: Draws) -> Array:
    """Paint lines of dark glyphs on a light ground. A glyph is some of the strokes of a figure 8."""
    strokes = [np.s_[top : top + 2, 0:8] for top in (0, 6, 12)]
    strokes += [np.s_[top : top + 8, left : left + 2] for top in (0, 6) for left in (0, 6)]
    picture = np.ones((height, width))
    for top in range(min(9, height - 15), height - 14, 32):
        for left in range(4, width - 10, 11):
            glyph = picture[top : top + 14, left : left + 8]
            for number in draws.distinct(len(strokes), len(strokes))[:5]:
                glyph[strokes[number]] = -1
    return picture


def _blobs(height: int, width: int, draws: Draws) -> Array:
    """Paint light discs with sharp edges on a dark ground."""
    rows, columns = np.ogrid[:height, :width]
    picture = np.full((height, width), -1.0)
    for _ in range(5):
        down, across, size, shade = draws.uniform(4, 0.1, 0.9)
        radius = size * min(height, width) / 3
        picture[(rows - down * height) ** 2 + (columns - across * width) ** 2 < radius * radius] = shade
    return picture


def _is_like_sound(tensor: Array) -> bool:
    return tensor.ndim in (1, 2) and tensor.shape[-1] >= _MIN_TONE


def _tone(noise: Array) -> Array:
    """Return a sawtooth, which is rich in overtones as a voice is, with a little of the noise."""
    phase = np.arange(noise.shape[-1]) % 80 / 80
    return np.asarray(0.5 * (phase - 0.5) + 0.005 * noise.astype(np.float64))
