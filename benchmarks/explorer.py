"""Times slider moves in the explorer."""

import asyncio
from statistics import median
from time import perf_counter as clock

import wlmkit as wlm


def slider_times(trace, system, moves=10):
    """Median milliseconds, in the kernel, from a move of a cap to the numbers, the chart and the range.
    Then, for a drag of `moves` steps: the charts drawn, and the milliseconds from its last step to one."""
    return asyncio.run(_measure(wlm.explore(trace, system), moves))


async def _measure(explorer, moves):
    cap = next(s for s in explorer.system.settings() if s.lever == "cap" and s.group == explorer.group.value)
    slider = explorer.settings.controls[cap.group, cap.name]
    places = [at for at, choice in enumerate(cap.choices) if choice != cap.value][-moves:]
    drawn = []
    explorer.chart.observe(lambda _: drawn.append(clock()), "value")

    async def settled():
        while explorer.remarks.layout.visibility == "hidden":
            if explorer.problem.value:
                raise RuntimeError(explorer.problem.value)
            await asyncio.sleep(0.001)
        return clock()

    samples = []
    for place in places:
        await asyncio.sleep(explorer.agenda.DRAG)
        drawn.clear()
        began = clock()
        slider.index = place
        numbers, ranged = clock(), await settled()
        if drawn:  # a move that changes no pixel sends no picture
            samples.append([moment - began for moment in (numbers, drawn[-1], ranged)])
    slider.value = cap.value
    await settled()
    drawn.clear()
    for place in reversed(places):
        await asyncio.sleep(0.05)
        released = clock()
        slider.index = place
    await settled()
    names = ("numbers_ms", "chart_ms", "range_ms")
    times = {
        name: 1000 * median(column) for name, column in zip(names, zip(*samples, strict=True), strict=True)
    }
    return times | {"drag_charts": len(drawn), "drag_chart_ms": 1000 * (drawn[-1] - released)}
