"""The Jinja templates of all pages. Whatever they are given is escaped."""

from functools import cache

import jinja2


@cache
def template(path: str) -> jinja2.Template:
    """`path` is relative to the package."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader("glaucoma_fusion", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    ).get_template(path)
