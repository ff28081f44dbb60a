"""The host's side of a planner: stores that carry out actions, and a loop that plans until nothing is left."""

import copy
import itertools
from collections import defaultdict

import gpualloc as ga
from control_plane import MERGE_PATCH, ApiError

NOW = 1_767_225_600  # 2026-01-01T00:00:00Z


def merged(target, patch):
    """A JSON merge patch."""
    if not isinstance(patch, dict):
        return copy.deepcopy(patch)
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def steps(plan):
    """A plan at a glance: `verb Kind name`, and `in cluster` for another cluster."""
    return [
        f"{action['verb']} {action['kind']} {action['name']}" + (action["cluster"] and f" in {action['cluster']}")
        for action in plan.actions
    ]


class Store:
    """One cluster. Subclasses supply `objects`, `create`, `apply`, `patch` and `delete`; `where` is the tuple of
    apiVersion, kind, namespace and name."""

    def __init__(self):
        #: The events and host work that plans asked for.
        self.notes = []

    def all(self, kind):
        return [one for one in self.objects() if one["kind"] == kind]

    def get(self, kind, name):
        return next((one for one in self.all(kind) if one["metadata"]["name"] == name), None)

    def edit(self, kind, name, patch):
        """A merge patch by someone else, of the status too."""
        where = _where(self.get(kind, name))
        if rest := {key: value for key, value in patch.items() if key != "status"}:
            self.patch(where, rest)
        if "status" in patch:
            self.patch(where, {"status": patch["status"]}, status=True)

    def remove(self, kind, name):
        self.delete(_where(self.get(kind, name)), {})

    def carry_out(self, action):
        where = action["api_version"], action["kind"], action["namespace"], action["name"]
        verb, body = action["verb"], action["body"]
        assert action["reason"]
        if verb == "create":
            self.create({key: value for key, value in body.items() if key != "status"})
        elif verb == "apply":
            self.apply(where, body, action["field_manager"])
        elif verb in ("patch", "patch-status"):
            self.patch(where, body, status=verb == "patch-status")
        elif verb == "delete":
            self.delete(where, body)
        else:
            assert verb in ("event", "host")
            self.notes.append(action)


def _where(body):
    return body["apiVersion"], body["kind"], body["metadata"].get("namespace", ""), body["metadata"].get("name", "")


class MemoryStore(Store):
    """A model of the API server, quick enough for seeded tests: versions, generations, preconditions, finalizers and
    the status subresource. It has no schemas and collects no garbage."""

    def __init__(self, objects=()):
        super().__init__()
        self._objects = {}
        self._applied = {}
        self._numbers = itertools.count(1)
        for one in objects:
            self.create(one)

    def objects(self):
        return [self._objects[where] for where in sorted(self._objects)]

    def create(self, body):
        body, number = copy.deepcopy(body), next(self._numbers)
        metadata = body["metadata"]
        metadata.setdefault("name", f"{metadata.get('generateName')}{number:05}")
        defaults = {"uid": f"uid-{number}", "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"}
        body["metadata"] = defaults | metadata | {"resourceVersion": str(number)}
        if _where(body) in self._objects:
            raise ApiError(409, f"{_where(body)} already exists")
        self._objects[_where(body)] = body
        return body

    def apply(self, where, body, manager):
        body = copy.deepcopy(body)
        body["metadata"]["managedFields"] = [{"manager": manager, "operation": "Apply", "fieldsV1": _fields(body)}]
        if where in self._objects:
            self.patch(where, _replacing(self._applied.get(where), body))
        else:
            self.create(body)
        self._applied[where] = body

    def patch(self, where, body, status=False):
        old = self._checked(where, body.get("metadata", {}))
        new = merged(old, {key: value for key, value in body.items() if (key == "status") == status})
        if new != old:
            generation = old["metadata"]["generation"] + (new.get("spec") != old.get("spec"))
            new["metadata"] = new["metadata"] | {"generation": generation, "resourceVersion": str(next(self._numbers))}
        self._objects[where] = new
        if new["metadata"].get("deletionTimestamp") and not new["metadata"].get("finalizers"):
            del self._objects[where]
            self._applied.pop(where, None)

    def delete(self, where, options):
        self._checked(where, options.get("preconditions", {}))
        self.patch(where, {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})

    def _checked(self, where, wanted):
        if where not in self._objects:
            raise ApiError(404, f"{where} not found")
        found = self._objects[where]
        if any(wanted[key] != found["metadata"][key] for key in ("uid", "resourceVersion") if key in wanted):
            raise ApiError(409, f"{where} has changed")
        return found


