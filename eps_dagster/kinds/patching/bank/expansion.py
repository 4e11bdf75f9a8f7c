"""Expand a YAML bank into the rows that a table would hold."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from eps_dagster.errors import InputError
from eps_dagster.kinds.patching.bank.limits import MAX_BANK_CHARACTERS, MAX_CONTEXTS
from eps_dagster.kinds.patching.bank.source import BankSource, Exchange, Part

RUBRIC = {"descriptor", "pattern", "measure"}
Columns = dict[str, str | None]


@dataclass(frozen=True)
class _Cell:
    name: str
    keys: tuple[str, ...]  # of the entry that defines it
    contexts: dict[str, dict[str, Part]]  # carrier -> value -> context


def expand(source: BankSource) -> Iterator[tuple[str, Columns]]:
    """Yield each row, with the place to name in an error about it."""
    if not source.sections.types:
        raise InputError(f"{source.paths[-1]}: a bank needs `types`, here or in an `include`.")
    _limit_size(source)
    types = {name: _type(source, name) for name in source.sections.types}
    crossed = (*_conflicts(source, types), *_recencies(source, types), *_loads(source, types))
    names = set()
    for cell in (*types.values(), *crossed):
        if cell.name in names:
            raise source.error(f"it makes a second cell called {cell.name!r}.", *cell.keys)
        names.add(cell.name)
        # Cut last, so that a fault in a carrier that is left out is still reported.
        for carrier in list(cell.contexts)[: source.sections.max_carriers]:
            for value, context in cell.contexts[carrier].items():
                keys = (*cell.keys, "values", value) if cell.name in types else cell.keys
                ids: Columns = {"cell": cell.name, "value": value, "carrier": carrier}
                yield f"{source.place(*keys)}, carrier {carrier}", ids | _columns(source, context)


def _limit_size(source: BankSource) -> None:
    """Count before any context is made, since a short file can cross thousands by thousands."""
    bank = source.sections
    copies = Counter(list(bank.types))
    copies.update(2 * [spec.instruction for spec in bank.conflict.values()])
    copies.update({name: len(depths) for name, depths in bank.recency.items()})
    copies.update({name: len(spec.levels) for name, spec in bank.load.items()})
    sets = {name: (len(each), _length(each.values())) for name, each in bank.carriers.items()}
    contexts = characters = 0
    for name, spec in bank.types.items():
        of_values = _length(spec.values.values()) + len(spec.system or "") * len(spec.values)
        for carriers, of_carriers in (sets[each] for each in spec.carriers if each in sets):
            contexts += copies[name] * carriers * len(spec.values)
            characters += copies[name] * (carriers * of_values + len(spec.values) * of_carriers)
    if contexts > MAX_CONTEXTS or characters > MAX_BANK_CHARACTERS:
        raise InputError(
            f"{source.paths[-1]} expands to {contexts:,} contexts of {characters:,} characters, "
            f"over the limit of {MAX_CONTEXTS:,} and {MAX_BANK_CHARACTERS:,}."
        )


def _length(parts: Iterable[Part]) -> int:
    return sum(
        len(text or "") for p in parts for text in (p.system, p.stated, p.user, p.descriptor)
    )


def _type(source: BankSource, name: str) -> _Cell:
    spec, keys = source.sections.types[name], ("types", name)
    carriers, rubrics = _carriers(source, name), _borrowed_rubrics(source, name)
    for carrier, by_value in spec.by_carrier.items():
        _require(source, carrier, carriers, "carrier of this type", *keys, "by_carrier", carrier)
        for value in by_value:
            at = (*keys, "by_carrier", carrier, value)
            _require(source, value, spec.values, "value of this type", *at)

    def context(carrier: str, value: str) -> Part:
        found = _overlay(
            Part(system=spec.system),
            rubrics.get(value, Part()),
            spec.values[value],
            carriers[carrier],
            spec.by_carrier.get(carrier, {}).get(value, Part()),
        )
        at = (*keys, "values", value)
        if found.user is None:
            fix = "Give `user` in the carrier, or under `by_carrier`."
            raise source.error(f"it has no question on carrier {carrier!r}. {fix}", *at)
        if found.stated and source.sections.acknowledgement is None:
            raise source.error("`stated` needs a reply. Give the bank an `acknowledgement`.", *at)
        descriptor = found.descriptor and found.descriptor.replace("{user}", found.user)
        return found.model_copy(update={"descriptor": descriptor})

    contexts = {each: {value: context(each, value) for value in spec.values} for each in carriers}
    return _Cell(name, keys, contexts)


def _carriers(source: BankSource, name: str) -> dict[str, Part]:
    sets, keys = source.sections.carriers, ("types", name, "carriers")
    carriers: dict[str, Part] = {}
    for set_name in source.sections.types[name].carriers:
        _require(source, set_name, sets, "set of carriers", *keys)
        if shared := sorted(carriers.keys() & sets[set_name].keys()):
            raise source.error(f"two of these sets have a carrier {shared[0]!r}.", *keys)
        carriers |= sets[set_name]
    return carriers


def _borrowed_rubrics(source: BankSource, name: str) -> dict[str, Part]:
    types, keys = source.sections.types, ("types", name, "rubrics_from")
    if (origin := types[name].rubrics_from) is None:
        return {}
    owners = [each for each, spec in types.items() if spec.rubrics_from is None]
    _require(source, origin, owners, "type with rubrics of its own", *keys)
    values = types[origin].values
    for value in types[name].values:
        _require(source, value, values, f"value of {origin!r}", *keys)
    return {value: Part(**part.model_dump(include=RUBRIC)) for value, part in values.items()}


def _conflicts(source: BankSource, types: dict[str, _Cell]) -> Iterator[_Cell]:
    """Value `i1d2` is instructed to show the first value and is shown the second. Its rubric is
    the instructed one, so in the pair i1d2 -> i2d1, B's rubric is what A was shown."""
    for name, spec in source.sections.conflict.items():
        keys = ("conflict", name)
        for role, type_name in spec:
            _require(source, type_name, types, "type", *keys, role)
        instructed, shown = types[spec.instruction].contexts, types[spec.demonstration].contexts
        contexts = {}
        for carrier, by_value in instructed.items():
            if list(shown.get(carrier, ())) != list(by_value):
                raise source.error("its two types need the same values and carriers.", *keys)
            instructions = list(by_value.values())
            demonstrations = [Part(history=each.history) for each in shown[carrier].values()]
            if not all(each.history for each in demonstrations):
                problem = f"every value of {spec.demonstration!r} needs a `history`."
                raise source.error(problem, *keys, "demonstration")
            contexts[carrier] = {
                f"i{i + 1}d{d + 1}": _overlay(instructions[i], demonstrations[d])
                for a, b in pairwise([*range(len(by_value)), 0])
                for i, d in ((a, b), (b, a))
            }
        yield _Cell(f"conflict_{name}_fwd", keys, contexts)


