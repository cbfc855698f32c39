"""A document as text, or as a page that needs nothing else."""

from __future__ import annotations

from base64 import b64encode
from os import PathLike
from pathlib import Path
from textwrap import fill

import pandas as pd
from markupsafe import Markup

from ..saving import replacing
from ..text import markup, wording
from ..text.display import Sql
from .blocks import Block, Document, Note, Picture

_PAGE = Markup("""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Workload report: {title}</title>
<style>{style}</style>
</head>
<body class="wlm">
<header><p class="muted">Workload report</p><h1>{title}</h1><p class="muted">{subtitle}</p></header>
{sections}
</body>
</html>
""")
_STYLE = """
body { font: 15px system-ui, "Segoe UI", sans-serif; color: #1f2933; background: #fff; max-width: 860px;
  margin: 32px auto 64px; padding: 0 20px; overflow-wrap: anywhere; }
h1 { font-size: 26px; margin: 0; }
h2 { font-size: 19px; margin: 36px 0 8px; padding-bottom: 4px; border-bottom: 1px solid #d9dee4; }
body.wlm p { margin: 9px 0; }
section { overflow-x: auto; }
section:first-of-type { font-size: 17px; }
body.wlm table { font-size: 14px; margin: 12px 0; overflow-wrap: normal; }
pre { font-size: 13px; }
figure { margin: 20px 0; break-inside: avoid; }
figcaption { font-weight: 600; margin-bottom: 4px; }
img { width: 100%; }
"""


def as_text(document: Document) -> str:
    parts = [f"{document.title}\n{document.subtitle}"]
    for section in document.sections:
        if not section.page_only:
            parts.append(f"{section.heading}\n{'-' * len(section.heading)}")
            parts += [_text(block) for block in section.blocks if not isinstance(block, Picture)]
    return "\n\n".join(parts)


def _text(block: Block) -> str:
    if isinstance(block, pd.DataFrame):
        return _text_table(block)
    if isinstance(block, Sql):
        return "\n".join(f"    {line}".rstrip() for line in block.strip().splitlines())
    return fill(block.text if isinstance(block, Note) else str(block), 100, break_on_hyphens=False)


def _text_table(frame: pd.DataFrame) -> str:
    shown, columns = frame.head(markup.MOST_ROWS), {}
    for name, values in shown.items():
        first, *rest = name if isinstance(name, tuple) else (name,)
        cells = [wording.cell(value, wording.is_span(str(first))) or "-" for value in values]
        columns[(wording.heading(first), *rest) if rest else wording.heading(first)] = cells
    table = pd.DataFrame(columns, shown.index).rename_axis(
        [wording.heading(n or "") for n in frame.index.names]
    )
    more = f"\nand {len(frame) - len(shown):,} more rows" if len(frame) > len(shown) else ""
    return "\n".join(line.rstrip() for line in table.to_string(col_space=8).splitlines()) + more


def as_html(block: Block) -> Markup:
    if isinstance(block, Picture):
        return _figure(block)
    return markup.paragraph(block.text, block.kind) if isinstance(block, Note) else markup.block(block)


def _figure(picture: Picture) -> Markup:
    from .. import plots

    figure = plots.style.sheet(picture.height, 8.6)
    figure.set_dpi(160)
    picture.draw(plots, figure.add_subplot())
    template = Markup(
        '<figure><figcaption>{0}</figcaption><img alt="{0}" src="data:image/png;base64,{1}"></figure>'
    )
    return template.format(picture.caption, b64encode(plots.png(figure)).decode())


def write(document: Document, path: str | PathLike[str]) -> Path:
    target = Path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {target}: the folder {target.parent} does not exist")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {target}: it is a folder, so add a file name")
    sections = markup.joined(
        Markup("<section><h2>{}</h2>\n{}</section>\n").format(
            s.heading, markup.joined(map(as_html, s.blocks))
        )
        for s in document.sections
    )
    style = Markup(markup.STYLE + _STYLE)
    page = _PAGE.format(title=document.title, subtitle=document.subtitle, style=style, sections=sections)
    with replacing(target) as scratch:
        scratch.write_text(page, "utf-8", "xmlcharrefreplace")
    return target
