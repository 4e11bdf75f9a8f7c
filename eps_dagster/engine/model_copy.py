"""Copy a model's modules and config, so that they can be changed while the weights stay shared."""

from copy import deepcopy
from itertools import chain

from transformers import PreTrainedModel


def sharing_weights(model: PreTrainedModel) -> PreTrainedModel:
    shared = {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())}
    return deepcopy(model, shared)