def _fields(value):
    return {f"f:{key}": _fields(item) for key, item in value.items()} if isinstance(value, dict) else {}


def _replacing(old, new):
    if not isinstance(old, dict) or not isinstance(new, dict):
        return new
    return dict.fromkeys(old) | {key: _replacing(old.get(key), value) for key, value in new.items()}


class ApiStore(Store):
    """A real API server, which refuses fields that its schemas lack. `watches` is a planner's, or any list of
    `api_version` and `kind`. `clear` deletes what was created through this store."""

    def __init__(self, server, watches, objects=()):
        super().__init__()
        self.server = server
        self._kinds = sorted({(watch["api_version"], watch["kind"]) for watch in watches})
        self._made = set()
        for one in objects:
            self.create(one)

    def all(self, kind):
        return [one for version, known in self._kinds if known == kind for one in self.server.list(version, kind)]

    def objects(self):
        return [one for where in self._kinds for one in self.server.list(*where)]

    def create(self, body):
        made = self.server.create(body)
        self._made.add(_where(made))
        return made

    def apply(self, where, body, manager):
        query = f"?fieldManager={manager}&force=true&fieldValidation=Strict"
        self.server.request("PATCH", self.server.path(*where) + query, body, "application/apply-patch+yaml")
        self._made.add(where)

    def patch(self, where, body, status=False):
        path = self.server.path(*where) + ("/status" if status else "")
        self.server.request("PATCH", path + "?fieldValidation=Strict", body, MERGE_PATCH)

    def delete(self, where, options):
        """No kubelet runs to end a pod's grace period, so there is none."""
        self.server.request("DELETE", self.server.path(*where), {**options, "gracePeriodSeconds": 0})

    def clear(self):
        for where in self._made:
            try:
                self.patch(where, {"metadata": {"finalizers": None}})
                self.delete(where, {})
            except ApiError as refusal:
                if refusal.code != 404:
                    raise
        self._made.clear()


class World:
    """The controller's own store, and the stores of the clusters that it manages, by name."""

    def __init__(self, home, remote=None):
        self.home = home
        self.remote = remote or {}
        self.unreachable = set()
        self.now = NOW

    def snapshot(self):
        snapshot = ga.Snapshot(self.home.objects())
        for cluster, store in self.remote.items():
            snapshot.sync(store.objects(), cluster=cluster)
        for cluster in self.unreachable:
            snapshot.mark_unreachable(cluster)
        return snapshot

    def plan(self, planner, name):
        return planner.plan(self.home.get(planner.kind, name), self.snapshot(), self.now)

    def carry_out(self, actions):
        for action in actions:
            (self.remote[action["cluster"]] if action["cluster"] else self.home).carry_out(action)

    def settle(self, planners, random=None, between=None, rounds=30):
        """Plans every object with its planners, and carries the plans out, until all are settled. Returns the last
        plans, by planner's name and then object's name.

        With `random`, a `random.Random`, objects go in any order and half of the plans are cut off after any of their
        actions. `between(world)` runs after each action and each round: it plays the other controllers, or checks an
        invariant, and returns true if it changed something."""
        between = between or (lambda world: False)
        for _ in range(rounds * (4 if random else 1)):
            work = [(planner, _where(one)[2:]) for planner in planners for one in self.home.all(planner.kind)]
            if random:
                random.shuffle(work)
            plans, busy = defaultdict(dict), False
            for planner, name in work:
                snapshot = self.snapshot()
                plan = plans[planner.name][name[1]] = planner.plan(
                    snapshot.find(planner.kind, name), snapshot, self.now
                )
                actions = plan.actions
                if random and not plan.settled and random.random() < 0.5:
                    actions = actions[: random.randrange(len(actions))]
                for action in actions:
                    self.carry_out([action])
                    busy |= bool(between(self))
                busy |= not plan.settled
            if not between(self) and not busy:
                return dict(plans)
        left = {(planner, name): steps(plan) for planner, some in plans.items() for name, plan in some.items()}
        raise AssertionError(f"never settled: {left}")
