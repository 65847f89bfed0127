"""The numerical search for a maximum. It knows a model by each row's log-density at a point.

A *point* is the vector of all the free numbers in the parameters, and an *entry* is one of them.
One idea runs through it. A climb starts with a guess at each entry's size, and then learns *axes*
one standard error long. Steps and tolerances are measured along those, so that the answer does
not depend on the units or the origin of the data.

Start reading at `restarts.maximise`, which

1. climbs from the start by Newton's method (`newton.ascend`);
2. confirms a peak by measuring its curvature again, with another step size (`newton.confirm`);
3. stops there if the climb was easy and no other hill is in sight, or if it has found a tie that
   no other start could break, and otherwise climbs from other starts;
4. if the highest climb stalled, asks why (`diagnosis.diagnose`).

What it finds   What that means                                   The result
spike           higher and narrower than floats can follow        fails as "unbounded"
wall            a step further, and some row is impossible        a smaller problem, solved alike
tie             entries can trade off with no change at all       fails as "tied"
edge            an entry does best at a limit of its range        a smaller problem, solved alike
corner          the gradient jumps at the top                     a maximum
runaway         an entry can run off for ever, gaining            "unbounded", or else "rising"

A spike is passed over if another climb finds a maximum. A search also fails if the data are
"impossible" wherever it looked, or as "unconfirmed" if it stalled for none of these reasons.
A refit, beside a known maximum, enters at `diagnosis.maximise_near` and tries no other start.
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
from mlelib.search.probes import width_axes, widths
from mlelib.search.restarts import maximise
from mlelib.search.scale import EDGE, Array, Scale
