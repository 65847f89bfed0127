"""Switch off each path through mlelib, to find those that no test needs."""
