"""What a reader would find wrong with a figure's text."""

from itertools import combinations


def texts_of(figure):
    """Those that are drawn, with their boxes."""
    figure.draw_without_rendering()
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for axes in figure.axes:
        texts += [axes.title, *axes.texts]
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            texts += [axis.label, *(tick.label1 for tick in axis._update_ticks())]
            texts += [tick.label2 for tick in axis._update_ticks()]
    shown = (
        text for text in dict.fromkeys(texts) if text.get_text().strip() and text.get_visible()
    )
    return [(text.get_text(), text.get_window_extent()) for text in shown]


def faults_of(figure):
    """Text that is clipped, or that covers other text."""
    texts, page = texts_of(figure), figure.bbox.padded(1)
    clipped = [
        text for text, box in texts if not (page.contains(*box.p0) and page.contains(*box.p1))
    ]
    covered = [
        (one, other)
        for (one, first), (other, second) in combinations(texts, 2)
        if first.padded(-1).overlaps(second.padded(-1))
    ]
    return clipped + covered
