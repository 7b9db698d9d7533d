"""Compares our reading of Vowpal Wabbit text and JSON with that of the ``vowpalwabbit`` package.

    python benchmarks/vw_agreement.py FOLDER

Every file in the folder is tried. The exit status is 1 if an example differs, or none was compared.
"""

import argparse
import math
import warnings
from collections import Counter
from itertools import compress, takewhile
from pathlib import Path

import vowpalwabbit
from scipy.sparse import csr_matrix

from reductions.core import InputError, ReductionsWarning
from reductions.data import Classes, Costs, Feedback, read

BITS = 24
UNKNOWN_COST = 3e38  # VW stores the largest 32-bit float


def workspace(labels):
    """A parser for this kind of label, and the number that it gives to each label's name."""
    if getattr(labels, "density", None) is not None:
        limits = f"--min_value {labels.action.min()} --max_value {labels.action.max()}"
        return vowpalwabbit.Workspace(f"--cats 2 --bandwidth 1 {limits} --quiet"), None
    if isinstance(labels, Classes):
        mode, number = "", {name: float(name) for name in labels.names}
        if all(value >= 1 and value.is_integer() for value in number.values()):
            mode = f"--oaa {int(max(number.values()))}"
    elif all(name.isdecimal() for name in labels.names):
        number = {name: int(name) for name in labels.names}
        option = {Feedback: "--cb", Costs: "--csoaa"}.get(type(labels), "--multilabel_oaa")
        mode = f"{option} {max(number.values()) + 1}"
    else:
        number = {name: position for position, name in enumerate(labels.names, 1)}
        option = "--cb" if isinstance(labels, Feedback) else "--csoaa"
        mode = f"{option} {len(number)} --named_labels {','.join(number)}"
    legacy = "--cb_force_legacy" if isinstance(labels, Feedback) else ""
    return vowpalwabbit.Workspace(f"{mode} {legacy} --quiet"), number


def both_labels(labels, row, number, example):
    """Our label and theirs, each as a mapping to numbers."""
    theirs = example.get_label()
    if number is None:  # The package hands over only the whole part of a continuous action.
        [logged] = theirs.costs
        ours = int(labels.action[row]), -labels.reward[row], labels.density[row]
        return dict(enumerate(ours)), dict(
            enumerate([logged.action, logged.cost, logged.pdf_value])
        )
    if isinstance(labels, Feedback):
        [logged] = [each for each in theirs.costs if each.cost < UNKNOWN_COST]
        ours = number[labels.action[row]], -labels.reward[row], labels.propensity[row]
        found = logged.action, logged.cost, logged.probability
        if len(theirs.costs) > 1:
            ours += (*sorted(number[name] for name in compress(labels.names, labels.allowed[row])),)
            found += (*sorted(each.action for each in theirs.costs),)
        return dict(enumerate(ours)), dict(enumerate(found))
    if isinstance(labels, Costs):
        costs = zip(labels.names, labels.costs[row], strict=True)
        return (
            {number[name]: cost for name, cost in costs if not math.isnan(cost)},
            {cost.label: cost.cost for cost in theirs.costs if cost.cost < UNKNOWN_COST},
        )
    if isinstance(labels, Classes):
        weight = 1 if labels.weight is None else labels.weight[row]
        return {number[labels.label[row]]: weight}, {theirs.label: theirs.weight}
    members = labels.indicator[row].indices
    return {number[labels.names[i]]: 1 for i in members}, dict.fromkeys(theirs.labels, 1)


def both_features(names, row, vw, example):
    """Our features and theirs, by VW's hash of the name."""
    ours, theirs = Counter(), Counter()
    for column, value in zip(row.indices, row.data, strict=True):
        space, _, name = names[column].rpartition("|")
        ours[vw.hash_feature(name, vw.hash_space(space) if space else 0) % 2**BITS] += value
    for index, value in example.iter_features() if example else ():
        theirs[index % 2**BITS] += value
    return tuple({key: value for key, value in side.items() if value} for side in (ours, theirs))


def agree(ours, theirs):
    """Equal, to the precision of VW's 32-bit floats."""
    return ours.keys() == theirs.keys() and all(
        math.isclose(ours[key], theirs[key], rel_tol=1e-5) for key in ours
    )


