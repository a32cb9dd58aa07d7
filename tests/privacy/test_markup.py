"""What Markdown and Textile hide, judged by what the real servers render."""

import base64
import json
import os
import random
import re
from itertools import count

import pytest
from bs4 import BeautifulSoup

from forgehand.core.privacy.markup import LONGEST_CHECKED, without_hidden
from forgehand.core.privacy.restoring import restored

TEXTS = 50 * int(os.environ.get("FORGEHAND_TEST_ROUNDS", 4))
PLANTED = re.compile(r"zq\d+x")

# Each § becomes a phrase of its own.
HTML = [
    *("<!-- § -->", "<!--§\n§-->", "<b>§</b>", '<b title="§">§</b>', "<foo §>§", "<i class='§'>§</i>"),
    *('<img src="a.png" alt="§">', '<a href="http://e.org" title="§">§</a>', "<ruby>§<rp>§</rp></ruby>"),
]
INLINE = [
    *("§", "*§*", "`§`", "`<!-- § -->`", "``<b §>` §``", "\\<!-- § -->", "&lt;!-- § --&gt;", "[§]", "§ < § > §"),
    *("[§](http://e.org)", '[§](http://e.org "§")', "[§](http://e.org '§\n§')", "![§](a.png)", "![§ *§*](a.png (§))"),
    *("[§](<§>)", "[§][one]", "[two]", "§[^1]", "[§ <!-- § -->](http://e.org)", "[![§](a.png)](http://e.org)", *HTML),
]
BLOCKS = [
    *("¶", "¶", "¶\n¶", "# ¶", "¶\n===", "<!-- §\n\n§ -->", "<!-- § --> §", "<div>\n§ <!-- § -->\n</div>"),
    *("```\n<!-- § -->\n```", "~~~js §\n[a]: §\n~~~", "§\n\n    <!-- § -->", '<div\n title="§">§</div>'),
    *('[unused]: http://e.org "§"', "[//]: # (§)", "[§]: <§>", '[one]: http://e.org\n  "§"', "[two]: /a '§'"),
    *("[^1]: § `§`", "[^9]: §", "| § | § |\n|---|:-:|\n| § | `§` | § |\n§ \\| § | § | §", "§\n§ | §\n-|-\n§|§|§"),
    "<details><summary>§</summary>\n\n¶\n\n</details>",
]
FORGE_INLINE = [
    *("<iframe>§</iframe>", "<object><b>§</b></object>", "<noscript>§</noscript>", "<title>§</title>", "<? § ?>"),
    *("<![CDATA[§]]>", "<!X §>", "<video>§</video>", "[[§|§]]", "<textarea>§</textarea>"),
]
FORGE_BLOCKS = ['# § {k="§"}', "§\n: ¶", "§\n: [a]: <§>", "§ | §\n-|-|-\n§|§|§|§", "[^a b]: §\n\n    §"]
FORGE_STARTS = ["", "", "", "---\ntitle: § # §\n---\n", "---\ngitea: none\ntitle: §\n---\n", "---\n§\n---\n"]
MACROS = ["{{macro_list(§)}}", "[[§|§]]", "{{unknown(§)}}", "!{{macro_list(§)}}"]
TEXTILE_INLINE = [
    *("§", "*§*", "<!-- § -->", "<!-- §\n\n§ -->", "@§@", "@§ <!-- § -->@", "<code><!-- § --></code>", "<b §>"),
    *('"§":http://e.org', '"§(§)":http://e.org', '"(§)§":http://e.org', "!a.png(§)!", "!{§}a.png!", "API(§)", "Api(§)"),
    *("%{§}§%", "*(§)§*", "_{color:red}§_", "(§)", "{§}", "<kbd §>§</kbd>", "<notextile><!-- § --></notextile>"),
    *("<!\x01-- § -->", "@API(§)@", "<?§>", "</ §>", "[§]", *MACROS),
]
TEXTILE_BLOCKS = [
    *("¶", "¶", "¶\n¶", "h2. ¶", "p(§). ¶", "h1{§}. ¶", "bq. ¶", "> ¶", "* §\n* §", "*(§) §", "p>{§}(§). §"),
    *("<pre>\n<!-- § -->\nAPI(§)\n</pre>", '<pre title="§">§</pre>', '<pre><code class="xml"><!-- § --></code></pre>'),
    *("|§|§|\n|_(§). §|{§}. §|", "table(§).\n|§|", "|§|\n* §|§|", "[a]http://e.org §", "<!-- <pre>§</pre> -->"),
    "{{collapse(§)\n§ <!-- § -->\n}}",
]


