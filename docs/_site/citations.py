"""Links each credit such as "Hartigan (1969)" to its entry in references.md, or warns."""

import re
from itertools import groupby
from pathlib import Path

_SURNAME = r"(?:(?:van|de|der|den)\s+)*[A-ZÀ-Þ][^\W\d]+(?:[-'][A-Z][^\W\d]+)?"
_CREDIT = re.compile(
    rf"(?P<authors>{_SURNAME}(?:(?:,\s+|,?\s+and\s+){_SURNAME})*)(?P<more>\s+et\s+al\.)?(?:'s?)?"
    r"(?:\s+\(|,\s+)(?P<year>(?:19|20)\d\d)(?:\)|(?=;|,\s+\d{4}\)))"
)
_ENTRY = re.compile(r"(.*?)\((\d{4})\)", re.DOTALL)
_PAGE = Path(__file__).parents[1] / "references.md"


def key(surnames, year):
    return re.sub(r"\W+", "-", " ".join([*surnames, year]).lower())


def key_of(entry):
    authors, year = _ENTRY.match(entry).groups()
    return key(re.findall(rf"({_SURNAME}),", authors), year)


def entries():
    items = re.findall(r"^- (.*)", _PAGE.read_text(encoding="utf-8"), re.MULTILINE)
    return set(map(key_of, items))


def credits(text, known):
    """The start and stop of each credit, and the key of its entry or None."""
    for match in _CREDIT.finditer(text):
        # A sentence may open with a word that looks like one more author.
        names, found = list(re.finditer(_SURNAME, match["authors"])), []
        for j, first in enumerate(names):
            start = key([name[0] for name in names[j:]], "")
            pattern = start + ".+" * bool(match["more"]) + match["year"]
            found += [(first.start(), k) for k in sorted(known) if re.fullmatch(pattern, k)]
        offset, entry = found[0] if found else (0, None)
        yield match.start() + offset, match.end(), entry


def _link(app, tree, page):
    from docutils import nodes
    from sphinx.util.logging import getLogger

    if page == _PAGE.stem:
        for item in tree.findall(nodes.list_item):
            item["ids"].append(key_of(item.astext()))
        return
    known, target = entries(), app.builder.get_relative_uri(page, _PAGE.stem)
    for paragraph in tree.findall(nodes.paragraph):
        # Each line of Markdown is a node of its own, and a credit may span two.
        joined = []
        for is_text, run in groupby(paragraph.children, lambda node: isinstance(node, nodes.Text)):
            parts = list(run)
            joined += [nodes.Text("".join(parts))] if is_text else parts
        paragraph[:] = joined
    for node in list(tree.findall(nodes.Text)):
        if not isinstance(node.parent, nodes.paragraph):
            continue
        text, parts, done = node.astext(), [], 0
        for start, stop, entry in credits(text, known):
            if entry is None:
                getLogger(__name__).warning(
                    "%s is not in the references", text[start:stop], location=page
                )
                continue
            link = nodes.reference("", text[start:stop], refuri=f"{target}#{entry}", internal=True)
            parts, done = [*parts, nodes.Text(text[done:start]), link], stop
        if parts:
            node.parent.replace(node, [*parts, nodes.Text(text[done:])])


def setup(app):
    app.connect("doctree-resolved", _link)
    return {"parallel_read_safe": True}
