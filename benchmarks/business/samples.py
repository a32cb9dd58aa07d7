"""Makes up forms, statements, invoices and reports from a seed, and notes what each says."""

from collections.abc import Iterator
from datetime import date, timedelta
from decimal import Decimal
from itertools import product
from random import Random

from benchmarks.business.layout import LOOKS, Beside, Block, Columns, Document, Heading, Leader, Paragraph, Table
from benchmarks.business.measures import Item, Label, Truth, Value

FONTS = ("Liberation Sans", "Liberation Serif", "DejaVu Sans")
MAKES = ("Steel", "Copper", "Oak", "Rubber", "Glass", "Nylon", "Brass", "Ceramic", "Canvas", "Granite", "Acrylic")
GOODS = ("brackets", "panels", "hinges", "valves", "shelves", "gaskets", "rollers", "fittings", "covers", "tiles")
TOWNS = ("Harbour", "Northgate", "Riverside", "Hilltop", "Central", "Westfield", "Lakeside", "Meadow", "Orchard")
TRADES = ("Bakery", "Garage", "Pharmacy", "Insurance", "Utilities", "Printing", "Freight", "Catering", "Hardware")
DETAILS = (
    *("as agreed by telephone", "including packing and carriage", "for the second floor", "under the yearly contract"),
    *("replacing an earlier order", "collected from the depot", "with a certificate of origin", "at the reduced rate"),
)
SUBJECTS = ("The board", "Our auditor", "Each branch", "The purchasing team", "A working group", "The supplier")
VERBS = ("has reviewed", "will publish", "asked to postpone", "could not confirm", "expects to revise", "approved")
OBJECTS = ("the budget for repairs", "the terms of delivery", "last year's forecast", "the plan for new premises")
TIMES = ("before the end of the quarter", "after a long discussion", "although costs rose", "at its spring meeting")
CODES = ("Customer number", "Order reference", "Policy number", "Contract", "Cost centre", "Tax ID", "Account", "File")
DATES = ("Date of issue", "Due date", "Delivered on", "Valid until", "Start of cover", "Last payment", "Received")
SUMS = ("Annual income", "Monthly rent", "Deposit held", "Other earnings", "Travel costs", "Credit limit", "Excess")
WORDS = {"Department": "Field service", "Status": "Under review", "Payment method": "Direct debit", "Region": "South"}
CHOICES = ("Owner", "Tenant", "Employed", "Retired", "Student", "By post", "By email", "Weekly", "Quarterly")


