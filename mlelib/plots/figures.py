"""Numbered figures with a caption and alt text."""

from __future__ import annotations

import base64
import io
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SCREEN_DPI = 104
STORED_DPI = 190


def show(number: str, caption: str, *, alt: str) -> None:
    """Show the current Matplotlib figure above its caption, and close it.

    Outside a notebook, the caption is printed and the figure opens in Matplotlib's own window.

    Parameters
    ----------
    number : str
        The figure's number, such as ``"3.1"``.
    caption : str
        What the figure shows, in Markdown.
    alt : str
        What the picture looks like, for a reader who cannot see it.

    Raises
    ------
    ValueError
        If nothing has been drawn.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> import mlelib as ml
    >>> _ = plt.plot([0, 1, 2], [0, 1, 0])
    >>> ml.plots.show("1.1", "The peak is at 1.", alt="A line that rises and then falls.")
    Figure 1.1. The peak is at 1.
    """
    import matplotlib.pyplot as plt

    if not plt.get_fignums():
        raise ValueError("There is no figure to show: draw one first, in the same cell.")
    publish(plt.gcf(), number, caption, alt)


def publish(figure: Figure, number: str, caption: str, alt: str, script: str = "") -> None:
    """Display and close ``figure``. Where a notebook may run ``script``, it does so instead."""
    import matplotlib.pyplot as plt

    if in_notebook():
        from IPython.display import display

        picture = {"image/png": base64.b64encode(to_png(figure)).decode(), "text/plain": alt}
        if script:
            picture["application/javascript"] = script
        details = {"alt": alt, "width": screen_width(figure)}
        display(picture, metadata={"image/png": details}, raw=True)
        display({"text/markdown": f"**Figure {number}.** {caption}"}, raw=True)
    else:
        print(f"Figure {number}. {caption}")
        if figure.canvas.required_interactive_framework:
            plt.show()
    plt.close(figure)


def axes(given: Axes | None) -> Axes:
    """The axes that a caller gave, or those of a new figure."""
    import matplotlib.pyplot as plt

    return given or plt.subplots()[1]


def in_notebook() -> bool:
    """Whether this process is a Jupyter kernel."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def screen_width(figure: Figure) -> int:
    """The figure's width on a page, in CSS pixels."""
    return round(figure.get_figwidth() * SCREEN_DPI)


def to_png(figure: Figure) -> bytes:
    """The figure as a palette PNG, which is a third of the size of a full-colour one."""
    from PIL import Image

    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=STORED_DPI, pil_kwargs={"compress_level": 0})
    image = Image.open(full).convert("RGB")
    # Maximum coverage keeps rare colours, such as one red dot; k-means makes common ones exact.
    image = image.quantize(64, Image.Quantize.MAXCOVERAGE, kmeans=1)
    image.save(small, format="png", optimize=True)
    return small.getvalue()
