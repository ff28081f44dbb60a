"""`gpualloc capacity`"""

from collections import defaultdict

from ..._types import NodeCapacity, Prospect
from ..grouping import MOST_ROWS, alike
from ..output import say
from ..question import Question, command, is_of_the_input, print_notes
from ..tables import print_table


@command
def capacity(question: Question) -> Prospect:
    """Say how many more of POD fit, and what runs out first.

    POD is namespace/name of a pod in the input, or a file of manifests, whose pod templates are each counted alone.
    The answer is "no" if there is one of which none fits.
    """
    rooms = question.loaded.cluster.capacity_all(question.manifests, **question.keywords)
    worst = rooms[0]
    if question.as_json:
        several = {"templates": [room.to_dict() for room in rooms]} if len(rooms) > 1 else {}
        question.print_json(worst.to_dict() | several)
        return worst.prospect

    for room in rooms:
        if room is not worst:
            say()
        say(room.message, "bold")
        print_notes((note for note in room.unchecked if note["message"] not in room.message), "unchecked")
        print_notes(note for note in room.notes if not is_of_the_input(note))
        if nodes := room.nodes:
            say()
            _print_nodes(nodes)
    question.print_caveats(note for room in rooms for note in room.notes if is_of_the_input(note))
    return worst.prospect


def _print_nodes(nodes: dict[str, NodeCapacity]) -> None:
    groups: dict[object, list[str]] = defaultdict(list)
    for name, node in sorted(nodes.items(), key=lambda entry: (-entry[1]["count"], entry[0])):
        groups[name if len(nodes) <= MOST_ROWS else (node["count"] > 0, node["limit"]["reason"])].append(name)
    rows = [
        [
            alike(names[0], len(names) - 1),
            sum(nodes[name]["count"] for name in names),
            "{message} ({reason})".format_map(nodes[names[0]]["limit"]),
        ]
        for names in groups.values()
    ]
    print_table(["NODE", "MORE", "WHAT THE NEXT WOULD LACK"], rows, right=["MORE"])