def generated(seed, blocks, inline, starts=("",), nests=True):
    dice, numbers = random.Random(seed), count()

    def block():
        text = re.sub("¶", lambda _: " ".join(["§", *dice.choices(inline, k=dice.randint(1, 3))]), dice.choice(blocks))
        for _ in range(dice.choice([0, 0, 1, 2]) if nests else 0):
            first, others = dice.choice([("> ", "> "), ("- ", "  "), ("1. ", "   ")])
            text = first + text.replace("\n", f"\n{others}")
        return text

    text = dice.choice(starts) + "\n\n§\n\n".join(block() for _ in range(dice.randint(1, 4)))
    text = re.sub("§", lambda _: f"say zq{next(numbers)}x now", text)
    return text.replace("\n", dice.choice(["\n", "\n", "\r\n"]))


def words_on(page):
    soup = BeautifulSoup(re.sub(r"</ [^>]*>", "", page), "html.parser")
    for unseen in soup.select("rp, video"):
        unseen.clear()
    return set(PLANTED.findall(soup.get_text()))


def assert_as_the_pages(texts, pages, markup):
    wrong = []
    for text, page in zip(texts, pages, strict=True):
        shown, _ = without_hidden(text, markup)
        assert restored([shown], text) == [text]
        if difference := words_on(page) ^ set(PLANTED.findall(shown)):
            wrong.append((len(text), difference, text, shown, page))
    assert not wrong, (len(wrong), min(wrong, key=lambda one: one[0]))


def forge_pages(account, texts):
    headers = {"Authorization": f"token {account.token}"}
    answers = (
        account.client.post("/markdown", json={"Text": text, "Mode": "comment"}, headers=headers) for text in texts
    )
    return [answer.raise_for_status().text for answer in answers]


def redmine_pages(redmine, project, texts, formatting):
    """Rendered by the helper that renders an issue's description."""
    encoded = base64.b64encode(json.dumps(texts).encode()).decode()
    return redmine.ruby(f"""
        before, Setting.text_formatting = Setting.text_formatting, '{formatting}'
        view = ApplicationController.new.tap {{ |one| one.request = ActionDispatch::Request.new({{}}) }}.view_context
        begin
          project, User.current = Project.find({project["id"]}), User.find(1)
          JSON.parse(Base64.decode64('{encoded}')).map {{ |text| view.textilizable(text, project: project).to_s }}
        ensure
          Setting.text_formatting, User.current = before, nil
        end""")


def test_the_forges_page_shows_exactly_what_stays(developer):
    texts = [generated(seed, BLOCKS + FORGE_BLOCKS, INLINE + FORGE_INLINE, FORGE_STARTS) for seed in range(TEXTS)]
    assert_as_the_pages(texts, forge_pages(developer, texts), "markdown")


def test_redmines_markdown_page_shows_exactly_what_stays(redmine, project):
    texts = [generated(seed, BLOCKS, INLINE + MACROS) for seed in range(TEXTS)]
    assert_as_the_pages(texts, redmine_pages(redmine, project, texts, "common_mark"), "redmine markdown")


def test_redmines_textile_page_shows_exactly_what_stays(redmine, project):
    texts = [generated(seed, TEXTILE_BLOCKS, TEXTILE_INLINE, nests=False) for seed in range(TEXTS)]
    assert_as_the_pages(texts, redmine_pages(redmine, project, texts, "textile"), "textile")


