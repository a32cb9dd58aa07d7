import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgehand.forgejo.domain.prose import prose_of_markdown, prose_of_message
from forgehand.forgejo.domain.tickets import TicketReader

FORGE = "https://git.example/forge"
REDMINE = "https://r.example/issues"
HIDING = [
    "`{}`",
    "`` ` {} ``",
    "```css\n{}\n```",
    "~~~\n{}\n~~~",
    "> ```\n> {}\n> ```",
    "<!-- {} -->",
    "<!--\n\n{}\n-->",
]
HIDING_IN_MARKDOWN = [
    "Code:\n\n    {}",
    "<pre>\n{}\n</pre>",
    "See <code>{}</code>",
    "[//]: # ({})",
    '<p title="{}">a</p>',
]
SHOWING = ["{}", "**{}**", "- a\n    - {}", "> {}", "<details>\n{}\n</details>", "`a` {} `b`", "<!-- a --> {}", "# {}"]


def tickets(*proses):
    return list(TicketReader(FORGE, "acme/web").references_in(proses).values())


@pytest.mark.parametrize("prose_of", [prose_of_markdown, prose_of_message])
@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("refs #1, #2 @2h and #3", ["refs #1", "refs #2", "refs #3"]),
        ("Fixes #1\nrefs #1, see #2 and acme/api#3", ["Fixes #1", "#2", "acme/api#3"]),
        (f"{REDMINE}/4#note-2, https://r.example/wiki#5 &#6; #7a", [f"{REDMINE}/4"]),
        ("From #333333 to #212529, #000, color: #333 and 1px solid #999; not #333", ["#333"]),
        ("#100001 Log in, see #100002, refs #100003", ["#100001", "#100002", "refs #100003"]),
        (f"#7, Acme/Web#7, {FORGE}/acme/web/issues/7#issuecomment-1", ["#7"]),
        (f"acme/api#7, closes {FORGE}/acme/api/issues/7", ["closes acme/api#7"]),
        (f"#7 is {REDMINE}/7. Refs #8: {REDMINE}/8", [f"{REDMINE}/7", "Refs #8"]),
        (f"http://r.example/issues/7 {REDMINE}/7", [f"{REDMINE}/7"]),
        (
            "#7, [#7](https://hub.example/a/b/issues/7), [#8](https://hub.example/a/b/pull/8)",
            ["#7", "https://hub.example/a/b/issues/7"],
        ),
        ("fixtures/data#3", ["fixtures/data#3"]),
    ],
)
def test_references(prose_of, text, found):
    assert tickets(prose_of(text)) == found


@given(st.data(), st.booleans())
def test_exactly_the_references_in_prose_are_found(data, is_markdown):
    forms = SHOWING + HIDING + (HIDING_IN_MARKDOWN if is_markdown else [])
    chosen = list(enumerate(data.draw(st.lists(st.sampled_from(forms), max_size=8)), 1))
    text = "\n\n---\n\n".join(form.format(f"refs #{number}") for number, form in chosen)
    prose = prose_of_markdown(text) if is_markdown else prose_of_message(text)
    assert tickets(prose) == [f"refs #{number}" for number, form in chosen if form in SHOWING]


@pytest.mark.parametrize("start", ["Squashed:\n\n    ", "Escape <script> and <!-- ", "Heading\n~~~~~~~\n", "[1]: "])
def test_a_commit_message_is_not_markdown(start):
    assert tickets(prose_of_message(f"{start}#7")) == ["#7"]


@given(
    st.lists(
        st.sampled_from(["<![", "<!", "<!--", "-->", "<?", "<a href>", "</a>", "</code>", "<div>", "\n", "x", ">"])
    )
)
def test_broken_html_loses_nothing_before_it(pieces):
    assert tickets(prose_of_markdown("refs #7\n\n" + "".join(pieces))) == ["refs #7"]
