"""Checks of a candidate against a baseline that is wrong in some region of a quantised model.

At the outputs one fault hides another, and in the regions it does not.
"""

from dataclasses import replace

from onnx_matrix.judging import Evidence, regions
from onnx_matrix.judging.verdict import Region
from onnx_matrix.qualification.changes import FURTHER, ResultPair


def with_worse_regions(pair: ResultPair, evidence: Evidence) -> ResultPair:
    """Hold against the candidate each region that it gets wrong and the baseline does not, or far less."""
    if not pair.before.verdict.wrong_regions or pair.after.status == "pass" or pair.drift is None:
        return pair
    before = evidence.regions.get(regions.key(evidence.golden, pair.before.outcome))
    after = evidence.regions.get(regions.key(evidence.golden, pair.after.outcome))
    if before is None or after is None or not after.unchanged:
        doubt = "The baseline is wrong in a region, and the candidate's regions could not be checked."
        return replace(pair, doubt=pair.doubt or doubt)
    earlier = {region.tensor: region for region in before.regions}
    for region in after.regions:
        old = earlier.get(region.tensor)
        if region.difference is None or (old and _error(region) <= FURTHER * _error(old)):
            continue
        worse = f"{regions.describe(region)} got worse: {region.difference.detail}"
        detail = f"The baseline does not pass either, but {worse}."
        if old and region.is_certain:
            return replace(pair, worsened=detail)
        pair = replace(pair, doubt=pair.doubt or detail)
    return pair


def _error(region: Region) -> float:
    """Return a region's relative error. A difference that has no size, such as a NaN, counts as 1."""
    if region.difference is None:
        return 0.0
    return region.difference.error or 1.0
