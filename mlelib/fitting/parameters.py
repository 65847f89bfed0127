"""Named parameters as one flat vector, and as a point on the search's working scale."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from mlelib.fitting.checks import Array
from mlelib.fitting.domains import Domain, Simplex
from mlelib.search import Scale

Params = Mapping[str, Any]
Index = tuple[int, ...]
# An error message lists at most this many labels.
MOST_LISTED = 30


class Layout:
    """Converts between named parameters, their free entries (*flat*), and a working *point*.

    An entry is free unless it is fixed, or follows from others as the last of a simplex does.
    ``fixed`` maps a name or an entry's label to its value, in which NaN leaves an entry free.
    """

    def __init__(
        self,
        domains: Mapping[str, Domain],
        params: Params,
        label: Callable[[str, Index], str],
        fixed: Params | None = None,
    ) -> None:
        self.domains, self.label, self._params = domains, label, params
        self.shapes = {name: np.shape(params[name]) for name in domains}
        #: For each parameter with a fixed entry: its values, with NaN for those not fixed.
        self.fixed: dict[str, Array] = {}
        for key, value in (fixed or {}).items():
            self._fix(key, value)
        #: For each parameter, a mask of its free entries, and where they are in a flat vector.
        self.free = {name: domains[name].free(self._values(name)) for name in domains}
        counts = [int(np.count_nonzero(mask)) for mask in self.free.values()]
        ends = np.cumsum([0, *counts]).tolist()
        self.slices = {name: slice(*ends[i : i + 2]) for i, name in enumerate(domains)}
        self.size: int = ends[-1]
        self.scalar = not any(self.shapes.values())
        self._whole = {name for name, mask in self.free.items() if mask.all()}
        self._sticks = {
            name: Stick(params[name], self._values(name))
            for name in domains
            if isinstance(domains[name], Simplex)
        }

    def fixing(self, fixed: Params | None) -> "Layout":
        """The same parameters, with ``fixed`` as the only fixed ones."""
        changes = fixed or self.fixed
        return Layout(self.domains, self._params, self.label, fixed) if changes else self

    @cached_property
    def _named(self) -> dict[str, list[tuple[str, Index]]]:
        """The entries that go by each label."""
        named: dict[str, list[tuple[str, Index]]] = {}
        for name, shape in self.shapes.items():
            labels = {at: self.label(name, at) for at in np.ndindex(shape)}
            for at, label in labels.items():
                named.setdefault(label, []).append((name, at))
            # A position will do too, unless it could be mistaken for a column that a number names.
            if shape and not re.search(r"[\[ ]\d+[,\]]", "".join(labels.values())):
                named |= {f"{name}{list(at)}": [(name, at)] for at in labels}
        return named

    def find(self, label: str) -> tuple[str, Index]:
        """The parameter and index that a name, or an entry's label or position, stands for."""
        if label in self.domains:
            return label, ()
        if label not in self._named:
            labels = [self.label(*entries[0]) for entries in self._named.values()]
            known = list(dict.fromkeys([*self.domains, *labels]))[:MOST_LISTED]
            raise ValueError(f"There is no parameter {label!r}. Choose from {known}.")
        if len(self._named[label]) > 1:
            raise ValueError(f"Several entries are called {label!r}. Rename the columns.")
        return self._named[label][0]

    def _fix(self, label: str, value: Any) -> None:
        name, index = self.find(label)
        values = self._values(name).copy()
        try:
            values[index] = value
        except (TypeError, ValueError):
            raise ValueError(
                f"{label} cannot be fixed at {value!r}. It needs numbers of shape "
                f"{values[index].shape}."
            ) from None
        self.fixed[name] = self.domains[name].check_fixed(values, label)

    def _values(self, name: str) -> Array:
        return self.fixed[name] if name in self.fixed else np.full(self.shapes[name], np.nan)

    @cached_property
    def entries(self) -> list[tuple[str, Index]]:
        """The name and index of each free entry."""
        return [
            (n, tuple(at)) for n, mask in self.free.items() for at in np.argwhere(mask).tolist()
        ]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """What each free entry is called."""
        return tuple(self.label(name, index) for name, index in self.entries)

    @cached_property
    def scale(self) -> Scale:
        """The working scale of each free entry."""
        counts = [part.stop - part.start for part in self.slices.values()]
        low = np.repeat([domain.low for domain in self.domains.values()], counts)
        return Scale(low, np.repeat([domain.high for domain in self.domains.values()], counts))

    def flatten(self, params: Params) -> Array:
        """The free entries, in their own units."""
        parts = [np.asarray(params[name], dtype=float)[mask] for name, mask in self.free.items()]
        return np.concatenate([np.empty(0), *parts])

    def unflatten(self, flat: Array) -> dict[str, Any]:
        """Whole parameters, from free entries along the last axis."""
        return {
            name: domain.expand(flat[..., self.slices[name]], self._values(name))[()]
            for name, domain in self.domains.items()
        }

    def changes(self, flat: Array) -> dict[str, Any]:
        """How whole parameters change when their free entries change by ``flat``."""
        return {
            name: domain.expand(flat[..., self.slices[name]], 0 * self._values(name), total=0)
            for name, domain in self.domains.items()
        }

    def direction(self, name: str, index: Index) -> Array:
        """How one entry, free or not, changes with each of the free ones."""
        return self.changes(np.eye(self.size))[name][:, *index]

    def point(self, params: Params) -> Array:
        """The point at which the parameters have these values."""
        values = self.flatten(params)
        for name, stick in self._sticks.items():
            values[self.slices[name]] = stick.shares(params[name])
        return self.scale.point(values)

    def params(self, point: Array) -> dict[str, Any]:
        """The parameters at a point or, if all are single numbers, at each row of points."""
        values, params = self.scale.values(point), {}
        if self.scalar and not self.fixed:
            return dict(zip(self.domains, values.T))
        for name, part in self.slices.items():
            if name in self._sticks:
                params[name] = self._sticks[name].whole(values[part])
            elif name in self._whole:
                params[name] = values[..., part].reshape(point.shape[:-1] + self.shapes[name])[()]
            else:
                params[name] = self.domains[name].expand(values[..., part], self._values(name))[()]
        return params

    def _stick_jacobian(self, point: Array, name: str) -> Array:
        """The derivatives of a whole simplex in its shares, in each of which it is linear."""
        shares, whole = self.scale.values(point)[self.slices[name]], self._sticks[name].whole
        ones = np.eye(len(shares), dtype=bool)
        columns = [whole(np.where(one, 1, shares)) - whole(shares * ~one) for one in ones]
        return np.reshape(columns, (len(shares), *self.shapes[name])).T

    def root(self, point: Array, axes: Array) -> Array:
        """Directions at a point, given as rows, as columns of changes in the free entries."""
        root = (axes * self.scale.jacobian(point)).T
        for name in self._sticks:
            part = self.slices[name]
            root[part] = self._stick_jacobian(point, name)[self.free[name]] @ root[part]
        return root

    def axes(self, point: Array, root: Array) -> Array:
        """The reverse of `root`. An entry on its edge does not move."""
        root, jacobian = root.copy(), self.scale.jacobian(point)
        for name in self._sticks:
            part = self.slices[name]
            shares = self._stick_jacobian(point, name)[self.free[name]]
            root[part] = np.linalg.pinv(shares) @ root[part]
        return root.T / np.where(jacobian == 0, np.inf, jacobian)

    def jacobian(self, point: Array) -> Array:
        """The matrix of derivatives of the free entries with respect to the point."""
        return self.root(point, np.eye(self.size))

    def on_edge(self, point: Array, held: Array) -> dict[str, Array]:
        """A mask for each parameter of the entries that ``held`` entries of the point pin down."""
        masks = {}
        for name, marked in self.unflatten(np.where(held, np.nan, 0)).items() if held.any() else ():
            masks[name] = np.isnan(marked)
            if name in self._sticks:
                moves = self._stick_jacobian(point, name)[:, ~held[self.slices[name]]].any(axis=1)
                masks[name] = ~moves & np.isnan(self._values(name)) & masks[name].any()
        return {name: mask for name, mask in masks.items() if mask.any()}

    def held(self, point: Array, masks: Params) -> Array:
        """The reverse of `on_edge`, from a whole mask for every parameter."""
        held = self.flatten(masks) > 0
        for name, stick in self._sticks.items():
            held[self.slices[name]] = masks[name][stick.order[:-1]]
        return held | self.scale.on_edge(point)


class Stick:
    """A simplex in which each unfixed entry in turn takes its share of what is left.

    Each share can be anything from 0 to 1, so the search can treat it as a probability.
    """

    def __init__(self, near: Array, fixed: Array) -> None:
        self.fixed, self.order = fixed, np.flatnonzero(np.isnan(fixed))
        sizes = np.asarray(near)[self.order]
        if sizes.size and not sizes[-1]:  # shares of nothing have no effect, so keep some till last
            self.order = self.order[np.argsort(sizes)]

    def whole(self, shares: Array) -> Array:
        """The simplex that has these shares."""
        whole = self.fixed.copy()
        whole[self.order] = np.cumprod([1 - np.nansum(whole), *(1 - shares)]) * [*shares, 1]
        return whole

    def shares(self, whole: Array) -> Array:
        """The reverse of `whole`. A share of nothing is taken as a half."""
        unfixed = np.asarray(whole, dtype=float)[self.order]
        left = np.cumsum(unfixed[::-1])[::-1]
        return np.divide(unfixed, left, out=np.full(len(left), 0.5), where=left > 0)[:-1]
