"""The numerical search for a maximum. It knows a log-likelihood only as a function of a point.

A *point* is the vector of all the free numbers in the parameters, and an *entry* is one of them.
One idea runs through it: lengths are measured in standard errors, so that no step or tolerance
depends on the units or the origin of the data. A refit enters at `diagnosis.maximise_near`, and
a new fit at `restarts.maximise`. Start reading there. It

1. climbs from the start by Newton's method (`newton.ascend`);
2. confirms a peak by measuring its curvature again, with another step size (`newton.confirm`);
3. stops there if the climb was easy and no other hill is in sight, and else tries other starts;
4. if the highest climb stalled, asks why (`diagnosis.diagnose`): a spike, a wall, a tie, an edge,
   a corner or an endless rise. A wall or an edge leaves a smaller problem, solved the same way.

Each module builds on those before it.

scale        log and logit scales, on which no step can leave a parameter's range
objective    the log-likelihood at a point, and the result of a search
derivatives  its gradient and curvature, by finite differences
newton       Newton's method, and the test for a true peak
probes       experiments along one entry, for when Newton's method stalls
boundaries   a maximum at the edge of a range, or where the support ends
corners      a maximum with no gradient, such as a median
failures     spikes, ties and endless rises: the ways to have no maximum
diagnosis    which of those a stalled search has met
restarts     other starts, and which result to believe

The folder ``shortcuts`` only saves time. On a first reading, take each call to it as giving None.
"""

# ruff: noqa: F401
from mlelib.search.boundaries import beside_edges, walls
from mlelib.search.diagnosis import error_axes, maximise_near, observed_axes
from mlelib.search.objective import BLOCK, EPSILON, TIE, Failure, Objective, Result
from mlelib.search.probes import widths
from mlelib.search.restarts import maximise
from mlelib.search.scale import EDGE, Array, Scale