def differing_lines(path, data):
    vw, number = workspace(data.labels)
    # A learner with several models spreads the hashes out, so features get a parser without one.
    plain = vowpalwabbit.Workspace(f"-b {BITS} --noconstant --quiet")
    lines, matrix = path.read_text(encoding="utf-8").split("\n"), csr_matrix(data.X)
    for row, line in enumerate(data.lines.tolist()):
        example = vw.parse(lines[line - 1])
        bare = plain.parse(lines[line - 1][lines[line - 1].index("|") :])
        if not (
            agree(*both_labels(data.labels, row, number, example))
            and agree(*both_features(data.schema.features, matrix[row], plain, bare))
            and data.tags[row] == example.get_tag()
        ):
            yield line
    vw.finish()
    plain.finish()


def differing_events(path, data):
    """Shared features, and each candidate's features, tag, cost and probability.

    The package does not hand over the weight that ``pdrop`` gives.
    """
    lines, log = path.read_text(encoding="utf-8").split("\n"), data.labelled()
    is_json, has_costs = lines[data.lines[0] - 1].startswith("{"), log.labels.group is not None
    mode = "--csoaa_ldf m" if has_costs else "--cb_adf"
    if is_json:
        mode += " --dsjson" if '"c":' in lines[data.lines[0] - 1] else " --json"
    vw = vowpalwabbit.Workspace(f"{mode} -b {BITS} --noconstant --quiet")
    contexts, actions = csr_matrix(data.X.contexts), csr_matrix(data.X.actions)
    shared_names, own_names = (  # In JSON, VW joins a key and its string and keeps no spaces.
        [n.replace("=", "", 1).replace(" ", "_") if is_json else n for n in schema.features]
        for schema in (data.schema, data.schema.actions)
    )
    labels, y = {}, log.labels
    for line, item, reward, p in zip(log.lines, y.action, y.reward, y.propensity, strict=True):
        labels[line, item] = {0: -reward} if has_costs else {0: -reward, 1: p}

    def same_candidate(line, item, example):
        known = [each for each in example.get_label().costs if each.cost < UNKNOWN_COST]
        found = [getattr(c, n) for c in known for n in ("cost", "probability") if hasattr(c, n)]
        return (
            agree(labels.get((line, item), {}), dict(enumerate(found)))
            and agree(*both_features(own_names, actions[item], vw, example))
            and data.action_tags[item] == example.get_tag()
        )

    for row, (line, items) in enumerate(zip(data.lines.tolist(), data.X.offered, strict=True)):
        text = lines[line - 1] if is_json else [*takewhile(str.strip, lines[line - 1 :])]
        examples = vw.parse(text if is_json else "\n".join(text))
        shared = examples[0] if is_json or text[0].startswith("shared") else None
        candidates = examples[shared is not None :]
        if not (
            len(candidates) == len(items)
            and agree(*both_features(shared_names, contexts[row], vw, shared))
            and all(same_candidate(line, *each) for each in zip(items, candidates, strict=True))
        ):
            yield line
    vw.finish()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore", ReductionsWarning)
    compared = wrong = 0
    for path in sorted(filter(Path.is_file, parser.parse_args().folder.iterdir())):
        try:
            name = "dsjson" if path.suffix.endswith("json") else "vw"
            data = read(path, format=name)
            if in_events := data.schema.actions is not None:
                data = read(path, format=name, schema=data.schema)  # with the unlabelled ones
            differing = list((differing_events if in_events else differing_lines)(path, data))
        except InputError as error:
            print(f"refused  {error}")
            continue
        compared, wrong = compared + len(data), wrong + len(differing)
        verdict = f"DIFFERS on lines {differing[:10]}" if differing else "agrees  "
        what = "events" if in_events else f"lines of {data.schema.labels}"
        print(f"{verdict} {path.name}: {len(data):,} {what}")
    print(f"{compared - wrong:,} of {compared:,} examples agree on label, features and tag.")
    return 1 if wrong or not compared else 0


if __name__ == "__main__":
    raise SystemExit(main())
