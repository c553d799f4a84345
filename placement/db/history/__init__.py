"""Events. A write appends them, `publishing` gives them their order, and `reading` finds them.

One row holds up to a hundred of one write's events. It has no position at first, since ids are not given in the order
of the commits, and a counter that every writer raised would make them all wait for each other.
"""