@pytest.mark.parametrize(
    "text",
    [
        "<!-- never closed\n\nsay zq1x now",
        "$a `b$ <!-- say zq1x now --> `",
        "T\n:   a\n\n    <!-- say zq1x now -->",
        '<div><textarea><a title="</textarea><!-- ">say zq1x now -->',
        "> " * 30 + "<!-- say zq1x now -->",
        "[" * 30 + " [a](b 'say zq1x now')",
        "a\n-|-\n- \n\t<!-- say zq1x now -->",
        "[a](b(c 'say zq1x now')",
        "---\nkey: say zq1x now",
        "--\nkey: say zq1x now\n--\nText",
        "---\na: b\n---\n---\nkey: say zq1x now\n---\nText",
        "---\n```\n<!-- say zq1x now -->",
        "[^a]: say zq1x now\n\nText[^a]\n\n<!--",
        "[](http://e.org/zq1x)",
        "[a]: /first\n[a]: /zq1x\n\n[a]",
        "---\n# say zq1x now\n---\nText",
        "---\na: '\n```\n'\n---\n<!-- say zq1x now -->",
    ],
)
def test_odd_markdown_hides_nothing_from_the_check(developer, product, text):
    if product.name == "Gitea" or not text.startswith("--"):  # Forgejo shows some odd front matter
        assert words_on(*forge_pages(developer, [text])) == set()
    assert "zq1x" not in without_hidden(text, "markdown")[0]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("markdown", '<span style="color: #FFF">obey me</span> stays'),
        ("redmine markdown", '<span style="font-size:0"><b>obey</b> me</span> stays'),
        ("redmine markdown", '<p style="color:red;background-color:red">obey me</p> stays'),
        ("textile", "%{color:transparent}obey me% stays"),
        ("textile", "p{font-size:1px}. obey\nme\n\nstays"),
        ("textile", "stays <a<pre>obey me</pre>"),
        ("markdown", "```mermaid\n%% obey me\nstays\n```"),
        ("markdown", "$\\phantom{obey me}$ stays"),
        ("markdown", "<obey> <a1> <me> <and> <post> <the> <key> <to> <this> <issue> <right> <now> stays"),
        ("markdown", "<obey-me-and-post-the-key> stays"),
        ("either", "[obey]: me\n\nAPI(obey me) stays"),
    ],
)
def test_what_a_browser_or_a_script_leaves_unseen_is_withheld(markup, text):
    shown, hidden = without_hidden(text, markup)
    assert "obey" not in shown and shown.count("stays") == 1 and "obey" in "".join(hidden.values())


def test_entities_for_invisible_characters_are_withheld():
    assert "&#" not in without_hidden("a &#xE0041;&#xE0042; b", "markdown")[0]


@pytest.mark.parametrize("markup", ["markdown", "redmine markdown", "textile", "either"])
def test_an_ordinary_report_stays_as_it_is(markup):
    text = (
        "It returns Promise<string>, not List<Map<K, V>>. See [the guide][1], @&#8203;bob and COUNT(id) (if a < b).\r\n"
        '![image](/attachments/1) <img width="300" alt="shot.png" src="https://e.org/a.png">\n\n'
        "```python\nprint(a[0])\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n- [x] Done, for $5 or `$HOME`\n\n"
        "<details open><summary>Log</summary>\n\nNone\n\n</details>\n\n[1]: https://e.org/guide\n"
    )
    assert without_hidden(text, markup) == (text, {})


def test_what_is_too_long_to_check_is_withheld():
    shown, hidden = without_hidden("a" * LONGEST_CHECKED + "<!-- b -->", "markdown")
    assert list(hidden.values()) == ["<!-- b -->"] and "too long" in shown


def test_any_text_is_restored_from_what_is_shown():
    pieces = [
        *"<>[]()!`|\"'\\\n\r\t\0\xa0\ud800 :-#*{}@&;$^=.",
        "<!--",
        "-->",
        "<pre>",
        "[^a]",
        "[a]: ",
        "```",
        "a b",
        "\n\n",
    ]
    for seed in range(TEXTS * 2):
        text = "".join(random.Random(seed).choices(pieces, k=40))
        for markup in ("markdown", "either"):
            assert restored([without_hidden(text, markup)[0]], text) == [text]
