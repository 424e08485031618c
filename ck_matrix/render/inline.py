"""Markdown that users wrote for a label, a note or a template. It may format and link, but not add HTML."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

__all__ = ["harmless", "is_web_address", "prose_to_html", "to_html", "to_text"]

_TYPOGRAPHY = re.compile(r'</?(?:abbr|b|br|code|em|i|strong|sub|sup) ?/?>|<abbr title="[^"<>]*">', re.I)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_ANY_MARKUP = re.compile(r"[\\`*\[<&]|(?<![^\W_])_")
# A site's generator may resolve `[text][key]` from a definition on another page.
_REFERENCE = re.compile(r"(?<!\\)\[([^\[\]\\]+)\]\[[^\[\]\\]*\]")
_SAFE_ADDRESS = re.compile(r"(?:https?|mailto):.*|[^:]*", re.I)
_WEB_ADDRESS = re.compile(r"https?://[^\s<>|\\`]+", re.I)


def is_web_address(text: str) -> bool:
    """Whether plain text can be made a link as it stands, in HTML and in a Markdown table."""
    return bool(_WEB_ADDRESS.fullmatch(text))


def harmless(markdown: str) -> str:
    """One line of Markdown in which every tag, other than those of typography, is text."""
    line = " ".join(markdown.split("\n"))
    if "<" in line and any(map(_is_foreign_tag, _tokens(line))):
        return re.sub(f"(?!{_TYPOGRAPHY.pattern})<", "&lt;", line, flags=re.I)
    return line


def to_text(markdown: str) -> str:
    """What a reader sees, on one line."""
    if _ANY_MARKUP.search(markdown):  # most text has none, and so need not wait for the parser
        markdown = "".join(map(_text_of, _tokens(_REFERENCE.sub(r"\1", markdown))))
    return " ".join(markdown.split())


def to_html(markdown: str) -> str:
    """Tags become text or are dropped, images become their descriptions, and links lead only to the web."""
    return str(_parser().renderInline(_REFERENCE.sub(r"\1", markdown)))


def prose_to_html(passages: Sequence[str]) -> list[str]:
    """Like `to_html`, for the passages of one document, with their headings, lists and tables."""
    # A link may be defined in another passage than the one that uses it.
    definitions: dict[str, Any] = {}
    _parser().parse("\n\n".join(passages), definitions)
    return [str(_parser().render(passage, definitions)) for passage in passages]


def _tokens(markdown: str) -> list[Token]:
    return _parser().parseInline(markdown)[0].children or []


def _is_foreign_tag(token: Token) -> bool:
    return token.type == "html_inline" and not _TYPOGRAPHY.fullmatch(token.content)


def _text_of(token: Token) -> str:
    if token.type == "html_inline" and not _is_foreign_tag(token):
        return " " if token.content.lower().startswith("<br") else ""
    return " " if token.type.endswith("break") else token.content


def _as_text(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return html.escape(_text_of(tokens[index]))


def _block_as_text(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    visible = _TYPOGRAPHY.sub("", _COMMENT.sub("", tokens[index].content)).strip()
    return f"<p>{html.escape(visible)}</p>\n" if visible else ""


def _table_cell(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """Without its alignment, which would be an inline style, and the page's policy forbids those."""
    return f"<{tokens[index].tag}>"


def _link(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    address = str(tokens[index].attrs["href"])
    return (
        f'<a href="{html.escape(address)}" rel="noreferrer">' if _SAFE_ADDRESS.fullmatch(address) else "<a>"
    )


@functools.cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt  # slow to import, and most matrices hold no Markdown

    parser = MarkdownIt("commonmark").enable("table")
    parser.add_render_rule("html_block", _block_as_text)
    parser.add_render_rule("th_open", _table_cell)
    parser.add_render_rule("td_open", _table_cell)
    parser.add_render_rule("html_inline", _as_text)
    parser.add_render_rule("image", _as_text)
    parser.add_render_rule("link_open", _link)
    return parser
