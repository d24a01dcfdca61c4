"""One look for every figure, applied without touching the user's settings."""

import io
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, wraps
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from bayeslin._core.errors import warn
from bayeslin._core.output import DRAWING

# Okabe and Ito's palette.
BLUE, SKY, ORANGE, AMBER, GREEN, PINK = (
    *("#0072B2", "#56B4E9", "#D55E00"),
    *("#E69F00", "#009E73", "#CC79A7"),
)
INK, GREY = "#1a1a1a", "#808080"

# Keyword arguments for matplotlib.
type Look = Mapping[str, Any]
ESTIMATE: Look = {"color": ORANGE, "marker": "x", "ms": 6, "mew": 1.6, "ls": "", "zorder": 6}
ESTIMATE_LINE: Look = {"color": ORANGE, "ls": "--", "lw": 1.6, "zorder": 5}
MAP: Look = {"color": INK, "marker": "o", "mfc": "none", "ms": 10, "ls": "", "zorder": 5}
MEAN: Look = {"color": BLUE, "marker": "o", "ms": 4.5, "ls": "", "zorder": 4}
POSTERIOR: Look = {"color": BLUE, "lw": 1.5}
BAND: Look = {"color": BLUE, "alpha": 0.22, "lw": 0}
PRIOR: Look = {"color": GREEN, "lw": 1.6}
GUIDE: Look = {"color": GREY, "lw": 0.8, "zorder": 1}
MARK: Look = {"color": INK, "ls": ":", "lw": 1.2}
DOTS: Look = {"marker": ".", "ms": 3.5, "ls": "", "alpha": 0.45, "mew": 0, "rasterized": True}

WIDTH = 5.8
NO_FONT = (
    "No installed font has some characters of the names, so they show as boxes. Install one such "
    "as Noto Sans CJK, or write an HTML report, whose text the browser draws."
)
_CJK = (
    "Noto Sans CJK",
    "Noto Sans SC",
    "PingFang",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Yu Gothic",
)
_SETTINGS: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#555555",
    "axes.formatter.limits": (-4, 5),
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "figure.labelsize": 10,
}


class Picture(Figure):
    """A figure that pyplot does not hold, and that a notebook can still show."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """With one warning for all the characters that no font has, and not one for each."""
        with DRAWING, warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph .* missing")
            super().savefig(*arguments, **options)
        others = [each for each in caught if not str(each.message).startswith("Glyph ")]
        for each in others:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        if len(others) < len(caught):
            warn([NO_FONT])

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


@cache
def _fonts() -> list[str]:
    installed = sorted({font.name for font in font_manager.fontManager.ttflist})
    return ["DejaVu Sans", *[name for name in installed if name.startswith(_CJK)][:2], "sans-serif"]


def styled[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    @wraps(draw)
    def with_style(*args: P.args, **kwargs: P.kwargs) -> Figure:
        import matplotlib.style

        with DRAWING, matplotlib.style.context("default"), mpl.rc_context(_SETTINGS):
            figure = draw(*args, **kwargs)
            for text in figure.findobj(Text):
                text.set_fontfamily(_fonts())
        return figure

    return with_style


def canvas(height: float) -> Figure:
    return Picture(figsize=(WIDTH, height), layout="constrained")


def by_arviz(plot: Callable[..., Any], data: Any, height: float, **options: Any) -> Any:
    """Run an ArviZ plot on one of our figures, and take it back from pyplot."""
    from matplotlib import pyplot

    figure = {"figsize": (WIDTH, height), "layout": "constrained", "FigureClass": Picture}
    # ArviZ calls xarray by names that xarray has deprecated, and advises plots of its own.
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        warnings.filterwarnings("ignore", category=UserWarning, module="arviz|bayeslin")
        collection = plot(data, backend="matplotlib", figure_kwargs=figure, **options)
    pyplot.close(collection.get_viz("figure"))
    return collection


def panels(figure: Any, number: int, **options: Any) -> list[Any]:
    columns = number if number < 4 else 2 if number == 4 else 3
    axes = figure.subplots(-(-number // columns), columns, squeeze=False, **options).ravel()
    for spare in axes[number:]:
        spare.remove()
    return list(axes[:number])


def few_ticks(axis: Any, most: int = 3) -> None:
    axis.set_major_locator(MaxNLocator(most))


def label(text: object, most: int = 30) -> str:
    """A user's text on one line, shortened in the middle, with no dollar sign read as maths."""
    line = " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
    if len(line) > most:
        line = f"{line[: most - most // 3 - 1]}…{line[-(most // 3) :]}"
    return line.replace("$", r"\$")


def legend(figure: Any, entries: Mapping[str, Look], columns: int = 4) -> None:
    handles = [
        Patch(**look) if look.get("lw") == 0 else Line2D([], [], **{**look, "alpha": 1})
        for look in entries.values()
    ]
    figure.legend(
        handles,
        list(entries),
        loc="outside upper center",
        ncols=min(len(entries), columns),
        columnspacing=1.2,
        handlelength=1.6,
        handletextpad=0.5,
    )


def class_looks(classes: Sequence[object]) -> Iterator[tuple[str, Look]]:
    pairs = zip(itertools.cycle((AMBER, GREEN, PINK, SKY, GREY)), itertools.cycle("o^sDvP"))
    for name, (color, marker) in zip(classes, pairs, strict=False):
        yield label(name, 16), {**DOTS, "color": color, "marker": marker, "ms": 4, "alpha": 0.75}


def percent(prob: float) -> str:
    return f"{prob * 100:g}%"
