"""Figure 9, with the vertex domain above the spectral one."""

from matplotlib.patches import FancyArrowPatch

from beyondtask.drawing.marks import Figures, Frames
from beyondtask.drawing.style import GREY, PALETTE, canvas, ems, text_width
from beyondtask.store.records import Stored


def figures(tables: Frames, _: Stored) -> Figures:
    places, values = tables["signal"][["column", "row"]].to_numpy(), tables["signal"]["value"]
    title = "One signal on three graphs: how smooth it is depends on the edges"
    figure = canvas(title, 0.45 * text_width() + ems(5))
    above, below = figure.subplots(2, 3, sharex="row", sharey="row", height_ratios=(3, 2))
    graphs = tables["edges"].groupby("graph", sort=False)
    for drawing, spectral, (name, edges) in zip(above, below, graphs, strict=True):
        for start, end in places[edges[["source", "target"]].to_numpy()]:
            # A long edge is bent, so that it does not seem to join the vertices that it passes.
            bend = f"arc3,rad={0.12 if abs(end - start).sum() > 1 else 0}"
            line = FancyArrowPatch(start, end, arrowstyle="-", connectionstyle=bend, color=GREY)
            drawing.add_patch(line).set_linewidth(0.7)
        drawn = drawing.scatter(*places.T, s=8 * text_width(), c=values, cmap="cividis", zorder=3)
        drawing.set(title=name, aspect=1, ylim=(places.max() + 0.4, -0.4))
        drawing.set_axis_off()
        found = tables["spectra"][tables["spectra"]["graph"] == name]
        spectral.vlines(found["eigenvalue"], 0, found["magnitude"], color=PALETTE[0])
        spectral.plot(found["eigenvalue"], found["magnitude"], "o", ms=3, color=PALETTE[0])
        spectral.set_xlabel("eigenvalue of the Laplacian")
    below[0].set_ylabel("magnitude of the transform")
    figure.colorbar(drawn, ax=above, label="signal", shrink=0.8)
    yield "fourier", figure
