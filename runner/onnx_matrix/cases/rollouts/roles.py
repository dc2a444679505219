"""What each input of a model is for in a rollout, by its name and its type."""

import re
from dataclasses import replace

from onnx_matrix.cases.case import Model, Rollout
from onnx_matrix.graph.ports import Port
from onnx_matrix.record import Record
from onnx_matrix.values import is_float

BRANCH = "use_cache_branch"
_CACHE = re.compile(r"past|cache|key|kv", re.IGNORECASE)
_TOKENS = re.compile(r"(decoder_)?(input_)?(ids?|tokens?|token_ids?|idx)", re.IGNORECASE)
_LOGITS = re.compile(r"logits|lm_head|prediction_scores", re.IGNORECASE)
_MASK = re.compile(r"(decoder_)?(attention_|attn_)?mask", re.IGNORECASE)
_POSITIONS = re.compile(r"(decoder_|cache_|input_)?pos(ition)?(s|_ids?)?", re.IGNORECASE)
_OFFSET = re.compile(r"past_seq\w*|past_len\w*|start_pos|offset", re.IGNORECASE)


class Roles(Record):
    """Names of inputs. One that the model lacks is empty."""

    sources: dict[str, str]
    """For each input that is fed back, its output."""
    caches: tuple[str, ...]
    """Those of them that are named as the cache of an attention."""
    of_encoder: tuple[str, ...]
    """Those that a merged decoder computes in its first step only."""
    tokens: str
    logits: str
    """The output that the next token is chosen from, if the model can be given one token at a time."""
    mask: str
    positions: tuple[str, ...]
    offset: str
    """The number of tokens that came before."""
    branch: str

    @property
    def advancing(self) -> list[str]:
        """The inputs that follow from how many tokens there have been."""
        return [name for name in (self.mask, *self.positions, self.offset, self.branch) if name]


def roles_of(model: Model, rollout: Rollout) -> Roles:
    sources = {name: output for output, name in rollout.feed.items()}
    free = [port for port in model.inputs if port.name not in sources and _is_plain(port)]
    whole_numbers = [port for port in free if "int" in port.dtype]
    caches = tuple(filter(_CACHE.search, sources))
    branch = BRANCH if any(port.name == BRANCH for port in free) else ""
    tokens = next((port for port in whole_numbers if _TOKENS.fullmatch(port.name) and port.shape != ()), None)
    logits = _logits(model, rollout) if tokens and _takes_one_token(tokens) else ""
    masks = [port.name for port in free if _MASK.fullmatch(port.name) and len(port.shape or (0, 0)) == 2]
    return Roles(
        sources=sources,
        caches=caches,
        of_encoder=tuple(name for name in caches if branch and re.search("encoder|cross", name)),
        tokens=tokens.name if tokens else "",
        logits=logits,
        mask=masks[0] if masks and (caches or logits) else "",
        positions=tuple(port.name for port in whole_numbers if _POSITIONS.fullmatch(port.name)),
        offset=next((port.name for port in whole_numbers if tokens and _OFFSET.fullmatch(port.name)), ""),
        branch=branch,
    )


def with_state_optional(model: Model, rollout: Rollout) -> Model:
    """Return the model as the user's inputs are matched to it: what a rollout can supply may be left out."""
    roles = roles_of(model, rollout)
    supplied = {*roles.sources, *roles.advancing}
    inputs = [replace(port, has_default=port.has_default or port.name in supplied) for port in model.inputs]
    return replace(model, inputs=tuple(inputs))


def _is_plain(port: Port) -> bool:
    return port.kind == "tensor" and not port.has_default


def _takes_one_token(tokens: Port) -> bool:
    length = tokens.shape[-1] if tokens.shape else None
    return length == 1 or not isinstance(length, int)


def _logits(model: Model, rollout: Rollout) -> str:
    for port in model.outputs:
        is_scores = port.kind == "tensor" and is_float(port.dtype) and port.shape != ()
        if is_scores and port.name not in rollout.feed and _LOGITS.search(port.name):
            return port.name
    return ""