class Sample:
    def __init__(self, seed: str, look: str) -> None:
        self.random, self.look, self.truth = Random(seed), look, Truth()
        self.marks = str.maketrans(",.", self.random.choice([",.", ".,", "\u00a0,"]))
        self.date_format = self.random.choice(["%d.%m.%Y", "%Y-%m-%d", "%m/%d/%Y", "%d %b %Y"])
        self.colon = self.random.choice([":", ""])
        self.cents = iter(self.random.sample(range(500, 400_000), 300))  # no two amounts are equal
        values: dict[str, Value] = {name: f"{name[0]}X-{self.random.randrange(10**5, 10**6)}" for name in CODES}
        values |= {name: self.day(days) for name, days in zip(DATES, range(0, 280, 40), strict=True)}
        values |= {name: self.amount() for name in SUMS} | WORDS
        self.unused = self.random.sample(list(values.items()), len(values))

    def amount(self) -> Decimal:
        return Decimal(next(self.cents)) / 100

    def day(self, days: int) -> date:
        return date(2025, 1, 1) + timedelta(days + self.random.randrange(3))

    def spelled(self, value: Value) -> str:
        if isinstance(value, Decimal):
            return f"{value:,.2f}".translate(self.marks)
        return value.strftime(self.date_format) if isinstance(value, date) else value

    def pair(self, name: str, value: Value) -> list[str]:
        self.truth.labels.append(Label((name,), value))
        return [name + self.colon, self.spelled(value)]

    def pairs(self, count: int) -> list[list[str]]:
        return [self.pair(*self.unused.pop()) for _ in range(count)]

    def names(self, first: tuple[str, ...], second: tuple[str, ...], count: int, wrapped: float) -> Iterator[str]:
        for words in self.random.sample(list(product(first, second)), count):
            details = self.random.randint(1, 3) if self.random.random() < wrapped else 0
            yield ", ".join([" ".join(words), *self.random.sample(DETAILS, details)])

    def item(self, name: str, amount: Decimal, *numbers: Decimal) -> None:
        self.truth.items.append(Item(name, amount, frozenset(numbers)))

    def table(self, heading: list[str], rows: list[list[str]], widths: list[int]) -> Table:
        vertical = self.random.choice(["top", "top", "middle", "middle", "bottom"])
        return Table([heading, *rows], widths, self.look, True, vertical, self.random.randint(2, 5))

    def prose(self, count: int) -> Paragraph:
        sentences = [" ".join(map(self.random.choice, (SUBJECTS, VERBS, OBJECTS, TIMES))) + "." for _ in range(count)]
        self.truth.sentences += sentences
        return Paragraph(" ".join(sentences), self.random.choice(["left", "justify"]))

    def letterhead(self, title: str) -> list[Block]:
        address = Paragraph(f"Example Trading Ltd\nUnit {self.random.randint(2, 40)}\n12 Mill Lane\nSampleton AB1 2CD")
        details = Table(self.pairs(self.random.randint(3, 6)), [50, self.random.choice([50, -50])])
        return [Beside(address, details), Heading(title)]

    def invoice(self) -> list[Block]:
        rows = []
        for number, name in enumerate(self.names(MAKES, GOODS, self.random.choice([2, 5, 12, 45]), 0.4), 1):
            quantity, price = self.random.randint(1, 12), self.amount()
            self.item(name, quantity * price, price)
            rows.append([str(number), name, str(quantity), self.spelled(price), self.spelled(quantity * price)])
        net = sum((item.amount for item in self.truth.items), Decimal(0))
        tax = round(net / 5, 2)
        totals = [self.pair("Subtotal", net), self.pair("VAT", tax), self.pair("Amount payable", net + tax)]
        table = self.table(["No.", "Description", "Qty", "Unit price", "Amount"], rows, [7, 45, -10, -19, -19])
        return [
            *self.letterhead("Invoice"),
            table,
            Beside(self.prose(2), Table([["", *r] for r in totals], [15, 50, -35])),
        ]

    def statement(self) -> list[Block]:
        balance, rows = self.amount() + 90_000, []
        opening = Leader(*self.pair("Opening balance", balance))
        for days, name in enumerate(self.names(TOWNS, TRADES, self.random.choice([8, 25, 70]), 0.25)):
            amount, is_debit = self.amount(), self.random.random() < 0.7
            balance += -amount if is_debit else amount
            self.item(name, amount, balance)
            sides = [self.spelled(amount), ""] if is_debit else ["", self.spelled(amount)]
            rows.append([self.spelled(self.day(3 * days)), name, *sides, self.spelled(balance)])
        table = self.table(["Date", "Details", "Debit", "Credit", "Balance"], rows, [17, 39, -14, -14, -16])
        return [
            *self.letterhead("Statement"),
            opening,
            table,
            Leader(*self.pair("Closing balance", balance)),
            self.prose(2),
        ]

    def form(self) -> list[Block]:
        boxes = [(self.random.choice("☐☒"), choice) for choice in self.random.sample(CHOICES, 6)]
        self.truth.labels += [Label((box,), choice) for box, choice in boxes]
        two_on_a_line = [one + other for one, other in zip(self.pairs(5), self.pairs(5), strict=True)]
        return [
            *self.letterhead("Application"),
            self.prose(3),
            Table(two_on_a_line, [25] * 4, self.look, padding=4),
            Heading("Tick all that apply"),
            Table([list(map(" ".join, row)) for row in (boxes[:3], boxes[3:])], [33] * 3),
            Heading("Further details"),
            *(Leader(*pair) for pair in self.pairs(5)),
            self.prose(2),
            Table(self.pairs(4), [35, 65], self.look),
        ]

    def report(self) -> list[Block]:
        rows, is_narrow = [], self.random.random() < 0.5
        for name in self.names(TOWNS, TRADES, self.random.randint(4, 9), 0 if is_narrow else 0.3):
            amount, before = self.amount(), self.amount()
            self.item(name, amount, before)
            rows.append([name, self.spelled(amount), self.spelled(before)])
        table = self.table(["Supplier", "This year", "Last year"], rows, [48, -26, -26])
        prose: list[Block] = [self.prose(self.random.randint(2, 5)) for _ in range(8)]
        body: list[Block] = [Columns(prose[:4]), table, Columns(prose[4:])]
        if is_narrow:
            body = [Columns([*prose[:2], table, *prose[2:]])]
        return [Heading("Annual report"), *body, Heading("Key facts"), Table(self.pairs(4), [40, 60])]


def samples(seed: int) -> Iterator[tuple[str, Document, Truth]]:
    """Each kind of document in each look of table, with a name."""
    for kind, look in product((Sample.invoice, Sample.statement, Sample.form, Sample.report), LOOKS):
        name = f"{kind.__name__}-{look.replace(' ', '-')}"
        sample = Sample(f"{seed} {name}", look)
        random = sample.random
        document = Document(kind(sample), random.choice(FONTS), random.randint(8, 11), random.random() < 0.2)
        yield name, document, sample.truth