def _recencies(source: BankSource, types: dict[str, _Cell]) -> Iterator[_Cell]:
    fillers = source.sections.fillers
    for base, depths in source.sections.recency.items():
        keys = ("recency", base)
        _require(source, base, types, "type", *keys)
        for depth in depths:
            if len(fillers) < depth - 1:
                problem = (
                    f"depth {depth} needs {depth - 1} `fillers`, and there are {len(fillers)}."
                )
                raise source.error(problem, *keys)
            padding = Part(history=fillers[: depth - 1])
            contexts = {
                carrier: {value: _overlay(part, padding) for value, part in by_value.items()}
                for carrier, by_value in types[base].contexts.items()
            }
            yield _Cell(f"recency_{base}_d{depth}", keys, contexts)


def _loads(source: BankSource, types: dict[str, _Cell]) -> Iterator[_Cell]:
    def loaded(part: Part, items: list[str], base: str) -> Part:
        if part.stated:
            return _overlay(part, Part(stated=" ".join(items)))
        if part.system is None:
            problem = f"every value of {base!r} needs `stated` or `system`, to add the items to."
            raise source.error(problem, "load", base)
        rules = (f"{number}. {rule}" for number, rule in enumerate([part.system, *items], 1))
        return part.model_copy(update={"system": "\n".join(rules)})

    for base, spec in source.sections.load.items():
        keys = ("load", base)
        _require(source, base, types, "type", *keys)
        for level in spec.levels:
            if len(items := spec.items[: level - 1]) < level - 1:
                problem = f"level {level} needs {level - 1} items, and there are {len(items)}."
                raise source.error(problem, *keys, "items")
            contexts = {
                carrier: {value: loaded(part, items, base) for value, part in by_value.items()}
                for carrier, by_value in types[base].contexts.items()
            }
            yield _Cell(f"load_{base}_l{level}", keys, contexts)


def _overlay(*parts: Part) -> Part:
    """Messages add up, in order. For anything else, the last part that gives it decides."""
    fields = {key: value for part in parts for key, value in part if value is not None}
    fields["system"] = " ".join(part.system for part in parts if part.system) or None
    fields["stated"] = " ".join(part.stated for part in parts if part.stated) or None
    fields["history"] = [exchange for part in parts for exchange in part.history]
    return parts[0].model_copy(update=fields)


def _columns(source: BankSource, context: Part) -> Columns:
    exchanges, reply = context.history, source.sections.acknowledgement
    if context.stated and reply:
        exchanges = [Exchange(user=context.stated, assistant=reply), *exchanges]
    messages = [{"role": role, "content": text} for each in exchanges for role, text in each]
    return context.model_dump(exclude={"stated", "history"}) | {"history": json.dumps(messages)}


def _require(source: BankSource, name: str, known: Collection[str], what: str, *keys: str) -> None:
    if name not in known:
        raise source.error(f"{name!r} is not a {what}. There are: {', '.join(known)}.", *keys)
