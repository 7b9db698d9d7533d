"""The parts of map.md that come from the registry. hooks.py puts them into the built site."""

import re

import reductions as rd
from reductions.registry import installed
from reductions.registry.search import default_reductions

K = 16
PROVED_FROM = ("partial-label", "cost-sensitive", "multiclass")


def built_in():
    package = installed().reductions.package
    links = default_reductions()
    return [link for link in links if package(type(link).__name__) == "learning-reductions"]


def diagram():
    arrows = {}
    for link in built_in():
        for source, target in link.kinds.items():
            arrows.setdefault((source.kind, target.kind), []).append(str(link))
    lines = [f'  {a} -->|"{"<br>".join(names)}"| {b}' for (a, b), names in sorted(arrows.items())]
    for kind in installed().kinds.values():
        lines += [f"  {kind.kind} -.->|is a case of| {view.kind}" for view in kind.views]
    # Mermaid would read a name that starts with "class" as its keyword.
    body = re.sub(r"\bclass-probability\b", "probabilities[class-probability]", "\n".join(lines))
    return f"```mermaid\nflowchart LR\n{body}\n```"


def table():
    rows = [
        "| Reduction | From | To | Bound | Consistent | Subproblems | Answers |",
        "|---" * 7 + "|",
    ]
    for link in sorted(built_in(), key=lambda link: link.sources[0].kind):
        facts = rd.explain(link, link.only_k or K).to_dict()
        shown = ["source", "target", "bound", "consistent", "subproblems", "answers_per_prediction"]
        rows.append(f"| `{link}` | {' | '.join(str(facts[name]) for name in shown)} |")
    return "\n".join(rows)


def proofs():
    rows = ["| Chain | From | Composed | Proved |", "|---" * 4 + "|"]
    for source in PROVED_FROM:
        for found in rd.find_chains(source, "binary", 4, max_links=4):
            if found.bound.consistency == "yes":
                proof = rd.prove(found.chain, 4, source)
                result = proof.bound if proof.proved else f"{proof.verdict}: {proof.reason}"
                result = f"**{result}**" if proof.improves else result
                composed = proof.declared.spell(numeric=True)
                rows.append(f"| `{found.chain}` | {source} | {composed} | {result} |")
    return "\n".join(rows)


PARTS = {"<!-- diagram -->": diagram, "<!-- reductions -->": table, "<!-- proofs -->": proofs}
